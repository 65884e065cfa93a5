"""What the drivers report, from their autopilots and from an outside source of state."""

import math

import numpy as np
import pytest
from fake_link import PERIOD, checks, connect
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.ros

DRIVERS = ["px4", "mavros", "crazyswarm2"]
STATE = {"position", "orientation", "linear_velocity", "angular_velocity"}
FACING_NORTH = [0, 0, math.sqrt(0.5), math.sqrt(0.5)]
ODOMETRY = {
    "header__frame_id": "map",
    "header__stamp__sec": 5,
    "header__stamp__nanosec": 7,
    "child_frame_id": "base_link",
    "pose__pose__position": [1, 2, 3],
    "pose__pose__orientation": FACING_NORTH,
    "twist__twist__linear": [1, 0.5, 0],
    "twist__twist__angular": [0.1, 0.2, 0.3],
}


def variance(index, value):
    return [value if place == index else 0.0 for place in range(36)]


@pytest.mark.parametrize("name", DRIVERS)
def test_no_driver_arms_without_a_thrust_map_that_covers_its_commands(name):
    scale = 60000 if name == "crazyswarm2" else 1
    assert "thrust_map" in checks(connect(name)[1])
    assert "thrust_map" in checks(connect(name, thrust_map=[[5, 0.3 * scale], [12, 0.6 * scale]])[1])
    assert "thrust_map" not in checks(connect(name, thrust_map=[[0, 0], [17, 0.9 * scale]])[1])


@pytest.mark.parametrize("name", DRIVERS)
def test_outside_odometry_has_its_twist_in_the_body_frame(name):
    link, driver = connect(name, state={"topic": "/vio", "type": "odometry"})
    link.hear("/vio", **ODOMETRY)
    assert_allclose(link.signals["position"], [1, 2, 3])
    assert_allclose(link.signals["orientation"], FACING_NORTH)
    assert_allclose(link.signals["linear_velocity"], [-0.5, 1, 0], atol=1e-9)
    assert_allclose(link.signals["angular_velocity"], [0.1, 0.2, 0.3])
    assert set(link.stamps.values()) == {5_000_000_007}
    assert "frames" not in checks(driver)


@pytest.mark.parametrize(
    ("change", "lost", "blamed"),
    [
        ({"header__frame_id": "odom"}, STATE, True),
        ({"child_frame_id": "map"}, STATE, True),
        ({"pose__covariance": variance(14, 0.3)}, {"position"}, False),
        ({"pose__covariance": variance(0, -1.0)}, {"position"}, False),
        ({"pose__covariance": variance(1, -1.0)}, set(), False),
        ({"twist__covariance": variance(7, 1e6)}, {"linear_velocity"}, False),
    ],
)
@pytest.mark.parametrize("outside", [True, False])
def test_bad_odometry_is_lost_until_it_is_right_again(change, lost, blamed, outside):
    link, driver = connect("mavros", state={"topic": "/vio", "type": "odometry"} if outside else {})
    topic = "/vio" if outside else "/mavros/local_position/odom"
    link.hear(topic, **ODOMETRY | change)
    assert link.lost == (lost if outside else lost & {"position", "linear_velocity"})
    assert ("frames" in checks(driver)) == blamed
    link.hear(topic, **ODOMETRY)
    assert not link.lost
    assert "frames" not in checks(driver)


@pytest.mark.parametrize("name", DRIVERS)
def test_motion_capture_is_differenced_in_the_expected_frame(name):
    link, driver = connect(name, frame="vicon", state={"topic": "/mocap"})
    for step in range(3):
        stamp = {"header__stamp__sec": 1, "header__stamp__nanosec": step * PERIOD}
        link.hear("/mocap", header__frame_id="vicon", pose__position=[0, step / 50, 1], **stamp)
    assert_allclose(link.signals["linear_velocity"], [0, 2, 0])
    assert not link.lost
    link.hear("/mocap", header__frame_id="map")
    assert link.lost == STATE
    assert "'map', not 'vicon'" in dict(driver.problems())["frames"]


