import math

import numpy as np
import pytest

from handrail.safety.arm.tracking import Tracker

from .bench import DOUBLE, plain, row, rows
from .reference_arm import PERIOD, Plant, crane

ZERO = [0.0, 0.0, 0.0]
LOST = 4.5 * PERIOD
"""The age of a signal that has timed out."""


class Follower:
    def __init__(self, **changes):
        self.tracker = Tracker(crane(**changes), DOUBLE)
        self.memory = {name: np.zeros((1, size)) for name, size in self.tracker.memory.items()}

    def step(self, reading, sends=ZERO, velocities=ZERO, age=0.0, velocity_age=0.0):
        state = rows({"joint_positions": reading, "joint_velocities": velocities})
        ages = rows({"joint_positions": age, "joint_velocities": velocity_age})
        motion = self.tracker.estimate(self.memory, state, ages)
        after = self.tracker.remember(motion, row(sends))
        assert {name: value.shape for name, value in after.items()} == {n: v.shape for n, v in self.memory.items()}
        self.memory = after
        return motion


@pytest.mark.parametrize(("delay", "age_ms"), [([0, 0.02], 0), ([0, 0], 25), ([0.05, 0.09], 0), ([0.02, 0.04], 165)])
def test_it_knows_where_a_true_arm_will_end_whatever_the_delay_and_the_age(delay, age_ms):
    follower, plant = Follower(randomisation={"delay": delay}), Plant([0.1, 0.2, 0.0], sum(delay) / 2)
    end, rng = plant.positions, np.random.default_rng(0)
    for _ in range(15):
        rates = rng.uniform(-0.5, 0.5, 3)
        motion = follower.step(plant.path[max(0, len(plant.path) - 1 - age_ms)], rates, age=age_ms / 1000)
        assert plain(motion.committed) == pytest.approx(end, abs=1e-5)
        assert abs(motion.lead).max() < 1e-5
        plant.step(rates)
        end = end + PERIOD * rates


def test_it_keeps_no_more_commands_than_the_oldest_reading_needs():
    assert Follower().memory["sent"].shape == (1, 6 * 3)
    assert Follower(randomisation={"delay": [0.0, 0.08]}).memory["sent"].shape == (1, 8 * 3)


def test_the_doubt_is_half_the_range_of_the_delay_and_the_lag():
    motion = Follower(randomisation={"delay": [0.02, 0.08]}, limits={"lag": 0.005}).step(ZERO, velocities=[1.0, 0, 0])
    assert motion.blurs[0, :, 0] == pytest.approx([-0.035, 0.035, 0.035])


def test_a_late_arm_still_owes_the_rates_from_before_it_was_told_to_stop():
    follower = Follower(randomisation={"delay": [0, 0]}, limits={"lag": 0.16})
    for rate in (1.0, 0, 0):
        follower.step(ZERO, [rate, 0, 0])
    motion = follower.step(ZERO, velocities=[0, 0.5, 0])
    assert motion.blurs[0] == pytest.approx(np.array([ZERO, [0.04, 0, 0], [0, 0.08, 0]]))
    assert plain(motion.unseen) == pytest.approx(ZERO)


@pytest.mark.parametrize(("periods", "velocity", "slip"), [(4, 0, 0), (5, 0, 1), (1, -0.25, 0.25), (1, 1.5, 0.5)])
def test_a_velocity_may_answer_any_rate_within_the_doubt(periods, velocity, slip):
    follower = Follower(randomisation={"delay": [0, 0]}, limits={"lag": 0.15})
    for _ in range(periods):
        follower.step(ZERO, [1.0, 0, 0])
    assert plain(follower.step(ZERO, velocities=[velocity, 0, 0]).slip) == [slip, 0, 0]


def test_an_arm_that_is_found_moving_is_taken_to_have_been_told_so_within_its_speeds():
    follower = Follower()
    follower.memory["lead"] += 1.0
    motion = follower.step([1.0, 0, 0], velocities=[4.0, -1.0, 0])
    assert plain(motion.rates) == [2.0, -0.5, 0]
    assert plain(motion.committed) == pytest.approx([1 + 2 * 0.03, -0.5 * 0.03, 0])
    assert plain(motion.slip) == [2.0, 0.5, 0]
    assert not motion.lead.any() and not motion.jumped


@pytest.mark.parametrize(("age", "rate"), [(0.169, 1.0), (0.171, 0.0)])
def test_a_lost_velocity_starts_no_motion(age, rate):
    assert plain(Follower().step(ZERO, velocities=[1.0, 0, 0], velocity_age=age).rates) == [rate, 0, 0]


@pytest.mark.parametrize(("reading", "age", "believed"), [(0.01, 0.169, True), (0.01, 0.171, False), (0.0, 0, False)])
def test_a_lost_or_repeated_reading_gives_way_to_the_commands(reading, age, believed):
    follower = Follower()
    follower.step(ZERO)
    follower.memory["course"] += [0.03, 0, 0]
    motion = follower.step([reading, 0, 0], age=age)
    assert plain(motion.committed) == pytest.approx([0.01 if believed else 0.03, 0, 0])
    assert plain(motion.lead) == pytest.approx([0.02 * believed, 0, 0])
    assert plain(motion.unseen) == pytest.approx([0 if believed else 0.03 - reading, 0, 0])


@pytest.mark.parametrize(("step", "age", "jumped"), [(0.049, 0, False), (-0.051, 0, True), (1.0, LOST, False)])
def test_a_jump_is_reported_and_not_believed(step, age, jumped):
    follower = Follower()
    follower.step(ZERO)
    motion = follower.step([0, step, 0], age=age)
    assert plain(motion.jumped) is jumped
    assert plain(motion.committed) == pytest.approx([0, step if abs(step) < 0.05 else 0, 0])


def test_the_tolerance_grows_with_each_joints_fastest_recent_rate():
    follower = Follower()
    follower.step(ZERO, [-1.0, 0, 0])
    follower.step(ZERO, [0.5, 0.5, 0])
    assert plain(follower.step(ZERO).tolerance) == pytest.approx([0.05 + 0.06, 0.05 + 0.03, 0.05])


def test_a_following_error_fades_with_time_and_with_travel():
    follower = Follower()
    follower.step(ZERO, [-1.0, 0, 0])
    follower.memory["lead"] += [0.04, 0.04, 0]
    assert plain(follower.step(ZERO).lead) == pytest.approx([0.04 * math.exp(-0.11), 0.04 * math.exp(-0.01), 0])
