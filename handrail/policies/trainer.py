"""One training run in memory: iterate, save, restore, export."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from handrail.formats.errors import UserError
from handrail.formats.settings import as_data
from handrail.policies.assembly import make_learner, make_policy, prepare
from handrail.policies.capture import Captured
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.policies.policy import Policy
from handrail.tasks.env import Purpose, seeded_generator
from handrail.tasks.task import find_task

if TYPE_CHECKING:
    from handrail.rewards.tutor import Tutor

CURVE_POINTS = 400
"""The learning curve is thinned to half whenever it passes this length."""
EPISODE_STATE = ("collector.env.", "collector.memory", "collector.ended")


class Progress(NamedTuple):
    statistics: dict[str, float]
    faults: dict[str, list[int]]
    """For each term that was not finite, the worlds where it was not."""
    warnings: Sequence[str] = ()


class Trainer:
    def __init__(self, run: Run, device: torch.device, shown_steps: int | None = None) -> None:
        self.run, settings = run, run.settings
        self._generator = seeded_generator(Purpose.TRAINING, settings.seed, device=device)
        task = find_task(run.task)(run.robot, settings.learner.worlds, self._generator)
        self.policy = make_policy(run, task)
        self.learner = make_learner(run, task, self.policy, shown_steps)
        # A policy file runs on the host, which a CUDA graph cannot wait for.
        hosted = run.files.keys() & {"base", "guide"}
        self._iterate = self.learner.iterate if hosted else Captured(self.learner.iterate, self._generator)
        self.steps, self.train_seconds = 0, 0.0
        self.curve: list[dict[str, float]] = []
        self._tutor: Tutor | None = None

    @contextmanager
    def tutored(self, advance: Callable[[float], None] = lambda share: None) -> Iterator[None]:
        """Keep a learned reward's labeller running. A new run first waits for the labels of its sample frames."""
        collector = self.learner.collector
        if not (learned := collector.objective.learned):
            yield
            return
        from handrail.rewards.tutor import tutoring  # It imports MuJoCo and scipy, which are slow.

        with tutoring(collector.env, learned, self.run.settings.seed, advance) as self._tutor:
            yield

    def iterate(self) -> Progress:
        started = time.perf_counter()
        if not self.steps:
            prepare(self.learner.collector)
        result = self._iterate()
        # One read from the device for the whole iteration.
        flags = [worlds.any() for worlds in result.faults.values()]
        numbers = torch.stack([value.float() for value in (*result.statistics.values(), *flags)]).tolist()
        statistics = dict(zip(result.statistics, numbers, strict=False))
        flagged = zip(result.faults.items(), numbers[len(statistics) :], strict=True)
        faults = {term: worlds.nonzero()[:, 0].tolist() for (term, worlds), found in flagged if found}

        tuition, warnings = self._tutor.tend() if self._tutor else ({}, [])

        self.steps += self.run.settings.learner.batch
        self.train_seconds += time.perf_counter() - started
        self._extend_curve(statistics)
        return Progress(statistics | tuition, faults, warnings)

    def _extend_curve(self, statistics: dict[str, float]) -> None:
        curve = self.curve
        spacing = curve[1]["steps"] - curve[0]["steps"] if len(curve) > 1 else 0
        if not curve or self.steps >= curve[-1]["steps"] + spacing:
            curve.append({"steps": self.steps, "reward": float(f"{statistics['reward']:.4g}")})
        if len(curve) > CURVE_POINTS:
            self.curve = curve[::2]

    def checkpoint(self) -> Checkpoint:
        tensors = {**self.learner.state_dict(), "generator": self._generator.get_state()}
        return Checkpoint(self.run, self._generator.device.type, tensors, self.curve, self.train_seconds)

    def restore(self, checkpoint: Checkpoint) -> None:
        tensors, fresh = dict(checkpoint.tensors), self.learner.state_dict()
        # Another release may keep its worlds or its guard differently. What was learned goes on in new episodes then.
        if _shapes(_episodes(tensors)) != _shapes(_episodes(fresh)):
            tensors = {name: tensors[name] for name in tensors.keys() - _episodes(tensors).keys()} | _episodes(fresh)
        try:
            random_state = tensors.pop("generator")
            self.learner.load_state_dict(tensors)
        except (KeyError, RuntimeError) as error:
            raise UserError(f"the checkpoint does not fit the task {self.run.task!r} as it is now: {error}") from None
        self.steps, self.train_seconds = checkpoint.steps, checkpoint.train_seconds
        self.curve = list(checkpoint.curve)
        if checkpoint.device_type == self._generator.device.type:
            self._generator.set_state(random_state)
        else:  # The CPU's and CUDA's generators cannot read each other's state.
            self._generator.manual_seed(self._generator.initial_seed() + self.steps)

    def export(self, path: Path, notes: dict[str, Any]) -> None:
        export_run(self.run, self.policy, path, {"steps": self.steps, **notes, "curve": self.curve})


def export_run(run: Run, trained: Policy, path: Path, notes: dict[str, Any]) -> None:
    from handrail.policies import export  # Slow to import, and not needed before the end.

    task = find_task(run.task)(run.robot, export.TRIAL_WORLDS, seeded_generator(Purpose.TRAINING, run.settings.seed))
    policy = make_policy(run, task)
    policy.load_state_dict(trained.state_dict())
    # The record names no folder of the user's.
    settings = as_data(run.settings) | {name: Path(getattr(run.settings, name)).name for name in run.files}
    settings["demonstrations"] = [Path(each).name for each in run.settings.demonstrations]
    record = {f"{name}_sha256": hashlib.sha256(content).hexdigest() for name, content in run.files.items()}
    export.export(policy, task, run.task, {"seed": run.settings.seed, "settings": settings, **record, **notes}, path)


def _episodes(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor for name, tensor in state.items() if name.startswith(EPISODE_STATE)}


def _shapes(state: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}
