"""Joint rates within an arm's speed and acceleration limits. They are scaled as a vector, to keep the direction."""

from handrail.formats.arrays import Array, constant, namespace
from handrail.robots.arm.robot import Arm


def excess(values: Array, bounds: Array) -> Array:
    """(..., 1) how many times its bound the largest of `values` (..., joints) is; at least 1."""
    return namespace(values).amax(abs(values) / bounds, -1)[..., None].clip(1.0, None)


class Rates:
    def __init__(self, robot: Arm, like: Array) -> None:
        self._period, self.speeds = robot.period, constant(robot.per_joint("speed"), like)
        self._steps = constant(robot.period * robot.per_joint("acceleration"), like)
        self._sure_steps = robot.limits.braking * self._steps

    def limit(self, wanted: Array, before: Array) -> Array:
        """As much of the way from the rates `before` to those `wanted` as one period allows."""
        change = wanted / excess(wanted, self.speeds) - before
        return before + change / excess(change, self._steps)

    def brake(self, before: Array) -> Array:
        """The next rates of the hardest stop that keeps to a straight line in joint space. It ends on exactly zero."""
        return before - before / excess(before, self._steps)

    def travel(self, rates: Array) -> Array:
        """rad that the joints go if `rates` are sent now, and then fall to zero at `limits.braking`."""
        periods = excess(rates, self._sure_steps)
        whole = namespace(rates).floor(periods)
        return self._period * rates * (whole + 1) * (1 - whole / (2 * periods))
