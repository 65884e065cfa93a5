"""The little it takes to write one function for both numpy and torch.

Such code calls `namespace(x)` and keeps to what the two libraries spell alike, passing axes by position.
It never imports torch, and it makes its constants up front, so nothing is copied to a GPU during a step.
"""

import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A numpy array or a torch tensor, whose first axis is the batch."""

NUMPY = np.zeros(0, np.float32)
"""Pass this as `like` to work in numpy."""


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def constant(values: Any, like: Array) -> Array:
    """`values` in the library, type and device of `like`."""
    if isinstance(like, np.ndarray):
        return np.array(values, like.dtype)
    return like.new_tensor(np.array(values))


def indices(values: Array) -> Array:
    """Whole numbers as integers that can index an array."""
    return values.astype(np.int64) if isinstance(values, np.ndarray) else values.long()


def take(values: Array, places: Array) -> Array:
    """(batch, n), and integers (batch, k) -> (batch, k)."""
    return np.take_along_axis(values, places, 1) if isinstance(values, np.ndarray) else values.gather(1, places)


def dot(a: Array, b: Array) -> Array:
    """(..., k), (..., k) -> (..., 1)."""
    return (a * b).sum(-1)[..., None]


def norm(vector: Array) -> Array:
    """(..., k) -> (..., 1)."""
    return dot(vector, vector) ** 0.5


def shorten(vector: Array, length: Array | float) -> Array:
    """`vector` cut to at most `length`, in the same direction."""
    return vector * (length / norm(vector).clip(1e-9, None)).clip(None, 1.0)
