"""`handrail launch`"""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import tyro

from handrail.cli.common import CommonOptions, Result, require_between
from handrail.formats import plugins
from handrail.formats.errors import UserError, unknown
from handrail.formats.training import MAX_SEED
from handrail.robots.robot_file import robot_file_text
from handrail.ros_nodes import graph

if TYPE_CHECKING:
    from handrail.ros_nodes.launcher import Watcher

LINE_SECONDS = 0.5
BAR_CELLS_PER_METRE, LONGEST_BAR = 10, 40


@dataclass(frozen=True)
class Options(CommonOptions):
    """Run a policy in ROS 2 nodes, behind the guard. Ctrl-C parks the robot and then exits."""

    policy: tyro.conf.Positional[str]
    """A policy file, or zoo:TASK."""
    driver: str
    """What the guard commands. `sim` starts a simulated robot, and keeps DDS on this computer."""
    robot: str | None = None
    """A robot file or a built-in name. By default the one that the policy was trained on."""
    duration: float | None = None
    """Park after this many seconds. By default it runs until Ctrl-C."""
    kill_policy_after: float | None = None
    """Kill the policy's process after this many seconds, to see what the guard does."""
    namespace: str = "handrail"
    """The ROS namespace of the nodes and their topics."""
    seed: int = 0
    """Picks the simulated robot, its start and its goal."""


def run(options: Options) -> Result:
    if options.driver not in graph.DRIVERS:
        raise unknown("driver", options.driver, graph.DRIVERS)
    require_between("--duration", options.duration, 0, 1_000_000)
    require_between("--kill-policy-after", options.kill_policy_after, 0, 1_000_000)
    require_between("--seed", options.seed, 0, MAX_SEED)
    namespace = graph.absolute(options.namespace)
    from handrail.real.policy_file import PolicyFile

    policy = PolicyFile(options.policy)
    robot, task = policy.simulated_robot(options.robot), policy.metadata.task
    policy.require_fit(robot)
    if task not in plugins.registered("tasks"):
        raise unknown("task", task, plugins.registered("tasks"))
    if find_spec("rclpy") is None:
        raise UserError("launch needs ROS 2: source your installation, or on Linux x86-64 try `make ros-demo`")
    if find_spec("warp") is None:
        raise UserError("--driver sim needs the simulator, which is not installed here: pip install .")
    from handrail.ros_nodes.launcher import fly

    print(f"Starting the simulator, policy and guard nodes in {namespace}", flush=True)
    with TemporaryDirectory() as folder:
        # One copy for all three nodes, so that they agree even if the user's file is edited meanwhile.
        robot_file = Path(folder, "robot.yaml")
        robot_file.write_text(robot_file_text(robot), encoding="utf-8")
        nodes = graph.simulated_nodes(options.policy, str(robot_file), task, policy.goals, namespace, options.seed)
        result = fly(nodes, robot, namespace, options.duration, options.kill_policy_after, _Timeline())

    if result["problem"]:
        print(f"The run went wrong: {result['problem']}.")
    print("A safety limit was broken." if result["violation"] else "No safety limit was broken.")
    return Result(result, 1 if result["problem"] or result["violation"] else 0)


class _Timeline:
    """Prints a line twice a second and at each change of rung, with the robot's height as a bar."""

    def __init__(self) -> None:
        self._events, self._due = 0, 0.0

    def __call__(self, watcher: "Watcher") -> None:
        if not watcher.events or "position" not in watcher.truth:
            return
        if len(watcher.events) > self._events or watcher.seconds >= self._due:
            self._events, self._due = len(watcher.events), watcher.seconds + LINE_SECONDS
            event, height = watcher.events[-1], watcher.truth["position"][0, 2]
            cause = "" if event.cause == "none" else event.cause
            bar = "#" * round(min(LONGEST_BAR, max(0, BAR_CELLS_PER_METRE * height)))
            print(f"{watcher.seconds:7.2f} s  {event.rung:<7}{cause:<22}height {height:5.2f} m  {bar}", flush=True)
