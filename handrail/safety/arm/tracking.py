"""Where the rates that were sent are taking the arm, and whether its encoders agree."""

import math
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.arm.robot import Arm
from handrail.safety.arm.rates import excess
from handrail.safety.backup import Memory

FADING_TIME, FADING_TRAVEL = 4.0, 0.4
"""s, and rad of a joint's commands, over which its following error fades. A driver's clock is not quite the guard's,
and it gives up a little of its set-point whenever a joint is at full torque."""


class Motion(NamedTuple):
    """Each is (batch, joints), unless it says otherwise."""

    committed: Array
    """rad at which the joints would end if every command from now on were zero."""
    sent: Array
    """(batch, periods, joints) the latest rates, newest first."""
    reading: Array
    """rad, as last measured."""
    unseen: Array
    """rad of `committed` that this reading does not bear out, however late the joints may be."""
    blurs: Array
    """(batch, 3, joints) rad by which `committed` is off if the joints are earlier, later or softer than expected."""
    lead: Array
    """rad by which the set-points are ahead of the joints."""
    tolerance: Array
    """rad of `lead` that mean nothing."""
    jumped: Array
    """(batch, 1)."""
    slip: Array
    """rad/s by which the measured velocities lie outside the rates that they may be answering."""
    memory: Memory

    @property
    def rates(self) -> Array:
        return self.sent[:, 0]


class Tracker:
    def __init__(self, robot: Arm, like: Array) -> None:
        joints, delay = len(robot.joints), robot.randomisation.delay
        self._period, self._following_error = robot.period, robot.limits.following_error
        self._delay = (delay.low + delay.high) / 2
        self._doubt = (delay.high - delay.low) / 2 + robot.limits.lag
        """s by which the joints may be earlier or later than expected."""
        # A lost signal's age stops half a period short of the time-out.
        self._oldest = (robot.timeouts.state_periods - 0.75) * robot.period
        self._depth = math.ceil((self._oldest + self._delay + self._doubt) / robot.period - 1e-9) + 1
        self._places, self._speeds = constant(np.arange(self._depth), like), constant(robot.per_joint("speed"), like)
        self.memory = {"known": 1, "sent": self._depth * joints, **dict.fromkeys(("course", "reading", "lead"), joints)}

    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Motion:
        xp, reading, velocities = namespace(memory["known"]), state["joint_positions"], state["joint_velocities"]
        known, age = memory["known"] > 0, ages["joint_positions"]
        # A guard that has just begun, or has missed periods, takes the arm to have been told what it is doing.
        found = (ages["joint_velocities"] < self._oldest) * velocities / excess(velocities, self._speeds)
        sent = xp.where(known[:, None], memory["sent"].reshape(len(known), self._depth, -1), found[:, None])
        early, owed, late = (self._under_way(sent, age + self._delay + off) for off in (-self._doubt, 0.0, self._doubt))
        # A joint that follows as a spring does, and not after a dead time, trails by its own speed.
        measured, blurs = reading + owed, xp.stack([early - owed, late - owed, self._doubt * found], 1)
        expected = xp.where(known, memory["course"], measured)

        tolerance = self._following_error + (self._doubt + self._period) * xp.amax(abs(sent), 1)
        # A reading that repeats may come from a slow, coarse or frozen sensor. The commands then know better.
        news = (age < self._oldest) & (reading != memory["reading"]).any(-1)[:, None]
        jumped = news & (abs(expected - measured) > tolerance).any(-1)[:, None]
        committed = xp.where(news & ~jumped, measured, expected)
        kept = xp.exp(-self._period * (1 / FADING_TIME + abs(sent[:, 0]) / FADING_TRAVEL))
        lead = known * kept * memory["lead"] + expected - committed
        unseen = (abs(committed - measured) - abs(late - owed)).clip(0.0, None)
        slip = self._slip(sent, velocities, ages["joint_velocities"] + self._delay + self._doubt)
        return Motion(committed, sent, reading, unseen, blurs, lead, tolerance, jumped, slip, memory)

    def remember(self, motion: Motion, rates: Array) -> Memory:
        xp = namespace(rates)
        return {
            "known": xp.ones_like(rates[:, :1]),
            "sent": xp.concatenate([rates[:, None], motion.sent[:, :-1]], 1).reshape(len(rates), -1),
            "course": motion.committed + self._period * rates,
            "reading": motion.reading,
            "lead": motion.lead,
        }

    def _slip(self, sent: Array, velocities: Array, back: Array) -> Array:
        xp = namespace(sent)
        answerable = xp.where((self._places < back / self._period + 1)[:, :, None], sent, sent[:, :1])
        return xp.maximum(xp.amin(answerable, 1) - velocities, velocities - xp.amax(answerable, 1)).clip(0.0, None)

    def _under_way(self, sent: Array, back: Array) -> Array:
        """rad that the joints had yet to go `back` s ago. Each rate swells over one period and fades over the next."""
        past_its_peak = (back / self._period - self._places).clip(-1.0, 1.0)
        shares = 0.5 + past_its_peak * (1 - abs(past_its_peak) / 2)
        return self._period * (shares[:, :, None] * sent).sum(1)
