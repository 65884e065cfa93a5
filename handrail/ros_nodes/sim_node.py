"""The simulator node: one randomised robot in real time, standing in for the machine and for whoever sets its goal.

It starts parked, or else waits, frozen at the start of an episode, for its first command. When a scene comes to an
end, as a route does, the next one begins.
"""

import time
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import PERCEIVED
from handrail.real.drivers import sim
from handrail.real.wire import command_in
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.goal_topics import goal_topics
from handrail.ros_nodes.messages import EVERY, NEWEST, pack, unpack
from handrail.ros_nodes.parameters import VELOCITY, parse_velocity
from handrail.ros_nodes.shell import Shell, run
from handrail.ros_nodes.sight import Broadcast
from handrail.sim.autopilot import Autopilot
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.instructed import InstructedTask
from handrail.tasks.task import find_task

LINGER_SECONDS = 0.5
"""Asked to stop, it goes on until commands have been absent for this long, so that the guard can still park."""


class SimNode(Shell):
    name, priority = "sim", 15

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        torch.set_num_threads(1)
        self._robot, self._parked = load_robot(self.parameter("robot", "")), self.parameter("parked", False)
        self._seed, self._task = self.parameter("seed", 0), find_task(self.parameter("task", ""))
        self._cameras, self._closing = [name for name in self.parameter("cameras", "").split(",") if name], ExitStack()
        self._begin()
        self._commanded_at, self._time, self._episode = -LINGER_SECONDS, 0, 0
        velocity, goals = parse_velocity(self.parameter("velocity", "")), [goal.name for goal in self._env.task.goals]
        self._fixed, self._goal_topics = {VELOCITY: np.array([velocity])} if velocity else {}, goal_topics(goals)
        # A parked robot is not told where to go: as on a real one, it stays where the policy is handed it.
        self._own_goals = {name for name in goals if not self._parked or name in (*PERCEIVED, *self._fixed)}
        self._broadcast = Broadcast(node, self._cameras) if self._cameras else None

        self._state = node.create_publisher(Float64MultiArray, sim.STATE, NEWEST)
        self._goal = node.create_publisher(Float64MultiArray, messages.GOAL, NEWEST)
        self._truth = node.create_publisher(Float64MultiArray, messages.SIM_TRUTH, EVERY)
        node.create_subscription(Float64MultiArray, sim.COMMAND, self._on_command, NEWEST)
        self.every(self._robot.period, self._on_tick, self.sim_time)
        self._aside = self.every(self._robot.period / 2, self._on_aside, self.sim_time)
        self.every(0.1, self._give_way)

    def wind_down(self) -> bool:
        return time.monotonic() - self._commanded_at > LINGER_SECONDS

    def close(self) -> None:
        self._closing.close()

    def _begin(self) -> None:
        """The first episode of `eval` with this seed. The next call takes the next seed."""
        self._env = Env(self._task(self._robot, 1, seeded_generator(Purpose.EVALUATION, self._seed)))
        self._seed += 1
        if self._cameras:
            from handrail.tasks.camera_crew import CameraCrew  # It imports MuJoCo and scipy, which are slow.

            self._closing.close()
            self._watch = self._closing.enter_context(CameraCrew(self._env, self._cameras).rolling())
        self._env.reset(parked=self._parked)
        self._autopilot, self._moving, self._over = Autopilot(self._robot), self._parked, False

    def _give_way(self) -> None:
        """For good, once anybody else sets goals. It goes on saying where things are until somebody else does."""
        if self._broadcast:
            self._broadcast.give_way()
        if self.node.count_publishers(messages.GOAL) > 1:
            self._own_goals.clear()
        for topic in self._goal_topics:
            if self.node.count_publishers(topic.name):
                perceives = topic.goals[0] in PERCEIVED
                self._own_goals -= set(topic.goals) if perceives else self._own_goals.difference(PERCEIVED)

    def _on_command(self, message: Float64MultiArray) -> None:
        if (command := command_in(unpack(message), self._robot.commands)).size:
            self._autopilot.hear(command.astype("float32"))
            self._moving, self._commanded_at = True, time.monotonic()

    def _on_tick(self) -> None:
        if not self._aside.is_canceled():  # On a busy machine its turn may never have come.
            self._on_aside()
        before, self._time = self._time, self.node.get_clock().now().nanoseconds
        if self.sim_time and self._time < before:
            self._begin()
            self._episode += 1  # The guard may have heard the last state of the old one since the rewinding.
        if self._moving:
            self._step()
        # Before the state, so that the picture is there when a chunk is planned from both.
        if self._broadcast and isinstance(task := self._env.task, InstructedTask):
            pictures = {name: each[0] for name, each in self._watch([0], task.looks()).items()}
            self._broadcast.send(pictures, task.instructions()[0])
        flags = {sim.FAILSAFE: self._autopilot.failsafe, sim.EPISODE: self._episode}
        self._state.publish(pack(self._measured() | flags))
        self._aside.reset()

    def _step(self) -> None:
        """The last state of a scene has been published by the time that it is replaced, so a breach in it shows."""
        env, autopilot = self._env, self._autopilot
        if self._over:
            env.reset(parked=self._parked or autopilot.parking)
            self._episode, self._over = self._episode + 1, False
        else:
            env.move(torch.from_numpy(autopilot.step(self._measured())))
            self._over = bool(env.task.over(env.truth(), timed_out=torch.zeros(1, dtype=torch.bool)))

    def _on_aside(self) -> None:
        """Half a period after the state, so as not to compete with the command that answers it."""
        env = self._env
        self._aside.cancel()
        if self._own_goals:
            goal = {name: value.numpy() for name, value in env.task.goal(env.steps).items()} | self._fixed
            self._goal.publish(pack({name: value for name, value in goal.items() if name in self._own_goals}))
        if self._moving:
            truth = {name: value.numpy() for name, value in env.truth().items() if name != "hidden"}
            truth |= {"done": env.task.done.numpy()} if isinstance(env.task, InstructedTask) else {}
            self._truth.publish(pack(truth | self._fixed | {sim.FAILSAFE: self._autopilot.failsafe}))

    def _measured(self) -> dict[str, Any]:
        return {name: value.numpy() for name, value in self._env.world.measured.items()}


if __name__ == "__main__":
    run(SimNode)
