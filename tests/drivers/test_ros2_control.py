"""The arm's driver, against a forward controller whose joints are always exactly at their set-points."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from fake_link import checks, command, connect

from handrail.formats.errors import UserError
from handrail.real.drivers.choice import choose_driver
from handrail.real.drivers.ros2_control.settings import PRESETS
from handrail.robots.arm.builtin import PANDA

pytestmark = pytest.mark.ros

JOINTS, FINGER = PANDA.joint_names, PANDA.gripper.joint
ARM, HAND = "/forward_position_controller", "/hand"
START = dict(zip((*JOINTS, FINGER), (*(PANDA.per_joint("default") + 0.1).tolist(), 0.03), strict=True))
RATES = np.array([0.5, -0.25, 0.1, 0.0, 0.3, -0.6, 0.4])
ACCELERATIONS = PANDA.per_joint("acceleration")


class Bench:
    """A step is one of the driver's timer. The controller's order and the state's are both unlike the robot file's."""

    def __init__(self, takes=None, **section):
        self.link, self.driver = connect("ros2_control", robot="panda", **{"rate": 200} | section)
        self.takes = takes or {ARM: [JOINTS[3], FINGER, *JOINTS[:3], *JOINTS[:3:-1]]}
        self.at, self.path, self.stuck, self.velocities = dict(START), [], set(), True
        self.driver.problems()
        for node, joints in self.takes.items():
            self.answer(node, joints)
        self.wait(0.04)

    def answer(self, node, joints, interface="position"):
        value = self.link.interface("rcl_interfaces/msg/ParameterValue")
        values = [value(string_array_value=joints), value(string_value=interface)] if interface else []
        if on_response := self.link.waiting.get(f"{node}/get_parameters"):
            on_response(self.link.interface("rcl_interfaces/srv/GetParameters").Response(values=values))

    def tell(self, names=None):
        names = names or ["wheel", *reversed(self.at)]
        message = self.link.kinds["/joint_states"](name=names, position=[self.at.get(name, 9.0) for name in names])
        message.velocity = [0.0] * len(names) * self.velocities
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(self.link.wall(), 10**9)
        self.link.callbacks["/joint_states"](message)

    def wait(self, seconds, rates=None, grip=0.0):
        for step in range(round(seconds / 0.005)):
            if rates is not None and step % 8 == 0:
                self.driver.send(command(joint_rates=rates, gripper_rate=grip))
            self.link.now += 5_000_000
            self.link.timers[0][1]()
            self.at |= {name: value for name, value in self.set_points.items() if name not in self.stuck}
            self.path.append([self.set_points.get(name, self.at.get(name)) for name in JOINTS])
            self.tell()

    def engaged(self):
        self.driver.engage()
        assert self.driver.in_control
        return self

    @property
    def set_points(self):
        sent = {node: self.link.sent[f"{node}/commands"] for node in self.takes}
        pairs = (zip(self.takes[node], some[-1].data, strict=True) for node, some in sent.items() if some)
        return {name: value for some in pairs for name, value in some}

    @property
    def travel(self):
        return np.array(self.path[-1]) - [START[name] for name in JOINTS]

    @property
    def smooth(self):
        return (abs(np.diff(self.path, 2, 0)) / 0.005**2 < 1.001 * ACCELERATIONS).all()


def test_joints_are_found_by_name_and_the_first_set_point_is_where_they_are():
    bench = Bench()
    assert not bench.set_points and bench.link.signals["joint_positions"].tolist() == [START[n] for n in JOINTS]
    assert bench.link.signals["gripper_opening"] == pytest.approx([0.75])
    bench.engaged().wait(0.1)
    assert bench.set_points == START


def test_a_rate_is_reached_over_one_period_and_integrated():
    bench = Bench().engaged()
    bench.wait(0.04, RATES)
    np.testing.assert_allclose(bench.travel, 0.02 * RATES, atol=1e-7)
    bench.wait(0.36, RATES, grip=-0.5)
    bench.wait(0.08, 0 * RATES)
    np.testing.assert_allclose(bench.travel, 0.4 * RATES, atol=1e-7)
    assert bench.at[FINGER] == pytest.approx(0.03 - 0.36 * 0.5 * 0.04) and bench.smooth


@pytest.mark.parametrize("order", ["power_off", "kill", "hand_back", "silence"])
def test_every_ending_brakes_along_the_path_within_the_limits_and_holds(order):
    bench = Bench().engaged()
    bench.wait(0.32, 3 * RATES)
    getattr(bench.driver, order, lambda: None)()
    assert not bench.driver.finished
    bench.wait(0.28)
    stopped = bench.travel
    bench.wait(0.2, None if order == "silence" else RATES)
    assert (bench.travel == stopped).all() and bench.smooth
    np.testing.assert_allclose(stopped, stopped[0] / RATES[0] * RATES, atol=1e-6)
    assert bench.driver.finished == (order != "silence") != bench.driver.in_control


@pytest.mark.parametrize(("stall", "travel"), [(0.1, 0.05), (2, 0.02)])
def test_a_stalled_process_makes_up_no_lost_time_and_after_long_begins_from_rest(stall, travel):
    bench = Bench().engaged()
    bench.wait(0.2, RATES)
    before = bench.travel
    bench.link.now += round(stall * 1e9)
    bench.wait(0.04, RATES)
    np.testing.assert_allclose(bench.travel - before, travel * RATES, atol=1e-7)


def test_a_blocked_arm_is_not_pulled_at_and_does_not_spring_when_it_comes_free():
    bench = Bench().engaged()
    bench.stuck = {JOINTS[0]}
    bench.wait(1.2, RATES)
    assert 0.05 < max(point[0] for point in bench.path) - START[JOINTS[0]] < 0.05 + 0.5 * 0.2
    assert not bench.driver.in_control and bench.set_points == bench.at


def test_a_set_point_ends_at_its_range_and_is_never_pulled_into_it():
    bench = Bench()
    bench.at |= {JOINTS[0]: 2.85, JOINTS[1]: -1.77}
    bench.wait(0.02)
    bench.engaged().wait(0.4, RATES, grip=1.25)
    assert [bench.set_points[name] for name in (*JOINTS[:2], FINGER)] == [2.8973, -1.77, 0.04]


def test_a_gripper_of_its_own_squeezes_and_keeps_its_grip_when_armed_again():
    bench = Bench({ARM: list(JOINTS), HAND: [FINGER]}, gripper_controller="hand").engaged()
    bench.stuck = {FINGER}
    bench.wait(0.8, 0 * RATES, grip=-1.25)
    bench.driver.power_off()
    bench.wait(0.1)
    bench.engaged().wait(0.1)
    assert bench.set_points[FINGER] == pytest.approx(0.03 - 0.25 * 0.04) and bench.driver.in_control


def test_the_grippers_state_may_come_in_messages_of_its_own_until_it_is_stale():
    bench = Bench()
    bench.at[FINGER] = 0.01
    bench.tell([FINGER])
    for pause, opening in ((0.1, 0.25), (0.5, math.nan)):
        bench.link.now += round(pause * 1e9)
        bench.tell(list(JOINTS))
        np.testing.assert_allclose(bench.link.signals["gripper_opening"], [opening])


def test_velocities_that_are_not_measured_are_estimated():
    bench = Bench().engaged()
    bench.velocities = False
    bench.wait(0.24, RATES)
    np.testing.assert_allclose(bench.link.signals["joint_velocities"], RATES, atol=1e-3)
    bench.link.now += 10_000_000
    bench.link.hear("/joint_states", name=list(JOINTS), position=bench.path[-1], velocity=[math.nan] * 6 + [7.0])
    assert np.isnan(bench.link.signals["joint_velocities"][:6]).all() and bench.link.signals["joint_velocities"][6] == 7


@pytest.mark.parametrize(
    ("section", "efforts", "torques"),
    [
        ({}, [9.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 0.0], [0, 2, 3, 4, 5, 6, 7]),
        ({}, [], []),
        ({}, [math.nan] * 8, []),
        ({}, [9.0] + [0.0] * 7, []),
        ({"effort": "unused"}, [1.0] * 8, []),
        ({"preset": "ur", "joints": list(JOINTS)}, [1.0] * 8, []),
        ({"preset": "ur", "joints": list(JOINTS), "effort": "torque"}, [1.0] * 8, [1] * 7),
    ],
)
def test_efforts_are_reported_where_they_are_measured_torques(section, efforts, torques):
    link, _ = connect("ros2_control", robot="panda", **section)
    link.hear("/joint_states", name=[FINGER, *reversed(JOINTS)], position=[0.0] * 8, effort=efforts)
    assert "joint_positions" in link.signals and list(link.signals.get("joint_torques", [])) == torques


@pytest.mark.parametrize("value", [None, math.nan])
def test_a_joint_without_a_position_is_named_and_nothing_is_sent(value):
    bench = Bench()
    bench.at = {name: at for name, at in (START | {JOINTS[4]: value}).items() if at is not None}
    bench.wait(0.02)
    bench.driver.engage()
    bench.wait(0.04, RATES)
    assert "no position for panda_joint5. It names wheel" in dict(bench.driver.problems())["joints"]
    assert "joint_positions" in bench.link.lost and not bench.driver.in_control and not bench.set_points


def test_an_arm_whose_state_is_stale_is_not_engaged():
    bench = Bench()
    bench.link.now += 10**9
    bench.driver.engage()
    assert not bench.driver.in_control


@pytest.mark.parametrize(
    ("joints", "interface", "words"),
    [
        ([*JOINTS, FINGER], "velocity", "takes velocity, not position"),
        ([*JOINTS, FINGER], None, "is no forward controller"),
        (list(JOINTS), "position", "panda_joint7, and the driver has"),
        ([*JOINTS, FINGER, "rail"], "position", "rail, and the driver has"),
    ],
)
def test_a_controller_that_takes_something_else_is_sent_nothing(joints, interface, words):
    bench = Bench()
    bench.answer(ARM, joints, interface)
    bench.driver.engage()
    bench.wait(0.04, RATES)
    assert words in dict(bench.driver.problems())["controller"] and not bench.set_points


def test_a_controller_must_answer_unless_its_order_is_given():
    assert checks(connect("ros2_control", robot="panda")[1]) == ["controller"]
    order = [FINGER, *JOINTS]
    bench = Bench({ARM: order}, order=order).engaged()
    bench.wait(0.02)
    assert bench.set_points == START and not bench.link.waiting


def test_a_preset_and_a_prefix_rename_the_joints():
    link, driver = connect("ros2_control", robot="panda", preset="franka", joint_prefix="left_", prefix="cell")
    names = [f"left_fr3_joint{number}" for number in range(7, 0, -1)]
    link.hear("/cell/franka/joint_states", name=names, position=[7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0])
    assert link.signals["joint_positions"].tolist() == [1, 2, 3, 4, 5, 6, 7] and link.signals["gripper_opening"] == 1
    assert link.timers[0][0] == 0.001 and "joints" not in checks(driver)


@pytest.mark.parametrize("name", ["franka", "so101"])
def test_the_shipped_controller_takes_the_presets_joints(name):
    file, preset = Path(__file__).parents[2] / "launch" / f"{name}_controllers.yaml", PRESETS[name]
    parameters = yaml.safe_load(file.read_text())["/**"][ARM[1:]]["ros__parameters"]
    assert parameters["joints"] == [*preset.joints, *filter(None, [preset.gripper_joint])]
    assert parameters["interface_name"] == "position"


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"preset": "ur"}, "the preset ur names 6 joints, and 'panda' has 7"),
        ({"joints": ["a"] * 7}, "a named twice"),
        ({"rate": 10}, "at least the guard's, 25 Hz"),
        ({"gripper_controller": "hand"}, "needs a robot with a `gripper.joint`"),
        ({"controller": "2fast"}, "no ROS name"),
    ],
)
def test_a_wrong_setting_is_named(section, words):
    with pytest.raises(UserError, match=words):
        connect("ros2_control", {"gripper": replace(PANDA.gripper, joint="")}, "panda", **section)


@pytest.mark.parametrize(("section", "lag"), [({}, 0.15), ({"preset": "franka"}, 0.1), ({"lag": 0.005}, 0.01)])
def test_the_guard_allows_for_the_lag_that_the_driver_puts_up_with(section, lag):
    robot = replace(PANDA, drivers={"ros2_control": section})
    assert choose_driver("ros2_control", robot).robot.limits.lag == lag
    assert choose_driver("sim", robot).robot.limits.lag == PANDA.limits.lag
