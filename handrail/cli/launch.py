"""`handrail launch`"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import tyro

from handrail.cli.common import CommonOptions, Result, require_between, require_new
from handrail.cli.launch_timeline import Timeline, summarise
from handrail.formats import plugins
from handrail.formats.errors import UserError, unknown
from handrail.formats.spec.reader import read_spec
from handrail.formats.training import MAX_SEED
from handrail.real.drivers.choice import choose_driver
from handrail.real.log_names import FOLDER
from handrail.robots.robot_file import robot_file_text
from handrail.ros_nodes import graph
from handrail.safety.rules.monitor import Monitor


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
        result = launcher.fly(launch, robot, plan, Timeline(launch))

    with suppress(OSError):
        summarise(result)
    return Result(result, 1 if result["problem"] or result["violation"] else 0)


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
    require_new("--log", options.log)
    folder = options.log.parent if options.log else FOLDER
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(f"--log: no log can be written in {folder}: {error.strerror}") from None
