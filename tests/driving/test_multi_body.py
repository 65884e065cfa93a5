"""`--sim commonroad`: the package's equations, integrated well, behind our own actuators and sensors."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from traffic_bench import EXACT, Bench, drive, scene_of, straight
from vehiclemodels.init_mb import init_mb
from vehiclemodels.parameters_vehicle2 import parameters_vehicle2
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb

from handrail.evaluation.driving.lineup import Episode
from handrail.evaluation.driving.runner import drive_episodes
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.formats.settings import Range
from handrail.robots.car.builtin import SEDAN
from handrail.sim.commonroad.multi_body import WHEELS, MultiBody, package
from handrail.sim.commonroad.world import MultiBodyWorld
from handrail.sim.traffic.world import TrafficWorld

STOCK = parameters_vehicle2()


def with_friction(friction):
    return replace(EXACT, randomisation=replace(EXACT.randomisation, friction=Range(friction, friction)))


@pytest.mark.parametrize(("speed", "steering_rate", "effort"), [(20.0, 0.03, -5.0), (2.0, 0.3, 2.0), (0.3, 0.2, 2.0)])
def test_it_follows_the_packages_own_car_integrated_in_tiny_steps(speed, steering_rate, effort):
    state, step = [float(value) for value in init_mb([0, 0, 0, speed, 0, 0, 0], STOCK)], 1e-4
    for _ in range(round(1 / step)):
        rates = vehicle_dynamics_mb(state, [steering_rate, effort], STOCK)
        state = [value + step * rate for value, rate in zip(state, rates, strict=True)]
    car = MultiBody(1.0, STOCK.tire.p_dy1, 0.0, 0.0, 0.0, speed)
    for _ in range(40):
        car.advance(steering_rate, effort, 0.025)
    x, y, heading, speed, _, yaw_rate, steering = car.motion
    assert (x, y, speed) == pytest.approx((state[0], state[1], state[3]), abs=0.05)
    assert (heading, yaw_rate, steering) == pytest.approx((state[4], state[5], state[2]), abs=0.005)


def test_brakes_stop_the_car_and_hold_it_until_it_pulls_away():
    bench = Bench(scene_of(straight(), speed=3.0), world=MultiBodyWorld)
    stop = bench.run(3, (-4.0, 0.3))
    assert (stop["speed"] >= 0).all()
    assert not stop["speed"][15:].any() and not np.ptp(stop["position"][15:], axis=0).any()
    away = bench.run(2, (2.0, 0.0))
    assert 3 < away["speed"][-1].item() < 4 and abs(away["forward_acceleration"][5:] - 1.8).max() < 0.25


def test_locked_wheels_slide_further_than_the_grip_would_allow_and_never_turn_backwards():
    car, spins = MultiBody(1.0, 0.3, 0.0, 0.0, 0.0, 8.0), []
    for _ in range(200):
        car.advance(0.0, -8.0, 0.025)
        spins.append((car.motion[3], *car.state[WHEELS]))
    speeds, wheels = np.array(spins)[:, 0], np.array(spins)[:, 1:]
    assert wheels.min() == 0 and not wheels[(speeds > 2) & (speeds < 7)].any()
    assert speeds[-1] == 0 and 1.1 < car.motion[0] / (8**2 / (2 * 0.3 * 9.81)) < 1.5


@pytest.mark.parametrize("draw", [0.1, 0.6, 1.0])
def test_delay_lag_and_noise_are_those_of_our_world_and_only_the_physics_differs(draw):
    commands = [(3.0 * np.sin(step), 0.08 * np.sign(np.sin(step / 2))) for step in range(15)] + [(np.nan, 0.1)]
    logs = []
    for world in (TrafficWorld, MultiBodyWorld):
        bench, rows = Bench(scene_of(straight(), speed=12.0), robot=SEDAN, draw=draw, world=world), []
        for command in commands:
            bench.step(command)
            rows.append(torch.cat([bench.measured["steering_angle"], bench.truth["effort"], bench.truth["place"]], -1))
        logs.append(torch.cat(rows).numpy())
    ours, theirs = logs
    assert theirs[:, :2] == pytest.approx(ours[:, :2], abs=1e-5)
    assert 0.01 < abs(theirs[:, 2:] - ours[:, 2:]).max() < 0.5


def test_a_heavier_car_gains_less_speed():
    light, heavy = (drive(scene_of(straight(), speed=8.0), 1, (2.0, 0.0), draw=d, world=MultiBodyWorld) for d in (0, 1))
    assert heavy["forward_acceleration"][-1] / light["forward_acceleration"][-1] == pytest.approx(0.95 / 1.15, abs=0.02)


class Showoff:
    """From 8 m/s on it steers at full power, which on ice breaks the driven rear wheels loose."""

    memory_size = 0

    def step(self, signals, memory):
        return (signals["speed"] > 8) * np.array([3.0, 0.1]), memory


def test_a_spin_fails_that_drive_with_its_reason_and_no_other(monkeypatch):
    monkeypatch.setattr(Subject, "make_controller", lambda *_: Showoff())
    episodes = [Episode(scene_of(straight(), speed=speed, duration=5.0), 0) for speed in (12.0, 7.0)]
    subject = Subject("showoff", None, "car-drive", with_friction(0.3))
    spun, calm = drive_episodes(subject, episodes, 0, False, "commonroad")
    assert "the car spun after" in spun.failure and np.isfinite(spun.ego).all()
    assert calm.failure is None and len(calm.ego) == 51


def test_another_body_is_refused():
    with pytest.raises(UserError, match=r"BMW 320i.*--robot sedan"):
        MultiBodyWorld.require(replace(SEDAN, body=replace(SEDAN.body, mass=2000.0)), ())


def test_without_the_package_eval_says_how_to_install_it(handrail, monkeypatch):
    monkeypatch.setitem(sys.modules, "vehiclemodels.init_mb", None)
    package.cache_clear()
    assert "pip install '.[commonroad]'" in handrail.refusal("eval", "zoo:car-drive", "--sim", "commonroad")


@pytest.mark.long
def test_the_zoos_policy_scores_as_it_does_on_our_car(handrail):
    words = ("eval", "zoo:car-drive", "--episodes", 13, "--sim")
    ours, theirs = (handrail.json(*words, sim) for sim in ("builtin", "commonroad"))
    assert theirs.keys() == ours.keys() and theirs["sim"] == "commonroad" and not theirs["failed"]
    assert theirs["scenarios"] != ours["scenarios"]
    assert theirs["metrics"]["driving_score"] == pytest.approx(ours["metrics"]["driving_score"], abs=10)
