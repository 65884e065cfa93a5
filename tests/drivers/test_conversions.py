"""The drivers' arithmetic, against scipy and against numbers worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from handrail.formats.errors import UserError
from handrail.formats.settings import parse
from handrail.real.drivers import geometry
from handrail.real.drivers.crazyswarm2 import conversion as crazyswarm2
from handrail.real.drivers.crazyswarm2.driver import Crazyswarm2Settings
from handrail.real.drivers.mavros import conversion as mavros
from handrail.real.drivers.px4 import conversion as px4
from handrail.real.drivers.px4.driver import Px4Settings
from handrail.real.drivers.state_source import PoseFilter
from handrail.real.drivers.thrust_map import ThrustMap

vectors = st.tuples(*[st.floats(-1.7, 1.7)] * 3).map(np.array)
rotations = vectors.map(Rotation.from_rotvec)
tilts, yaws = st.floats(-0.7, 0.7), st.floats(-3.1, 3.1)
MS = 1_000_000


def same_rotation(quaternion, rotation):
    return abs(np.linalg.norm(quaternion) - 1) < 1e-9 and Rotation.from_quat(quaternion).approx_equal(rotation, 1e-7)


@given(rotations, vectors, vectors, st.sampled_from([1, -1]))
def test_geometry_agrees_with_scipy(rotation, vector, turn, sign):
    quaternion, after = sign * rotation.as_quat(), rotation * Rotation.from_rotvec(turn)
    assert_allclose(geometry.to_world(quaternion, vector), rotation.apply(vector), atol=1e-9)
    assert_allclose(geometry.turn_between(quaternion, after.as_quat()), turn, atol=1e-7)


@given(tilts, tilts, yaws)
def test_angles_are_yaw_then_pitch_then_roll(roll, pitch, yaw):
    rotation = Rotation.from_euler("ZYX", [yaw, pitch, roll])
    assert same_rotation(geometry.from_angles(roll, pitch, yaw), rotation)
    assert geometry.heading(rotation.as_quat()) == pytest.approx(yaw, abs=1e-9)
    turn = geometry.heading_rate(roll, pitch, 0.8)
    assert rotation.inv().apply([0, 0, turn])[2] == pytest.approx(0.8)


@given(tilts, tilts, yaws)
def test_px4_orientation_matches_the_aviators_angles(roll, pitch, yaw):
    """An aviator's pitch is nose up, and their heading runs clockwise from north."""
    ours = Rotation.from_euler("ZYX", [yaw, pitch, roll])
    theirs = Rotation.from_euler("ZYX", [math.pi / 2 - yaw, -pitch, roll])
    assert same_rotation(px4.orientation_from_px4(theirs.as_quat(scalar_first=True)), ours)
    setpoint = px4.attitude_setpoint(np.array([roll, pitch]), 0.5, yaw, 0.4)
    assert same_rotation(np.roll(setpoint["q_d"], -1), theirs)
    assert theirs.inv().apply([0, 0, setpoint["yaw_sp_move_rate"]])[2] == pytest.approx(-0.5)
    assert setpoint["thrust_body"] == [0, 0, -0.4]


def px4_odometry(**changes):
    """Level, facing north."""
    fields = {"pose_frame": 1, "position": [1, 2, -3], "q": [1, 0, 0, 0], "velocity_frame": 1, "velocity": [4, 5, -6]}
    fields |= {"angular_velocity": [0.1, 0.2, 0.3], "position_variance": [0.01] * 3, "velocity_variance": [0.01] * 3}
    return px4.from_odometry(SimpleNamespace(**fields | changes), position_error=0.5, velocity_error=0.2)


