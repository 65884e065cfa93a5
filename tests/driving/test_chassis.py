"""The bicycle model against its differential equations, textbook results, and abuse."""

from dataclasses import replace

import numpy as np
import pytest
from chassis_reference import GRAVITY, reference, simulate

from handrail.formats.settings import Range
from handrail.robots.car.builtin import SEDAN
from handrail.robots.racer.builtin import F1TENTH
from handrail.robots.vehicle.robot import heading_of

both = pytest.mark.parametrize("robot", [SEDAN, F1TENTH], ids=lambda robot: robot.name)


def changed(robot, **ranges):
    return replace(robot, randomisation=replace(robot.randomisation, **{k: Range(v, v) for k, v in ranges.items()}))


@pytest.mark.parametrize(
    ("robot", "speed", "acceleration", "steering"),
    [
        (SEDAN, 3, 1, 0.4),
        (SEDAN, 15, 0, 0.05),
        (SEDAN, 40, -2, 0.008),
        (SEDAN, 30, -7, 0.1),
        (F1TENTH, 1, 1, 0.4),
        (F1TENTH, 4, 0, 0.3),
        (F1TENTH, 8, -2, 0.05),
    ],
)
def test_it_follows_the_differential_equations(robot, speed, acceleration, steering):
    time = np.arange(0, 3, robot.period)
    commands = np.stack([np.full(len(time), acceleration), steering * np.sin(1.5 * time)], -1)
    expected, found = reference(robot, speed, commands), simulate(robot, [speed], commands)
    travelled = expected[:, 3].sum() * robot.period
    assert np.hypot(*(found["place"][:, 0] - expected[:, :2]).T).max() < 0.01 * travelled
    assert abs(found["yaw_rate"][:, 0, 0] - expected[:, 5]).mean() < 0.04 * abs(expected[:, 5]).max()
    assert found["speed"][:, 0, 0] == pytest.approx(expected[:, 3], rel=0.02)


@both
def test_at_walking_pace_it_is_the_kinematic_model(robot):
    end = {name: value[-1, 0, 0] for name, value in simulate(robot, [0.1], [(0, 0.4)] * 40).items()}
    assert end["speed"] > 0.08
    assert end["yaw_rate"] == pytest.approx(end["speed"] * np.tan(0.4) / robot.body.wheelbase, rel=0.005)
    assert end["lateral_speed"] == pytest.approx(end["yaw_rate"] * robot.body.rear_axle, rel=0.01)


def test_a_steady_bend_has_the_textbook_understeer():
    end = {name: value[-1, 0, 0] for name, value in simulate(F1TENTH, [6], [(0, 0.03)] * 40).items()}
    front, rear = F1TENTH.body.cornering
    gradient = (1 / front - 1 / rear) / (0.8 * GRAVITY)
    expected = 0.03 * end["speed"] / (F1TENTH.body.wheelbase + gradient * end["speed"] ** 2)
    assert end["yaw_rate"] == pytest.approx(expected, rel=0.005)
    assert end["lateral_acceleration"] == pytest.approx(expected * end["speed"], rel=0.01)


@both
def test_brakes_stop_the_car_and_hold_it_exactly(robot):
    speeds, rng = np.linspace(0, robot.limits.speed, 50), np.random.default_rng(0)
    commands = np.stack([np.full((120, 50), -8.0), rng.uniform(-1, 1, (120, 50))], -1)
    found = simulate(robot, speeds, commands, rng.random((50, 6)))
    assert found["speed"].min() == 0 == found["seen_speed"][-10:].max()
    assert (found["place"][-20:] == found["place"][-1]).all()
    assert (found["heading"][-20:] == found["heading"][-1]).all()


@pytest.mark.parametrize(
    ("friction", "mass", "braking"), [(1.0, 1.0, 8.0), (1.0, 1.25, 6.4), (0.3, 1.0, 0.3 * GRAVITY)]
)
def test_the_stopping_distance_follows_from_mass_and_friction(friction, mass, braking):
    robot = changed(SEDAN, friction=friction, mass=mass, drive_lag=0.001, delay=0.1)
    stopped = simulate(robot, [20], [(-8, 0)] * 80)["place"][-1, 0, 0]
    assert stopped == pytest.approx(20 * 0.1 + 20**2 / (2 * braking), rel=0.002)


@both
def test_no_commands_break_the_friction_circle_or_the_steering(robot):
    rng, (low, _, high) = np.random.default_rng(1), robot.command_range
    commands = np.where(rng.random((15, 300, 2)) < 0.5, low, high).repeat(8, 0)
    found = simulate(robot, rng.uniform(0, robot.limits.speed, 300), 2 * commands, rng.random((300, 6)))
    used = np.hypot(found["forward_acceleration"], found["lateral_acceleration"]) / (found["friction"] * GRAVITY)
    assert 0.9 < used[found["speed"] > 0].max() < 1.001
    assert abs(found["steering_angle"]).max() <= robot.body.steering + 1e-6
    assert abs(np.diff(found["steering_angle"], axis=0)).max() <= 1.001 * robot.body.steering_rate * robot.period
    assert abs(found["heading"]).max() <= np.float32(np.pi)


@both
def test_braking_on_full_lock_stops_the_car_and_turns_it_that_way(robot):
    speed, grip = robot.limits.speed / 2, robot.randomisation.friction.low * GRAVITY
    found = simulate(robot, [speed], [(-20, 2)] * 40)
    assert found["yaw_rate"].min() == 0 == found["speed"][-1]
    assert found["speed"].sum() * robot.period < 1.3 * speed**2 / (2 * grip)


def test_a_command_that_is_not_a_number_brakes():
    found = simulate(SEDAN, [5, 5], [[(np.nan, 0.1), (-8, 0)]] * 10)
    assert (found["place"][:, 0] == found["place"][:, 1]).all()


@pytest.mark.parametrize("periods", [1, 2])
def test_the_delay_is_shared_between_sensors_and_actuators(periods):
    robot = replace(changed(SEDAN, delay=0.1 * periods), noise=replace(SEDAN.noise, speed=0.0))
    prompt = simulate(changed(robot, delay=0.0), [5], [(2, 0)] * 10)["speed"][:-periods, 0]
    draws = np.zeros((5, 6))
    draws[:, 5] = np.linspace(0, 1, 5)
    found = simulate(robot, [5] * 5, [[(2, 0)] * 5] * 10, draws)
    assert found["seen_speed"][periods:, :, 0] == pytest.approx(prompt.repeat(5, 1))
    assert (np.diff(found["speed"][-1, :, 0]) > 0).all()


def test_noise_has_the_size_that_the_robot_file_gives():
    found = simulate(SEDAN, [5] * 400, np.zeros((10, 400, 2)))
    errors = {name: found[f"seen_{name}"] - found[name] for name in ("position", "speed", "yaw_rate", "steering_angle")}
    errors["heading"] = heading_of(found["seen_orientation"].reshape(-1, 4))
    for name, error in errors.items():
        assert error[..., 0].std() == pytest.approx(getattr(SEDAN.noise, name), rel=0.05)
        assert abs(error[..., 0].mean()) < 0.06 * getattr(SEDAN.noise, name)
