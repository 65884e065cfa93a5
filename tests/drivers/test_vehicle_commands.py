"""What each vehicle's driver sends, and when."""

import math

import pytest
import yaml
from fake_link import checks, command, connect
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.real.drivers.choice import choose_driver
from handrail.real.drivers.driver import Qos
from handrail.real.drivers.vehicle.actuation import SLACK, SpeedSetpoint
from handrail.robots.car.builtin import SEDAN
from handrail.robots.robot_file import load_robot

pytestmark = pytest.mark.ros
messages = pytest.importorskip("road_messages")

CONTROL, GEAR = "/control/trajectory_follower/control_cmd", "/control/shift_decider/gear_cmd"
MODES, STATUS = "/api/operation_mode", "/vehicle/status"
STOP, AUTONOMOUS, REMOTE = 1, 2, 4
DRIVE, REVERSE, PARK = 2, 20, 22
every_driver = pytest.mark.parametrize("name", ["ackermann", "twist", "autoware"])


class Vehicle:
    def __init__(self, name, robot="sedan", **section):
        self.name, (self.link, self.driver) = name, connect(name, robot=robot, **section)

    def moves(self, speed, after=0.1):
        self.link.now += round(after * 1e9)
        if self.name == "autoware":
            self.link.hear(f"{STATUS}/velocity_status", longitudinal_velocity=float(speed), heading_rate=0.5)
        else:
            self.link.callbacks["/odom"](messages.odometry(self.link.wall(), speed=speed))

    def status(self, mode=AUTONOMOUS, gear=DRIVE, enabled=True, control_mode=1, changing=False):
        self.link.hear(f"{MODES}/state", mode=mode, is_autoware_control_enabled=enabled, is_in_transition=changing)
        self.link.hear(f"{STATUS}/control_mode", mode=control_mode)
        self.link.hear(f"{STATUS}/gear_status", report=gear)

    def drives(self, speed=10, steering=0.2):
        self.driver.engage()
        if self.name == "autoware":
            self.status()
        self.moves(speed)
        self.link.forget()
        self.driver.send(command(acceleration=1, steering=steering))
        return self

    def sent(self):
        """The speed and the steering angle of each command since the last call."""
        sent = self.link.sent
        found = [(each.drive.speed, each.drive.steering_angle) for each in sent["/drive"]]
        found += [(each.longitudinal.velocity, each.lateral.steering_tire_angle) for each in sent[CONTROL]]
        wheelbase = self.driver.robot.body.wheelbase
        found += [(each.linear.x, math.atan2(wheelbase * each.angular.z, each.linear.x)) for each in sent["/cmd_vel"]]
        self.link.forget()
        return found


@pytest.mark.parametrize("lag", [0.05, 0.3])
@pytest.mark.parametrize("acceleration", [2.5, 0.3, -0.3, -8.0])
def test_behind_a_speed_loop_the_set_point_gives_the_acceleration(lag, acceleration):
    setpoint, speeds = SpeedSetpoint(SEDAN, lead=0.5), [25.0]
    setpoint.value = 25.0
    for _ in range(30):
        speeds.append(speeds[-1] - math.expm1(-0.1 / lag) * (setpoint.step(acceleration, speeds[-1]) - speeds[-1]))
    assert speeds[30] - speeds[20] == pytest.approx(acceleration, rel=0.01)


def test_a_car_that_is_held_does_not_wind_up_and_one_with_a_frozen_speed_still_stops():
    setpoint = SpeedSetpoint(SEDAN, lead=0.5)
    assert max(setpoint.step(3, 0) for _ in range(500)) == pytest.approx(1.5 + SLACK)
    assert setpoint.step(-0.1, 0) <= SLACK
    assert setpoint.step(0, 10) == pytest.approx(10 - SLACK)
    assert [setpoint.step(-8, 10) for _ in range(13)][-2:] == [pytest.approx(0.2), 0]


