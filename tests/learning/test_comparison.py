"""`eval NEW --against OLD`: the statistics, and the command."""

import numpy as np
import pytest

from handrail.evaluation.comparison import Outcomes, compare, rate_difference
from handrail.tasks.task import Metric


def outcomes(success, violated=None, **metrics):
    success = np.array(success, bool)
    violated = np.zeros_like(success) if violated is None else np.array(violated, bool)
    names = [f"Episode {at}" for at in range(len(success))]
    return Outcomes(names, success, violated, {name: Metric(np.array(values)) for name, values in metrics.items()})


@pytest.mark.parametrize(("lost", "regressions"), [(5, []), (6, ["success_rate"])])
def test_six_lost_episodes_and_none_gained_are_a_regression_however_many_are_equal(lost, regressions):
    found = compare(outcomes([0] * lost + [1] * (1000 - lost)), outcomes([1] * 1000))
    assert found["p_values"] == {"success_rate": pytest.approx(0.5**lost), "violation_rate": 1}
    assert found["regressions"] == regressions
    assert found["differences"]["success_rate"] == -lost / 1000


def test_new_violations_are_a_regression_beside_a_gain_in_success_and_are_listed_first():
    old = outcomes([1] + [0] * 39)
    new = outcomes([0] * 8 + [1] * 32, [0] + [1] * 7 + [0] * 32)
    found = compare(new, old)
    assert found["regressions"] == ["violation_rate"]
    assert (found["better_episodes"], found["worse_episodes"]) == (32, 8)
    assert found["worse"][0] == {"episode": "Episode 1", "now": "violation"}
    assert found["worse"][-1] == {"episode": "Episode 0", "now": "failure"}


def test_equal_policies_are_seldom_called_a_regression_and_the_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    alarms = [compare(*map(outcomes, rng.random((2, 200)) < 0.7))["regressions"] != [] for _ in range(400)]
    assert np.mean(alarms) < 0.04
    intervals = np.array([rate_difference(rng.random(100) < 0.9, rng.random(100) < 0.8)[1] for _ in range(2000)])
    assert np.mean((intervals[:, 0] < 0.1) & (intervals[:, 1] > 0.1)) == pytest.approx(0.95, abs=0.015)


def test_pairing_cancels_what_the_episodes_have_in_common():
    rng = np.random.default_rng(0)
    common = rng.normal(0, 10, 100)
    found = compare(outcomes([1] * 100, error=common + rng.normal(1, 0.1, 100)), outcomes([1] * 100, error=common))
    assert found["intervals"]["error"] == pytest.approx([0.98, 1.02], abs=0.02)


def test_the_command_fails_on_a_regression_and_only_then(handrail):
    options = ("--task", "drone-hover", "--episodes", 20, "--guard", "off")
    worse = handrail.json("eval", "random", "--against", "zoo:drone-hover", *options, status=1)
    assert worse["comparison"]["regressions"] == ["success_rate", "violation_rate"]
    assert worse["against"]["success_rate"] == -worse["comparison"]["differences"]["success_rate"] > 0.9

    same = handrail.json("eval", "base", "--against", "base", *options)["comparison"]
    assert set(same["differences"].values()) == {0}
    assert same["worse"] == []


def test_drives_are_compared_by_scene(handrail):
    found = handrail.json("eval", "base", "--task", "car-drive", "--against", "base", "--episodes", 2)["comparison"]
    assert found["differences"]["driving_score"] == 0


def test_an_old_policy_of_another_robot_is_refused_before_any_episode(handrail):
    assert "zoo:car-race" in handrail.refusal("eval", "zoo:drone-hover", "--against", "zoo:car-race")
