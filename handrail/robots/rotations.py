"""Rotations for numpy and torch alike. Quaternions are xyzw, and turn body vectors into world vectors."""

from functools import cache

import numpy as np

from handrail.formats.arrays import Array, constant


@cache
def _products_to_matrix() -> Array:
    """(16, 9): a rotation matrix is linear in the 16 products of a unit quaternion's parts."""
    table = np.zeros((4, 4, 3, 3))
    table[3, 3] = np.eye(3)
    for i, axis in enumerate(np.eye(3)):
        table[i, i] -= np.eye(3)
        table[i, 3] = 2 * np.cross(axis, np.eye(3)).T
        for j in range(3):
            table[i, j, i, j] += 2
    return table.reshape(16, 9)


class RotationMatrix:
    """Quaternions (batch, 4) to matrices (batch, 3, 3) in two array operations, not the textbook's thirty."""

    def __init__(self, like: Array) -> None:
        self.table = constant(_products_to_matrix(), like)

    def __call__(self, quaternion: Array) -> Array:
        products = (quaternion[:, :, None] * quaternion[:, None, :]).reshape(-1, 16)
        return (products @ self.table).reshape(-1, 3, 3)


def to_body(rotation: Array, vector_w: Array) -> Array:
    return (vector_w[:, None, :] @ rotation)[:, 0]


def to_world(rotation: Array, vector_b: Array) -> Array:
    return (rotation @ vector_b[:, :, None])[:, :, 0]