@given(st.lists(st.tuples(st.floats(-8, 3), st.floats(allow_nan=True)), max_size=30))
def test_the_set_point_never_reverses_and_never_rises_while_braking_or_blind(steps):
    setpoint = SpeedSetpoint(SEDAN, lead=0.5)
    for acceleration, speed in steps:
        before = setpoint.value
        most = before if acceleration < 0 or math.isnan(speed) else SEDAN.limits.speed
        assert 0 <= setpoint.step(acceleration, speed) <= most


@every_driver
@pytest.mark.parametrize("robot", ["sedan", "f1tenth"])
def test_nothing_is_sent_until_it_engages_and_left_is_positive(name, robot):
    vehicle = Vehicle(name, robot)
    vehicle.moves(0)
    vehicle.driver.send(command(acceleration=1, steering=0))
    assert vehicle.link.silent and not vehicle.driver.in_control and not vehicle.driver.failsafe
    assert vehicle.drives(speed=4).sent() == [pytest.approx((4 - SLACK, 0.2))]


@every_driver
@pytest.mark.parametrize("order", ["kill", "hand_back", "power_off"])
def test_letting_go_in_motion_sends_stops_with_the_steering_held_until_it_rests(name, order):
    vehicle = Vehicle(name).drives()
    vehicle.sent()
    getattr(vehicle.driver, order)()
    for speed in (8, 4, 1):
        vehicle.moves(speed)
        assert not vehicle.driver.finished and not vehicle.driver.in_control
        assert PARK not in [gear.command for gear in vehicle.link.sent[GEAR]]
    vehicle.moves(0)
    assert vehicle.sent() == [pytest.approx((0, 0 if name == "twist" else 0.2))] * 5
    vehicle.moves(3)
    assert vehicle.driver.finished and vehicle.link.silent


@every_driver
def test_a_stale_speed_is_not_built_on(name):
    vehicle = Vehicle(name).drives()
    vehicle.link.now += 10**9
    vehicle.driver.send(command(acceleration=3, steering=0.2))
    first, second = vehicle.sent()
    assert first == second


@pytest.mark.parametrize(("message", "acceleration"), [("unstamped", 2), ("carla", -2)])
def test_only_carlas_bridge_gets_a_sign_on_the_acceleration(message, acceleration):
    vehicle = Vehicle("ackermann", message=message).drives()
    vehicle.driver.send(command(acceleration=-2, steering=-0.1))
    drive = vehicle.link.sent["/drive"][-1]
    assert (drive.speed, drive.steering_angle, drive.acceleration) == pytest.approx((9.6, -0.1, acceleration))


def test_without_a_sensor_the_steering_angle_follows_what_was_sent_at_the_robots_rate():
    vehicle, angles = Vehicle("ackermann").drives(), []
    for _ in range(20):
        vehicle.moves(10)
        angles.append(vehicle.link.signals["steering_angle"].item())
    assert (angles[:2], angles[-1]) == (pytest.approx([0.04, 0.08]), pytest.approx(0.2, abs=1e-4))


def test_while_somebody_else_drives_the_steering_angle_is_read_from_the_turn():
    link, _ = connect("ackermann", robot="sedan")
    for _ in range(20):
        link.now += 10**8
        link.callbacks["/odom"](messages.odometry(link.wall(), speed=5, yaw_rate=-5 / 20))
    assert link.signals["steering_angle"] == pytest.approx(-math.atan(2.579 / 20), abs=1e-4)


def test_a_vehicle_that_stops_obeying_is_left_with_a_stop():
    vehicle = Vehicle("ackermann", "f1tenth", topics={"enabled": "enabled"})
    assert checks(vehicle.driver) == ["autopilot"]
    vehicle.link.hear("/enabled", data=True)
    assert vehicle.drives(speed=3).driver.in_control
    for enabled in (False, True):
        vehicle.link.hear("/enabled", data=enabled)
        assert not vehicle.driver.in_control
    assert [speed for speed, _ in vehicle.sent()] == pytest.approx([2.8, 0])


