"""Starts the nodes as processes, watches the flight through their topics, and ends it in order."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import Signals
from handrail.real.interrupts import deferred_interrupts
from handrail.robots.robot import Robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.graph import LAUNCHER_VARIABLE, LOOPBACK, NodeSpec, absolute
from handrail.safety.guard import PARKED
from handrail.safety.ladder import Rung

START_SECONDS, PARK_SECONDS, EXIT_SECONDS = 180.0, 120.0, 5.0
FALL_SECONDS = 2.0
"""How long the watch goes on after power was cut from a robot that had not parked."""


class Event(NamedTuple):
    time_s: float
    rung: str
    cause: str


class Watcher:
    """A node that only listens: to the guard's diagnostics, and to the simulator's truth."""

    def __init__(self, node: Any, robot: Robot) -> None:
        self._robot, self._guard_name = robot, f"{node.get_namespace()}/guard"
        self._started: float | None = None
        self.rung: Rung | None = None
        self.events: list[Event] = []
        self.truth: Signals = {}
        self.violated = False
        node.create_subscription(DiagnosticArray, messages.DIAGNOSTICS, self._on_diagnostics, messages.EVERY)
        node.create_subscription(Float64MultiArray, messages.SIM_TRUTH, self._on_truth, messages.EVERY)

    @property
    def seconds(self) -> float:
        """Since the guard's first command."""
        return 0.0 if self._started is None else time.monotonic() - self._started

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == self._guard_name:
                values = {pair.key: pair.value for pair in status.values}
                self._started, self.rung = self._started or time.monotonic(), Rung[values["rung"]]
                if not self.events or self.events[-1][1:] != (values["rung"], values["cause"]):
                    self.events.append(Event(round(self.seconds, 3), values["rung"], values["cause"]))

    def _on_truth(self, message: Float64MultiArray) -> None:
        self.truth = messages.unpack(message)
        parking = np.array([self.rung is not None and self.rung >= Rung.PARK])
        self.violated |= bool(self._robot.breached(self.truth, parking)[0])


@contextmanager
def running(nodes: Sequence[NodeSpec]) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    """The nodes' processes by name. None outlives the block."""
    processes = {}
    try:
        for node in nodes:
            environment = {**os.environ, **node.environment, LAUNCHER_VARIABLE: str(os.getpid())}
            # In sessions of their own, Ctrl-C reaches only the launcher, which can then land before anything exits.
            processes[node.name] = subprocess.Popen(node.command, env=environment, stdout=2, start_new_session=True)
        yield processes
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            try:
                process.wait(EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


@contextmanager
def watching(robot: Robot, namespace: str) -> Iterator[tuple[Watcher, SingleThreadedExecutor]]:
    os.environ.update(LOOPBACK)
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("watcher", namespace=absolute(namespace), context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield Watcher(node, robot), executor
    finally:
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown(context=context)


def fly(
    nodes: Sequence[NodeSpec],
    robot: Robot,
    namespace: str,
    duration: float | None,
    kill_policy_after: float | None,
    show: Callable[[Watcher], None],
) -> dict[str, Any]:
    """Run until the robot has parked. Ctrl-C or the end of `duration` asks it to; a second Ctrl-C ends all at once."""
    problem, parking, killed_at = None, False, None

    with (
        deferred_interrupts(2) as interrupts,
        running(nodes) as processes,
        watching(robot, namespace) as (watcher, executor),
    ):
        deadline = time.monotonic() + START_SECONDS
        while watcher.rung != Rung.CUT and not problem:
            executor.spin_once(timeout_sec=0.05)
            show(watcher)
            flying = watcher.rung is not None
            if flying and kill_policy_after is not None and killed_at is None and watcher.seconds >= kill_policy_after:
                processes["policy"].kill()
                killed_at = round(watcher.seconds, 3)
                print(f"Killed the policy process at {killed_at:.2f} s.", file=sys.stderr)
            if flying and not parking and (interrupts or (duration is not None and watcher.seconds >= duration)):
                processes["guard"].send_signal(signal.SIGINT)
                parking, deadline = True, time.monotonic() + PARK_SECONDS

            # The guard deals with a policy that dies in flight. Any other death ends the run.
            if death := _death(processes, excused={"policy"} if flying else set()):
                problem = death
            elif len(interrupts) >= (2 if flying else 1):
                problem = "interrupted"
            elif (parking or not flying) and time.monotonic() > deadline:
                problem = f"the robot did not {'park' if parking else 'start'} in time"

        parked = bool(watcher.events) and watcher.events[-1].cause == PARKED
        if watcher.rung == Rung.CUT and not parked:
            deadline = time.monotonic() + FALL_SECONDS
            while time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.05)
        if killed_at is None:
            problem = problem or _death(processes, excused={"guard"})

    asked_for = {PARKED, "stop_requested", *(() if killed_at is None else ("command_stale", "held_too_long"))}
    return {
        "seconds": round(watcher.events[-1].time_s, 3) if watcher.events else 0.0,
        "parked": parked,
        "violation": watcher.violated,
        "problem": problem or _lasting_fault(watcher.events, asked_for, robot.timeouts.latch),
        "policy_killed_at": killed_at,
        "events": [event._asdict() for event in watcher.events],
        "final_state": {name: value[0].tolist() for name, value in watcher.truth.items() if np.isfinite(value).all()},
    }


def _death(processes: Mapping[str, subprocess.Popen[bytes]], excused: set[str]) -> str | None:
    for name, process in processes.items():
        if name not in excused and process.poll() is not None:
            return f"the {name} node exited with status {process.returncode}"
    return None


def _lasting_fault(events: Sequence[Event], asked_for: set[str], latch: float) -> str | None:
    """The last fault that nobody asked for, unless it cleared by itself."""
    end = math.inf
    for event in reversed(events):
        if Rung[event.rung] >= Rung.HOLD and event.cause not in asked_for and end - event.time_s >= latch:
            return f"the guard went to {event.rung} at {event.time_s:.2f} s, for {event.cause}"
        end = event.time_s
    return None
