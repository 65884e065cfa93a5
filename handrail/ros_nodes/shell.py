"""What every node's process does round its node: start, spin, and stop on request."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from handrail.formats.errors import UserError
from handrail.real.interrupts import deferred_interrupts
from handrail.ros_nodes.graph import LAUNCHER_VARIABLE


class Shell:
    """Holds a ROS node. Subclasses create its topics and timers."""

    name: str

    def __init__(self, node: Any) -> None:
        self.node = node

    def parameter(self, name: str, default: Any) -> Any:
        return self.node.declare_parameter(name, default).value

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """A timer on the monotonic clock; the default one stalls when the system's time steps back."""
        self.node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def wind_down(self) -> bool:
        """Called again and again once a stop has been asked for. Returns whether the process may end."""
        return True


def run(shell_type: type[Shell]) -> None:
    """The first Ctrl-C or SIGTERM winds the node down, as does the death of `handrail launch`. A second ends it."""
    with deferred_interrupts(2) as requests:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            _spin(shell_type(rclpy.create_node(shell_type.name)), requests)
        except UserError as error:
            print(f"{shell_type.name}: {error}", file=sys.stderr)
            sys.exit(2)
        finally:
            rclpy.shutdown()


def _spin(shell: Shell, requests: list[int]) -> None:
    launcher, executor = os.environ.get(LAUNCHER_VARIABLE), SingleThreadedExecutor()
    executor.add_node(shell.node)
    # A full collection over everything that was imported would take several periods.
    gc.collect()
    gc.freeze()
    while len(requests) < 2:
        executor.spin_once(timeout_sec=0.1)
        orphaned = launcher is not None and launcher != str(os.getppid())
        if (requests or orphaned) and shell.wind_down():
            break
    shell.node.destroy_node()
