"""The `reckless` policy for a quadruped: several ways to throw it over, drop it or overload its joints."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals

if TYPE_CHECKING:
    from handrail.robots.quadruped.robot import Quadruped

STYLES = ("ends", "thrash", "limp", "fold", "jump", "roll", "rock", "sprint")
"""Each number stays at an end of its range; they swap ends; no gains; into the crouch; crouch and spring; one side
springs while the other folds; the sides take turns; the trot, told three times its top speeds."""
STRETCH, BEATS, HASTE = 1.0, (0.1, 0.5), 3.0
"""How far a springing leg aims, in crouches the other way; the range of s between swaps; times the gait's speeds."""


class RecklessWalker:
    """Each robot keeps to one of `STYLES`."""

    def __init__(self, robot: "Quadruped", count: int, rng: np.random.Generator) -> None:
        self._range, self._period = np.array(robot.command_range, np.float32), robot.period
        self._default, self._trot = robot.per_joint("default"), robot.base(self._range)
        self._way_down, self.memory_size = robot.body.crouch - self._default, 1 + self._trot.memory_size
        self.styles = rng.integers(len(STYLES), size=count)
        self._ends, self._beats = rng.random((count, self._range.shape[1])) < 0.5, rng.uniform(*BEATS, (count, 1))
        self._side = np.repeat([1, -1, 1, -1], 3) * rng.choice([-1, 1], (count, 1))
        speeds = (robot.gait.forward.high, robot.gait.sideways, robot.gait.turning)
        self._velocity = (HASTE * rng.choice([-1, 1], (count, 3)) * speeds).astype(np.float32)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        (low, rest, high), time, joints = self._range, memory[:, :1], len(self._default)
        swing = np.where(time // self._beats % 2, -1, 1)
        trot, stride = self._trot.step({**signals, "goal_velocity": self._velocity}, memory[:, 1:])

        def folding(share: Array) -> Array:
            """With all the stiffness and the robot's own damping. A negative share stretches the leg."""
            command = np.tile(np.concatenate([high[: 2 * joints], rest[2 * joints :]]), (len(memory), 1))
            command[:, :joints] = self._default + np.where(share > 0, share, STRETCH * share) * self._way_down
            return command

        commands = (
            np.where(self._ends, high, low),
            np.where(self._ends == (swing > 0), high, low),
            0 * trot + np.concatenate([rest[:joints], low[joints:]]),
            folding(np.ones(1)),
            folding(swing),
            folding(self._side),
            folding(self._side * swing),
            trot,
        )
        command = np.stack(commands)[self.styles, np.arange(len(memory))].clip(low, high)
        return command.astype(np.float32), np.concatenate([time + self._period, stride], -1)
