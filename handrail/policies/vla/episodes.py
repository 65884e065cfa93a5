"""Trying a policy: one whole episode in every world, with the chunks of all running worlds decoded as one batch."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from handrail.formats.signals import Signals
from handrail.policies.vla.heads import Explorer
from handrail.policies.vla.policy import Features, VlaPolicy
from handrail.tasks.camera_crew import CameraCrew, Watch
from handrail.tasks.env import Env
from handrail.tasks.instructed import InstructedTask

AT_ONCE = 32
LEAD = 1.0
"""With dense pay, what a branch earns for the task's whole `progress`. It leads while the critic knows little."""
GUARD_PENALTY = 0.002
"""For each period in which the guard steps in."""


class Branches(NamedTuple):
    """Other choices for a chunk, each played from the same state and then undone. All are (chunks, branches, ...)."""

    choices: Tensor
    log_chances: Tensor
    rewards: Tensor
    goes_on: Tensor
    views: Tensor
    """What the critic would read next."""


class Tries(NamedTuple):
    """`live` and `rewards` are (chunks, worlds). The parts after them have a row for each live chunk, in that order."""

    succeeded: Tensor
    violated: Tensor
    wishes: Tensor
    live: Tensor
    rewards: Tensor
    features: Features
    privileged: Tensor
    choices: Tensor
    log_chances: Tensor
    branches: Branches | None = None

    def spread(self, rows: Tensor) -> Tensor:
        """(chunks, worlds, ...) from a row for each live chunk, with zeros elsewhere."""
        return rows.new_zeros(*self.live.shape, *rows.shape[1:]).index_put((self.live,), rows)


class Trial:
    """Only `dense` pay includes the task's own reward. Otherwise a success earns 1, and nothing else counts."""

    def __init__(self, env: Env, policy: VlaPolicy, dense: bool) -> None:
        assert isinstance(env.task, InstructedTask)
        self.env, self.task, self._policy, self._dense = env, env.task, policy, dense
        self._crew = CameraCrew(env, policy.cameras)
        self._read: Tensor | None = None

    @torch.no_grad()
    def __call__(self, branches: int = 0) -> Tries:
        env, task, policy, head = self.env, self.task, self._policy, self._policy.head
        assert isinstance(head, Explorer)
        env.reset()
        running, memory = ~task.done, policy.rest.new_zeros(task.count, policy.memory_size)
        succeeded, violated, rows, lives, rewards, aside = ~running, ~running, [], [], [], []
        with self._crew.rolling() as watch:
            while running.any():
                worlds, sensed = running.nonzero()[:, 0], env.sense()
                signals = {name: sensed[name][worlds] for name in task.inputs}
                state = policy.state(signals, memory[worlds])
                features = Features(*self._sights(watch, worlds), self._sentences()[worlds], state)
                context = in_batches(policy.context, features)
                choice = head.choose(context, task.generator)
                privileged = task.privileged(env.truth(), env.steps)[worlds]
                rows.append([*features, privileged, choice, head.log_chance(context, choice)])

                if branches:
                    tried = [self._branch(context, signals, memory.clone(), running.clone()) for _ in range(branches)]
                    aside.append([torch.stack(parts, 1) for parts in zip(*tried, strict=True)])
                lives.append(running.clone())
                rewards.append(self._play(head.actions(context, choice), signals, memory, running, succeeded, violated))
        *shown, privileged, choices, log_chances = (torch.cat(column) for column in zip(*rows, strict=True))
        others = Branches(*(torch.cat(column) for column in zip(*aside, strict=True))) if branches else None
        ends = succeeded, violated, task.wish.clone(), torch.stack(lives), torch.stack(rewards)
        return Tries(*ends, Features(*shown), privileged, choices, log_chances, others)

    def _branch(self, context: Tensor, signals: Signals, memory: Tensor, running: Tensor) -> Branches:
        env, task, head, worlds = self.env, self.task, self._policy.head, running.clone()
        assert isinstance(head, Explorer)
        before, choice = copy.deepcopy(env.state_dict()), head.choose(context, task.generator)
        reward = self._play(head.actions(context, choice), signals, memory, running, ~worlds, ~worlds)
        reward = reward + self._dense * LEAD * task.progress(env.truth())
        view = torch.cat([self._policy.state(env.sense(), memory), task.privileged(env.truth(), env.steps)], -1)
        env.load_state_dict(before)
        ends = reward.nan_to_num(-1.0), running, view.nan_to_num(0.0, 0.0, 0.0)
        return Branches(choice, head.log_chance(context, choice), *(each[worlds] for each in ends))

    def _play(self, actions: Tensor, signals: Signals, memory: Tensor, running: Tensor, *outcomes: Tensor) -> Tensor:
        """Every world's reward for a chunk of the running ones. `memory` and the masks are brought up to date."""
        policy, chunking = self._policy, self.task.chunking
        chunk = policy.rest.repeat(len(running), chunking.horizon, 1)
        chunk[running], memory[running] = policy.command(actions, signals, memory[running])
        return torch.stack([self._step(chunk[:, at], running, *outcomes) for at in range(chunking.stride)]).sum(0)

    def _step(self, command: Tensor, running: Tensor, succeeded: Tensor, violated: Tensor) -> Tensor:
        """The reward. The three masks are brought up to date."""
        env, task = self.env, self.task
        if env.guard:
            env.sense()
        step = env.step(command)
        broken = ~task.privileged(step.truth, env.steps).isfinite().all(-1)
        failed = task.failed(step.truth, step.breached) | broken
        reward = task.reward(step.truth, failed).nan_to_num(-1.0) if self._dense else (task.done & ~failed).float()
        if step.report:
            reward = reward - GUARD_PENALTY * (step.report.rung > 0)
        reward = reward * running
        succeeded |= running & task.done & ~failed
        violated |= running & step.breached
        running &= ~failed & ~step.timed_out
        return reward

    def _sights(self, watch: Watch, worlds: Tensor) -> tuple[Tensor, Tensor]:
        sights, looks = [], self.task.looks()
        for some in worlds.split(AT_ONCE):
            pictures = {
                name: torch.as_tensor(each, device=worlds.device) for name, each in watch(some.tolist(), looks).items()
            }
            sights.append(self._policy.look(pictures))
        seen, blobs = (torch.cat(parts) for parts in zip(*sights, strict=True))
        return seen, blobs

    def _sentences(self) -> Tensor:
        if self._read is None:
            backbone = self._policy.backbone
            tokens = torch.as_tensor(backbone.tokenizer(self.task.sentences), device=self.task.device)
            self._read = torch.cat([backbone.read(some) for some in tokens.split(AT_ONCE)])
        return self._read[self.task.sentence]


def in_batches(work: Callable[[Features], Tensor], features: Features, size: int = 256) -> Tensor:
    return torch.cat([work(Features(*parts)) for parts in zip(*(part.split(size) for part in features), strict=True)])
