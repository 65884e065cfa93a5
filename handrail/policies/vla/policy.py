"""The one definition of a vision-language-action policy. Training runs these stages, and export writes them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.formats.errors import UserError
from handrail.formats.metadata import IMAGE, INSTRUCTION
from handrail.formats.signals import Signals
from handrail.formats.training import TrainSettings
from handrail.policies.policy import FEATURE_LIMIT
from handrail.policies.vla.backbones import make_backbone
from handrail.policies.vla.blobs import Blobs
from handrail.policies.vla.heads import Corrected, Flow, Head, Steered, Tokens
from handrail.policies.vla.reader import Reader
from handrail.tasks.instructed import InstructedTask
from handrail.tasks.networks import mlp

FROZEN = "backbone.pretrained."


class Features(NamedTuple):
    """What learners store of a moment. No trained weight has touched it."""

    seen: Tensor
    blobs: Tensor
    read: Tensor
    state: Tensor

    def rows(self, chosen: Tensor) -> "Features":
        return Features(*(part[chosen] for part in self))


class VlaPolicy(nn.Module):
    """Memory is the commands that the last chunk has promised for the next `delay` periods, less the one for rest."""

    def __init__(self, task: InstructedTask, settings: TrainSettings) -> None:
        super().__init__()
        own, generator, self.chunking = settings.vla, task.generator, task.chunking
        # Bound methods, so that the task's episode state stays out of this module's weights.
        self._observe, self._plan, self.inputs = task.observe, task.plan, task.input_signals
        self.rest = nn.Buffer(task.tensor(task.robot.command_range.rest), persistent=False)
        self.cameras, self.memory_size = own.cameras or task.cameras, self.chunking.delay * len(self.rest)
        self.backbone, self._mixed = make_backbone(own, generator), own.mixed_precision
        self.fingerprint = nn.Buffer(
            torch.stack([each.abs().sum() for each in self.backbone.pretrained.parameters()]).sum()
        )

        blank = {signal.name: self.rest.new_zeros(1, *signal.shape) for signal in self.inputs}
        state_size = self.state(blank, self.rest.new_zeros(1, self.memory_size)).shape[1]
        self.blobs = Blobs(len(self.cameras), self.backbone.size, generator.device)
        self.reader = Reader(self.backbone, len(self.cameras), own.keypoints, state_size, generator)
        sizes = self.reader.size, own.hidden, self.chunking.actions * task.action_size
        self.head: Head = (
            Flow(*sizes, generator) if own.head == "flow" else Tokens(*sizes, settings.tuning.temperature, generator)
        )
        self.progress = mlp([self.reader.size, 64, 1], 0.1, generator)
        """How near success a demonstration would be. Cloning trains it, for RL's process reward."""

    def graft(self, settings: TrainSettings, generator: torch.Generator) -> None:
        """For the learners that leave the clone frozen, put what they train on its head."""
        if settings.algo == "dsrl":
            assert isinstance(self.head, Flow)
            self.requires_grad_(False)
            self.head = Steered(self.head, self.reader.size, generator)
        elif settings.algo == "residual":
            numbers = self.requires_grad_(False).head(self.rest.new_zeros(1, self.reader.size)).shape[1]
            self.head = Corrected(self.head, self.reader.size, numbers, settings.tuning.bound, generator)

    def precision(self) -> AbstractContextManager[object]:
        """For training. Where bfloat16 is only emulated, it is far slower."""
        device = self.rest.device.type
        native = torch.cuda.is_bf16_supported(False) if device == "cuda" else torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(device, torch.bfloat16, enabled=self._mixed and native)

    def calibrate(self, pixels: Tensor, tokens: Tensor) -> None:
        """Once, on samples (frames, cameras, 3, size, size) of the demonstrations, and on their sentences."""
        self.backbone.calibrate(pixels.flatten(0, 1), tokens)
        self.blobs.calibrate(pixels)

    def look(self, pictures: Mapping[str, Tensor], exact: bool = False) -> tuple[Tensor, Tensor]:
        """What the backbone sees, and each camera's blobs. Unless `exact`, the former is in half precision."""
        pixels = [self.backbone.pixels(pictures[camera]) for camera in self.cameras]
        with nullcontext() if exact else self.precision():
            seen = torch.cat([self.backbone.see(each) for each in pixels], 1)
        return seen if exact else seen.half(), self.blobs(torch.stack(pixels, 1))

    def state(self, signals: Signals, memory: Tensor) -> Tensor:
        under_way = self.chunking.under_way(memory, self.rest)
        return self._observe(self._declared(signals), under_way).clamp(-FEATURE_LIMIT, FEATURE_LIMIT)

    def tokens(self, features: Features) -> tuple[Tensor, Tensor]:
        """The backbone's patches and sentence, in training."""
        with self.precision():
            return self.backbone(features.seen.float(), features.read)

    def context(self, features: Features) -> Tensor:
        return self.reader(*self.tokens(features), features.blobs, features.state)

    def command(self, actions: Tensor, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The chunk (batch, horizon, size), and the next memory."""
        under_way = self.chunking.under_way(memory, self.rest)
        actions = actions.unflatten(1, (self.chunking.actions, -1))
        chunk = torch.cat([under_way, self._plan(actions, self._declared(signals), under_way)], 1)
        return chunk, self.chunking.memory_for(chunk, self.rest)

    def forward(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One chunk as the robot plans it, in float32."""
        seen, blobs = self.look({camera: signals[IMAGE + camera] for camera in self.cameras}, exact=True)
        tokens = self.backbone(seen, self.backbone.read(signals[INSTRUCTION]))
        return self.command(self.head(self.reader(*tokens, blobs, self.state(signals, memory))), signals, memory)

    def _declared(self, signals: Signals) -> Signals:
        return {signal.name: signals[signal.name] for signal in self.inputs}

    def trained(self) -> dict[str, Tensor]:
        """What a checkpoint holds of it."""
        return {name: value for name, value in self.state_dict().items() if not name.startswith(FROZEN)}

    def adopt(self, trained: Mapping[str, Tensor]) -> None:
        if not torch.isclose(trained["fingerprint"].to(self.fingerprint), self.fingerprint, rtol=1e-5):
            raise UserError("the pretrained models are not those that the checkpoint was trained with. See vla.model")
        self.load_state_dict(
            {name: value for name, value in self.state_dict().items() if name.startswith(FROZEN)} | dict(trained)
        )