def test_px4_odometry_by_hand():
    state = px4_odometry()
    assert_allclose(state["position"], [2, 1, 3])
    assert_allclose(state["linear_velocity"], [5, 4, 6])
    assert_allclose(state["angular_velocity"], [0.1, -0.2, -0.3])
    assert same_rotation(state["orientation"], Rotation.from_euler("z", 90, degrees=True))
    facing_east = [math.sqrt(0.5), 0, 0, math.sqrt(0.5)]
    assert_allclose(px4_odometry(velocity_frame=3, q=facing_east)["linear_velocity"], [4, -5, 6])


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"pose_frame": 2}, {"position", "linear_velocity"}),
        ({"velocity_frame": 0}, {"position", "linear_velocity"}),
        ({"position_variance": [0, 0, 0.26]}, {"position"}),
        ({"position_variance": [0.24, 0.24, 0.24]}, set()),
        ({"position_variance": [math.nan, 0, 0]}, {"position"}),
        ({"velocity_variance": [0, 0.05, 0]}, {"linear_velocity"}),
        ({"q": [math.nan, 0, 0, 0]}, {"orientation"}),
        ({"q": [0, 0, 0, 0], "velocity_frame": 3}, {"linear_velocity"}),
    ],
)
def test_px4_odometry_loses_only_what_is_bad(change, lost):
    assert {name for name, values in px4_odometry(**change).items() if np.isnan(values).any()} == lost


def test_px4_rates_by_hand():
    fields = px4.rates_setpoint(np.array([1, 2, 3], np.float32), 0.4)
    assert fields == {"roll": 1, "pitch": -2, "yaw": -3, "thrust_body": [0, 0, -0.4]}
    assert all(type(fields[name]) is float for name in ("roll", "pitch", "yaw"))


def test_px4_topics_follow_the_version_of_their_message():
    settings = Px4Settings(prefix="drone_2/fmu/")
    assert settings.topic("out/a", SimpleNamespace(MESSAGE_VERSION=4)) == "/drone_2/fmu/out/a_v4"
    assert settings.topic("out/a", SimpleNamespace(MESSAGE_VERSION=0)) == "/drone_2/fmu/out/a"
    assert settings.topic("out/a", SimpleNamespace()) == "/drone_2/fmu/out/a"
    assert settings.topic("/as/typed", SimpleNamespace(MESSAGE_VERSION=4)) == "/as/typed"
    assert Px4Settings(prefix="").full_name("a") == "/a"
    with pytest.raises(UserError, match="'/fmu/my topic' is no ROS name"):
        Px4Settings().full_name("my topic")


def test_mavros_targets_by_hand():
    assert mavros.rates_target(np.array([1.0, 2.0, 3.0])).type_mask == 128
    target = mavros.attitude_target(np.array([0.0, math.pi / 3]), 0.5, math.pi / 2)
    assert target.type_mask == 3
    # Facing north and pitched 60°, the nose points down.
    assert_allclose(Rotation.from_quat(target.orientation).apply([1, 0, 0]), [0, 0.5, -math.sqrt(0.75)], atol=1e-9)
    assert_allclose(target.body_rate, [0, 0, 1])


@pytest.mark.parametrize(("backend", "pitch"), [("cpp", 20), ("cflib", -20)])
def test_crazyflie_setpoint_by_hand(backend, pitch):
    setpoint = crazyswarm2.legacy_setpoint(np.radians([10, 20]), math.radians(30), 41000.0, backend)
    assert_allclose(setpoint, [pitch, 10, 41000, -30 / (0.98481 * 0.93969)], rtol=1e-4)


def test_crazyflie_logs_by_hand():
    imu = crazyswarm2.from_imu([0, 0.5, 1, 180, -90, 0])
    assert_allclose(imu["acceleration"], [0, 4.905, 9.81])
    assert_allclose(imu["angular_velocity"], [math.pi, -math.pi / 2, 0])
    assert np.isnan(crazyswarm2.from_imu([0, 0, 1])["acceleration"]).all()
    assert np.isnan(crazyswarm2.from_velocity([0] * 6)["linear_velocity"]).all()
    assert [crazyswarm2.charge(volts, (3, 4)) for volts in (2, 3.25, 5)] == [0, 0.25, 1]


