"""What each part of a learned reward pays."""

import altimeter
import helpers
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.formats.reward_file import Likeness, Progress
from handrail.policies.objective import Objective
from handrail.rewards.learned import LearnedReward
from handrail.rewards.likeness import GIST, centres_of, worth_of_failure
from handrail.rewards.progress_head import Lesson, ProgressHead, targets_of
from handrail.rewards.raters import GRIPPER
from handrail.rewards.terms import PAY, LanguageTerm, LikenessTerm, Moment, ProgressTerm
from handrail.tasks.drone_hover import DroneHover

TASK = helpers.env().task
NO, YES = torch.tensor([False]), torch.tensor([True])


def moment(step=2, failed=NO, ended=NO, succeeded=NO, **truth):
    return Moment(
        {name: torch.tensor([value]) for name, value in truth.items()}, torch.tensor([step]), failed, ended, succeeded
    )


def language(speed="", **goal):
    goals = [altimeter.HIGH | {"positive": ["a", "b"], "quantiles": [0.1, 0.5]} | goal]
    term = LanguageTerm(TASK, altimeter.settings(language={"goals": goals, "speed": speed}).language)
    scores = torch.linspace(0, 1, 101)[:, None]
    term.calibrate(torch.cat([scores + 7, scores + 5, torch.full_like(scores, 6)], -1))
    return term


def level_of(term, score, **truth):
    reward, level = term.pay(term.targets(torch.tensor([[score, score, 0.0]])), moment(**truth))
    assert reward == PAY * level
    return level.item()


@pytest.mark.parametrize(("score", "level"), [(9, 1), (0.5, 1), (0.3, -0.5), (0.1, -2), (-9, -2)])
def test_a_hazard_rises_between_the_quantiles_of_the_samples(score, level):
    assert level_of(language(weight=3), score) == pytest.approx(level, abs=1e-4)


@pytest.mark.parametrize(
    ("speed", "score", "level"), [(2, 1, 1), (1, 1, 0.5), (3, 1, 0.5), (0, 1, 0), (2, 0, -2), (1, 0, -1), (0, 0, -0.3)]
)
def test_with_a_speed_pay_and_hazards_count_by_the_metre(speed, score, level):
    found = level_of(language("2", weight=3), score, linear_velocity=[speed, 0.0, 0.0])
    assert found == pytest.approx(level, abs=1e-4)


@pytest.mark.parametrize(("speed", "said"), [("0", "above 0"), ("position", "single number"), ("sped", "speed")])
def test_a_speed_that_cannot_be_read_is_refused(speed, said):
    with pytest.raises(UserError, match=f"language.speed.*{said}"):
        language(speed)


def earned(potentials, fails=False):
    term, total = ProgressTerm(TASK, Progress(weight=2)), 0
    term.before.fill_(0.7)  # The last episode's.
    for step, potential in enumerate(potentials, 1):
        failed = torch.tensor([fails and step == len(potentials)])
        total += term.pay(term.targets(torch.tensor([[potential, 0]])), moment(step, failed))[0].item()
    return total


@given(st.lists(st.floats(0, 1, width=32), min_size=1, max_size=20))
def test_progress_pays_for_where_an_episode_ends_so_a_loop_earns_nothing(way):
    assert earned([0.25, *way]) == pytest.approx(2 * (way[-1] - 0.25), abs=1e-4)
    assert earned([0.25, *way, 0.25]) == pytest.approx(0, abs=1e-4)
    assert earned([0.25, *way], fails=True) == pytest.approx(-0.5, abs=1e-4)


def test_a_student_that_changes_its_mind_pays_nothing_for_that():
    term, answers = ProgressTerm(TASK, Progress()), torch.tensor([[2.0, 1.0]])
    term.pay(0 * answers, moment())
    term.refresh(answers)
    assert term.pay(answers, moment())[0] == 0


