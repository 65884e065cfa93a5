"""A small network that answers in the model's place, from the simulator's state, for every step of every world."""

import torch
from torch import Tensor, nn

from handrail.formats.signals import echoes, split
from handrail.tasks.env import Env
from handrail.tasks.networks import mlp, network_for
from handrail.tasks.task import Task

HIDDEN, LIMIT = (96, 48), 10.0
BATCH, RATE, DECAY, JITTER = 64, 2e-3, 0.05, 0.05
HELD_OUT = 10
"""One label in so many is never learned from, and tells how well the student follows the model."""
POOR_FIT = 0.2


def poor_fit(student: str, fit: float) -> str:
    return (
        f"{student} explains only {max(fit, 0):.0%} of labels that it never saw, and training is paid by it. "
        "It needs more labels, or the model judges something that the task's policy cannot observe."
    )


def state_of(env: Env) -> Tensor:
    """(count, features) what the task's policy would observe with perfect sensors. It holds none of its verdicts."""
    task, known = env.task, env.truth() | split(env.sent, echoes(env.task.robot.commands))
    signals = {name: known[name] for name in task.inputs}
    return task.observe(signals, torch.zeros_like(task.error(signals))).nan_to_num(0.0).clamp(-LIMIT, LIMIT)


class Student(nn.Module):
    """It keeps its labels. One that is missing is NaN, and teaches nothing."""

    def __init__(self, task: Task, features: int, outputs: int, capacity: int) -> None:
        super().__init__()
        self._generator, device = task.generator, task.device
        self.body = nn.Sequential(network_for(task, [features, *HIDDEN], 1.0), nn.ReLU())
        self.head = mlp([HIDDEN[-1], outputs], 0.1, task.generator)
        self.states = nn.Buffer(torch.zeros(capacity, features, dtype=torch.float16, device=device))
        self.targets = nn.Buffer(torch.full((capacity, outputs), torch.nan, device=device))
        self.seen = nn.Buffer(torch.zeros((), dtype=torch.int64, device=device))
        self._adam = torch.optim.AdamW(self.parameters(), RATE, weight_decay=DECAY, fused=True)

    def forward(self, states: Tensor) -> Tensor:
        return self.head(self.body(states))

    @property
    def count(self) -> int:
        return min(int(self.seen), len(self.states))

    def add(self, states: Tensor, targets: Tensor) -> int:
        """Returns how many had any label."""
        kept = targets.isfinite().any(-1)
        places = (self.seen + torch.arange(int(kept.sum()), device=kept.device)) % len(self.states)
        self.states[places] = states[kept].half()
        self.targets[places] = targets[kept].nan_to_num(torch.nan, torch.nan, torch.nan)
        self.seen.add_(len(places))
        return len(places)

    @torch.enable_grad()
    def practise(self, updates: int) -> None:
        device, places = self.seen.device, torch.arange(self.count, device=self.seen.device)
        places = places[places % HELD_OUT > 0]
        for _ in range(updates if len(places) else 0):
            batch = places[torch.randint(len(places), (BATCH,), generator=self._generator, device=device)]
            states, targets = self.states[batch].float(), self.targets[batch]
            # A member that is absent must stay all zeros.
            states += JITTER * (states != 0) * torch.randn(states.shape, generator=self._generator, device=device)
            errors = nn.functional.smooth_l1_loss(self(states), targets.nan_to_num(0.0), reduction="none")
            self._adam.zero_grad()
            (errors * targets.isfinite()).mean().backward()
            self._adam.step()

    @torch.no_grad()
    def fit(self, outputs: slice = slice(None)) -> float:
        """The share of the variance of its held-out labels that it explains."""
        targets = self.targets[: self.count : HELD_OUT, outputs]
        errors = (self(self.states[: self.count : HELD_OUT].float())[:, outputs] - targets).square().nanmean()
        return float((1 - errors / (targets - targets.nanmean(0)).square().nanmean()).nan_to_num(0.0, 0.0, 0.0))

    @torch.no_grad()
    def least_known(self, states: Tensor, count: int) -> list[int]:
        """The places of those about which it is least sure, as a Bayesian last layer would be.

        Each choice counts as labelled for the next, so that they are not all alike.
        """
        known, new = self.body(self.states[: self.count][-4096:].float()).double(), self.body(states).double()
        doubt = torch.linalg.inv(known.T @ known + 1e-3 * torch.eye(HIDDEN[-1], device=known.device))
        chosen: list[int] = []
        for _ in range(min(count, len(states))):
            variances = ((new @ doubt) * new).sum(-1)
            variances[chosen] = -1.0
            chosen.append(int(variances.argmax()))
            lesson = doubt @ new[chosen[-1]]
            doubt = doubt - lesson.outer(lesson) / (1 + variances[chosen[-1]])
        return chosen
