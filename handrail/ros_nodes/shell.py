"""What every node's process does round its node: start, spin, and stop on request."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from handrail.formats.errors import UserError
from handrail.real.interrupts import deferred_interrupts
from handrail.ros_nodes.console import lossy_stderr
from handrail.ros_nodes.parameters import EXECUTOR_VARIABLE, LAUNCHER_VARIABLE

ECHO_SECONDS = 1.0
"""A launcher that forwards a signal to its process group makes it arrive twice. That is no second request."""


class Shell:
    """Holds a ROS node. Subclasses create its topics and timers."""

    name: str
    priority = 0
    """The real-time priority that it asks for, if any."""

    def __init__(self, node: Any) -> None:
        self.node, self.sim_time = node, node.get_parameter("use_sim_time").value

    def parameter(self, name: str, default: Any) -> Any:
        """Read once, at the start. Limits and policies must not change under a moving robot."""
        return self.node.declare_parameter(name, default, ParameterDescriptor(read_only=True)).value

    def every(self, period: float, callback: Callable[[], None], simulated: bool = False) -> Any:
        """A timer on the monotonic clock, or on /clock. ROS's default one stalls when the system's time steps back."""
        clock = self.node.get_clock() if simulated else Clock(clock_type=ClockType.STEADY_TIME)
        return self.node.create_timer(period, callback, clock=clock)

    def wind_down(self) -> bool:
        """Called again and again once a stop has been asked for. Returns whether the process may end."""
        return True

    def close(self) -> None:
        """The last call, however the process ends."""


def make_executor(context: Any = None) -> Any:
    """Jazzy's events executor costs half the CPU time. Older releases have only the plain one."""
    if os.environ.get(EXECUTOR_VARIABLE) != "plain":
        with suppress(ImportError):
            from rclpy.experimental import EventsExecutor

            return EventsExecutor(context=context)
    return SingleThreadedExecutor(context=context)


def run(shell_type: type[Shell]) -> None:
    """The first Ctrl-C or SIGTERM winds the node down, as does the death of `handrail launch`. A second ends it."""
    with deferred_interrupts(2, ECHO_SECONDS) as requests:
        # ROS would also write its messages to a file, from the control thread.
        rclpy.init(
            args=[*sys.argv, "--ros-args", "--disable-external-lib-logs"],
            signal_handler_options=SignalHandlerOptions.NO,
        )
        try:
            _spin(shell_type(rclpy.create_node(shell_type.name)), requests)
        except UserError as error:
            print(f"{shell_type.name}: {error}", file=sys.stderr)
            sys.exit(2)
        finally:
            rclpy.shutdown()


def prioritise(priority: int) -> None:
    """For each thread, since DDS's own receive the messages. Most users may not, and then nothing changes."""
    if priority and sys.platform == "linux":
        for thread in Path("/proc/self/task").iterdir():
            with suppress(OSError):
                os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))


def _spin(shell: Shell, requests: list[int]) -> None:
    launcher, executor = os.environ.get(LAUNCHER_VARIABLE), make_executor()
    executor.add_node(shell.node)
    # A full collection over everything that was imported would take several periods.
    gc.collect()
    gc.freeze()
    prioritise(shell.priority)
    try:
        with lossy_stderr():
            while len(requests) < 2:
                executor.spin_once(timeout_sec=0.1)
                orphaned = launcher is not None and launcher != str(os.getppid())
                if (requests or orphaned) and shell.wind_down():
                    break
    finally:
        shell.close()
        shell.node.destroy_node()
