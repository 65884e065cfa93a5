"""Sweeps, the search and the verdict, in a made-up world whose margins are known. `stress` itself runs last."""

import shutil

import helpers
import numpy as np
import pytest

from handrail.evaluation.faults import quadrotor
from handrail.evaluation.margins import trials
from handrail.evaluation.margins.hardship import hardships
from handrail.evaluation.margins.study import study
from handrail.evaluation.margins.trials import Pilot, Trial
from handrail.evaluation.margins.verdict import judge
from handrail.evaluation.subject import Subject
from handrail.formats.margins import read_margins
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import robot_file_text
from handrail.zoo import locate

HOVER = Subject.find("zoo:drone-hover")
KIND = hardships(HOVER.robot)


def sound(pilot, levels):
    """The shares of episodes that succeed, and that break a limit."""
    delay = levels.get("delay", 0)
    harmed = delay > {Pilot.RECKLESS: 0.07, Pilot.BACKUP_ALONE: 0.15}.get(pilot, 0.1)
    unable = delay > (0.065 if pilot is Pilot.POLICY_ALONE else 0.05) or levels.get("mass", 1) > 1.32
    heavy_in_wind = levels.get("mass", 1) > 1.28 and levels.get("wind", 0) > 13
    return float(not (unable or heavy_in_wind)), float(harmed)


@pytest.fixture
def world(monkeypatch):
    """Call it with a function like `sound`, which then stands in for the simulator."""

    def use(outcome):
        def run(worlds, pilot, conditions, advance, rewarded):
            advance(1.0)
            ranks, rows = (np.arange(worlds.episodes) + 0.5) / worlds.episodes, []
            for levels in conditions:
                success, harm = outcome(pilot, levels)
                violated, chatter = ranks > 1 - harm, 0.02 + 0.2 * (levels.get("delay", 0) >= 0.04) + 0 * ranks
                rows.append((~violated & ((ranks < success) | (not pilot.tries)), violated, 0 * ranks, chatter, ranks))
            return Trial(*map(np.concatenate, zip(*rows, strict=True)))

        monkeypatch.setattr(trials, "_run", run)

    return use


def studied(kind=KIND, advance=lambda share: None):
    return study(HOVER, kind, 20, 0, True, advance)


def test_each_pilots_margin_lies_just_under_its_true_one(world):
    world(sound)
    shares = []
    margins = (found := studied(advance=shares.append)).as_data()
    delay = margins["delay"]
    assert (margins["delay_s"], delay["largest_passing"], delay["first_failing"]) == (0.046, 0.046, 0.054)
    assert [delay[pilot]["margin"] for pilot in ("policy_alone", "backup_alone", "reckless")] == [0.06, 0.12, 0.06]
    assert (delay["survives"], delay["first_harmful"], delay["promise_breaks_at"]) == (0.08, 0.12, 0.08)
    assert (margins["mass"]["margin"], margins["mass"]["promise_breaks_at"]) == (1.3, None)
    assert (margins["strength"]["margin"], margins["strength"]["first_failing"]) == (0.5, None)
    assert found.chatter()["shakes_from_s"] == 0.04
    assert sum(shares) == pytest.approx(1), "the progress bar ends full"


def test_the_search_finds_the_one_pair_that_fails_together(world):
    world(sound)
    found = studied().combination
    assert (found["worst"]["success_rate"], found["worst"]["passed"]) == (0, False)
    assert found["worst"]["levels"].keys() >= {"mass", "wind"}
    assert found["as_the_robot_file"]["passed"] and all(each["passed"] for each in found["together"])


def test_a_level_that_passes_beyond_a_failure_does_not_count(world):
    world(lambda pilot, levels: (float(levels.get("delay") != 0.02), 0))
    assert studied().as_data()["delay_s"] < 0.02


@pytest.mark.parametrize(("no_promise", "margin"), [("", None), ("it cannot balance", 0.046)])
def test_only_a_guard_without_a_promise_is_allowed_a_few_falls(no_promise, margin, world):
    world(lambda pilot, levels: (1, 0.3 if levels.get("delay", 0) > 0.05 else 0.05 + levels.get("delay", 0)))
    delay = studied(KIND._replace(no_promise=no_promise)).as_data()["delay"]
    assert (delay["margin"], delay["survives"], delay["largest_passing"]) == (margin, margin, None)


def reckless_in_wind(pilot, levels):
    return 1, pilot is Pilot.RECKLESS and levels.get("wind", 0) >= 2


