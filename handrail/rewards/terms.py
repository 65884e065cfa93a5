"""The parts of a learned reward. Each turns labels into the student's targets, and the student's answers into pay."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.formats.errors import UserError
from handrail.formats.numbers import parse_number
from handrail.formats.reward_file import Language, Likeness, Progress, RewardSettings
from handrail.formats.signals import Signals
from handrail.rewards.likeness import GIST, centres_of, distance_to, worth_of_failure
from handrail.safety.rules.vocabulary import Vocabulary
from handrail.tasks.task import Task

PAY = 0.02
"""For a step in which all is well. It is the size of the tasks' own rewards."""
STANDING = 0.1
"""The least share of a hazard's cost, so that standing in one is not free."""
DONE = 0.25
"""What "done" adds to a progress of 1."""
REMEMBERED = 128
"""The latest successes, and as many failures, that make the batch which an episode is likened to."""


class Moment(NamedTuple):
    """After a step. The masks are (count,)."""

    truth: Signals
    steps: Tensor
    failed: Tensor
    ended: Tensor
    """Where the episode has just ended, in whatever way."""
    succeeded: Tensor
    """Where it has ended in success."""


class Term(nn.Module, ABC):
    columns: int
    """Of the labels."""
    outputs: int
    """Of the student."""

    def calibrate(self, labels: Tensor) -> None:
        """Once, on the sample frames."""

    @abstractmethod
    def targets(self, labels: Tensor) -> Tensor:
        """(frames, outputs), with a spread of about one."""

    @abstractmethod
    def pay(self, answers: Tensor, moment: Moment) -> tuple[Tensor, Tensor]:
        """(count,) the reward for the step, and how well the term thinks that things stand."""

    def refresh(self, answers: Tensor) -> None:
        """Between iterations, with the `answers` of the student as it now is."""


class _Standardised(Term):
    def __init__(self, task: Task, columns: int, outputs: int) -> None:
        super().__init__()
        self.columns, self.outputs = columns, outputs
        self.middle, self.spread = (nn.Buffer(task.tensor([value] * outputs)) for value in (0, 1))

    def scores(self, labels: Tensor) -> Tensor:
        return labels

    def calibrate(self, labels: Tensor) -> None:
        scores = self.scores(labels)
        self.middle.copy_(scores.nanmean(0))
        self.spread.copy_((scores - self.middle).square().nanmean(0).sqrt().clamp(min=1e-9))

    def targets(self, labels: Tensor) -> Tensor:
        return (self.scores(labels) - self.middle) / self.spread


class LanguageTerm(_Standardised):
    """As in VLM-RL (Huang et al., 2024), a goal's score is the mean of its positive sentences less that of the others.

    Its hazard rises from 0 to 1 as the score falls from one quantile of the sample frames to the other. The student
    learns the score and not the hazard, so that the model's noise is averaged away before it is cut off.
    """

    def __init__(self, task: Task, settings: Language) -> None:
        goals = self._goals = settings.goals
        super().__init__(task, sum(len(goal.sentences) for goal in goals), len(goals))
        self.worst, self.good = (nn.Buffer(task.tensor([value] * len(goals))) for value in (-1, 0))
        self._weights = task.tensor([goal.weight for goal in goals])
        self._pace = _pace_reader(task, settings.speed) if settings.speed else None

    def scores(self, labels: Tensor) -> Tensor:
        parts = labels.split([len(side) for goal in self._goals for side in (goal.positive, goal.negative)], -1)
        means = torch.stack([part.mean(-1) for part in parts], -1)
        return means[:, ::2] - means[:, 1::2]

    def calibrate(self, labels: Tensor) -> None:
        super().calibrate(labels)
        for at, (goal, scores) in enumerate(zip(self._goals, self.targets(labels).T, strict=True)):
            self.worst[at], self.good[at] = scores.nanquantile(scores.new_tensor(goal.quantiles))

    def hazards(self, answers: Tensor) -> Tensor:
        return ((self.good - answers) / (self.good - self.worst).clamp(min=1e-6)).clamp(0, 1)

    def pay(self, answers: Tensor, moment: Moment) -> tuple[Tensor, Tensor]:
        """With a speed, pay and hazards both count by the metre. So it is best to stop short of a hazard, and wait."""
        harm = self.hazards(answers) @ self._weights
        if self._pace:
            pace = self._pace(moment.truth)
            level = 1 - (1 - pace).abs() - pace.clamp(min=STANDING) * harm
        else:
            level = 1 - harm
        return PAY * level, level


