"""The statistics by which LeRobot's policies normalise each column."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from handrail.formats.arrays import Array

Statistics: TypeAlias = dict[str, Array]

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


def statistics_of(column: Array) -> Statistics:
    """Each is (size,) for a column (frames, size) or (frames,), but for the count."""
    values = column.reshape(len(column), -1).astype(np.float64)
    plain = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0), "std": values.std(0)}
    quantiles = np.quantile(values, list(QUANTILES.values()), axis=0)
    return {**plain, "count": np.array([len(values)]), **dict(zip(QUANTILES, quantiles, strict=True))}


def pooled(parts: Sequence[Statistics]) -> Statistics:
    """Exact, except that each quantile is the weighted mean of the parts' own, as it is in LeRobot."""
    stacked = {name: np.stack([part[name] for part in parts]) for name in parts[0]}
    shares = stacked["count"][:, 0] / stacked["count"].sum()
    result = {name: shares @ values for name, values in stacked.items()}
    spread = np.sqrt(shares @ (stacked["std"] ** 2 + (stacked["mean"] - result["mean"]) ** 2))
    ends = {"min": stacked["min"].min(0), "max": stacked["max"].max(0)}
    return result | ends | {"std": spread, "count": stacked["count"].sum(0)}
