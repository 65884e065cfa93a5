"""A model's labels beside the simulator's truth. The truth is read here, and nowhere in training."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.errors import UserError
from handrail.formats.reward_file import Goal
from handrail.formats.spec.reader import parse_spec
from handrail.formats.spec.tree import Comparison
from handrail.rewards.learned import LearnedReward
from handrail.rewards.likeness import centres_of, distance_to
from handrail.rewards.samples import Samples
from handrail.rewards.student import POOR_FIT, poor_fit
from handrail.rewards.terms import LanguageTerm, ProgressTerm
from handrail.safety.rules.margins import Reading, margin_of
from handrail.safety.rules.vocabulary import Vocabulary
from handrail.tasks.task import Task

FEWEST, WEAK = 10, 0.5
"""Good and bad frames for an AUC to say much; and the agreement, from -1 to 1, under which a reward is weak."""


class Scored(NamedTuple):
    """One number for each frame, of which more is better."""

    name: str
    camera: str
    scores: Array
    truth: Array
    good: Array | None
    against: str
    taught: Array | None = None
    """The student's answers."""
    fit: float | None = None
    prompts: tuple[tuple[str, str, Array], ...] = ()


def auc(scores: Array, good: Array | None) -> float | None:
    """The chance that a good frame scores over a bad one."""
    if good is None or good.all() or not good.any():
        return None
    return float((rankdata(scores)[good].mean() - (good.sum() + 1) / 2) / (~good).sum())


def rank_correlation(scores: Array, truth: Array) -> float | None:
    if not (np.ptp(scores) and np.ptp(truth)):
        return None
    return float(np.corrcoef(rankdata(scores), rankdata(truth))[0, 1])


def truth_of(goal: Goal, task: Task) -> Reading | None:
    """By how much its `truth` holds."""
    if not goal.truth:
        return None
    first, *others = parse_spec(goal.truth, f"the truth of {goal.name}").rules
    if others or not isinstance(first.formula, Comparison):
        raise UserError(f"the truth of {goal.name} must be one comparison, such as `clearance > 0`")
    return margin_of(first.formula, Vocabulary(task.robot, task.goals, real=False), NUMPY)


@torch.no_grad()
def scored_terms(task: Task, reward: LearnedReward, samples: Samples, labels: Tensor) -> list[Scored]:
    """`reward` has had its first lesson on these."""
    truth, settings, found = {name: value.numpy() for name, value in samples.truth.items()}, reward.settings, []
    own, done, first = "the task's own reward", truth["succeeding"], 0
    both = f"{own}, and its success"
    for term, columns, answers in zip(
        reward.terms, reward.columns(labels), reward.answers(samples.states), strict=True
    ):
        outputs = range(first, first := first + term.outputs)
        fits = iter([reward.student.fit(slice(at, at + 1)) for at in outputs])
        if isinstance(term, LanguageTerm):
            goals = settings.language.goals
            each = columns.split([len(goal.sentences) for goal in goals], -1)
            for goal, scores, taught, prompts in zip(goals, term.scores(columns).T, answers.T, each, strict=True):
                margin = read(dict(truth))[:, 0] if (read := truth_of(goal, task)) else None
                measure, good = (truth["reward"], None) if margin is None else (margin, margin > 0)
                sides = [("positive", 1)] * len(goal.positive) + [("negative", -1)] * len(goal.negative)
                listed = zip(goal.sentences, sides, prompts.T.numpy(), strict=True)
                rows = tuple((sentence, side, sign * column) for sentence, (side, sign), column in listed)
                scored = Scored(goal.name, goal.camera, scores.numpy(), measure, good, goal.truth or own)
                found.append(scored._replace(taught=taught.numpy(), fit=next(fits), prompts=rows))
        elif isinstance(term, ProgressTerm):
            camera = settings.progress.cameras[0]
            scores, taught = term.potential(term.targets(columns)), term.potential(answers)
            found.append(
                Scored("progress", camera, scores.numpy(), truth["reward"], done, both, taught.numpy(), next(fits))
            )
        elif done.sum() > 1:
            # Single frames stand in for episodes. Every other success makes the centres, and is not judged.
            gists, used = term.targets(columns), torch.from_numpy(done & (done.cumsum() % 2 == 1))
            scores = -distance_to(centres_of(gists[used]), gists).masked_fill(used, torch.nan)
            camera = settings.likeness.cameras[0]
            found.append(Scored("likeness", camera, scores.numpy(), truth["reward"], done, both))
    return found


def figures_of(scored: Scored) -> dict[str, Any]:
    kept = np.isfinite(scored.scores) & np.isfinite(scored.truth)
    truth, good = scored.truth[kept], None if scored.good is None else scored.good[kept]

    def judge(scores: Array) -> dict[str, float | None]:
        return {"auc": auc(scores[kept], good), "rank_correlation": rank_correlation(scores[kept], truth)}

    return {
        "name": scored.name,
        "against": scored.against,
        "frames": int(kept.sum()),
        "bad_frames": None if good is None else int((~good).sum()),
        "spread": float(scored.scores[kept].std()),
        **judge(scored.scores),
        "student": None if scored.taught is None else judge(scored.taught) | {"fit": scored.fit},
        "prompts": [{"sentence": sentence, "side": side, **judge(scores)} for sentence, side, scores in scored.prompts],
    }


def faults_of(figures: dict[str, Any]) -> list[tuple[bool, str]]:
    """Warnings, each with whether it makes the reward useless."""
    name, bad = figures["name"], figures["bad_frames"]
    if figures["spread"] < 1e-6:
        return [(True, f"{name} is constant: it gives every frame the same.")]
    faults, trusted = [], bad is not None and FEWEST <= bad <= figures["frames"] - FEWEST
    if bad is not None and not trusted:
        count = f"{bad} of {figures['frames']} frames are bad"
        faults.append((False, f"{name}: {count}, so its AUC says little. Take more --frames, or another --policy."))
    agreement = 2 * figures["auc"] - 1 if trusted else figures["rank_correlation"]
    remedy = "sentences" if figures["prompts"] else "episodes"
    if agreement is not None and agreement < -0.1:
        faults.append((True, f"{name} is inverted: it prefers the worse frames."))
    elif agreement is not None and agreement < WEAK:
        faults.append((False, f"{name} hardly tells good frames from bad. Try another camera, or other {remedy}."))
    if figures["student"] and figures["student"]["fit"] < POOR_FIT:
        faults.append((False, poor_fit(f"{name}: its student", figures["student"]["fit"])))
    return faults
