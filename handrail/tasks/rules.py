"""A spec as a cost for each step of each world. docs/rules.md says what is charged, and when."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.formats.spec.tree import Spec, Until, Window
from handrail.safety.rules.clauses import Clause, clauses_of
from handrail.tasks.env import Env, Step
from handrail.tasks.task import Task

DEFAULT_LIMIT = 0.02
"""On an episode's mean cost: about one episode in fifty that fails or misses a deadline."""


class SpecCost(nn.Module):
    """An episode's costs sum to zero exactly if every rule holds and it does not fail. After its end they are zero.

    It must be shown every step. A world begins anew at its step 1, so it needs no word of resets.
    """

    def __init__(self, spec: Spec, task: Task) -> None:
        super().__init__()
        clauses = clauses_of(spec, task.robot, task.goals, real=False, like=task.tensor(0))
        self.ledgers = nn.ModuleList(_Ledger(clause, task) for clause in clauses)
        self._rules = [clause.rule for clause in clauses]
        self.running = nn.Buffer(torch.zeros(task.count, dtype=torch.bool, device=task.device))

    def forward(self, env: Env, step: Step, failed: Tensor) -> Tensor:
        """(count,) for the step that `env` has just made."""
        # An episode that `stagger` has cut short had no chance to meet what is still open.
        whole = (env.last_step == env.task.episode_steps) | (env.steps < env.last_step)
        return self.charge(step.truth, env.steps, failed, step.timed_out, whole, env.captured)

    def charge(
        self, truth: Signals, steps: Tensor, failed: Tensor, over: Tensor, whole: Tensor, captured: bool
    ) -> Tensor:
        """`steps` counts from 1. Unless `captured`, the worlds for which no verdict is due are skipped."""
        known, sample = dict(truth), steps - 1
        running = self.running | (sample == 0)
        closing, cost = running & (failed | (over & whole)), (running & failed).float()
        for ledger in self.ledgers:
            cost = cost + ledger(known, sample, running, closing, captured)
        self.running.copy_(running & ~failed & ~over)
        return cost

    def robustness(self) -> dict[str, Tensor]:
        """(count,) of each rule, for the worlds whose episode has ended."""
        least: dict[str, Tensor] = {}
        for rule, ledger in zip(self._rules, self.ledgers, strict=True):
            own = ledger.get_buffer("least")
            least[rule] = torch.minimum(least.get(rule, own), own)
        return least


class _Ledger(nn.Module):
    """One clause. Each verdict is charged as soon as it is known, and the rest when the episode closes."""

    def __init__(self, clause: Clause, task: Task) -> None:
        super().__init__()
        self._clause, self._weight = clause, task.robot.period if clause.invariant else 1.0
        self._instant, length = clause.delay == 0, task.episode_steps
        self._samples, self._worlds = (torch.arange(size, device=task.device) for size in (length, task.count))
        self.least = nn.Buffer(torch.full((task.count,), math.inf, device=task.device))
        if not self._instant:
            self.history = nn.Buffer(torch.zeros(task.count, clause.size, length, device=task.device))

    def forward(self, known: Signals, sample: Tensor, running: Tensor, closing: Tensor, captured: bool) -> Tensor:
        clause, margins, length = self._clause, self._clause.margins(known), len(self._samples)
        least, due = self.least.masked_fill(sample == 0, math.inf), running & clause.due(sample)
        if self._instant:
            verdict = clause.verdict(margins[..., None]).where(due, math.inf)
            self.least.copy_(torch.minimum(least, verdict))
            return self._weight * _severity(verdict)

        def where(mask: Tensor, judge: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
            if captured:
                return judge(self.history, now).where(mask, math.inf)
            verdicts, worlds = torch.full_like(least, math.inf), mask.nonzero()[:, 0]
            if len(worlds) == len(mask):
                return judge(self.history, now)
            return (
                verdicts.index_copy_(0, worlds, judge(self.history[worlds], now[worlds])) if len(worlds) else verdicts
            )

        now, cost = sample.clamp(0, length - 1)[:, None, None], torch.zeros_like(least)
        self.history.scatter_(2, now.expand(-1, clause.size, 1), margins[..., None])
        if clause.delay < length:
            verdict = where(due, self._recent)
            least, cost = torch.minimum(least, verdict), self._weight * _severity(verdict)
        final = where(closing & (sample < clause.last + clause.delay), self._whole)
        self.least.copy_(torch.minimum(least, final))
        return cost + self._weight * _severity(final) * (least > 0)

    def _recent(self, history: Tensor, now: Tensor) -> Tensor:
        window = (now - int(self._clause.delay) + self._samples[: int(self._clause.delay) + 1]).clamp(min=0)
        return self._clause.verdict(history.gather(2, window.expand(-1, self._clause.size, -1)))

    def _whole(self, history: Tensor, now: Tensor) -> Tensor:
        return self._clause.robustness(history, self._samples <= now[:, 0])


def require_fit(spec: Spec, task: Task) -> None:
    """Refuse names that the task lacks, and a clause that begins only after its episodes have ended."""
    for clause in clauses_of(spec, task.robot, task.goals, real=False):
        formula = clause.formula
        if isinstance(formula, Window | Until) and formula.span.start > task.seconds - task.robot.period + 1e-6:
            raise formula.span.place.error(
                f"it begins at {formula.span.start:g} s, and an episode of {task.seconds:g} s has no sample that late"
            )


def _severity(robustness: Tensor) -> Tensor:
    """0 where it holds. Otherwise it rises from 1 to 2 with the shortfall, so that a near miss is the better one."""
    return (2 - 1 / (1 - robustness)).where(robustness < 0, 0.0)
