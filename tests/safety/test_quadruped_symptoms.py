import numpy as np
import pytest
from pytest import approx

from handrail.safety.ladder import NEVER, Fault, Rung
from handrail.safety.quadruped.governor import Governor
from handrail.safety.quadruped.symptoms import Symptoms

from .bench import DOUBLE, plain, row
from .kennel import DEFAULT, REST, SENSORS, STANDING, command, legs, robot, turned


def symptoms(**changes):
    body = robot(**changes)
    return Symptoms(body, Governor(body, DOUBLE), DOUBLE)


ALL = symptoms(sensors=list(SENSORS), gait={"forward": [-1, 2]})
PLACED = {"placed": 1, "place": [1, 2], "place_age": 0.03}


def test_the_faults_and_their_rungs():
    warning, lasting = Fault(Rung.POLICY, NEVER), Fault(Rung.PARK, 1.0, waits=True)
    always = {
        "too_fast_to_stand": Fault(Rung.BLIND),
        "command_repeated": Fault(Rung.HOLD),
        "sagging": Fault(Rung.PARK),
        "fallen": Fault(Rung.CUT),
    }
    assert symptoms().faults == always
    assert ALL.faults == always | {
        **{"battery_falling": warning, "battery_low": lasting, "running_hot": warning, "overheated": lasting},
        **{"fence_crossed": Fault(Rung.PARK), "position_jumped": Fault(Rung.PARK, discredits=("position",))},
    }
    assert symptoms().find(legs()).keys() == always.keys()


@pytest.mark.parametrize(
    ("state", "found"),
    [
        (legs(orientation=turned("x", 0.99)), []),
        (legs(orientation=turned("x", 1.01)), ["fallen"]),
        (legs(orientation=turned("y", -1.01)), ["fallen"]),
        (legs(orientation=turned("z", 3)), []),
        (legs({"borne": 1, "posture": [0.943] * 12}), []),
        (legs({"borne": 1, "posture": -0.945 * np.eye(12)[3]}), ["sagging"]),
        (legs({"posture": [1] * 12}), []),
        (legs({"repeated": 2}), []),
        (legs({"repeated": 3}), ["command_repeated"]),
        (legs({"caught": 0.02, "told": [0.632, 0, 9]}), []),
        (legs({"caught": 0.02, "told": [0, -0.633, 0]}), ["too_fast_to_stand"]),
        (legs({"told": [1, 0, 0]}), []),
        (legs(battery=0.2), []),
        (legs(battery=0.1), ["battery_falling"]),
        (legs(battery=0.099), ["battery_low", "battery_falling"]),
        (legs(temperature=70), []),
        (legs(temperature=80), ["running_hot"]),
        (legs(temperature=80.1), ["running_hot", "overheated"]),
        (legs(position=[3, -3, 0]), []),
        (legs(position=[0, -3.01, 0], age=0.249), ["fence_crossed"]),
        (legs(position=[0, -3.01, 0], age=0.25), []),
        (legs(PLACED, position=[1, 2.499, 9]), []),
        (legs(PLACED, position=[1, 2.501, 0]), ["position_jumped"]),
        (legs(PLACED, position=[9, 2, 0]), ["position_jumped"]),
    ],
)
def test_each_symptom_on_both_sides_of_its_threshold(state, found):
    assert [name for name, flag in ALL.find(state).items() if flag] == found


def test_a_signal_without_noise_is_never_called_frozen():
    assert ALL.freezable == {name: (name,) for name in (*STANDING, "position")}
    assert symptoms(noise={"orientation": 0}).restlessness(legs()).keys() == STANDING.keys() - {"orientation"}


def test_signals_must_change_when_the_legs_are_moved():
    found = plain(ALL.restlessness(legs({"stir": 3, "told": [0.9, -1.2, 5]})))
    assert found == approx(
        {"joint_positions": 15, "joint_velocities": 15, "orientation": 6, "angular_velocity": 6, "position": 5}
    )


@pytest.mark.parametrize(("known", "rung", "stir"), [(1, Rung.PARK, 15), (0, Rung.PARK, 0), (1, Rung.BLIND, 0)])
def test_the_stir_is_the_speed_of_the_fastest_target(known, rung, stir):
    targets = DEFAULT + np.linspace(-0.3, 0.1, 12)
    found = plain(symptoms().remember(legs({"targets": DEFAULT, "known": known}), row(command(targets)), row(rung)))
    assert found == {"targets": targets.tolist(), "stir": approx(stir), "borne": 0, "repeated": 0, "posture": [0] * 12}


@pytest.mark.parametrize(
    ("told", "change", "rung", "count"),
    [([0, -0.401, 0], 0, 0, 3), ([0.4, 0, 9], 0, 0, 0), ([1, 0, 0], 1e-9, 0, 0), ([1, 0, 0], 0, Rung.FILTER, 0)],
)
def test_repeats_count_only_for_a_policy_that_is_told_to_walk_and_obeyed(told, change, rung, count):
    state = legs({"told": told, "targets": DEFAULT + change, "repeated": 2})
    assert ALL.remember(state, row(REST), row(rung))["repeated"] == count


def test_the_posture_follows_the_joints_slowly():
    found = ALL.remember(legs({"posture": [0.2] * 12}, joint_positions=DEFAULT + 0.5), row(REST), row(Rung.POLICY))
    assert plain(found["posture"]) == approx([0.21] * 12)


@pytest.mark.parametrize(
    ("before", "fold", "rung", "after"),
    [
        (0, 0.499, Rung.FILTER, 1),
        (0, 0.5, Rung.FILTER, 0),
        (0, 0, Rung.HOLD, 0),
        (1, 1, Rung.HOLD, 1),
        (1, 0, Rung.PARK, 0),
    ],
)
def test_only_a_robot_that_has_stood_under_a_policy_can_sag(before, fold, rung, after):
    assert ALL.remember(legs({"borne": before}, fold), row(REST), row(rung))["borne"] == after


@pytest.mark.parametrize(("age", "placed"), [(0.249, 1), (0.25, 0)])
def test_a_lost_position_predicts_nothing(age, placed):
    found = plain(ALL.remember(legs(age=age, position=[1, 2, 3]), row(REST), row(Rung.POLICY)))
    assert (found["place"], found["place_age"], found["placed"]) == ([1, 2], age, placed)
