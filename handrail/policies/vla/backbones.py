"""Pretrained models that turn pictures and a sentence into tokens."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from handrail.formats.errors import UserError
from handrail.formats.vla import VlaSettings
from handrail.real.instructions import Tokenizer
from handrail.rewards import hub

PATCH_FEATURES = 64
HIDDEN = -1e4
"""What a mask adds to attention."""


class Backbone(nn.Module, ABC):
    """`see` and `read` have no trained weights, so learners store what they give. `forward` may have some.

    All under `pretrained` is frozen, and is left out of checkpoints.
    """

    pretrained: nn.ModuleDict
    grid: int
    """Tokens along each side of a picture."""
    patch_size: int
    sentence_size: int

    def __init__(self, name: str, text_model: str, size: int) -> None:
        super().__init__()
        processor = hub.load("AutoProcessor", name)
        scaling, words = getattr(processor, "image_processor", processor), hub.load("AutoTokenizer", text_model)
        with hub.loading(text_model):
            self.tokenizer = Tokenizer(words.backend_tokenizer.to_str())
        with hub.loading(name):
            self.mean, self.spread = (
                nn.Buffer(torch.tensor(each)[:, None, None]) for each in (scaling.image_mean, scaling.image_std)
            )
        self.size = size

    def pixels(self, pictures: Tensor) -> Tensor:
        """(batch, 3, size, size) 0 to 1, from the square middle of `pictures` (batch, height, width, 3) of any size."""
        height, width = (torch.ones(side, device=pictures.device).cumsum(0) for side in pictures.shape[1:3])
        side = torch.minimum(height[-1], width[-1])
        rows = (self._shares(height, side) @ pictures.float().flatten(2)).unflatten(2, (-1, 3))
        return rows.permute(0, 3, 1, 2) @ self._shares(width, side).T / 255

    def _shares(self, ends: Tensor, side: Tensor) -> Tensor:
        """(size, pixels) how much of each new pixel each old one covers. Runtimes do not agree on ONNX's `Resize`."""
        edges = (ends[-1] - side) / 2 + side / self.size * torch.arange(self.size + 1, device=ends.device)[:, None]
        return (torch.minimum(edges[1:], ends) - torch.maximum(edges[:-1], ends - 1)).relu() * (self.size / side)

    def calibrate(self, pixels: Tensor, tokens: Tensor) -> None:
        """Once, on samples of the demonstrations."""

    @abstractmethod
    def see(self, pixels: Tensor) -> Tensor:
        """(batch, grid², numbers)"""

    @abstractmethod
    def read(self, tokens: Tensor) -> Tensor:
        """`tokens` is (batch, length), and negative after a sentence's end."""

    @abstractmethod
    def forward(self, seen: Tensor, read: Tensor) -> tuple[Tensor, Tensor]:
        """The patches (batch, cameras × grid², patch_size), and the sentence (batch, sentence_size)."""


class Small(Backbone):
    """The first layers of DINOv2, and a sentence encoder. Both are frozen, and neither knows of the other."""

    def __init__(self, settings: VlaSettings, generator: torch.Generator) -> None:
        name = settings.model or "facebook/dinov2-small"
        super().__init__(name, settings.text_model, settings.size or 112)
        config, text_config = _config(name, "dinov2"), hub.load("AutoConfig", settings.text_model)
        config.num_hidden_layers = min(settings.layers or 2, config.num_hidden_layers)
        self.grid = _grid(self.size, config.patch_size)
        eye, ear = (
            hub.load_model("AutoModel", name, config),
            hub.load_model("AutoModel", settings.text_model, text_config),
        )
        ear.pooler = None  # It is not used, and its weights may be missing.
        places = eye.embeddings.position_embeddings
        eye.embeddings.position_embeddings.data = torch.cat([places[0, :1], _resized(places[0, 1:], self.grid)])[None]
        self.pretrained = nn.ModuleDict({"eye": eye, "ear": ear})
        self.patch_size, self.sentence_size = min(PATCH_FEATURES, config.hidden_size), text_config.hidden_size
        self.patch_middle = nn.Buffer(torch.zeros(self.grid**2, config.hidden_size))
        self.patch_axes = nn.Buffer(torch.eye(config.hidden_size)[:, : self.patch_size].clone())
        self.sentence_middle, self.sentence_spread = (
            nn.Buffer(torch.zeros(self.sentence_size)),
            nn.Buffer(torch.ones(())),
        )

    def calibrate(self, pixels: Tensor, tokens: Tensor) -> None:
        """Patches keep their principal components, half whitened, which makes them six times cheaper to learn from."""
        patches = torch.cat([self._patches(batch) for batch in pixels.split(32)])
        self.patch_middle.copy_(patches.mean(0))
        centred = (patches - self.patch_middle).flatten(0, 1).double()
        variances, axes = (
            part[..., -self.patch_size :] for part in torch.linalg.eigh(centred.T @ centred / len(centred))
        )
        spreads = variances.clamp(min=1e-6).sqrt()
        self.patch_axes.copy_(axes / (spreads * spreads.mean()).sqrt())
        meanings = self._meanings(tokens)
        self.sentence_middle.copy_(meanings.mean(0))
        self.sentence_spread.copy_((meanings - self.sentence_middle).square().mean().sqrt().clamp(min=0.01))

    def see(self, pixels: Tensor) -> Tensor:
        return (self._patches(pixels) - self.patch_middle) @ self.patch_axes

    def read(self, tokens: Tensor) -> Tensor:
        return (self._meanings(tokens) - self.sentence_middle) / self.sentence_spread

    def forward(self, seen: Tensor, read: Tensor) -> tuple[Tensor, Tensor]:
        return seen, read

    def _patches(self, pixels: Tensor) -> Tensor:
        return self.pretrained["eye"]((pixels - self.mean) / self.spread).last_hidden_state[:, 1:].float()

    def _meanings(self, tokens: Tensor) -> Tensor:
        there = (tokens >= 0).float()
        words = self.pretrained["ear"](tokens.clamp(min=0), attention_mask=there).last_hidden_state
        return nn.functional.normalize((words * there[..., None]).sum(1), dim=-1)


