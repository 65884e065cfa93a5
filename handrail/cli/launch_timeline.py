"""What `handrail launch` prints while the robot runs, and at the end."""

import math
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from handrail.cli.common import print_table
from handrail.real.drivers.sim import STATE
from handrail.ros_nodes import graph
from handrail.safety.ladder import Rung

if TYPE_CHECKING:
    from handrail.ros_nodes.watcher import Watcher

LINE_SECONDS, PREFLIGHT_SECONDS = 0.5, 3.0
ARM_GOALS = ("goal_position", "goal_hole_position")
LONGEST_BAR = 40


def say(line: str) -> None:
    with suppress(OSError):  # A terminal that has gone is no reason to end a flight.
        print(line, flush=True)


def summarise(result: dict[str, Any]) -> None:
    if (shadow := result.get("shadow")) and shadow["commands"]:
        shares = ", ".join(f"{rung} {share:.1%}" for rung, share in shadow["rungs"].items())
        print(f"Nothing was sent. The guard would have sent {shadow['commands']:,} commands: {shares}.")
        figures = ("least", "mean", "most")
        rows = [
            [part, *(" ".join(f"{x:.3f}" for x in shadow[key][part]) for key in figures)] for part in shadow["mean"]
        ]
        print_table(("Command", *map(str.title, figures)), rows)
    if (walk := result.get("walk")) and walk["velocity"]:
        print(
            f"Under the policy it got {walk['distance']:.2f} m in {walk['seconds']:.1f} s, at a mean of "
            "{:.2f} m/s forward, {:.2f} m/s to the left and {:.2f} rad/s.".format(*walk["velocity"])
        )
    if result["problem"]:
        print(f"The run went wrong: {result['problem']}.")
    if result["violation"] is not None:
        print("A safety limit was broken." if result["violation"] else "No safety limit was broken.")
    if result["log"]:
        lost = f", less {result['log_dropped']:,} dropped records" if result["log_dropped"] else ""
        print(f"The log is {result['log']}{lost}. `handrail replay` explains it.")


class Timeline:
    """Prints each change of rung, and what preflight finds. A simulation also gets a gauge, twice a second."""

    def __init__(self, launch: graph.Launch) -> None:
        self._launch, self._events, self._due = launch, 0, 0.0
        self._state = ("", Rung.CUT)
        self._checks: list[str] | None = None
        self._checks_due: float | None = None

    def __call__(self, watcher: "Watcher") -> None:
        with suppress(OSError):  # A terminal that has gone is no reason to end a flight.
            if watcher.status and (self._launch.shadow or watcher.status["phase"] == "DISARMED"):
                self._preflight(watcher.status)
            ticking = watcher.armed and "position" in watcher.truth and watcher.seconds >= self._due
            ticking &= not self._launch.adapt
            for event in watcher.events[self._events :] or (watcher.events[-1:] if ticking else []):
                before, self._state = self._state, (event.phase, max(Rung[event.rung], Rung.FILTER))
                if self._launch.adapt and before == self._state:  # Its line for each episode counts the filtering.
                    continue
                cause, gauge = "" if event.cause == "none" else event.cause, _gauge(watcher)
                print(
                    f"{watcher.seconds:7.2f} s  {event.phase:<9}{event.rung:<7}{cause:<21} {gauge}".rstrip(), flush=True
                )
                self._due = watcher.seconds + LINE_SECONDS
        self._events = len(watcher.events)

    def _preflight(self, status: dict[str, str]) -> None:
        """Only when the failing checks have changed, and not while the nodes are still finding each other."""
        if self._launch.driver == "sim" and f"nothing publishes {self._launch.namespace}/{STATE}" in status["notes"]:
            self._checks_due = None
            return
        failures, now = status["preflight"].splitlines(), time.monotonic()
        checks, self._checks_due = (
            [line.partition(":")[0] for line in failures],
            self._checks_due or now + PREFLIGHT_SECONDS,
        )
        if checks == self._checks or now < self._checks_due or status["latched"]:
            return
        self._checks, self._checks_due = checks, now + PREFLIGHT_SECONDS
        arm = f"ros2 service call {self._launch.namespace}/arm std_srvs/srv/Trigger"
        print(
            "Preflight fails:" if failures else f"Preflight passes.{'' if self._launch.shadow else f' To arm: {arm}'}"
        )
        for line in (*failures, *(f"note: {note}" for note in status["notes"].splitlines())):
            print(f"  {line}", flush=True)


def _gauge(watcher: "Watcher") -> str:
    truth = watcher.truth
    if (velocity := watcher.walk.velocity) is not None:
        return _bar("forward", velocity[0], "m/s", 20)
    if "speed" in truth:
        return _bar("speed", truth["speed"][0, 0], "m/s", 1)
    if "joint_positions" in truth and (goals := [name for name in ARM_GOALS if name in truth]):
        moved = truth["object_position" if "object_position" in truth else "position"]
        return _bar("to goal", 100 * math.dist(moved[0], truth[goals[0]][0]), "cm", 1)
    return _bar("height", truth["position"][0, 2], "m", 10) if "position" in truth else ""


def _bar(label: str, value: float, unit: str, cells: int) -> str:
    """`cells` of the bar make one unit."""
    return f"{label} {value:5.2f} {unit}  {'#' * round(min(LONGEST_BAR, max(0, cells * value)))}"
