"""The guard node: a process of its own, on its own timer, and the only publisher to the robot."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import Signal, join, split
from handrail.real.loops import SECOND, Decision, GuardLoop
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.graph import parse_goals
from handrail.ros_nodes.messages import EVERY, NEWEST, pack, unpack
from handrail.ros_nodes.shell import Shell, run
from handrail.safety.ladder import Rung

DIAGNOSTICS_PERIOD = SECOND // 10
FAREWELL_PERIODS = 20
"""The cut is repeated this often before the node ends, since any one message may be lost."""


class GuardNode(Shell):
    name = "guard"

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        robot = load_robot(self.parameter("robot", ""))
        goals = parse_goals(self.parameter("goals", ""))
        self._commands, self._loop = robot.commands, GuardLoop(robot, goals)
        self._reported: tuple[Rung, str] | None = None
        self._reported_at = self._cuts = 0

        self._to_robot = node.create_publisher(Float64MultiArray, messages.SIM_COMMAND, NEWEST)
        self._to_policy = node.create_publisher(Float64MultiArray, messages.OBSERVATION, NEWEST)
        self._diagnostics = node.create_publisher(DiagnosticArray, messages.DIAGNOSTICS, EVERY)
        self._listen(messages.SIM_STATE, robot.signals)
        self._listen(messages.GOAL, goals)
        node.create_subscription(Float64MultiArray, messages.ACTION, self._on_action, NEWEST)
        self.every(robot.period, self._on_tick)
        self.every(15.0, self._complain)

    def wind_down(self) -> bool:
        self._loop.stop()
        return bool(self._loop.waiting_for) or self._cuts >= FAREWELL_PERIODS

    def _listen(self, topic: str, signals: Sequence[Signal]) -> None:
        """Each topic may set only its own signals, so a mistyped goal cannot pass for a measurement."""
        names = [signal.name for signal in signals]

        def on_message(message: Float64MultiArray) -> None:
            found = unpack(message)
            self._loop.receive({name: found[name] for name in names if name in found}, time.monotonic_ns())
            if names and found.keys().isdisjoint(names):
                complaint = f"ignored a message on {topic}: it holds none of {', '.join(names)}"
                self.node.get_logger().warning(complaint, throttle_duration_sec=5.0)

        self.node.create_subscription(Float64MultiArray, topic, on_message, NEWEST)

    def _on_tick(self) -> None:
        observation, decision = self._loop.tick(time.monotonic_ns())
        self._send(decision)
        if observation:
            header = {"number": observation.number, "restart": observation.restart}
            self._to_policy.publish(pack(header | observation.signals))

    def _on_action(self, message: Float64MultiArray) -> None:
        action = unpack(message)
        if (number := messages.whole_number(action, "number")) is not None:
            whole = all(np.size(action.get(part.name, ())) == part.size for part in self._commands)
            command = join(action, self._commands) if whole else np.empty(0)
            self._send(self._loop.answer(number, command, time.monotonic_ns()))

    def _send(self, decision: Decision | None) -> None:
        if decision is None:
            return
        self._to_robot.publish(pack(split(decision.command, self._commands)))
        self._cuts += decision.rung == Rung.CUT
        state, now = (decision.rung, decision.cause), time.monotonic_ns()
        if state != self._reported or now - self._reported_at >= DIAGNOSTICS_PERIOD:
            self._diagnostics.publish(messages.diagnostics(self.node, decision))
            self._reported, self._reported_at = state, now

    def _complain(self) -> None:
        if self._loop.waiting_for:
            self.node.get_logger().warning(f"sending nothing yet; waiting for: {', '.join(self._loop.waiting_for)}")


if __name__ == "__main__":
    run(GuardNode)
