import math

import numpy as np
import pytest

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal
from handrail.formats.spec.reader import parse_spec
from handrail.robots.robot_file import load_robot
from handrail.safety.causes import explain
from handrail.safety.guard import Guard
from handrail.safety.ladder import Fault, Rung
from handrail.safety.rules.clauses import clauses_of
from handrail.safety.rules.monitor import Monitor

from .bench import robot
from .reference_rules import formula

DRONE, GOALS = robot(), (Signal("goal_position", (3,)),)
STATE = {
    "position": [1, -2, 2],
    "orientation": [math.sin(0.15), 0, 0, math.cos(0.15)],
    "linear_velocity": [3, 0, 4],
    "goal_position": [1, 0, 2],
}


def rows(signals):
    return {name: np.array([values], np.float32) for name, values in signals.items()}


def margin(text, body=DRONE, real=True, **signals):
    (clause,) = clauses_of(parse_spec(text), body, GOALS, real)
    with np.errstate(all="ignore"):
        return clause.robustness(clause.margins(rows(STATE | signals))[..., None]).item()


def refusal(text, body=DRONE, real=True, goals=GOALS):
    with pytest.raises(UserError) as caught:
        clauses_of(parse_spec(text), body, goals, real)
    return str(caught.value)


def alarms(monitor, heights):
    return [sorted(monitor.watch(rows(STATE | {"position": [0, 0, height]}))) for height in heights]


@pytest.mark.parametrize("seed", range(4))
def test_robustness_follows_the_definitions_on_traces_of_unequal_length(seed):
    rng, lengths = np.random.default_rng(seed), np.array([1, 2, 6, 13])
    for _ in range(60):
        (text, value), traces = formula(rng, 3), rng.uniform(-1, 1, (4, 13, 3)).astype(np.float32)
        found = [
            clause.robustness(
                np.stack([clause.margins({"position": traces[:, at]}) for at in range(13)], -1),
                np.arange(13) < lengths[:, None],
            )
            for clause in clauses_of(parse_spec(text), DRONE, (), real=True)
        ]
        expected = [value(trace[:length], 0) for trace, length in zip(traces, lengths, strict=True)]
        assert np.min(found, 0) == pytest.approx(expected, abs=1e-6), text


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("tilt", 0.3),
        ("speed + speed", 10),
        ("height", 2),
        ("goal_distance", 2),
        ("position[y]", -2),
        ("orientation[w]", math.cos(0.15)),
        ("norm(position[0:2] - [4, 2])", 5),
        ("1 - height - 3 * -height / 4", 0.5),
        ("min(position) * max(abs(position * 2))", -8),
        ("min(height, 1.5) + max(height, 3) + max(min(position, 0))", 4.5),
        ("sqrt(height + 7) + 180 deg", 3 + math.pi),
    ],
)
def test_terms_have_the_values_worked_by_hand(term, value):
    assert margin(f"{term} > 0") == pytest.approx(value)


def test_each_kind_of_robot_has_its_own_quantities():
    assert margin("clearance > 0", robot(fence={"x": [-5, 1.25], "y": [-5, 5], "z": [0, 5]})) == 0.25
    go2, sedan = load_robot("go2"), load_robot("sedan")
    assert margin("clearance > 0", go2) == pytest.approx(go2.body.height * (go2.limits.tilt - 0.3), abs=1e-5)
    assert margin("height > 0", go2, real=False, height=[0.25]) == 0.25
    assert margin(f"joint_positions[{go2.joint_names[4]}] > 0", go2, joint_positions=range(12)) == 4
    actors = np.zeros((12, 9))
    assert margin("actor_distance > 0", sedan, actors=actors.ravel()) == sedan.perception.range
    actors[[2, 5], :3] = (1, 3, -4), (1, 30, 0)
    assert margin("actor_distance > 0", sedan, actors=actors.ravel()) == 5
    assert margin("speed < speed_limit", sedan, speed=[1], route=range(140)) == 4


def test_an_arms_speed_is_the_rate_at_which_its_tool_moves():
    panda, rates = load_robot("panda"), np.linspace(-0.5, 1, 7)
    joints = panda.per_joint("default")
    ends = [
        [margin(f"position[{axis}] > 0", panda, joint_positions=joints + time * rates) for axis in "xyz"]
        for time in (-0.01, 0.01)
    ]
    found = margin("speed > 0", panda, joint_positions=joints, joint_velocities=rates)
    assert found == pytest.approx(math.dist(*ends) / 0.02, rel=1e-3)