def test_a_success_progresses_evenly_until_it_is_done_and_a_failure_comes_to_nothing():
    frames, targets = targets_of(300, 100)
    assert (frames[0], frames[-1]) == (0, 115)
    np.testing.assert_allclose(targets, np.column_stack([np.minimum(frames / 100, 1), frames >= 100]))
    frames, targets = targets_of(300, None)
    assert (frames[0], frames[-1], targets.any()) == (100, 299, False)


def test_half_of_a_successs_progress_is_made_while_its_gripper_moves():
    closing = np.interp(np.arange(300), [40, 50], [1, 0.5])[:, None] + np.random.default_rng(0).normal(
        0, 1e-3, (300, 1)
    )
    frames, targets = targets_of(300, 100, closing)
    expected = (np.minimum(frames / 100, 1) + np.interp(frames, [40, 50], [0, 1])) / 2
    np.testing.assert_allclose(targets[:, 0], expected, atol=0.01)
    np.testing.assert_array_equal(targets_of(300, 100, np.ones((300, 1)))[1], targets_of(300, 100)[1])


def test_only_a_grippers_position_marks_progress():
    names = ["gripper_opening", "Gripper.pos", "left_gripper", "gripper_velocity", "effort.gripper", "wrist.pos"]
    assert list(filter(GRIPPER.match, names)) == names[:3]


def test_the_head_pays_for_two_things_together_and_for_neither_alone():
    cases, worth = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]]), np.array([[0.0], [0], [0], [1]])
    np.testing.assert_allclose(ProgressHead([Lesson(cases, worth)] * 3)(cases), worth, atol=0.05)


def test_the_head_finds_progress_among_features_that_only_tell_episodes_apart():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 20)[:, None]
    way = rng.normal(size=200)

    def lesson():
        features = times * way + rng.normal(size=200) + rng.normal(size=(20, 200))
        return Lesson(features, np.hstack([times, times > 0.9]))

    head, unseen = ProgressHead([lesson() for _ in range(12)]), lesson()
    assert np.corrcoef(head(unseen.features)[:, 0], times[:, 0])[0, 1] > 0.9


def test_successes_of_two_kinds_have_two_centres_and_a_stray_one_has_none():
    successes = torch.tensor([[0.0, 0], [0.2, 0], [9, 9], [9, 9.2], [-9, 9]])
    torch.testing.assert_close(centres_of(successes), torch.tensor([[0.1, 0], [9, 9.1]]))
    torch.testing.assert_close(centres_of(successes[1:3]), torch.tensor([[4.6, 4.5]]))


def test_a_failure_is_worth_what_srpo_gives_it():
    worth = worth_of_failure(torch.tensor([1.0, 2, 3]), torch.tensor(1.0), torch.tensor(3.0))
    assert worth.tolist() == pytest.approx([0.596, 0.3, 0.004], abs=1e-3)


def test_likeness_pays_at_the_end_and_most_for_failures_that_are_near_the_successes():
    term = LikenessTerm(TASK, Likeness(weight=2))

    def episode(look, succeeded=NO):
        answers = torch.full((1, GIST), float(look))
        assert term.pay(answers, moment(1))[0] == 0
        paid = term.pay(answers, moment(2, ended=YES, succeeded=succeeded))[0].item()
        term.refresh(answers)
        return paid

    assert [episode(1), episode(3), episode(0, YES)] == [0, 0, 2]
    assert [episode(1), episode(2), episode(3)] == pytest.approx([1.192, 0.6, 0.008], abs=1e-3)


def test_where_failures_do_not_end_episodes_no_verdict_of_the_task_reaches_the_learner(monkeypatch):
    env = helpers.env(count=4)
    objective = Objective(learned=LearnedReward(env, altimeter.settings(failures_end=False)))
    for verdict in ("failed", "reward", "risk"):
        monkeypatch.setattr(DroneHover, verdict, None)
    step = env.step(torch.zeros(4, 4))
    kept, crashed = (objective(env, step._replace(breached=flag.expand(4))) for flag in (NO, YES))
    assert torch.equal(kept.reward, crashed.reward) and kept.reward.any() and not crashed.failed.any()
