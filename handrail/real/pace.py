"""When each of the guard's periods begins, and whether they keep beginning late."""

from handrail.real.events import SECOND
from handrail.robots.robot import Robot
from handrail.safety.ladder import LEAK

WINDOW = 0.4
"""The share of a period by which a tick may be early or late, in order to begin with a fresh state."""
PULL, MOST_PULL = 0.1, 0.004
"""The share of that offset by which the schedule then moves, and the most that it may, as a share of a period."""
SEARCH_AFTER = 5
"""Ticks without a fresh state, after which the schedule slides on to look for one."""


class Pacer:
    """A timer that locks on to the robot's state. A free-running one would let the state wait half a period.

    It keeps its own rate, to within `MOST_PULL`, whether the state is faster, slower or absent. Times are in ns.
    """

    def __init__(self, period: float) -> None:
        self._period = round(period * SECOND)
        self._window, self._most_pull = round(WINDOW * self._period), round(MOST_PULL * self._period)
        self._due: int | None = None
        self._misses = SEARCH_AFTER

    def wait(self, now: int) -> int:
        """How long until `tick` is due without a fresh state."""
        return 0 if self._due is None else max(0, min(self._due + self._window - now, 2 * self._period))

    def tick(self, now: int, fresh_state: bool) -> bool:
        """Whether a period begins now."""
        if self._due is None or not -2 * self._period < now - self._due < self._period:
            # The first tick, one after a stall, or a simulated clock that was rewound. Lost ticks are not made up.
            self._due, self._misses = now + self._period, SEARCH_AFTER
            return True
        late = now - self._due
        if late < (-self._window if fresh_state else self._window):
            return False
        self._misses = 0 if fresh_state else self._misses + 1
        pull = round(PULL * late) if fresh_state or self._misses > SEARCH_AFTER else 0
        self._due += self._period + max(-self._most_pull, min(pull, self._most_pull))
        return True


class Overruns:
    """One stall is bridged by the time-outs. Stalls that keep coming mean that this computer cannot keep up."""

    def __init__(self, robot: Robot) -> None:
        self._period, self._latch = robot.period, robot.timeouts.latch
        self._longest, self._lost = robot.timeouts.command_periods * robot.period, 0.0

    def late(self, since_last_tick: int) -> bool:
        gap = since_last_tick / SECOND
        late = gap > self._longest
        self._lost = self._lost + min(gap, self._latch / 2) if late else max(0.0, self._lost - LEAK * self._period)
        return late

    @property
    def recurring(self) -> bool:
        return self._lost > self._latch
