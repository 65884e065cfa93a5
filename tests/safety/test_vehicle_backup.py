"""What every vehicle's backup does alike, on a van that is told what it sees."""

import math
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from pytest import approx

from handrail.safety.ladder import Rung
from handrail.safety.screen import Screen
from handrail.safety.vehicle.backup import Situation, VehicleBackup

from .bench import DOUBLE
from .reference_vehicle import GRIP, batch, each, motion, turning, van


class Told(VehicleBackup):
    """Its view is the ceiling and the steering."""

    def look(self, motion, state, ages):
        return motion.speed + state["told"], ages["told"]

    def keep(self, situation, sent, rung):
        return {"kept": sent + rung}

    def steer(self, situation, rung):
        return situation.view

    def margins(self, estimate, command):
        raise NotImplementedError


BACKUP = Told(van(), DOUBLE)


def blank(count=1):
    return {name: np.zeros((count, size)) for name, size in BACKUP.memory.items()}


def standing(speed=0.0, orientation=(0, 0, 0, 1)):
    values = {"position": [0, 0, 0], "orientation": orientation, "speed": speed, "yaw_rate": 0, "steering_angle": 0}
    return {name: batch([value]) for name, value in values.items()}


def estimate(memory, state):
    return BACKUP.estimate(memory, state | {"told": batch([2])}, dict.fromkeys([*state, "told"], batch([0])))


def command(rung, ceilings, steering=0.0, speed=0.0):
    count = len(ceilings)
    situation = Situation(motion(speed=[speed] * count), (batch(ceilings), batch([steering] * count)))
    return BACKUP.command(situation, batch([rung] * count), {})


def remember(memory, rung, speed=0.0, timed=True):
    situation = estimate(memory, standing())
    moving = situation.motion._replace(speed=batch([speed]), timed=np.array([[timed]]))
    return BACKUP.remember(Situation(moving, None), batch([[-3, 0]]), batch([rung]))


def parked(memory):
    return BACKUP.parked(estimate(memory, standing())).item()


def seconds_until(done, rung, **moving):
    memory = blank()
    for tick in range(1, 110):
        if done(memory := remember(memory, rung, **moving)):
            return tick * 0.05
    return None


def test_a_vehicle_takes_any_goal_as_it_is_and_starts_where_it_stands():
    assert BACKUP.admit({"goal": 7}) == ({"goal": 7}, True)
    assert BACKUP.start(standing()) == {}


def test_only_the_yaw_rate_and_optional_sensors_can_be_lost_without_going_blind():
    blind = dict.fromkeys(("position", "orientation", "speed", "steering_angle"), Rung.BLIND)
    assert Told(van(sensors=["battery"]), DOUBLE).without == {**blind, "yaw_rate": Rung.HOLD, "battery": Rung.PARK}


@pytest.mark.parametrize(("sensor", "seconds"), [("battery", 3), ("temperature", 3), ("second_position", 0.5)])
def test_how_long_an_optional_signal_is_believed(sensor, seconds):
    robot = van(sensors=[sensor])
    screen = Screen(robot, Told(robot, DOUBLE))
    memory = {name: np.zeros((2, size)) for name, size in screen.memory.items()}
    signals = {signal.name: np.zeros((2, signal.size)) for signal in screen.signals}
    ages = dict.fromkeys(signals, batch([seconds - 0.01, seconds + 0.01]))
    assert each(screen.lost(screen.admit(memory, signals, ages))[sensor]) == [False, True]


def test_the_subclass_looks_with_the_estimated_motion():
    situation = estimate(blank(), standing(speed=7))
    assert (each(situation.motion.speed), each(situation.view[0])) == ([7], [9])


def test_a_situation_cannot_be_changed():
    with pytest.raises(FrozenInstanceError):
        estimate(blank(), standing()).view = None


def test_the_symptoms_and_the_restlessness_are_those_of_the_motion():
    situation = Situation(motion(speed=[0, 3.2], jumped=[True, False]), None)
    flags = BACKUP.symptoms(situation, {}, {})
    assert (set(flags), each(flags["position_jumped"])) == (set(BACKUP.faults), [True, False])
    rates = BACKUP.restlessness(situation)
    assert (set(rates), each(rates["position"])) == (set(BACKUP.freezable), approx([0, 10]))


def test_a_new_memory_gives_one_flag_for_each_fault_and_it_is_not_set():
    flags = BACKUP.symptoms(estimate(blank(), standing()), {}, {})
    assert {name: each(flag) for name, flag in flags.items()} == {name: [False] for name in BACKUP.faults}


