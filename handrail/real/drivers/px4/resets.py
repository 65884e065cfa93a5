"""What to do when PX4 announces that its estimate has jumped."""

import math

from handrail.formats.signals import Signals
from handrail.real.drivers.geometry import turn_between
from handrail.real.drivers.state_source import TRANSLATION
from handrail.real.events import SECOND
from handrail.robots.robot import Robot


class Resets:
    """After a reset in flight, withholds the position until the guard has latched the loss, and so lands.

    The fence is measured in the estimate's frame, and has moved with it.
    """

    def __init__(self, robot: Robot, tolerance: tuple[float, float, float]) -> None:
        timeouts = robot.timeouts
        # The guard counts periods, and a busy computer runs fewer of them than the clock says.
        self._outage = 1.5 * (timeouts.latch + timeouts.state_periods * robot.period) * SECOND
        self._tolerance, self._until = tolerance, -math.inf
        self._last: tuple[int, Signals] | None = None

    def note(self, now: int, counter: int, state: Signals, flying: bool) -> None:
        if flying and self._last and counter != self._last[0] and not self._harmless(self._last[1], state):
            self._until = now + self._outage
        self._last = counter, state

    def withheld(self, now: int) -> tuple[str, ...]:
        return TRANSLATION if now < self._until else ()

    def _harmless(self, before: Signals, after: Signals) -> bool:
        jumps = [math.dist(before[name], after[name]) for name in TRANSLATION]
        jumps.append(math.hypot(*turn_between(before["orientation"], after["orientation"])))
        return all(jump < most for jump, most in zip(jumps, self._tolerance, strict=True))
