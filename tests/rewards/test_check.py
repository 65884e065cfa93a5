"""`handrail reward check`, and the reward file."""

from pathlib import Path

import altimeter
import helpers
import numpy as np
import pytest
import yaml
from altimeter import HIGH, Altimeter
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from handrail.evaluation.reward_check import auc, rank_correlation
from handrail.formats.reward_file import decode_reward
from handrail.rewards import labeller
from handrail.rewards.learned import LearnedReward
from handrail.tasks.drone_hover import DroneHover

EXAMPLES = Path(__file__).parents[2] / "examples" / "rewards"
CHECK = ("reward", "check", "high.yaml", "--task", "drone-hover")


@pytest.fixture
def file(handrail, monkeypatch):
    monkeypatch.setattr(labeller, "Labeller", Altimeter)
    monkeypatch.setattr(DroneHover, "seconds", 0.5)

    def write(goal=None, **changes):
        goals = [altimeter.FILE["language"]["goals"][0] | (goal or {})]
        Path("high.yaml").write_text(yaml.safe_dump(altimeter.FILE | {"language": {"goals": goals}} | changes))

    write()
    return write


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=30))
def test_the_figures_match_their_definitions_with_ties(frames):
    scores, good = map(np.array, zip(*frames, strict=True))
    wins = np.sign(scores[good, None] - scores[~good]) / 2 + 0.5
    assert auc(scores, good) == (pytest.approx(wins.mean()) if wins.size else None)
    expected = pytest.approx(spearmanr(scores, good)[0], abs=1e-9) if wins.size and np.ptp(scores) else None
    assert rank_correlation(scores, 1.0 * good) == expected


def test_a_good_reward_passes_with_each_prompts_figures_and_a_page_on_which_text_stays_text(handrail, file, opengl):
    file({"name": "<b>high</b>", "positive": ["<script>[red]"]})
    result = handrail.json(*CHECK, "--report", "page.html")
    (term,) = result["terms"]
    assert (result["warnings"], term["frames"]) == ([], 200)
    assert min(term["auc"], term["rank_correlation"], term["prompts"][0]["auc"]) > 0.98
    assert term["prompts"][1] == {"sentence": "low", "side": "negative", "auc": 0.5, "rank_correlation": None}
    page = Path("page.html").read_text()
    assert page.count("<img") == 20 and "&lt;script&gt;[red]" in page and "<b>high" not in page


@pytest.mark.parametrize(("sign", "said"), [(-1, "high is inverted"), (0, "high is constant")])
def test_a_useless_reward_gives_a_warning_and_the_status_1(handrail, file, monkeypatch, sign, said):
    monkeypatch.setattr(Altimeter, "sign", sign)
    (warning,) = handrail.json(*CHECK, "--frames", 100, status=1)["warnings"]
    assert warning.startswith(said)


@pytest.mark.parametrize(("truth", "said"), [("position[x] > 0", "hardly tells"), ("position[z] > -9", "0 of 200")])
def test_a_reward_that_the_frames_do_not_bear_out_gives_a_warning(handrail, file, truth, said):
    file({"truth": truth})
    assert said in handrail.json(*CHECK)["warnings"][0]


def test_a_student_that_cannot_see_what_the_model_judges_gives_a_warning(handrail, file, monkeypatch):
    monkeypatch.setattr(
        altimeter,
        "labels_of",
        lambda shots, _: np.float32([[each.views["driver"].eye[0] * 9 % 1, 0] for each in shots]),
    )
    assert "high: its student explains only" in handrail.run(*CHECK)[1]


@pytest.mark.parametrize(
    ("goal", "changes", "said"),
    [
        ({"camera": "wrist"}, {}, "chase, driver, overhead"),
        ({"positive": []}, {}, "positive needs 1 to 32 sentences"),
        ({"negative": ["x" * 301]}, {}, "1 to 300 characters"),
        ({"quantiles": [0.1, 0.1]}, {}, "two different numbers"),
        ({"truth": "tilt < 1 and speed < 1"}, {}, "must be one comparison"),
        ({"truth": "tlit < 1"}, {}, "tilt"),
        ({}, {"language": {}}, "asks for no reward"),
        ({}, {"language": {"goals": [HIGH, HIGH]}}, "a name of its own"),
        ({}, {"labels": {"first": 500, "most": 100}}, "at least first plus batch"),
        ({}, {"likeness": {"cameras": ["driver"]}}, "does nothing without likeness.weight"),
        ({}, {"progress": {"weight": 5}}, "does nothing without progress.episodes"),
        ({"positive": "high, far"}, {}, "a list of values in [brackets]"),
        ({}, {"format": 2}, "format"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_any_model_is_loaded(handrail, file, monkeypatch, goal, changes, said):
    monkeypatch.setattr(labeller, "Labeller", None)
    file(goal, **changes)
    message = handrail.refusal(*CHECK)
    assert "high.yaml" in message and said in message


def test_what_cannot_be_paid_by_a_student_is_refused(handrail, file):
    train = ("train", "drone-hover", "--out", "run", "--reward")
    assert "progress.episodes" in handrail.refusal(*train, "high.yaml", "--algo", "sac", "--demonstrations", "data")
    assert "FILE.yaml" in handrail.refusal(*train, "sucess")
    file(failures_end=False)
    assert "failures_end: true" in handrail.refusal(*train, "high.yaml", "--cost-limit", 1)
    Path("adapt.yaml").write_text("reward: high.yaml")
    adapt = ("adapt", "zoo:drone-hover", "--driver", "sim", "--config", "adapt.yaml", "--out", "run")
    assert "cannot be used on a robot" in handrail.refusal(*adapt)


def test_one_name_needs_no_brackets():
    assert decode_reward(b"likeness: {weight: 1, cameras: wrist}", Path("a.yaml")).cameras == ("wrist",)


def test_folders_count_from_the_file_and_a_hub_name_stays_a_name(tmp_path):
    (tmp_path / "mine").mkdir()
    settings = decode_reward(b"progress: {model: mine, episodes: [data, /abs]}", tmp_path / "reward.yaml")
    assert settings.progress.episodes == (str(tmp_path / "data"), "/abs")
    assert (settings.progress.model, settings.likeness.model) == (str(tmp_path / "mine"), "facebook/dinov2-small")


@pytest.mark.parametrize(("name", "task", "robot"), [("driving", "car-drive", "sedan"), ("pick", "arm-pick", "panda")])
def test_the_examples_fit_their_tasks(name, task, robot):
    path, env = EXAMPLES / f"{name}.yaml", helpers.env(helpers.robot(robot), task=task)
    settings = decode_reward(path.read_bytes(), path)
    assert set(settings.cameras) <= set(env.task.film_set(env.world).cameras)
    assert len(LearnedReward(env, settings).terms) == 1
