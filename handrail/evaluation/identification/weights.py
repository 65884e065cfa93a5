"""Turning a fit's errors into white noise of unit size, so that least squares may be trusted with them.

Gusts, pushes and a noisy start make an error last. If that were ignored, the fit would take a controller's answer to a
disturbance for the disturbance's cause, and would be far too sure of itself.
"""

from collections.abc import Sequence

import numpy as np

from handrail.evaluation.twins.twin import Channel
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals

LOST = 1e3
"""The error of a simulation that has blown up."""
FINEST = 1e-3
"""No channel is trusted to less than this share of its own spread."""


def without_trend(values: Array, terms: int) -> Array:
    """(..., steps, parts) less the best polynomial over the steps that has so many terms."""
    if not terms:
        return values
    basis, _ = np.linalg.qr(np.vander(np.linspace(-1, 1, values.shape[-2]), terms))
    return values - basis @ (basis.T @ values)


def errors_of(recorded: Signals, simulated: Signals) -> Signals:
    return {
        name: np.nan_to_num(recorded[name] - value.astype(float), nan=LOST).clip(-LOST, LOST)
        for name, value in simulated.items()
    }


class _Whitener:
    """Each part's errors are taken to follow an autoregression. A window far worse than most counts for less."""

    def __init__(self, channel: Channel, recorded: Array, errors: Array, order: int) -> None:
        self._free, self._order, steps = channel.free, order, errors.shape[1]
        level = without_trend(errors, channel.free)
        level = level * _discounts(level / (level.std((0, 1)) + 1e-12))
        pasts = [level[:, order - back : steps - back] for back in range(order + 1)]
        table = np.stack(pasts, -1).reshape(-1, errors.shape[2], order + 1).swapaxes(0, 1)
        self._echoes = np.array([np.linalg.lstsq(part[:, 1:], part[:, 0], rcond=1e-6)[0] for part in table])

        white = self._filtered(errors)
        noise = np.sqrt(np.median(np.square(white).mean(1), 0))
        self._scale = 1 / (noise + FINEST * self._filtered(recorded).std() + 1e-9)
        self._scale = self._scale * _discounts(white * self._scale)

    def _filtered(self, errors: Array) -> Array:
        order, steps = self._order, errors.shape[-2]
        echo = sum(gain * errors[..., order - back : steps - back, :] for back, gain in enumerate(self._echoes.T, 1))
        return without_trend(errors[..., order:, :] - echo, self._free)

    def __call__(self, errors: Array) -> Array:
        return (self._scale * self._filtered(errors)).reshape(*errors.shape[:-2], -1)


def _discounts(errors: Array) -> Array:
    """(windows, 1, 1) for errors (windows, steps, parts)."""
    power = np.square(errors).mean((1, 2), keepdims=True) + 1e-12
    return np.minimum(np.median(power) / power, 1.0) ** 0.5


class Weights:
    """Learned from the `errors` (windows, span, parts) of one simulation. `order` is the steps that an error lasts."""

    def __init__(self, channels: Sequence[Channel], recorded: Signals, errors: Signals, order: int) -> None:
        self._whiteners = {
            each.name: _Whitener(each, recorded[each.name], errors[each.name], 0 if each.felt else order)
            for each in channels
        }

    def __call__(self, errors: Signals) -> Array:
        """From each channel's (..., windows, span, parts) to (..., windows, numbers)."""
        return np.concatenate([whiten(errors[name]) for name, whiten in self._whiteners.items()], -1)
