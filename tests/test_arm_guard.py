"""The arm's guard against MuJoCo, and its fault matrix. `make test` runs a sample, and `make test-long` the rest."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch

from handrail.evaluation import faults
from handrail.evaluation.episodes import run_episodes
from handrail.evaluation.faults import arm
from handrail.evaluation.faults.scenario import inject
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.real.events import Goal
from handrail.robots.arm.builtin import PANDA
from handrail.robots.arm.goals import TARGET
from handrail.robots.arm.reckless import STYLES
from handrail.safety.guard import Guard

SCENARIOS = {scenario.name: scenario for scenario in faults.scenarios(PANDA)}
QUICK = ("contact", "goal_nan")


@cache
def subject(policy="base", task="arm-reach"):
    return Subject.find(policy, task)


@pytest.mark.parametrize("name", [name if name in QUICK else helpers.long(name) for name in SCENARIOS])
def test_the_arm_keeps_the_contract(name):
    scenario = SCENARIOS[name]
    outcome = inject(subject(), scenario)
    assert outcome.failure is None
    assert not scenario.harms or outcome.unguarded.violated


@pytest.mark.parametrize("task", ["arm-pick", helpers.long("arm-insert")])
def test_an_arm_whose_goal_comes_from_a_tracker_can_be_armed_in_a_scenario(task):
    assert inject(subject(task=task), SCENARIOS["stop_during_engaging"]).failure is None


@pytest.mark.long
def test_stress_says_why_a_scenario_that_needs_a_goal_fails_without_one(handrail):
    status, _, err = handrail.run("stress", "base", "--task", "arm-insert", "--only", "goal_nan")
    assert status == 2 and "it needs a goal_position" in err and "--task arm-reach" in err


def test_every_row_has_a_scenario_or_a_reason_and_the_arms_own_are_in_the_docs():
    assert {scenario.row for scenario in SCENARIOS.values()} - {0} == set(range(1, 47)) - set(arm.NOT_APPLICABLE)
    cells = re.findall(r"^\| ([\d, ]+) \|", (Path(__file__).parents[1] / "docs/arm-guard.md").read_text("utf-8"), re.M)
    documented = {0, *(int(row) for cell in cells for row in cell.split(","))}
    assert {scenario.row for scenario in arm.scenarios(PANDA)} | set(arm.NOT_APPLICABLE) <= documented


@pytest.mark.parametrize("rounds", [2, helpers.long(60)])
def test_every_reckless_style_breaks_a_limit_and_with_the_guard_only_comes_near_one(rounds):
    guarded, bare = (run_episodes(subject("reckless"), rounds * len(STYLES), 0, guard) for guard in (True, False))
    assert bare.violated.all() and not guarded.violated.any()
    assert (guarded.least_clearance < 0.05).all()
    assert set(guarded.causes) == {"joint_range", "table", "keep_out", "command_limit"}


@pytest.mark.long
@pytest.mark.parametrize("task", ["arm-reach", "arm-pick", "arm-insert"])
def test_the_base_controller_is_left_alone_also_at_the_table_and_in_contact(task):
    episodes = run_episodes(subject(task=task), 4, 0)
    assert episodes.success.any() and episodes.intervention_share.mean() < 0.01


def test_torch_agrees_with_numpy_and_a_batch_with_its_rows():
    count, rng = 6, np.random.default_rng(0)
    guards = Guard(PANDA, (TARGET,), np.zeros(0)), Guard(PANDA, (TARGET,), torch.zeros(0, dtype=torch.float64))
    runs = [(guards[0], slice(None), np.array), (guards[1], slice(None), torch.tensor), (guards[0], [4], np.array)]
    memories = [guard.new_memory(len(np.arange(count)[rows])) for guard, rows, _ in runs]
    positions = PANDA.per_joint("default") + np.linspace(0.3, 0.7, count)[:, None] * np.eye(7)[1]
    command, causes = rng.normal(0, 0.2, (count, 8)) + np.eye(8)[1], set()
    signals = {"joint_velocities": np.zeros((count, 7)), "gripper_opening": np.ones((count, 1))}
    for _ in range(8):
        signals |= {"joint_positions": positions, TARGET.name: np.full((count, 3), 0.3)}
        sent = []
        for at, (guard, rows, convert) in enumerate(runs):
            memory, _ = guard.admit(memories[at], {name: convert(value[rows]) for name, value in signals.items()})
            memories[at], each, report = guard.check(memory, convert(command[rows]))
            sent.append(np.asarray(each))
            causes |= {guard.causes[cause] for cause in report.cause}
        assert sent[1] == pytest.approx(sent[0]) and sent[2] == pytest.approx(sent[0][[4]])
        positions, signals["joint_velocities"] = positions + PANDA.period * sent[0][:, :7], sent[0][:, :7]
    assert "table" in causes


def test_a_task_whose_goals_were_never_given_does_not_arm():
    rig = Rig(subject(task="arm-pick"), 0, parked=True)
    rig.sources.clear()
    rig.run(1.1)
    goals = {name: value.numpy() for name, value in rig.env.task.goal(rig.env.steps).items()}
    for names in ((), ("goal_object_position", "goal_object_yaw")):
        rig.deliver(Goal(rig.now, {name: goals[name] for name in names}))
        rig.run(rig.moment)
        assert "goal_invalid" in rig.request("arm").message
    rig.deliver(Goal(rig.now, goals))
    rig.run(rig.moment)
    assert rig.request("arm").accepted


@pytest.mark.long
def test_a_thin_wall_stops_the_arm_too():
    wall = {"x": [0.2, 0.8], "y": [0.4, 0.4005], "z": [0.0, 0.9]}
    walled = replace(subject("reckless"), robot=helpers.robot("panda", site={"keep_out": [wall]}))
    episodes = run_episodes(walled, 20 * len(STYLES), 0)
    assert not episodes.violated.any() and episodes.causes["keep_out"] > 1000
