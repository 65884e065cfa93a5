"""Scores and reports."""

import json
import re
from dataclasses import replace

import helpers
import numpy as np
import pytest
import torch

from handrail.evaluation import episodes
from handrail.evaluation.episodes import run_batch, run_episodes
from handrail.evaluation.report import write_report
from handrail.evaluation.subject import Subject
from handrail.evaluation.summary import summarise
from handrail.tasks.env import Purpose, seeded_generator


def test_hover_starts_fill_the_stated_range():
    env = helpers.env(count=5000)
    x, y = env.world.truth["orientation"][:, :2].T
    tilt, distance = torch.rad2deg(torch.arccos(1 - 2 * (x**2 + y**2))), env.task.measure(env.truth())
    assert 29.8 < tilt.max() <= 30.01
    assert 0.99 < distance.max() <= 1.0001
    assert distance.median() == pytest.approx(0.5 ** (1 / 3), abs=0.02)


def test_hover_succeeds_only_when_near_for_the_whole_last_second():
    errors = np.full((500, 3), 0.1)
    errors[399, 1] = errors[400, 2] = 0.2
    assert helpers.env().task.score(errors).success.tolist() == [True, True, False]


def test_evaluation_never_shares_a_random_stream_with_training():
    seeds = [seeded_generator(purpose, seed).initial_seed() for purpose in Purpose for seed in range(100)]
    assert len(set(seeds)) == 200


@pytest.mark.parametrize(
    ("height", "x", "speed", "parking", "breached"),
    [(1, 0, 0, False, False), (0, 0, 0.5, False, True), (0, 0, 0.5, True, False), (0, 0, 3, True, True),
     (0, 3.1, 0.5, True, True), (4.1, 0, 0, True, True), (np.nan, 0, 0, True, True)],
)  # fmt: skip
def test_only_a_soft_landing_inside_the_fence_may_touch_the_floor(height, x, speed, parking, breached):
    truth = {"position": np.array([[x, 0.0, height]]), "touchdown_speed": np.array([[speed]])}
    assert helpers.robot().breached(truth, np.array([parking])).item() == breached


@pytest.mark.parametrize("policy", ["zoo:drone-hover", "base"])
def test_shipped_hover_policies_succeed_and_rarely_need_the_guard(policy):
    summary = summarise(run_episodes(Subject.find(policy, "drone-hover"), 300, seed=0))
    assert summary["success_rate"] >= 0.95
    assert summary["violation_rate"] == 0
    assert summary["intervention_rate"] <= 0.01


@pytest.mark.long
def test_the_track_policy_beats_the_classical_controller_and_rarely_needs_the_guard():
    zoo, base = (
        summarise(run_episodes(Subject.find(policy, "drone-track"), 1000, seed=0))
        for policy in ("zoo:drone-track", "base")
    )
    assert zoo["metrics"]["rms_error"] < 0.9 * base["metrics"]["rms_error"]
    assert zoo["violation_rate"] == base["violation_rate"] == 0
    assert zoo["intervention_rate"] <= 0.01


@pytest.mark.parametrize("count", [1, helpers.long(3)])
def test_the_hover_policy_flies_in_rotorpy(count):
    assert run_episodes(Subject.find("zoo:drone-hover"), count, seed=0, simulator="rotorpy").success.all()


@pytest.mark.long
@pytest.mark.public_data
def test_the_track_policy_flies_a_real_flights_set_points(flights, handrail):
    columns = "t,sp_ctrltarget_x,sp_ctrltarget_y,sp_ctrltarget_z"
    reference = ("--reference", flights / "B3_figure8_fast_rep1.csv", "--columns", columns, "--episodes", 20)
    summary = handrail.json("eval", "zoo:drone-track", *reference)
    assert summary["violation_rate"] == 0
    assert summary["metrics"]["rms_error"] < 0.2


def test_a_seed_fixes_the_episodes_whatever_the_policy_and_batches_differ(monkeypatch):
    monkeypatch.setattr(episodes, "BATCH", 3)
    base, again, other = (run_episodes(Subject.find("base", "drone-hover"), 7, seed, guard=False) for seed in (1, 1, 2))
    errors = [run.metrics["median_final_error"].values.tolist() for run in (base, again, other)]
    assert errors[0] == errors[1] != errors[2]
    assert len(set(errors[0])) == 7
    random = run_episodes(Subject.find("random", "drone-hover"), 7, seed=1, guard=False)
    assert np.array_equal(base.flights[2].truth["goal_position"], random.flights[2].truth["goal_position"])


def test_a_world_that_turns_nan_stays_in_the_denominator():
    env = helpers.env(count=4)
    step = env.world.step
    env.world.step = lambda command: (step(command), env.world.crafts[0].fill_(np.nan))
    summary = summarise(run_batch(env, Subject.find("zoo:drone-hover").file))
    assert (summary["episodes"], summary["success_rate"], summary["violation_rate"]) == (4, 0.75, 0.25)
    json.dumps(summary, allow_nan=False)


def test_zero_failures_still_have_an_upper_bound():
    summary = summarise(run_episodes(Subject.find("base", "drone-hover"), 100, seed=0, guard=False))
    assert summary["intervals"]["violation_rate"] == pytest.approx([0, 1 - 0.025 ** (1 / 100)])


def test_the_report_fetches_nothing_and_keeps_names_as_text(tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    subject = Subject.find("reckless", "drone-hover")
    flown = run_episodes(subject, 4, seed=0)
    flown.flights[0] = replace(flown.flights[0], title=name)
    setup = {"policy": name, "task": name, "robot": name, "sim": "builtin", "guard": True, "seed": 0, "notes": [name]}
    write_report(tmp_path / "report.html", subject, setup | summarise(flown), flown)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<img" not in page
    assert page.count("</script>") == 1
    assert not re.search(r'(src|href)="(?!#)', page)
    assert all(cause in page for cause in flown.causes)
    assert json.loads(re.search(r"const scene = (.*);", page)[1])["flights"][0]["title"] == name