@pytest.mark.parametrize(("attitude", "own"), [(True, set()), (False, {"orientation", "angular_velocity"})])
def test_each_signal_has_one_source(attitude, own):
    link, driver = connect("px4", state={"topic": "/mocap", "attitude": attitude})
    link.hear("/fmu/out/vehicle_odometry")
    assert set(link.signals) == own
    assert "frames" not in checks(driver)
    link.signals.clear()
    link.hear("/mocap", header__frame_id="map")
    assert set(link.signals) == STATE - own


def test_px4_measurements():
    link, driver = connect("px4", {"sensors": ("battery", "temperature")})
    link.hear("/fmu/out/vehicle_odometry", timestamp=9, timestamp_sample=7, pose_frame=2, velocity_frame=1)
    assert link.stamps["position"] == 7000
    assert "pose_frame 2" in dict(driver.problems())["frames"]
    link.hear("/fmu/out/sensor_combined", accelerometer_m_s2=[1.0, 2.0, -9.75])
    assert_allclose(link.signals["acceleration"], [1, -2, 9.75])
    link.hear("/fmu/out/battery_status_v1", connected=True, remaining=0.5, temperature=30.0)
    assert (link.signals["battery"], link.signals["temperature"]) == (0.5, 30)
    for unread in {"connected": True, "remaining": -1.0}, {"connected": False, "remaining": 0.5}:
        link.hear("/fmu/out/battery_status_v1", **unread)
        assert "battery" in link.lost
    assert link.shared == {"/fmu/in/vehicle_command"}


def test_mavros_measurements():
    link, _ = connect("mavros", {"sensors": ("battery",)}, topics={"imu": "/other/imu"})
    link.hear("/other/imu", orientation=FACING_NORTH, angular_velocity=[1, 2, 3], linear_acceleration=[0, 0, 9.81])
    assert_allclose([*link.signals["angular_velocity"], *link.signals["acceleration"]], [1, 2, 3, 0, 0, 9.81])
    link.hear("/other/imu", linear_acceleration_covariance=[-1.0] + [0.0] * 8)
    link.hear("/mavros/battery", percentage=0.25)
    assert (link.signals["battery"], link.lost) == (0.25, {"acceleration"})
    link.hear("/mavros/battery", percentage=-0.01)
    assert "battery" in link.lost


def test_crazyflie_measurements():
    link, driver = connect("crazyswarm2", {"sensors": ("battery",)}, battery_volts=[3, 4])
    link.hear("/cf231/status", battery_voltage=3.5)
    assert link.signals["battery"] == 0.5
    link.hear("/cf231/pose", header__frame_id="world")
    assert link.lost == {"position", "orientation"}
    assert "'world', not 'map'" in dict(driver.problems())["frames"]


@pytest.mark.parametrize("occluded", [[0.0, 0.0, 0.5**0.5, 0.5**0.5], [np.nan] * 4], ids=["repeats", "NaN"])
def test_the_autopilots_attitude_stands_in_for_motion_capture_that_has_lost_the_body(occluded):
    """The tracker says north, and the autopilot thinks east. It then rolls by 0.2 rad."""
    link, _ = connect("crazyswarm2", {"control": "attitude"}, prefix="cf", state={"topic": "/mocap"})

    def hear(topic, orientation):
        link.now += PERIOD
        link.hear(topic, header__frame_id="map", header__stamp__nanosec=link.now, pose__orientation=orientation)

    hear("/cf/pose", [0, 0, 0, 1])
    hear("/mocap", [0, 0, 0.5**0.5, 0.5**0.5])
    last_position = link.stamps["position"]
    for _ in range(3):
        hear("/cf/pose", [np.sin(0.1), 0, 0, np.cos(0.1)])
        hear("/mocap", occluded)
    expected = Rotation.from_euler("ZX", [np.pi / 2, 0.2]).as_quat()
    assert link.signals["orientation"] == pytest.approx(expected)
    assert link.stamps["position"] == last_position or "linear_velocity" in link.lost
