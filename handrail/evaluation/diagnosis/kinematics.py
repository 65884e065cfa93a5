"""Signals that must agree with each other on any robot: a rate, and the pose or angle that it is the rate of."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from handrail.evaluation.diagnosis.comparison import Comparison
from handrail.evaluation.identification.check import Agreement
from handrail.evaluation.twins.windows import rotations
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Recording

PIECE, MOST_PIECES, SMOOTHING = 1.5, 200, 0.1
"""s that are compared at a time, how many such pieces, and the s to each side over which both rates are averaged."""
XYZ = tuple("xyz")
REORDERINGS = {
    "written w x y z, where x y z w is due": lambda quaternions: np.roll(quaternions, -1, -1),
    "turned from w x y z to x y z w once too often": lambda quaternions: np.roll(quaternions, 1, -1),
}
"""What may have happened to a quaternion, and how to undo it."""


def _turns(orientations: Array) -> Array:
    """(pieces, steps - 1, 3) rotation vectors in the body frame."""
    turns = rotations(orientations[:, :-1]).inv() * rotations(orientations[:, 1:])
    return turns.as_rotvec().reshape(len(orientations), -1, 3)


def _steps(values: Array) -> Array:
    return np.diff(values, axis=1)


class Relation(NamedTuple):
    rate: str
    of: str
    change: Callable[[Array], Array]
    """From `of` (pieces, steps, size) to how far it has moved in each step, as `rate` measures that."""


RELATIONS = (
    Relation("angular_velocity", "orientation", _turns),
    Relation("yaw_rate", "orientation", lambda orientations: _turns(orientations)[..., 2:]),
    Relation("linear_velocity", "position", _steps),
    Relation("speed", "position", _steps),
    Relation("joint_velocities", "joint_positions", _steps),
)


def pieces(recording: Recording) -> Signals:
    """Each signal (pieces, steps, size). A short recording gives one short piece."""
    stretches = recording.stretches
    steps = min(round(PIECE / recording.robot.period), max(each.steps for each in stretches))
    places = [(each, at) for each in stretches for at in range(0, each.steps - steps + 1, steps)]
    places = places[:: -(-len(places) // MOST_PIECES)]
    names = stretches[0].signals
    return {
        name: np.stack([each.signals[name][at : at + steps] for each, at in places]).astype(float) for name in names
    }


def with_each_other(
    recording: Recording, signals: Signals, relations: Sequence[Relation] = RELATIONS
) -> Iterator[Comparison]:
    period = recording.robot.period
    side = max(1, round(SMOOTHING / period))

    def smooth(values: Array) -> Array:
        weights = np.bartlett(2 * side + 3)[1:-1]
        return correlate1d(values, weights / weights.sum(), axis=1)[:, side:-side]

    for rate, of, change in relations:
        if {rate, of} <= signals.keys() and signals[rate].shape[1] > 4 * side + 4:
            recorded = smooth((signals[rate][:, 1:] + signals[rate][:, :-1]) / 2)
            expected = smooth(change(signals[of])) / period
            if rate == "speed":
                expected = np.linalg.norm(expected[..., :2], axis=-1, keepdims=True)
                # With their mirror images, so that a steady speed counts, and not only how it varies.
                recorded, expected = (np.concatenate([each, -each]) for each in (recorded, expected))
            parts = recording.robot.joint_names if of == "joint_positions" else XYZ if recorded.shape[2] == 3 else ("",)
            yield Comparison(rate, rate, of, tuple(parts), Agreement(recorded, expected))