class SmolVlm(Backbone):
    """The language model reads the sentence and then the pictures, so every patch knows what is wanted.

    Its attention learns by LoRA (Hu et al., 2021).
    """

    def __init__(self, settings: VlaSettings, generator: torch.Generator) -> None:
        name = settings.model or "HuggingFaceTB/SmolVLM-256M-Instruct"
        super().__init__(name, name, settings.size or 256)
        config = _config(name, "idefics3", "smolvlm")
        text, patch = config.text_config, config.vision_config.patch_size
        text.num_hidden_layers = min(settings.layers or 8, text.num_hidden_layers)
        self.grid = _grid(self.size, patch * config.scale_factor)
        model = hub.load_model("AutoModelForImageTextToText", name, config).model
        table = model.vision_model.embeddings.position_embedding.weight
        table.data = _resized(table, self.size // patch)
        self.pretrained = nn.ModuleDict({"eye": model.vision_model, "link": model.connector, "mind": model.text_model})
        self.patch_size = self.sentence_size = text.hidden_size
        attention = [layer.self_attn for layer in model.text_model.layers]
        adapted = [linear for each in attention for linear in (each.q_proj, each.v_proj)]
        self.adapters = nn.ModuleList(_adapt(linear, settings.lora_rank, generator) for linear in adapted)

    def see(self, pixels: Tensor) -> Tensor:
        eye: Any = self.pretrained["eye"]
        patches = eye.embeddings.patch_embedding((pixels - self.mean) / self.spread).flatten(2).mT
        hidden = eye.encoder(patches + eye.embeddings.position_embedding.weight).last_hidden_state
        return self.pretrained["link"](eye.post_layernorm(hidden)).float()

    def read(self, tokens: Tensor) -> Tensor:
        return tokens

    def forward(self, seen: Tensor, read: Tensor) -> tuple[Tensor, Tensor]:
        """Padding takes no place and gets no attention, so its length changes nothing."""
        mind: Any = self.pretrained["mind"]
        there = torch.cat([(read >= 0).float(), torch.ones_like(seen[..., 0])], 1)
        order = torch.ones_like(there[0]).cumsum(0)
        mask = HIDDEN * ((there[:, None, None] == 0) | (order[:, None] < order)).float()
        inputs, places = torch.cat([mind.embed_tokens(read.clamp(min=0)), seen], 1), there.cumsum(1).long() - 1
        hidden = mind(inputs_embeds=inputs, attention_mask=mask, position_ids=places, use_cache=False).last_hidden_state
        hidden, words = nn.functional.layer_norm(hidden.float(), (self.patch_size,)), there[:, : -seen.shape[1], None]
        return hidden[:, -seen.shape[1] :], (hidden[:, : -seen.shape[1]] * words).sum(1) / words.sum(1)


def make_backbone(settings: VlaSettings, generator: torch.Generator) -> Backbone:
    return {"small": Small, "smolvlm": SmolVlm}[settings.backbone](settings, generator).to(generator.device)


def _config(name: str, *kinds: str) -> Any:
    config = hub.load("AutoConfig", name)
    if config.model_type not in kinds:
        raise UserError(f"vla.model: {name} is of the type {config.model_type}, and this backbone needs {kinds[0]}")
    return config


def _grid(size: int, unit: int) -> int:
    if size % unit or size < 2 * unit:
        raise UserError(f"vla.size must be a multiple of {unit} for this model, and at least {2 * unit}, not {size}")
    return size // unit


def _resized(places: Tensor, side: int) -> Tensor:
    """A square table of position embeddings (places, numbers), for another `side`."""
    square = places.T.unflatten(1, (math.isqrt(len(places)), -1))[None]
    return nn.functional.interpolate(square, (side, side), mode="bicubic")[0].flatten(1).T.contiguous()


def _adapt(linear: nn.Linear, rank: int, generator: torch.Generator) -> nn.Module:
    """Add a product of two thin matrices to a frozen layer. It starts at zero."""
    down, up = (
        nn.Linear(*sides, False, generator.device)
        for sides in ((linear.in_features, rank), (rank, linear.out_features))
    )
    nn.init.normal_(down.weight, 0, linear.in_features**-0.5, generator)
    nn.init.zeros_(up.weight)
    adapter = nn.Sequential(down, up)
    linear.register_forward_hook(partial(_add, adapter))
    return adapter


def _add(adapter: nn.Module, linear: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    """A tenth, so that the rate which suits the head does not wreck the model."""
    return output + 0.1 * adapter(inputs[0])
