"""The residual as it runs while it learns: its weights and its exploration noise are inputs of the graph."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from handrail.formats.arrays import Array
from handrail.formats.files import read_bytes
from handrail.formats.metadata import MEMORY, NEXT_MEMORY
from handrail.formats.signals import Signal, Signals
from handrail.real.policy_file import SIZE_LIMIT, one_thread

WEIGHTS, DRAWS = "residual_weights", "noise_draws"
NOISE_SECONDS = 0.25
"""For which the noise stays one function of the state."""


class Explorer:
    """New weights are only another array, so nothing is loaded or compiled under a moving robot."""

    def __init__(self, path: Path, commands: Sequence[Signal], period: float, rng: np.random.Generator) -> None:
        self._session = onnxruntime.InferenceSession(read_bytes(path, SIZE_LIMIT), one_thread())
        self._sizes = {port.name: port.shape[1] for port in self._session.get_inputs()}
        self._outputs = [*(signal.name for signal in commands), NEXT_MEMORY]
        self._rng, self._renewal = rng, max(1, round(NOISE_SECONDS / period))
        self.begin(np.zeros(self._sizes[WEIGHTS]), explore=False)

    def accepts(self, weights: Array) -> bool:
        return weights.shape == (self._sizes[WEIGHTS],) and bool(np.isfinite(weights).all())

    def begin(self, weights: Array, explore: bool) -> None:
        self._own = {name: np.zeros((1, self._sizes[name])) for name in (MEMORY, DRAWS)} | {WEIGHTS: weights[None]}
        self._explore, self._steps = explore, 0

    def step(self, signals: Signals) -> Array:
        if self._explore and self._steps % self._renewal == 0:
            self._own[DRAWS] = self._rng.standard_normal(self._own[DRAWS].shape)
        self._steps += 1
        inputs = signals | self._own
        feed = {name: np.asarray(inputs[name], np.float32) for name in self._sizes}
        *parts, self._own[MEMORY] = self._session.run(self._outputs, feed)
        return np.concatenate(parts, -1)