def test_autoware_is_engaged_and_parked_in_order():
    vehicle = Vehicle("autoware", "f1tenth")
    link, driver = vehicle.link, vehicle.driver
    assert checks(driver) == ["autopilot"] * 3
    assert link.qos[CONTROL] == link.qos[GEAR] == link.qos[f"{MODES}/state"] == Qos(True, True, 1)
    vehicle.status(STOP, PARK)
    link.hear(f"{STATUS}/steering_status", steering_tire_angle=0.25, stamp__sec=7)
    assert (driver.problems(), link.stamps["steering_angle"]) == ([], 7 * 10**9)
    for _ in range(7):
        vehicle.moves(0)
        driver.engage()
    assert (len(link.sent[f"{MODES}/change_to_autonomous"]), link.sent[GEAR][-1].command) == (2, DRIVE)
    assert vehicle.sent() == [(0, 0.25)] * 7
    for status, granted in [({"gear": PARK}, False), ({"changing": True}, False), ({}, True)]:
        vehicle.status(**status)
        assert driver.in_control == granted

    driver.send(command(acceleration=2, steering=0.1))
    control = link.sent[CONTROL][-1]
    assert (control.longitudinal.acceleration, control.longitudinal.is_defined_acceleration) == (2, True)
    assert control.stamp.sec == link.wall() // 10**9 and link.signals["yaw_rate"] == 0.5
    driver.power_off()
    assert (len(link.sent[f"{MODES}/change_to_stop"]), link.sent[GEAR][-1].command) == (1, PARK)


@pytest.mark.parametrize(
    "change", [{"mode": STOP}, {"mode": REMOTE}, {"enabled": False}, {"control_mode": 2}, {"gear": REVERSE}]
)
def test_autoware_is_yielded_to_and_its_gate_is_kept_fed(change):
    vehicle = Vehicle("autoware").drives()
    vehicle.sent()
    vehicle.status(**change)
    vehicle.driver.send(command(acceleration=3, steering=0))
    vehicle.moves(9)
    assert not vehicle.driver.in_control and not vehicle.link.sent[GEAR]
    assert [speed for speed, _ in vehicle.sent()] == [0, 0]


@pytest.mark.parametrize("status", [{"mode": REMOTE}, {"mode": STOP, "enabled": False}])
def test_autoware_is_never_taken_from_an_operator(status):
    vehicle = Vehicle("autoware", "f1tenth")
    vehicle.status(**status)
    vehicle.moves(0)
    vehicle.driver.engage()
    vehicle.driver.power_off()
    assert checks(vehicle.driver) == ["autopilot"]
    assert not vehicle.link.sent[f"{MODES}/change_to_autonomous"] + vehicle.link.sent[f"{MODES}/change_to_stop"]


def test_autowares_vehicle_interface_can_be_driven_without_the_gate():
    link, driver = connect("autoware", robot="f1tenth", topics={"operation_mode": "", "gear": "", "command": "/direct"})
    link.hear(f"{STATUS}/control_mode", mode=1)
    driver.engage()
    assert driver.in_control and set(link.sent) == {"/direct", GEAR}


@every_driver
@pytest.mark.parametrize("robot", ["sedan", "f1tenth"])
def test_init_writes_a_section_that_is_read_back(handrail, name, robot):
    written = load_robot(handrail.json("init", robot, "--driver", name)["robot_file"])
    choice = choose_driver(name, written)
    assert name in written.drivers and choice.settings == choice.driver.settings_type()


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        ({"topics": {"command": ""}}, "topics.command needs a name"),
        ({"topics": {"scan": "2d lidar"}}, "no ROS name"),
        ({"topics": {"steering": "joint_states"}}, "needs steering_joints"),
        ({"road": {"lane_width": 0}}, "drivers.twist.road: lane_width must be at least"),
    ],
)
def test_a_wrong_section_is_refused(handrail, tmp_path, section, reason):
    path = tmp_path / handrail.json("init", "sedan")["robot_file"]
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"drivers": {"twist": section}}))
    with pytest.raises(UserError, match=reason):
        choose_driver("twist", load_robot(path))


def test_a_driver_for_another_kind_of_robot_is_refused(handrail):
    assert "cannot carry acceleration commands for a car" in handrail.refusal("init", "sedan", "--driver", "px4")
    assert "car/acceleration, racer/acceleration" in handrail.refusal("init", "iris", "--driver", "twist")
