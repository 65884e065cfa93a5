"""The hardships that arms and quadrupeds share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from handrail.evaluation.margins.hardship import GAIN, Hardship, noisy, ranged
from handrail.evaluation.margins.levers import Noisier, Ranged, Struck
from handrail.formats.arrays import Array
from handrail.formats.margins import EITHER
from handrail.sim.articulated.world import COMMON_DRAWS, RANGES


def delay(robot: Any, *levels: float) -> Hardship:
    return ranged(robot, RANGES, "delay", "s", levels, step=lambda world: world.substep)


def gain(robot: Any, *levels: float) -> Hardship:
    """Of the joints' position loops: stiffness and damping alike."""
    lever = Ranged({key: RANGES.index(key) for key in ("stiffness", "damping")}, both_ways=True)
    return Hardship("gain", GAIN, levels, lever, harsher=EITHER).expecting(robot, "randomisation.stiffness")


def push(robot: Any, levels: Sequence[float]) -> Hardship:
    return Hardship("push", "N", tuple(levels), Struck()).expecting(robot, "randomisation.push")


def noise(robot: Any, others: Mapping[str, Array], *levels: float) -> Hardship:
    """`others` are the signals besides the encoders'."""
    encoders = {each.name: np.full(each.size, getattr(robot.noise, each.name)) for each in robot.encoders}
    return noisy(Noisier({**encoders, **others}, biases=slice(COMMON_DRAWS, None)), *levels)