@pytest.mark.parametrize(("sign", "holds"), [("<", False), ("<=", True), (">", False), (">=", True)])
def test_the_sign_is_the_verdict_even_on_a_tie(sign, holds):
    tie, negated = margin(f"height {sign} 2"), margin(f"not height {sign} 2")
    assert (tie > 0, tie < 0, negated > 0, abs(tie) < 1e-20) == (holds, not holds, not holds, True)


@pytest.mark.parametrize("text", ["sqrt(-height) < 1", "not sqrt(-height) < 1", "0 * height / 0 > 1 implies tilt < 0"])
def test_what_is_not_a_number_breaks_a_rule_and_its_negation_too(text):
    assert margin(text) < 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\n always(tlit < 1)", "line 2, column 9: unknown signal 'tlit'. Did you mean 'tilt'? Valid: angular_vel"),
        ("position < 1", "column 10: a side holds 3 numbers"),
        ("1 < abs(2)", "neither side names a signal"),
        ("norm(position - orientation) < 1", "'-' is given 3 and 4 numbers"),
        ("position[3] < 1", "position has the places 0 to 2"),
        ("norm(position[1:1]) < 1", "position has the places 0 to 2"),
        ("position[w] < 1", "unknown part of position 'w'. Valid: x, y, z"),
        ("tilt[x] < 1", "Valid: 0 to 0"),
        ("always[0.011, 0.019](tilt < 1)", "holds no sample: there is one every 0.01 s"),
        ("battery > 0.2", "the real crazyflie cannot measure battery: the robot file's `sensors` does not name"),
    ],
)
def test_a_rule_that_does_not_fit_the_robot_is_refused_with_its_place(text, words):
    assert words in refusal(text)


def test_a_name_is_valid_only_where_somebody_knows_its_value():
    go2, watched = load_robot("go2"), robot(sensors=["battery"])
    assert margin("battery > 0.25", watched, battery=[1]) == 0.75
    assert "no simulator has battery" in refusal("battery > 0", watched, real=False)
    assert "cannot measure speed: only a simulator knows linear_velocity" in refusal("speed < 1", go2)
    assert "only a simulator knows height" in refusal("height < 1", go2)
    assert "it needs goal_position" in refusal("goal_distance < 1", goals=())


def test_the_monitor_enforces_invariants_and_names_the_rest():
    text = """
        low: always(height < 3)
        both: not eventually(height < 1) and eventually(height > 9)
        height > 9 until height > 10
        later: always(height < 4 and eventually(height > 9))
    """
    monitor = Monitor(parse_spec(text), DRONE, GOALS)
    assert (monitor.enforced, monitor.unenforced) == (("low", "both", "later"), ("both", "3", "later"))
    assert ["only its invariants" in note for note in monitor.notes] == [True, False, True]
    assert alarms(monitor, [2, 3, 0.5, 2, 4]) == [[], ["rule:low"], ["rule:both"], [], ["rule:later", "rule:low"]]


def test_a_bounded_invariant_counts_from_each_restart():
    monitor = Monitor(parse_spec("always[0.02, 0.03](height < 1)"), DRONE, GOALS)
    for _ in range(2):
        assert alarms(monitor, [2] * 5) == [[], [], ["rule:1"], ["rule:1"], []]
        monitor.restart()


def test_a_response_is_missed_exactly_when_its_time_is_up_and_a_restart_forgets_it():
    monitor = Monitor(parse_spec("always(height > 3 implies eventually[0, 0.03](height < 1))"), DRONE, GOALS)
    assert alarms(monitor, [4, 2, 2, 0, 4, 2, 2, 2, 2, 4]) == [[]] * 7 + [["rule:1"], [], []]
    monitor.restart()
    assert alarms(monitor, [2] * 5) == [[]] * 5


def test_an_invariant_may_look_only_so_far_ahead():
    Monitor(parse_spec("always(eventually[0, 30](height < 1))"), DRONE, GOALS)
    with pytest.raises(UserError, match="at most 30 s ahead"):
        Monitor(parse_spec("always(eventually[0, 30.01](height < 1))"), DRONE, GOALS)


def test_a_rule_is_a_fault_of_its_own_that_holds_and_latches_at_once():
    plain, ruled = Guard(DRONE), Guard(DRONE, rules=["rule:battery_lost"])
    assert ruled.faults == plain.faults | {"rule:battery_lost": Fault(Rung.HOLD, 0.0)}
    assert explain("rule:battery_lost") == "rule battery_lost of the spec was broken"