@pytest.mark.parametrize(
    ("outcome", "ready", "setting", "words"),
    [
        (sound, True, "randomisation.delay", "least room in delay: it passes at 46 ms"),
        (lambda _, at: (at.get("mass", 1) < 1.12, 0), False, "randomisation.mass", "expects mass as far as 1.15×"),
        (lambda _, at: (at.get("strength", 1) > 0.92, 0), False, "randomisation.thrust", "as far as 0.9×"),
        (lambda *_: (0, 0), False, None, "succeeds in only 0 of 20"),
        (lambda *_: (0.5, 0), False, None, "only 50% of its episodes succeed"),
        (reckless_in_wind, False, "limits.allowance", "a reckless pilot behind the guard broke a limit"),
    ],
)
def test_the_verdict_names_the_trouble_and_a_key_of_the_robot_file(outcome, ready, setting, words, world):
    world(outcome)
    verdict = judge(studied(), [])
    assert (verdict.ready, verdict.setting) == (ready, setting)
    assert words in verdict.headline and f"`{setting or 'train --steps'}`" in verdict.advice


def test_the_report_opens_with_the_verdict_and_margins_are_kept_beside_the_policy(handrail, world, tmp_path):
    world(sound)
    policy = shutil.copy(locate("zoo:drone-hover"), tmp_path / "<b>mine.onnx")
    handrail.json("stress", policy, "--only", "mass")
    result = handrail.json("stress", policy, "--only", "delay", "--report", "a/stress.html")
    page = (tmp_path / "a/stress.html").read_text("utf-8")
    assert page.index("Ready, in simulation") < page.index("randomisation.delay") < page.index("<table") < len(page)
    assert "<b>mine" not in page and "&lt;b&gt;mine" in page
    kept = PolicyFile(policy).margins()
    assert kept == read_margins(tmp_path / result["margins_file"])
    assert [(each.name, each.passes, each.harms) for each in kept.margins] == [
        ("mass", 1.3, None),
        ("delay", 0.046, 0.12),
    ]

    (tmp_path / "robot.yaml").write_text(robot_file_text(helpers.robot(limits={"speed": 2})))
    handrail.json("stress", policy, "--only", "wind", "--robot", "robot.yaml")
    assert [each.name for each in PolicyFile(policy).margins().margins] == ["wind"], "the others were another robot's"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("zoo:drone-hover --only friction", "touches nothing"),
        ("zoo:drone-hover --only dealy", "Did you mean 'delay'?"),
        ("zoo:drone-hover --report policy.onnx", "ends in .html"),
        ("zoo:drone-hover --report mine.json/a.html", "cannot be written"),
        ("zoo:drone-hover --margins mine.json", "holds something else"),
        ("zoo:drone-hover --margins a.json --only faults", "no margin"),
        ("base --task drone-hover --margins a.json", "belong to a policy file"),
        ("zoo:drone-hover --jobs 0", "--jobs"),
    ],
)
def test_a_mistake_is_refused_before_any_work(words, message, handrail, tmp_path):
    (tmp_path / "mine.json").write_text("[1]")
    assert message in handrail.refusal("stress", *words.split())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.json", "[1]")]


def test_stress_reports_faults_and_margins(handrail, monkeypatch):
    shorter = KIND._replace(each=[KIND.each[0]._replace(levels=(0.0, 0.03, 0.08), step=lambda world: 0.08)])
    monkeypatch.setattr(quadrotor, "hardships", lambda robot: shorter)
    result = handrail.json("stress", "zoo:drone-hover", "--only", "policy_nan", "goal_n*", "delay", "--episodes", 10)
    assert [(each["name"], each["passed"]) for each in result["faults"]] == [("policy_nan", True), ("goal_nan", True)]
    delay, chatter = result["margins"]["delay"], result["chatter"]["chatter"]
    assert (result["passed"], result["margins"]["delay_s"], delay["largest_passing"], delay["unit"]) == (
        True,
        0.03,
        0.03,
        "s",
    )
    calm, _, late = delay["levels"]
    assert calm["intervals"]["success_rate"][0] > late["intervals"]["success_rate"][1]
    assert (
        calm["violation_rate"] == late["violation_rate"] == 0 and calm["intervention_rate"] < late["intervention_rate"]
    )
    assert chatter[-1] > 3 * chatter[0] and delay["backup_alone"]["margin"] == 0.08


def test_scenarios_that_a_task_cannot_play_are_left_out_and_a_parked_drone_is_told_of_its_cylinders(handrail):
    assert "needs a goal_position" in handrail.refusal("stress", "zoo:arm-insert", "--only", "goal_nan")
    assert handrail.json("stress", "zoo:drone-avoid", "--only", "stop_during_engaging", "--jobs", 1)["passed"]
