"""Checkpoints: one safetensors file with the run's whole state, and JSON that says which run it is. No pickle."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from handrail.formats.errors import UserError
from handrail.formats.files import require_format, write_atomically
from handrail.formats.settings import as_data, parse
from handrail.formats.training import TrainSettings
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_as_data, robot_from_data

FORMAT = 2
"""It adds the states of further ranks. One process writes format 1."""
KEY, FILE, RANK = "handrail", "file.", "rank.{}."


@dataclass(frozen=True)
class Run:
    """Everything that decides the outcome of a training run."""

    task: str
    robot: Robot
    settings: TrainSettings
    files: dict[str, bytes] = field(default_factory=dict)
    """The content of each file that a setting names, by the setting. So a run resumes although they have changed."""


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    device_type: str
    tensors: dict[str, Tensor]
    curve: list[dict[str, float]]
    train_seconds: float
    further_ranks: Sequence[dict[str, Tensor]] = ()
    """Under torchrun, `tensors` are the first rank's, and these the others'."""

    @property
    def steps(self) -> int:
        return int(self.tensors.get("steps", 0))

    @property
    def shown_steps(self) -> int:
        """Of the demonstrations that it holds."""
        return len(self.tensors.get("shown.rows", ()))

    def save(self, path: Path) -> None:
        record = {
            "format": FORMAT if self.further_ranks else 1,
            "task": self.run.task,
            "robot": robot_as_data(self.run.robot),
            "settings": as_data(self.run.settings),
            "device_type": self.device_type,
            "curve": self.curve,
            "train_seconds": self.train_seconds,
        }
        tensors = dict(self.tensors)
        for rank, state in enumerate(self.further_ranks, 1):
            tensors |= {RANK.format(rank) + name: tensor for name, tensor in state.items()}
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        for name, content in self.run.files.items():
            tensors[FILE + name] = torch.frombuffer(bytearray(content), dtype=torch.uint8)
        write_atomically(path, safetensors.torch.save(tensors, {KEY: json.dumps(record)}))

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        try:
            with safetensors.safe_open(path, "pt") as file:
                record: dict[str, Any] = json.loads(file.metadata()[KEY])
                require_format(record["format"], FORMAT)
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            files = {name: content.numpy().tobytes() for name, content in _take(tensors, FILE).items()}
            further: list[dict[str, Tensor]] = []
            while state := _take(tensors, RANK.format(1 + len(further))):
                further.append(state)
            robot, settings = robot_from_data(record["robot"]), parse(TrainSettings, record["settings"])
            run = Run(record["task"], robot, settings, files)
            return cls(run, record["device_type"], tensors, record["curve"], record["train_seconds"], further)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise UserError(f"{path}: cut off, damaged or not a Handrail checkpoint ({error})") from None


def _take(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}
