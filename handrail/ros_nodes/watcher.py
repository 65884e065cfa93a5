"""A node that only listens: to the guard's diagnostics, to a shadow run's commands, and to the simulator's truth."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import Signals, split
from handrail.real.drivers.sim import FAILSAFE
from handrail.real.wire import command_in, whole_number
from handrail.robots.robot import Robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.graph import absolute, loopback
from handrail.ros_nodes.shell import make_executor
from handrail.ros_nodes.walk import Walk
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED, Phase


class Event(NamedTuple):
    time_s: float
    rung: str
    cause: str
    phase: str


class Watcher:
    def __init__(self, node: Any, robot: Robot) -> None:
        self.node, self._robot, self._guard_name = node, robot, f"{node.get_namespace()}/guard"
        self._started: float | None = None
        self._grounded = False
        self.status: dict[str, str] = {}
        """The guard's latest diagnostics."""
        self.events: list[Event] = []
        """Each change since it was first armed."""
        self.truth: Signals = {}
        self.violated = False
        self.shadow, self.walk = Tally(robot), Walk()
        node.create_subscription(DiagnosticArray, messages.DIAGNOSTICS, self._on_diagnostics, messages.EVERY)
        node.create_subscription(Float64MultiArray, messages.SIM_TRUTH, self._on_truth, messages.EVERY)
        node.create_subscription(Float64MultiArray, messages.SHADOW_COMMAND, self.shadow.add, messages.RECENT)

    @property
    def seconds(self) -> float:
        """Since the guard was first armed."""
        return 0.0 if self._started is None else time.monotonic() - self._started

    @property
    def armed(self) -> bool:
        return bool(self.status) and Phase[self.status["phase"]] in ARMED

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == self._guard_name:
                self.status = {pair.key: pair.value for pair in status.values}
                state = self.status["rung"], self.status["cause"], self.status["phase"]
                if self.events[-1][1:] != state if self.events else state[2] != Phase.DISARMED.name:
                    self._started = self._started or time.monotonic()
                    self.events.append(Event(round(self.seconds, 3), *state))

    def _on_truth(self, message: Float64MultiArray) -> None:
        signals = messages.unpack(message)
        self.truth = {name: value for name, value in signals.items() if name != FAILSAFE}
        flying = self.armed and self.status["phase"] != Phase.STARTING.name and Rung[self.status["rung"]] < Rung.PARK
        flying &= not whole_number(signals, FAILSAFE)  # A guard that has died cannot say that the robot is parking.
        # A robot that has parked stays on its floor until it has left it, whichever message comes first.
        self._grounded = not flying or (self._grounded and not self._robot.clearance(self.truth)[0] > 0)
        self.violated |= bool(self._robot.breached(self.truth, np.array([self._grounded]))[0])
        self.walk.add(self.truth, flying and Rung[self.status["rung"]] < Rung.HOLD)


class Tally:
    """What a shadow run would have sent."""

    def __init__(self, robot: Robot) -> None:
        self._parts, self._rungs, size = robot.commands, Counter[str](), len(robot.command_range.rest)
        self._least, self._sum, self._most = np.full(size, np.inf), np.zeros(size), np.full(size, -np.inf)

    def add(self, message: Float64MultiArray) -> None:
        signals = messages.unpack(message)
        if (command := command_in(signals, self._parts)).size and (rung := whole_number(signals, "rung")) is not None:
            self._rungs[Rung(rung).name] += 1
            self._least, self._most = np.minimum(self._least, command[0]), np.maximum(self._most, command[0])
            self._sum += command[0]

    def as_data(self) -> dict[str, Any]:
        count = self._rungs.total()
        figures = {"least": self._least, "mean": self._sum / max(count, 1), "most": self._most} if count else {}
        return {
            "commands": count,
            "rungs": {name: times / count for name, times in self._rungs.items()},
            **{
                label: {name: part.tolist() for name, part in split(values, self._parts).items()}
                for label, values in figures.items()
            },
        }


def catch_up(executor: Any) -> None:
    """On a busy machine the truth queues up, and the guard's last word overtakes it."""
    for _ in range(2 * messages.EVERY.depth):
        executor.spin_once(timeout_sec=0)


@contextmanager
def watching(robot: Robot, namespace: str, local: bool = True) -> Iterator[tuple[Watcher, Any]]:
    """`local` keeps discovery on this computer, as the nodes of a simulation do."""
    os.environ.update(loopback() if local else {})
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("watcher", namespace=absolute(namespace), context=context)
    executor = make_executor(context)
    executor.add_node(node)
    try:
        yield Watcher(node, robot), executor
    finally:
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown(context=context)