def test_thrust_map_by_hand():
    thrust_map = ThrustMap(((4.0, 0.3), (10.0, 0.6), (18.0, 0.8)))
    assert_allclose([thrust_map(x) for x in (-1, 0, 2, 7, 14, 30)], [0, 0, 0.15, 0.45, 0.7, 0.8])
    assert thrust_map.shortfall(4, 18) is None
    assert "covers 4 to 18 m/s², but commands span 3 to 18" in thrust_map.shortfall(3, 18)
    assert "commands span 4 to 19" in thrust_map.shortfall(4, 19)
    assert "no thrust_map" in ThrustMap(()).shortfall(4, 18)


@pytest.mark.parametrize(
    ("settings", "points", "complaint"),
    [
        (Px4Settings, [[9.81, 0.5]], "at least two"),
        (Px4Settings, [[5, 0.5], [10, 0.4]], "must rise"),
        (Px4Settings, [[5, 0.4], [5, 0.5]], "must rise"),
        (Px4Settings, [[0.3, 5], [0.6, 10]], "from 0 to 1"),
        (Px4Settings, [[0, 0.1], [10, 0.6]], "above 0"),
        (Px4Settings, [[5, 0.3, 1], [10, 0.6]], "2 values"),
        (Px4Settings, [5, 0.3], "2 values"),
        (Crazyswarm2Settings, [[5, 0.3], [10, 0.6]], "from 1000 to 60000"),
        (Crazyswarm2Settings, [[5, 30000], [20, 65535]], "from 1000 to 60000"),
    ],
)
def test_a_bad_thrust_map_is_refused(settings, points, complaint):
    with pytest.raises(UserError, match=f"thrust_map.*{complaint}"):
        parse(settings, {"thrust_map": points})


@given(rotations, vectors, vectors)
def test_poses_give_world_velocity_and_body_rates(start, velocity, rates):
    poses = PoseFilter(0.015)
    for index, milliseconds in enumerate([0, 10, 11, 30, 38]):
        time = milliseconds / 1000
        orientation = (-1) ** index * (start * Rotation.from_rotvec(rates * time)).as_quat()
        state = poses.step(milliseconds * MS, velocity * time, orientation)
    assert_allclose(state["linear_velocity"], velocity, atol=1e-6)
    assert_allclose(state["angular_velocity"], rates, atol=1e-6)


def test_pose_filter_calms_noise_and_lags_by_its_time_constant():
    poses, level, noise = PoseFilter(0.02), np.array([0.0, 0, 0, 1]), np.random.default_rng(0).normal(0, 1e-3, 2000)
    states = [poses.step(k * 10 * MS, np.array([noise[k], (k / 100) ** 2 / 2, 0]), level) for k in range(2000)]
    velocities = np.array([state["linear_velocity"] for state in states[100:]])
    assert velocities[:, 0].std() < 0.3 * np.diff(noise * 100).std()
    # A difference is itself half a step old.
    assert velocities[-1, 1] == pytest.approx(19.99 - 0.02 - 0.005)


def test_pose_filter_survives_gaps_repeats_and_bad_poses():
    poses, level = PoseFilter(0.0), np.array([0.0, 0, 0, 1])

    def speed(milliseconds, x, orientation=level):
        return poses.step(milliseconds * MS, np.array([x, 0, 0]), orientation)["linear_velocity"][0]

    found = [speed(0, 0), speed(10, 0.01), speed(10, 7), speed(5, 7), speed(20, math.nan), speed(30, 7, 0 * level)]
    found += [speed(40, 0.07), speed(1040, 9), speed(1050, 9.03), speed(-60000, 9), speed(-59990, 9.04)]
    assert_allclose(found, [math.nan, 1, 1, 1, math.nan, math.nan, 2, math.nan, 3, math.nan, 4])