def test_it_remembers_what_it_declares_and_what_the_subclass_keeps():
    memory = remember(blank(), Rung.HOLD)
    assert each(memory.pop("kept")) == [[-1, 2]]
    assert {name: value.shape for name, value in memory.items()} == {
        name: value.shape for name, value in blank().items()
    }
    assert set(BACKUP.foresight) < set(memory)


@pytest.mark.parametrize("rung", [Rung.POLICY, Rung.FILTER, Rung.HOLD, Rung.PARK])
def test_it_brakes_comfortably_or_as_hard_as_a_hazard_needs(rung):
    assert each(command(rung, [2, -1, -5, -40], 0.2)) == [[-3, 0.2], [-3, 0.2], [-5, 0.2], [-7.5, 0.2]]


def test_blind_it_brakes_at_85_percent_or_harder():
    assert command(Rung.BLIND, [2, -5, -7], -0.2) == approx(batch([[-6.375, -0.2], [-6.375, -0.2], [-7, -0.2]]))


def test_cut_it_has_the_brake_full_on_and_still_steers():
    assert each(command(Rung.CUT, [2, -7], 0.2)) == [[-7.5, 0.2]] * 2


def test_its_own_command_keeps_to_the_friction_circle():
    ((braking, steering),) = each(command(Rung.CUT, [0], 0.5, speed=20))
    assert math.hypot(braking, turning(20, steering)) == approx(GRIP)


@pytest.mark.parametrize("rung", [Rung.PARK, Rung.BLIND, Rung.CUT])
def test_it_has_parked_after_half_a_second_at_rest(rung):
    assert seconds_until(parked, rung, speed=0.099) == approx(0.5)


def test_without_a_measured_speed_it_has_parked_after_five_seconds():
    # The last half period of the half second is forgiven, and that too passes ten times as slowly.
    assert seconds_until(parked, Rung.PARK, timed=False) == approx(4.775, abs=0.03)


@pytest.mark.parametrize(
    ("rung", "speed", "timed", "still"),
    [
        (Rung.PARK, 0.099, True, 0.35),
        (Rung.PARK, 0.1, True, 0),
        (Rung.HOLD, 0, True, 0),
        # The position's noise makes a speed that is taken from it uncertain by 7 * 0.04 m in 0.3 s.
        (Rung.PARK, 1.03, False, 0.305),
        (Rung.PARK, 1.04, False, 0),
    ],
)
def test_the_wait_for_parking_starts_anew_in_motion_or_on_a_lower_rung(rung, speed, timed, still):
    assert remember(blank() | {"still": batch([0.3])}, rung, speed, timed)["still"].item() == approx(still)


def test_a_start_holds_the_brake_for_a_second():
    assert seconds_until(BACKUP.started, Rung.HOLD) == approx(1)


@pytest.mark.parametrize("rung", [Rung.FILTER, Rung.PARK])
def test_a_start_begins_anew_after_any_other_rung(rung):
    assert each(remember(blank() | {"holding": batch([0.9])}, rung)["holding"]) == [0]


@pytest.mark.parametrize(("clock", "seconds", "done"), [("still", 0.5, parked), ("holding", 1, BACKUP.started)])
def test_a_wait_ends_at_the_nearest_period(clock, seconds, done):
    assert [done(blank() | {clock: batch([seconds - early])}) for early in (0.026, 0.024)] == [False, True]


def test_it_is_at_rest_under_a_tenth_of_a_metre_a_second_either_way():
    assert [BACKUP.at_rest(standing(speed)) for speed in (0.099, -0.099, 0.1, -0.1)] == [True, True, False, False]


def tilted(angle, axis):
    """Turned 2 rad about the vertical too, which is no tilt."""
    sin, cos = math.sin(angle / 2), math.cos(angle / 2)
    return [sin * math.cos(axis), sin * math.sin(axis), cos * math.sin(1), cos * math.cos(1)]


@pytest.mark.parametrize("axis", [0, 1, math.pi / 2])
def test_preflight_allows_half_a_radian_of_tilt_about_any_axis(axis):
    assert BACKUP.misplaced(standing(orientation=tilted(0.49, axis))) == []
    assert BACKUP.misplaced(standing(orientation=tilted(0.51, axis))) == [
        "the vehicle must stand level, and its orientation says 29° of tilt"
    ]


def test_preflight_copes_with_a_quaternion_that_is_a_little_too_long():
    with np.errstate(invalid="raise"):
        assert BACKUP.misplaced(standing(orientation=[0, 0, 0, 1.04])) == []
    assert "180° of tilt" in BACKUP.misplaced(standing(orientation=[1.04, 0, 0, 0]))[0]


def test_preflight_names_every_problem():
    moving, leaning = BACKUP.misplaced(standing(-1.234, tilted(1, 0)))
    assert moving == "the vehicle must stand still, and it moves at -1.23 m/s"
    assert "57° of tilt" in leaning
