"""The episodes that a base fails, so that its residual meets them more often, as in R2SE (Liu et al., 2025)."""

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.formats.training import ResidualSettings
from handrail.policies.bases import Base
from handrail.tasks.env import Env


class HardCases(nn.Module):
    """A case is a start, the world's randomisation, and the task's buffers that have a row for each world.

    Its noise is new each time.
    """

    def __init__(self, env: Env, settings: ResidualSettings) -> None:
        super().__init__()
        task, self._share = env.task, settings.hard_share
        self._uniform, self._rounds = task.uniform, -(-settings.trials // task.count)
        self._goals = [buffer for buffer in task.buffers() if buffer.shape[:1] == (task.count,)]
        width = self._pack(*env.draw(torch.zeros_like(env.steps, dtype=torch.bool))[:2]).shape[1]
        self.cases = nn.Buffer(torch.zeros(self._rounds * task.count, width, device=task.device))
        self.failed = nn.Buffer(torch.zeros(self._rounds * task.count, device=task.device))

    @torch.no_grad()
    def survey(self, env: Env, base: Base) -> None:
        """Let the base drive whole episodes in `env`, which needs a reset afterwards."""
        task, everywhere = env.task, torch.ones_like(env.steps, dtype=torch.bool)
        for cases, failed in zip(self.cases.chunk(self._rounds), self.failed.chunk(self._rounds), strict=True):
            start, draws, seeds = env.draw(everywhere)
            cases.copy_(self._pack(start, draws))
            env.begin(everywhere, start, draws, seeds)
            memory, breached, measures = torch.zeros(task.count, base.memory_size, device=task.device), ~everywhere, []
            for _ in range(task.episode_steps):
                command, memory = base.step(env.sense(), memory)
                step = env.step(command)
                breached = breached | step.breached
                measures.append(task.measure(step.truth).clone())
            success = task.score(torch.stack(measures).cpu().numpy()).success
            failed.copy_(breached | ~torch.from_numpy(success).to(task.device))

    def forward(self, mask: Tensor, start: Signals, draws: Tensor) -> tuple[Signals, Tensor]:
        """Puts a failed case in the place of some of the episodes that begin at `mask`."""
        ends, (whether, which) = self.failed.cumsum(0), self._uniform(2).abs().unbind(-1)
        again = mask & (whether < self._share) & (ends[-1] > 0)
        chosen = self.cases[torch.searchsorted(ends, which * ends[-1], right=True).clamp(max=len(ends) - 1)]
        fresh = [*start.values(), draws, *self._goals]
        stored = chosen.split([value[0].numel() for value in fresh], -1)
        mixed = [
            torch.where(again[:, None], old.to(new.dtype), new.reshape(old.shape)).view_as(new)
            for old, new in zip(stored, fresh, strict=True)
        ]
        for goal, value in zip(self._goals, mixed[len(start) + 1 :], strict=True):
            goal.copy_(value)
        return dict(zip(start, mixed, strict=False)), mixed[len(start)]

    def _pack(self, start: Signals, draws: Tensor) -> Tensor:
        return torch.cat(
            [value.reshape(len(draws), -1).float() for value in (*start.values(), draws, *self._goals)], -1
        )
