"""The parameters that are being fitted, as one vector."""

from collections.abc import Sequence

import numpy as np

from handrail.evaluation.twins.twin import Parameter, middle
from handrail.formats.arrays import Array


class Space:
    """A parameter whose bounds are above zero is held as its logarithm."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.names = [each.name for each in parameters]
        self._logarithmic = np.array([each.bounds.low > 0 for each in parameters])
        self.grains = np.array([each.grain for each in parameters])
        self.ceilings = [at for at, each in enumerate(parameters) if each.ceiling]
        self.low, self.high = (self._place([each.bounds[end] for each in parameters]) for end in (0, 1))
        self.spread = np.where(self._logarithmic, 1.0, (self.high - self.low) / 2)
        """The standard deviation of a belief so weak that it only holds in place what the data say nothing of."""
        self.start = self.allowed(
            self._place([each.believed.high if each.ceiling else middle(each) for each in parameters])
        )

    def _place(self, values: Sequence[float]) -> Array:
        return np.where(self._logarithmic, np.log(np.maximum(values, 1e-12)), values)

    def allowed(self, point: Array) -> Array:
        """The nearest that is within the bounds, and on each grain."""
        grains, point = np.where(self.grains > 0, self.grains, 1.0), point.clip(self.low, self.high)
        return np.where(self.grains > 0, grains * np.round(point / grains), point)

    def along(self, point: Array, axis: int, places: Array) -> Array:
        """Copies of `point` with each of `places` on one axis."""
        points = np.tile(point, (len(places), 1))
        points[:, axis] = places
        return self.allowed(points)

    def values(self, point: Array) -> dict[str, float]:
        return dict(zip(self.names, map(float, np.where(self._logarithmic, np.exp(point), point)), strict=True))
