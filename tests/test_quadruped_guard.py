"""The quadruped's guard on the simulated robot. `make test` runs a sample of the contract, `make test-long` all."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch

from handrail.evaluation import faults
from handrail.evaluation.faults import quadruped
from handrail.evaluation.faults.operator import steer
from handrail.evaluation.faults.scenario import inject
from handrail.evaluation.quadruped_trials import FAULTS, at_the_fence, stops
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.formats.errors import UserError
from handrail.real.policy_loop import PolicyLoop
from handrail.robots.quadruped.builtin import GO2
from handrail.robots.quadruped.reckless import STYLES
from handrail.robots.quadruped.robot import VELOCITY
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.sim.autopilot import Autopilot

SCENARIOS = {scenario.name: scenario for scenario in faults.scenarios(GO2)}
QUICK = ("stop_halts_first", "knocked_over", "stop_during_hand_over")


@cache
def subject(policy="zoo:quadruped-walk"):
    return Subject.find(policy, "quadruped-walk")


@pytest.mark.parametrize("name", [name if name in QUICK else helpers.long(name) for name in SCENARIOS])
def test_the_quadruped_keeps_the_contract(name):
    outcome = inject(subject(), SCENARIOS[name])
    assert outcome.failure is None
    assert not SCENARIOS[name].harms or outcome.unguarded.violated


@pytest.mark.long
@pytest.mark.parametrize("name", ["whole_run", "policy_killed", "stop_halts_first", "state_frozen", "told_to_leave"])
def test_so_does_it_under_the_classical_trot(name):
    assert inject(subject("base"), replace(SCENARIOS[name], harms=False)).failure is None


def test_every_row_that_applies_has_a_scenario_and_every_row_a_line_in_the_docs():
    rows = set(range(1, 47))
    assert {scenario.row for scenario in SCENARIOS.values()} - {0} == rows - set(quadruped.NOT_APPLICABLE)
    page = (Path(__file__).parents[1] / "docs/quadruped-guard.md").read_text("utf-8")
    cells = " ".join(re.findall(r"^\| ([\d, ]+) \|", page, re.M))
    assert sorted(map(int, re.findall(r"\d+", cells))) == sorted(rows)


@pytest.mark.long
def test_each_kind_of_stop_from_full_speed_ends_softly():
    kinds = np.arange(64) % len(FAULTS)
    trial = stops(subject(), kinds, 0)
    assert trial.fell[kinds == 0].mean() < 0.1
    assert 0.1 < np.median(trial.landing[kinds == 0]) < 0.25
    assert np.quantile(trial.landing, 0.9) < 1
    assert trial.filtered.mean() < 0.02


@pytest.mark.long
def test_the_fence_holds_robots_that_would_walk_through_it():
    guarded, bare = (at_the_fence(subject(), 24, 0, guard).room for guard in (True, False))
    assert (guarded > 0).mean() > 0.9
    assert np.median(guarded) < 0.6
    assert (bare < 0).mean() > 0.8


@pytest.mark.long
def test_a_reckless_policy_gets_no_more_than_the_torque_limit_and_seldom_a_fall():
    assert set(subject("reckless").make_controller(48, 0).styles) == set(range(len(STYLES)))
    guarded, bare = (stops(subject("reckless"), np.full(48, -1), 0, guard) for guard in (True, False))
    assert guarded.load.max() < 1.001 < 3 < bare.load.max()
    assert not guarded.late.any()
    assert guarded.fell.mean() < 0.5 * bare.fell.mean()
    assert np.median(guarded.landing) < 0.5 < 1 < np.median(bare.landing)


def test_torch_and_numpy_guard_reckless_robots_alike():
    rng, robot, count = np.random.default_rng(0), helpers.robot("go2", sensors=["position"]), 24
    guards = Guard(robot, [VELOCITY]), Guard(robot, [VELOCITY], torch.zeros(0))
    memories, pilot = [guard.new_memory(count) for guard in guards], robot.reckless(count, rng)
    thoughts, causes = np.zeros((count, pilot.memory_size), np.float32), set()
    means = {"joint_positions": robot.per_joint("default"), "joint_velocities": [0] * 12, "orientation": [0, 0, 0, 1]}
    means |= {"angular_velocity": [0] * 3, "position": [2.5, 0, 0], VELOCITY.name: [1, 0, 0]}
    for step in range(12):
        signals = {name: rng.normal(mean, 0.01, (count, len(mean))).astype(np.float32) for name, mean in means.items()}
        command, thoughts = pilot.step(signals, thoughts)
        command[0], command[1] = robot.command_range.rest, np.nan if step > 5 else command[1]
        found = []
        for at, convert in enumerate((np.asarray, torch.from_numpy)):
            admitted, seen = guards[at].admit(memories[at], {name: convert(value) for name, value in signals.items()})
            memories[at], sent, report = guards[at].check(admitted, convert(command))
            found.append((seen[VELOCITY.name], sent, report.rung, report.cause))
        for ours, theirs in zip(*found, strict=True):
            np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-4, atol=1e-4)
        causes.update(guards[0].causes[cause] for cause in found[0][3])
    assert causes >= {"fence", "effort", "support", "command_invalid"}


def test_a_stop_does_not_wait_for_a_manual_command_to_halt():
    rig = Rig(subject("base"), 0)
    steer(rig, PolicyLoop(GO2.base(NUMPY)), 5.0)
    rig.run(0.8)
    assert rig.loop.judge.winding_down
    rig.request("stop")
    rig.step()
    assert rig.decision.rung is Rung.PARK
    assert not rig.loop.judge.winding_down


def test_the_simulated_watchdog_only_damps():
    watchdog, rest = Autopilot(GO2), np.array([GO2.command_range.rest], np.float32)
    measured = {signal.name: np.zeros((1, signal.size), np.float32) for signal in GO2.signals}
    measured["orientation"][0, 3] = 1
    watchdog.hear(rest)
    assert [watchdog.step(measured)[0, 12] for _ in range(7)] == [25] * 5 + [0] * 2


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [({"fence": {"y": [0, 0.8]}}, "twice the allowance"), ({"body": {"crouch": [0, 0.8, -1.5] * 4}}, "must differ")],
)
def test_a_robot_file_that_the_guard_cannot_work_with_is_refused(changes, complaint):
    with pytest.raises(UserError, match=complaint):
        helpers.robot("go2", **changes)
