"""The guard and policy nodes with a driver, beside a stand-in autopilot, each in a process of its own."""

import math
import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import yaml
from handle import Handle, standing_in
from stand_ins.craft import lift

from handrail.robots.robot_file import load_robot, robot_as_data

HERE = Path(__file__).parent
POLICIES = {
    "body_rates": "zoo:drone-hover",
    "attitude": str(HERE.parent / "stored" / "format-1-attitude" / "drone-hover" / "policy.onnx"),
}


def thrust_map(full_scale):
    """As a user would measure it: a few points, 3% out."""
    return [[round(1.03 * lift(share), 2), share * full_scale] for share in (0.25, 0.45, 0.65, 0.9)]


class Airfield(Handle):
    def let_pass(self, seconds):
        """Of the stand-in's own time."""
        until = self.truth["steps"] + 100 * seconds
        self.console.wait(lambda: self.truth["steps"] > until)

    def take_off(self):
        self.console.arm()
        assert self.truth["height"] > 0.5

    def fly_to(self, goal, as_the_autopilot_has_it):
        def ask():
            assert self.console.status["phase"] == "ACTIVE", self.console.watcher.events
            self.console.publish("goal", goal_position=goal)

        def arrived():
            near = math.dist(self.truth["position"], as_the_autopilot_has_it) < 0.2
            return near and self.console.status["rung"] == "POLICY"

        # Twice, so that flying through the goal does not count.
        self.console.wait(arrived, ask)
        self.let_pass(0.3)
        self.console.wait(arrived, ask)

    def turn_left(self, control):
        """The change of the stand-in's own yaw under a manual command. No policy here turns enough to show its sign."""
        parts = {"body_rates": [0, 0, 1]} if control == "body_rates" else {"attitude": [0, 0], "yaw_rate": 1}
        start = self.truth["yaw"]
        self.console.wait(
            lambda: abs(self.truth["yaw"] - start) > 0.3, lambda: self.console.publish("manual", thrust=10.1, **parts)
        )
        return self.truth["yaw"] - start

    def land(self):
        self.console.insist("stop")
        self.console.reach(phase="DISARMED", cause="parked")
        self.console.wait(lambda: not self.truth["armed"])
        assert self.truth["height"] == 0
        assert 0 < self.truth["hardest_touchdown"] < 1


@contextmanager
def airfield(folder, driver, section, *options, stand_in=None, **robot_changes):
    """`section` is the driver's part of the robot file, and `options` go to the stand-in."""
    from ros_helpers import TOLERANT, console

    from handrail.ros_nodes.graph import Launch

    namespace = f"test_{uuid.uuid4().hex[:8]}"
    prefix, robot = f"/{namespace}/autopilot", robot_as_data(load_robot("crazyflie")) | robot_changes
    # Any fault at all ends the seconds that an autopilot takes to arm, so a short stall must not be one.
    timeouts = TOLERANT | {"command_periods": 10, "state_periods": 10}
    robot |= {"timeouts": timeouts, "drivers": {driver: {"prefix": prefix, **section}}}
    (folder / "robot.yaml").write_text(yaml.safe_dump(robot))
    files = {"robot": str(folder / "robot.yaml"), "log": str(folder / "flight.mcap")}
    launch = Launch(POLICIES[robot["control"]], driver, namespace=namespace, **files)

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with standing_in(stand_in or driver, prefix, *options, cwd=HERE, env=environment), console(launch) as operator:
        yield Airfield(operator, prefix)
