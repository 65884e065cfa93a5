"""The fault matrix as a contract. `make test` runs a scenario of each row, and `make test-long` all the others."""

import fnmatch
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import helpers
import numpy as np
import pytest

from handrail.evaluation import faults
from handrail.evaluation.faults import car, moves, quadrotor
from handrail.evaluation.faults.scenario import Ending, Scenario, inject
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.robots.car.builtin import SEDAN
from handrail.safety.causes import MEANINGS, OF_A_SIGNAL
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

ROOT = Path(__file__).parents[1]
SCENARIOS = {scenario.name: scenario for scenario in faults.scenarios(helpers.robot())}
SUBJECTS = {
    "crazyflie": ("zoo:drone-hover",),
    "iris": ("base", "drone-hover", "iris"),
    "attitude": (str(ROOT / "tests/stored/format-1-attitude/drone-hover/policy.onnx"),),
    "motors": ("base", "drone-hover", "crazyflie", "motor_speeds"),
}
SAMPLE = ["policy_killed"]
SAMPLE += map(helpers.long, ("whole_run", "policy_reckless", "position_frozen", "position_jumps", "link_lost"))

# The quadrotor's column of the matrix: the rung on which the guard names each row's fault.
RUNGS = {
    Rung.FILTER: (2,),
    Rung.HOLD: (1, 4, 5, 9, 19, 20, 21, 24, 30, 32, 34, 35, 37),
    Rung.PARK: (10, 41, 43, 44, 45),
    Rung.BLIND: (11, 14, 15, 18),
}

CAR_SCENARIOS = {scenario.name: scenario for scenario in faults.scenarios(SEDAN)}
QUICK = ("*_timeout", "stop_then_position_lost", "*_during_hand_over", "fault_at_the_first_instant", "orientation_gone")
CAR_QUICK = (
    *("speed_halved", "state_frozen", "route_jumps", "actors_empty", "actor_flickers", "ice", "policy_overlooks"),
    *("full_throttle", "creeping_in_a_queue", "begins_on_the_edge", "policy_dies_during_start"),
)


def cases(scenarios, patterns):
    """The first scenario of each row is quick, and so is each whose name fits a pattern."""
    quick = set({scenario.row: name for name, scenario in reversed(scenarios.items())}.values())
    quick.update(*(fnmatch.filter(scenarios, pattern) for pattern in patterns))
    return [name if name in quick else helpers.long(name) for name in scenarios]


@cache
def subject(name="crazyflie"):
    return Subject.find(*SUBJECTS[name])


@pytest.mark.parametrize("name", cases(SCENARIOS, QUICK))
def test_each_scenario_passes_and_harms_without_the_guard_if_it_says_so(name):
    scenario = SCENARIOS[name]
    outcome = inject(subject(), scenario)
    assert outcome.failure is None
    assert not scenario.harms or outcome.unguarded.violated
    for rung, rows in RUNGS.items():
        assert outcome.rung in (rung, None) or scenario.row not in rows


@pytest.mark.parametrize("name", SAMPLE)
@pytest.mark.parametrize("robot", list(SUBJECTS)[1:])
def test_other_crafts_and_controls_keep_the_contract(robot, name):
    assert inject(subject(robot), replace(SCENARIOS[name], harms=False)).failure is None


@pytest.mark.parametrize("name", cases(CAR_SCENARIOS, CAR_QUICK))
def test_the_car_keeps_the_contract(name):
    scenario = CAR_SCENARIOS[name]
    outcome = inject(Subject.find("base", "car-drive"), scenario)
    assert outcome.failure is None
    assert not scenario.harms or outcome.unguarded.violated


def test_the_car_has_a_scenario_for_every_row_that_applies():
    assert {scenario.row for scenario in CAR_SCENARIOS.values()} - {0} == set(range(1, 47)) - set(car.NOT_APPLICABLE)
    assert len(CAR_SCENARIOS) == len(faults.scenarios(SEDAN)), "names must differ"


def test_every_row_has_a_scenario_and_a_line_in_the_docs():
    rows = set(range(1, 47))
    assert {scenario.row for scenario in SCENARIOS.values()} - {0} == rows - set(quadrotor.NOT_APPLICABLE)
    assert len(SCENARIOS) == len(faults.scenarios(helpers.robot())), "names must differ"
    assert {int(row) for row in re.findall(r"^\| (\d+) \|", (ROOT / "docs/faults.md").read_text("utf-8"), re.M)} == rows


def test_every_cause_is_put_into_words():
    causes = Guard(helpers.robot(sensors=["battery", "temperature", "second_position", "obstacle"])).causes
    assert [cause for cause in causes if cause not in MEANINGS and cause.rpartition("_")[2] not in OF_A_SIGNAL] == []


@pytest.mark.parametrize(
    ("scenario", "complaint"),
    [
        (replace(SCENARIOS["policy_killed"], ending=Ending.CARRIES_ON), "the policy is in command"),
        (replace(SCENARIOS["one_overrun"], cause="tick_overrun"), "the cause tick_overrun"),
        (replace(SCENARIOS["orientation_gone"], ending=Ending.STANDS), "no limit to be broken"),
        (replace(SCENARIOS["qos_mismatch"], script=lambda rig: None), "a refusal"),
    ],
)
def test_a_scenario_can_fail(scenario, complaint):
    outcome = inject(subject(), replace(scenario, harms=False))
    assert not outcome.passed
    assert complaint in outcome.failure


def test_a_drift_with_no_second_source_goes_unnoticed_as_the_docs_say():
    outcome = inject(subject(), Scenario(16, "", "", lambda rig: (quadrotor.drift(rig), rig.run(15)), None, Ending.ANY))
    assert outcome.guarded.violated
    assert outcome.guarded.rungs.max() < Rung.HOLD


def test_the_hand_over_is_blended():
    rig = Rig(subject(), 0, parked=True)
    moves.change_command(rig, lambda command: np.array([[9.81, 0, 0, 1]], np.float32))
    rig.run(1.5)
    moves.grant(rig, "arm")
    moves.reach(rig, Phase.ACTIVE, Rung.POLICY)
    yaw = np.array([decision.command[0, 3] for _, decision in rig.decisions[-60:]])
    assert (yaw[0], yaw[-1]) == pytest.approx((0, 1), abs=0.02)
    assert abs(np.diff(yaw)).max() < 0.03


def test_stress_exits_1_when_a_scenario_fails(handrail):
    result = handrail.json("stress", "reckless", "--task", "drone-hover", "--only", "healthy", status=1)
    assert (result["passed"], result["faults"][0]["passed"]) == (False, False)
