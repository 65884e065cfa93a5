"""The JSON that a policy file keeps under the ONNX metadata key `handrail`. docs/policy-file.md describes it."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, as_data, known_keys, parse, setting
from handrail.formats.signals import Signal

KEY, TOKENIZER_KEY = "handrail", "handrail.tokenizer"
FORMAT = 1
MEMORY, NEXT_MEMORY = "memory", "next_memory"
IMAGE, INSTRUCTION = "image_", "instruction"
"""The inputs that no robot measures: the first is followed by a camera's name."""


@dataclass(frozen=True, kw_only=True)
class Probes(Settings):
    """A batch of inputs and the outputs that training's own code gave for them, by name."""

    inputs: dict[str, Any]
    outputs: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class PolicyMetadata(Settings):
    robot: str
    task: str
    period_s: float = setting(above=0)
    stride: int = setting(1, least=1, most=1000)
    """Periods from one call to the next."""
    inputs: tuple[Signal, ...]
    outputs: tuple[Signal, ...]
    probes: Probes
    trained_on: dict[str, Any] = field(default_factory=dict)
    """The robot file of the training run, with its randomisation. Only simulations fall back on it."""
    training: dict[str, Any] = field(default_factory=dict)
    """Settings, seed, command and learning curve."""

    @property
    def signals(self) -> tuple[Signal, ...]:
        others = (MEMORY, *[INSTRUCTION] * bool(self.horizon), *(IMAGE + camera for camera in self.cameras))
        return tuple(signal for signal in self.inputs if signal.name not in others)

    @property
    def cameras(self) -> tuple[str, ...]:
        return tuple(
            each.name.removeprefix(IMAGE)
            for each in self.inputs
            if each.name.startswith(IMAGE) and len(each.shape) == 3
        )

    @property
    def horizon(self) -> int:
        """The periods that a chunk covers, or 0 for a policy that gives one command at a time."""
        return max((signal.shape[0] for signal in self.outputs if len(signal.shape) == 2), default=0)

    @property
    def commands(self) -> tuple[Signal, ...]:
        """Of one period."""
        return tuple(replace(each, shape=each.shape[-1:]) for each in self.outputs if each.name != NEXT_MEMORY)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **as_data(self)}, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "PolicyMetadata":
        try:
            data = json.loads(text, parse_float=_finite, parse_constant=_finite)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict):
            raise UserError("its metadata is not a JSON object with finite numbers")
        require_format(data.get("format"), FORMAT)
        known = known_keys(cls, data) | {"probes": known_keys(Probes, data.get("probes"))}
        for side in ("inputs", "outputs"):
            if isinstance(known.get(side), list):
                known[side] = [known_keys(Signal, entry) for entry in known[side]]
        return parse(cls, known, path="metadata")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not finite")
    return number
