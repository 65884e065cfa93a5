"""A reward file at work in every step of training. It has fixed shapes, and never waits for the model."""

from contextlib import suppress

import torch
from torch import Tensor, nn

from handrail.formats.errors import UserError
from handrail.formats.reward_file import RewardSettings
from handrail.rewards.student import Student, state_of
from handrail.rewards.terms import Moment, terms_of
from handrail.tasks.env import Env, Step

TALLY = ("steps", "level", "episodes", "successes", "violations")


class LearnedReward(nn.Module):
    def __init__(self, env: Env, settings: RewardSettings) -> None:
        super().__init__()
        task, self.settings, self.terms = env.task, settings, terms_of(env.task, settings)
        self._parts, self._outputs = nn.ModuleList(self.terms), [term.outputs for term in self.terms]
        self.student = Student(task, state_of(env).shape[1], sum(self._outputs), settings.labels.most)
        self.running, self.spoilt = (nn.Buffer(torch.zeros_like(env.steps, dtype=torch.bool)) for _ in range(2))
        self.tally = nn.Buffer(task.tensor([0] * len(TALLY)), persistent=False)
        """Sums since the tutor last cleared them."""
        self.knows_success = False
        with suppress(UserError):
            task.succeeding(env.truth())
            self.knows_success = True
        if (settings.success or settings.likeness.weight) and not self.knows_success:
            raise UserError("`success` and `likeness` need a task that defines `succeeding`")

    def calibrate(self, labels: Tensor) -> None:
        for term, own in zip(self.terms, self.columns(labels), strict=True):
            term.calibrate(own)

    def columns(self, labels: Tensor) -> tuple[Tensor, ...]:
        return labels.split([term.columns for term in self.terms], -1)

    def targets(self, labels: Tensor) -> Tensor:
        return torch.cat([term.targets(own) for term, own in zip(self.terms, self.columns(labels), strict=True)], -1)

    def answers(self, states: Tensor) -> tuple[Tensor, ...]:
        """The student's, for each term."""
        return self.student(states).split(self._outputs, -1)

    def forward(self, env: Env, step: Step, failed: Tensor) -> Tensor:
        """(count,). It must be shown every step."""
        new = env.steps == 1
        running = self.running | new
        spoilt = self.spoilt & ~new
        violated = running & ~spoilt & (failed | step.breached)
        self.spoilt.copy_(spoilt | failed | step.breached)
        ended = running & (failed | step.timed_out)
        succeeded = ended & ~self.spoilt & (env.task.succeeding(step.truth) if self.knows_success else False)
        self.running.copy_(running & ~ended)

        moment = Moment(step.truth, env.steps, failed, ended, succeeded)
        paid = [term.pay(own, moment) for term, own in zip(self.terms, self.answers(state_of(env)), strict=True)]
        reward, level = (torch.stack(parts).sum(0) for parts in zip(*paid, strict=True))
        self.tally.add_(torch.stack([running, running * level.nan_to_num(0.0), ended, succeeded, violated]).sum(1))
        return reward

    @torch.no_grad()
    def refresh(self, states: Tensor) -> None:
        for term, own in zip(self.terms, self.answers(states), strict=True):
            term.refresh(own)
