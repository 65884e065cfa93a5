"""The simulator node: one randomised robot in real time, standing in for the machine and for whoever sets its goal.

It waits, frozen at the start of an episode, for its first command. From then on it keeps the last command that it
got, as a real robot would.
"""

from typing import Any

import numpy as np
import torch
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import join
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.messages import EVERY, NEWEST, pack, unpack
from handrail.ros_nodes.shell import Shell, run
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.task import find_task


class SimNode(Shell):
    name = "sim"

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        torch.set_num_threads(1)
        self._robot = load_robot(self.parameter("robot", ""))
        generator = seeded_generator(Purpose.EVALUATION, self.parameter("seed", 0))
        self._env = Env(find_task(self.parameter("task", ""))(self._robot, 1, generator))
        self._env.reset()
        self._command: torch.Tensor | None = None

        self._state = node.create_publisher(Float64MultiArray, messages.SIM_STATE, NEWEST)
        self._goal = node.create_publisher(Float64MultiArray, messages.GOAL, NEWEST)
        self._truth = node.create_publisher(Float64MultiArray, messages.SIM_TRUTH, EVERY)
        node.create_subscription(Float64MultiArray, messages.SIM_COMMAND, self._on_command, NEWEST)
        self.every(self._robot.period, self._on_tick)

    def _on_command(self, message: Float64MultiArray) -> None:
        parts = unpack(message)
        if all(np.size(parts.get(part.name, ())) == part.size for part in self._robot.commands):
            self._command = torch.from_numpy(join(parts, self._robot.commands)).float()

    def _on_tick(self) -> None:
        env = self._env
        if self._command is not None:
            env.step(self._command)
        self._state.publish(pack({name: value.numpy() for name, value in env.world.measured.items()}))
        self._goal.publish(pack({name: value.numpy() for name, value in env.task.goal(env.steps).items()}))
        if self._command is not None:
            self._truth.publish(pack({name: value.numpy() for name, value in env.truth().items() if name != "hidden"}))


if __name__ == "__main__":
    run(SimNode)
