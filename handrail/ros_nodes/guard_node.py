"""The guard node: a process of its own, on its own timer, and the only publisher to the robot."""

import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import join, split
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
        self._commands, self._loop = robot.commands, GuardLoop(robot, parse_goals(self.parameter("goals", "")))
        self._reported: tuple[Rung, str] | None = None
        self._reported_at = self._cuts = 0

        self._to_robot = node.create_publisher(Float64MultiArray, messages.SIM_COMMAND, NEWEST)
        self._to_policy = node.create_publisher(Float64MultiArray, messages.OBSERVATION, NEWEST)
        self._diagnostics = node.create_publisher(DiagnosticArray, messages.DIAGNOSTICS, EVERY)
        for topic in (messages.SIM_STATE, messages.GOAL):
            node.create_subscription(Float64MultiArray, topic, self._on_signals, NEWEST)
        node.create_subscription(Float64MultiArray, messages.ACTION, self._on_action, NEWEST)
        self.every(robot.period, self._on_tick)
        self.every(15.0, self._complain)

    def wind_down(self) -> bool:
        self._loop.stop()
        return bool(self._loop.waiting_for) or self._cuts >= FAREWELL_PERIODS

    def _on_signals(self, message: Float64MultiArray) -> None:
        self._loop.receive(unpack(message), time.monotonic_ns())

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
            self.node.get_logger().warning(f"sending nothing until it hears: {', '.join(self._loop.waiting_for)}")


if __name__ == "__main__":
    run(GuardNode)
