"""`handrail launch`"""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, require_between
from handrail.formats import plugins
from handrail.formats.errors import UserError, unknown
from handrail.formats.spec.reader import read_spec
from handrail.formats.training import MAX_SEED
from handrail.real.drivers.choice import choose_driver
from handrail.real.drivers.sim import STATE
from handrail.real.log_names import FOLDER
from handrail.robots.robot_file import robot_file_text
from handrail.ros_nodes import graph
from handrail.safety.ladder import Rung
from handrail.safety.rules.monitor import Monitor

if TYPE_CHECKING:
    from handrail.ros_nodes.watcher import Watcher

LINE_SECONDS, PREFLIGHT_SECONDS = 0.5, 3.0
ARM_GOALS = ("goal_position", "goal_hole_position")
LONGEST_BAR = 40


@dataclass(frozen=True)
class Options(CommonOptions):
    """Run a policy in ROS 2 nodes, behind the guard. They start disarmed. Ctrl-C parks the robot and then exits."""

    policy: tyro.conf.Positional[str]
    """A policy file, or zoo:TASK."""
    driver: str
    """px4, mavros, crazyswarm2, ackermann, autoware, twist, ros2_control, unitree, or your own. `sim` starts a
    simulated robot that arms itself, and keeps DDS local."""
    robot: str | None = None
    """A robot file or a built-in name. A simulation defaults to the one that the policy was trained on."""
    spec: Path | None = None
    """A file of rules in temporal logic. If the policy breaks an `always`, the backup takes over."""
    margins: Path | None = None
    """What `handrail stress` found, for preflight. By default the file beside the policy, if there is one."""
    shadow: bool = False
    """Send nothing to the robot, and report what would have been sent."""
    log: Path | None = None
    """The MCAP file to write. By default a new one in runs/logs."""
    duration: float | None = None
    """Park and exit this many seconds after arming, or if not armed by then. By default it runs until Ctrl-C."""
    provider: str = "cpu"
    """What onnxruntime runs the policy on: cpu, cuda or tensorrt."""
    namespace: str = "handrail"
    """The ROS namespace of the nodes, their topics and their services."""
    kill_policy_after: float | None = None
    """Kill the policy's process this many seconds after arming, to see what the guard does."""
    disarmed: bool = False
    """With `sim`: start parked and disarmed, to rehearse a real run."""
    sim_time: bool = False
    """With `sim`: follow /clock."""
    seed: int = 0
    """With `sim`: picks the robot, its start and its goal."""
    velocity: tuple[float, float, float] | None = None
    """With `sim`: tell a walking robot this, in m/s forward, m/s to the left and rad/s, in place of random commands."""


def run(options: Options) -> Result:
    check(options)
    _require_log(options)
    return fly(options)


def fly(options: Options, adapt: str = "", finished: Callable[[], bool] = lambda: False) -> Result:
    """`adapt` is the folder of `handrail adapt`."""
    simulated, namespace = options.driver == "sim", graph.absolute(options.namespace)
    from handrail.real.policy_file import PolicyFile

    policy = PolicyFile(options.policy, provider=options.provider)
    robot, task = policy.simulated_robot(options.robot), policy.metadata.task
    policy.require_fit(robot)
    policy.margins(margins := str(options.margins or ""))
    _, _, driven = choose_driver(options.driver, robot)
    spec = read_spec(options.spec) if options.spec else None
    monitor = Monitor(spec, driven, policy.goals) if spec else None
    if simulated and task not in plugins.registered("tasks"):
        raise unknown("task", task, plugins.registered("tasks"))
    velocity = ",".join(map(str, options.velocity or ()))
    graph.check_velocity(velocity, policy, simulated)
    require_installed(options.driver)
    from handrail.ros_nodes import launcher

    print(f"Starting the nodes in {namespace}, with the {options.driver} driver", flush=True)
    if monitor:
        print(f"Rules that the guard enforces: {', '.join(monitor.enforced) or 'none'}")
        for note in monitor.notes:
            print(f"  note: {note}")
    if simulated:
        print("The simulator takes some seconds to start, and longer the first time, when it compiles.", flush=True)
    with TemporaryDirectory() as folder:
        # One copy for all the nodes, so that they agree even if the user's file is edited meanwhile.
        robot_file = Path(folder, "robot.yaml")
        robot_file.write_text(robot_file_text(robot), encoding="utf-8")
        same = {name: getattr(options, name) for name in ("shadow", "provider", "seed", "disarmed", "sim_time")}
        same |= {"log": str(options.log or ""), "velocity": velocity, "adapt": adapt, "margins": margins}
        if spec:
            same["spec"] = str(Path(folder, "spec.rules"))
            Path(same["spec"]).write_text(spec.text, encoding="utf-8")
        launch = graph.Launch(options.policy, options.driver, str(robot_file), namespace, **same)
        plan = launcher.Plan(options.duration, options.kill_policy_after, finished)
        result = launcher.fly(launch, robot, plan, _Timeline(launch))

    with suppress(OSError):
        _summarise(result)
    return Result(result, 1 if result["problem"] or result["violation"] else 0)


def say(line: str) -> None:
    with suppress(OSError):  # A terminal that has gone is no reason to end a flight.
        print(line, flush=True)


def check(options: Options) -> None:
    simulated = options.driver == "sim"
    graph.absolute(options.namespace)
    if options.driver not in plugins.registered("drivers"):
        raise unknown("driver", options.driver, plugins.registered("drivers"))
    require_between("--duration", options.duration, 0, 1_000_000)
    require_between("--kill-policy-after", options.kill_policy_after, 0, 1_000_000)
    require_between("--seed", options.seed, 0, MAX_SEED)
    if not simulated and not options.robot:
        raise UserError(
            f"--driver {options.driver} needs --robot: the limits are yours to set. See `handrail init --help`"
        )
    if not simulated and options.sim_time:
        raise UserError("--sim-time is for --driver sim. A real robot's time-outs must run on a real clock")
    if not simulated and options.disarmed:
        raise UserError("--disarmed is for --driver sim. A real robot always starts disarmed")


def require_installed(driver: str) -> None:
    if find_spec("rclpy") is None:
        raise UserError("launch needs ROS 2: source your installation, or on Linux x86-64 try `make ros-demo`")
    if driver == "sim" and find_spec("warp") is None:
        raise UserError("--driver sim needs the simulator, which is not installed here: pip install .")


def _require_log(options: Options) -> None:
    if options.log and os.path.lexists(options.log):
        raise UserError(f"--log: {options.log} already exists. Choose another name")
    folder = options.log.parent if options.log else FOLDER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"--log: no log can be written in {folder}: {error.strerror}") from None


def _summarise(result: dict[str, Any]) -> None:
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


class _Timeline:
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
