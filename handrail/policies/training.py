"""What every training run in memory has: its count of steps, its learning curve, and its checkpoints."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from handrail.formats.errors import UserError
from handrail.formats.settings import as_data
from handrail.policies import ranks
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.tasks.env import Purpose, seeded_generator

CURVE_POINTS = 400
"""The learning curve is thinned to half whenever it passes this length."""


class Progress(NamedTuple):
    statistics: dict[str, float]
    faults: dict[str, list[int]]
    """For each term that was not finite, the worlds where it was not."""
    warnings: Sequence[str] = ()

    @property
    def headline(self) -> tuple[str, float]:
        name = "reward" if "reward" in self.statistics else "loss"
        return name, self.statistics[name]


class Training(ABC):
    learner: nn.Module

    def __init__(self, run: Run, device: torch.device) -> None:
        self.run = run
        self.generator = seeded_generator(Purpose.TRAINING, run.settings.seed, ranks.index(), device=device)
        self.steps, self.train_seconds = 0, 0.0
        self.curve: list[dict[str, float]] = []

    def iterate(self) -> Progress:
        started = time.perf_counter()
        progress, self.steps = self._advance()
        self.train_seconds += time.perf_counter() - started
        self._extend_curve(*progress.headline)
        return progress

    def _extend_curve(self, name: str, value: float) -> None:
        curve = self.curve
        spacing = curve[1]["steps"] - curve[0]["steps"] if len(curve) > 1 else 0
        if not curve or self.steps >= curve[-1]["steps"] + spacing:
            curve.append({"steps": self.steps, name: float(f"{value:.4g}")})
        if len(curve) > CURVE_POINTS:
            self.curve = curve[::2]

    def checkpoint(self) -> Checkpoint:
        """Every rank must ask for it. Only the first one's is whole."""
        tensors = {name: tensor.cpu() for name, tensor in self._state().items()}
        tensors["generator"] = self.generator.get_state()
        further = ranks.to_first(tensors)[1:]
        return Checkpoint(self.run, self.generator.device.type, tensors, self.curve, self.train_seconds, further)

    def restore(self, checkpoint: Checkpoint) -> None:
        tensors = dict(checkpoint.tensors)
        try:
            random_state = tensors.pop("generator")
            self._load(tensors)
        except (KeyError, RuntimeError) as error:
            raise UserError(f"the checkpoint does not fit the task {self.run.task!r} as it is now: {error}") from None
        self.steps, self.train_seconds = checkpoint.steps, checkpoint.train_seconds
        self.curve = list(checkpoint.curve)
        if checkpoint.device_type == self.generator.device.type:
            self.generator.set_state(random_state)
        else:  # The CPU's and CUDA's generators cannot read each other's state.
            self.generator.manual_seed(self.generator.initial_seed() + self.steps)

    @abstractmethod
    def prepared(self, advance: Callable[[float], None] = ...) -> AbstractContextManager[None]:
        """Iterate only inside it. `advance` is told each share of the work that comes first."""

    @abstractmethod
    def export(self, path: Path, notes: dict[str, Any]) -> None: ...

    @abstractmethod
    def _advance(self) -> tuple[Progress, int]:
        """One iteration, and the steps so far."""

    @abstractmethod
    def _state(self) -> dict[str, Tensor]: ...

    @abstractmethod
    def _load(self, tensors: dict[str, Tensor]) -> None: ...


def record_of(run: Run) -> dict[str, Any]:
    """For a policy file. It names no folder of the user's."""
    own, settings = run.settings, as_data(run.settings)
    settings |= {name: Path(getattr(own, name)).name for name in (*run.files, "init")}
    settings |= {name: [Path(each).name for each in getattr(own, name)] for name in ("demonstrations", "data")}
    settings["vla"] |= {
        name: Path(model).name
        for name in ("model", "text_model")
        if Path(model := getattr(own.vla, name)).is_absolute()
    }
    digests = {f"{name}_sha256": hashlib.sha256(content).hexdigest() for name, content in run.files.items()}
    return {"seed": own.seed, "settings": settings, **digests}
