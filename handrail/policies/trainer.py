"""One run of PPO or SAC, in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from handrail.policies import ranks, shares
from handrail.policies.assembly import make_learner, make_policy, prepare
from handrail.policies.capture import Captured
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.policies.policy import Policy
from handrail.policies.ppo import PPO
from handrail.policies.rollout import EPISODE_STATE
from handrail.policies.sac import SAC
from handrail.policies.training import Progress, Training, record_of
from handrail.tasks.env import Purpose, seeded_generator
from handrail.tasks.task import find_task

if TYPE_CHECKING:
    from handrail.rewards.tutor import Tutor


class Trainer(Training):
    learner: PPO | SAC

    def __init__(self, run: Run, device: torch.device, shown_steps: int | None = None) -> None:
        super().__init__(run, device)
        own = replace(run, settings=shares.own_settings(run.settings))
        task = find_task(run.task)(run.robot, own.settings.learner.worlds, self.generator)
        self.policy = make_policy(own, task)
        self.learner = make_learner(own, task, self.policy, shown_steps)
        ranks.equalise(list(self.learner.parameters()))
        # A policy file runs on the host, which a CUDA graph cannot wait for.
        hosted = run.files.keys() & {"base", "guide"} or not self.learner.collector.env.world.capturable
        self._collect = self.learner.collect if hosted else Captured(self.learner.collect, self.generator)
        self._learn = Captured(self.learner.learn, self.generator)
        self._tutor: Tutor | None = None

    @contextmanager
    def prepared(self, advance: Callable[[float], None] = lambda share: None) -> Iterator[None]:
        """Keep a learned reward's labeller running. A new run first waits for the labels of its sample frames."""
        collector = self.learner.collector
        if not (learned := collector.objective.learned):
            yield
            return
        from handrail.rewards.tutor import tutoring  # It imports MuJoCo and scipy, which are slow.

        with tutoring(collector.env, learned, self.run.settings.seed, advance) as self._tutor:
            yield

    def _advance(self) -> tuple[Progress, int]:
        with ranks.pooling():
            if not self.steps:
                prepare(self.learner.collector)
            result = self._learn(self._collect())
        # One read from the device for the whole iteration.
        flags = [worlds.any() for worlds in result.faults.values()]
        numbers = torch.stack([value.float() for value in (*result.statistics.values(), *flags)]).tolist()
        statistics = dict(zip(result.statistics, numbers, strict=False))
        flagged = zip(result.faults.items(), numbers[len(statistics) :], strict=True)
        faults = {term: worlds.nonzero()[:, 0].tolist() for (term, worlds), found in flagged if found}

        tuition, warnings = self._tutor.tend() if self._tutor else ({}, [])
        progress, own = Progress(statistics | tuition, faults, warnings), self.learner.settings
        return shares.pooled(progress, own.worlds), self.steps + own.batch * ranks.count()

    def restore(self, checkpoint: Checkpoint) -> None:
        saved, collector = [checkpoint.tensors, *checkpoint.further_ranks], self.learner.collector
        if len(saved) == ranks.count():
            super().restore(replace(checkpoint, tensors=saved[ranks.index()]))
            return
        # No saved random stream is this rank's. Without a device, it gets a new one.
        super().restore(replace(checkpoint, tensors=shares.regrouped(saved, self._state()), device_type=""))
        if self.steps:
            prepare(collector)
        if collector.guide:
            collector.guide.reset(torch.ones_like(collector.ended))

    def _state(self) -> dict[str, torch.Tensor]:
        return self.learner.state_dict()

    def _load(self, tensors: dict[str, torch.Tensor]) -> None:
        # Another release may keep its worlds or its guard differently. What was learned goes on in new episodes then.
        if _shapes(_episodes(tensors)) != _shapes(fresh := _episodes(self._state())):
            tensors = {name: tensors[name] for name in tensors.keys() - _episodes(tensors).keys()} | fresh
        self.learner.load_state_dict(tensors)

    def export(self, path: Path, notes: dict[str, Any]) -> None:
        export_run(self.run, self.policy, path, {"steps": self.steps, **notes, "curve": self.curve})


def export_run(run: Run, trained: Policy, path: Path, notes: dict[str, Any]) -> None:
    from handrail.policies import export  # Slow to import, and not needed before the end.

    task = find_task(run.task)(run.robot, export.TRIAL_WORLDS, seeded_generator(Purpose.TRAINING, run.settings.seed))
    policy = make_policy(run, task)
    policy.load_state_dict(trained.state_dict())
    export.export(policy, task, run.task, record_of(run) | notes, path)


def _episodes(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor for name, tensor in state.items() if name.startswith(EPISODE_STATE)}


def _shapes(state: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}