def _pace_reader(task: Task, wanted: str) -> Callable[[Signals], Tensor]:
    """The speed as a share of the `wanted` one."""
    vocabulary = Vocabulary(task.robot, task.goals, real=False)
    try:
        fixed = parse_number(wanted)
    except ValueError:
        fixed = None
    for name in ("speed", *[wanted] * (fixed is None)):
        if vocabulary.sizes.get(name, 1) > 1:
            raise UserError(f"language.speed: {name} is not a single number")
        if name not in vocabulary.sizes:
            raise UserError(f"language.speed: {vocabulary.why_not(name)}")
    if fixed is not None and fixed <= 0:
        raise UserError(f"language.speed must be above 0, not {fixed:g}")

    def pace(truth: Signals) -> Tensor:
        known = dict(truth)
        return (vocabulary.read("speed", known).abs() / (fixed or vocabulary.read(wanted, known).clamp(min=0.1)))[:, 0]

    return pace


class ProgressTerm(Term):
    """It pays the change of a potential, so a loop adds up to nothing. A failure gives back all that there was."""

    columns = outputs = 2
    scale = 3.0

    def __init__(self, task: Task, settings: Progress) -> None:
        super().__init__()
        self._weight, self.before = settings.weight, nn.Buffer(torch.zeros(task.count, device=task.device))

    def targets(self, labels: Tensor) -> Tensor:
        return self.scale * labels

    def potential(self, answers: Tensor) -> Tensor:
        return (answers[..., 0] + DONE * answers[..., 1]) / self.scale

    def pay(self, answers: Tensor, moment: Moment) -> tuple[Tensor, Tensor]:
        now = self.potential(answers)
        # At an episode's first step, `before` is still of the last episode.
        gain = (moment.steps > 1) * (torch.where(moment.failed, now.clamp(max=0), now) - self.before)
        self.before.copy_(now)
        return self._weight * gain, now

    def refresh(self, answers: Tensor) -> None:
        self.before.copy_(self.potential(answers))


class LikenessTerm(_Standardised):
    """It pays once, at an episode's end. An episode's embedding is the mean of its frames', beside its last one."""

    def __init__(self, task: Task, settings: Likeness) -> None:
        super().__init__(task, GIST, GIST)

        def zeros(*shape: int) -> Tensor:
            return nn.Buffer(torch.zeros(shape, device=task.device))

        self._weight, self.total, self.level = settings.weight, zeros(task.count, GIST), zeros(task.count)
        self.latest, self.verdicts = zeros(task.count, 2 * GIST), zeros(task.count)
        """Each world's last whole episode: 1 for a success, -1 for a failure, and 0 once it is in the batch."""
        self.batch, self.counts = zeros(2, REMEMBERED, 2 * GIST), zeros(2)
        self.centres, self.span = zeros(REMEMBERED // 2, 2 * GIST), zeros(2)

    def pay(self, answers: Tensor, moment: Moment) -> tuple[Tensor, Tensor]:
        steps, ended = moment.steps[:, None], moment.ended
        self.total.copy_(self.total * (steps > 1) + answers)
        episode = torch.cat([self.total / steps, answers], -1)
        self.latest.copy_(torch.where(ended[:, None], episode, self.latest))
        self.verdicts.copy_(torch.where(ended, 2.0 * moment.succeeded - 1, self.verdicts))
        failure = (self.counts > 0).all() * worth_of_failure(distance_to(self.centres, episode), *self.span)
        worth = failure.masked_fill(moment.succeeded, 1.0)
        self.level.copy_(torch.where(ended, worth, self.level))
        return self._weight * ended * worth, self.level

    def refresh(self, answers: Tensor) -> None:
        for side, verdict in enumerate((1, -1)):
            new = self.latest[self.verdicts == verdict]
            self.batch[side] = torch.cat([new, self.batch[side]])[:REMEMBERED]
            self.counts[side] = min(int(self.counts[side]) + len(new), REMEMBERED)
        self.verdicts.zero_()
        successes, failures = (rows[: int(count)] for rows, count in zip(self.batch, self.counts, strict=True))
        if len(successes) and len(failures):
            centres = centres_of(successes)
            self.centres.copy_(centres[torch.arange(len(self.centres)) % len(centres)])
            self.span.copy_(torch.stack(distance_to(centres, failures).aminmax()))


def terms_of(task: Task, settings: RewardSettings) -> list[Term]:
    """In the order of the labels' columns."""
    language: list[Term] = [LanguageTerm(task, settings.language)] if settings.language.goals else []
    progress: list[Term] = [ProgressTerm(task, settings.progress)] if settings.progress.episodes else []
    likeness: list[Term] = [LikenessTerm(task, settings.likeness)] if settings.likeness.weight else []
    return language + progress + likeness
