"""Whether a policy behaves like one that works, judged over seconds, beside one real robot.

The guard keeps a misbehaving policy inside the limits without this. But a policy that thrashes wears the robot out,
and one that leans on the guard has left no second line of defence. Simulated episodes are not cut short like this,
so that training sees its mistakes and a reckless pilot gets every chance.
"""

from collections.abc import Collection

import numpy as np

from handrail.formats.arrays import Array
from handrail.robots.robot import Robot

TREND_TIME, SWING_TIME, WILD_SWING = 0.1, 2.0, 0.25
"""A command oscillates when it strays from its trend (over s), on average (over s), by this share of its range.
The trend is quick enough to follow a hard manoeuvre."""
QUICKEST_TREND = 0.5
"""The most of a change that the trend follows in one period. At ten periods a second it would otherwise follow all."""
EDGE, SATURATION_TIME, SATURATED = 0.01, 2.0, 0.8
"""It saturates when it is within this share of an end of its range, on average (over s), this much of the time."""
LEANING_TIME, OFTEN, MOSTLY = 10.0, 0.25, 0.5
"""Averaged over s, the shares of the time that the backup steers at which the guard warns, and parks."""
TRIFLE = 0.1
"""A command that is trimmed by less than this share of its range has not been overruled."""


class Conduct:
    def __init__(self, robot: Robot, may_saturate: Collection[str] = ()) -> None:
        self._watched = np.array([part.name not in may_saturate for part in robot.commands for _ in range(part.size)])
        low, rest, high = map(np.array, robot.command_range)
        self._period, self._low, self._span = robot.period, low, high - low
        self._trend = (rest - low) / self._span
        self._swing, self._saturation, self._leaning = np.zeros_like(low), np.zeros_like(low), 0.0

    def watch(self, command: Array, overruled: bool) -> None:
        """Take one period's finite command (size,), and whether the backup steered in its place."""
        share = ((command - self._low) / self._span).clip(0.0, 1.0)
        self._trend += min(self._period / TREND_TIME, QUICKEST_TREND) * (share - self._trend)
        self._swing += self._period / SWING_TIME * (abs(share - self._trend) - self._swing)
        self._saturation += self._period / SATURATION_TIME * ((abs(share - 0.5) > 0.5 - EDGE) - self._saturation)
        self._leaning += self._period / LEANING_TIME * (overruled - self._leaning)

    def differs(self, command: Array, sent: Array) -> bool:
        """Whether more than a trifle was trimmed off a command."""
        return bool((abs(sent - command) > TRIFLE * self._span).any())

    @property
    def alarms(self) -> set[str]:
        found = {
            "command_oscillating": self._swing.max() > WILD_SWING,
            "command_saturated": (self._watched * self._saturation).max() > SATURATED,
            "leaning_on_guard": self._leaning > MOSTLY,
        }
        return {name for name, raised in found.items() if raised}

    @property
    def warnings(self) -> list[str]:
        return ["often_filtered"] if self._leaning > OFTEN else []
