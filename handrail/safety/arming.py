"""The rules by which the phases follow one another. No I/O, and no clock but the count of periods."""

from collections.abc import Sequence
from typing import NamedTuple

from handrail.safety.faults import PARKED
from handrail.safety.ladder import Rung
from handrail.safety.phases import ARMED, Order, Phase

SETTLE_TIME, ENGAGE_TIME = 0.5, 5.0
"""s for which the robot must have granted control before it moves, and s that it may take to grant it."""
START_TIME = 60.0
"""s that the backup may take to reach the starting point."""
FAREWELL_PERIODS = 20
"""The last order of a run is repeated this often, since any one message may be lost."""


class Verdict(NamedTuple):
    """The guard's latest word."""

    rung: Rung = Rung.CUT
    cause: str = "disarmed"
    present: tuple[str, ...] = ()
    """The faults that are there now."""
    latched: tuple[str, ...] = ()


class Arming:
    """Each request returns the reasons for refusing it; none means that it was granted."""

    def __init__(self, period: float, failsafe: bool) -> None:
        self._period, self._failsafe = period, failsafe
        self.phase, self._periods, self._granted_periods = Phase.DISARMED, 0, 0
        self.cause = "disarmed"
        """Why the guard is not in command, while it is not."""
        self.unreset: tuple[str, ...] = ()
        """What ended the last run, and stands in the way of the next."""
        self._farewell: Order | None = None
        self._stopping = self._was_granted = False

    @property
    def alarms(self) -> set[str]:
        found = {
            "starting": self.phase is Phase.STARTING,
            "paused": self.phase is Phase.PAUSED,
            "start_failed": self.phase is Phase.STARTING and self._periods * self._period > START_TIME,
            "stop_requested": self._stopping,
        }
        return {name for name, raised in found.items() if raised}

    @property
    def order(self) -> Order | None:
        if self.phase in ARMED:
            return Order.SEND
        if self.phase is Phase.ENGAGING:
            return Order.ENGAGE
        return self._farewell if self._periods < FAREWELL_PERIODS else None

    def arm(self, verdict: Verdict, objections: Sequence[str]) -> list[str]:
        """From rest, or to resume after a pause. `objections` are preflight's."""
        if self.phase not in (Phase.DISARMED, Phase.YIELDED, Phase.PAUSED):
            return [f"already armed: {self.phase.value}"]
        latched = (*self.unreset, *verdict.latched)
        reasons = [*objections, *(f"latched: {name}; reset first" for name in latched)]
        if not reasons:
            self._enter(Phase.ACTIVE if self.phase is Phase.PAUSED else Phase.ENGAGING, "engaging")
        return reasons

    def seize(self) -> None:
        """Take a robot that is already in motion. Only simulations and shadow runs may."""
        self._enter(Phase.ACTIVE)

    def disarm(self, verdict: Verdict, at_rest: bool) -> list[str]:
        if self.phase in ARMED and not at_rest:
            return ["the robot is not at rest. `stop` parks it, and `kill` cuts its power where it is"]
        if self.phase in (*ARMED, Phase.ENGAGING):
            self._end(Phase.DISARMED, "disarmed", Order.POWER_OFF, verdict.latched)
        return []

    def stop(self) -> None:
        if self.phase is Phase.ENGAGING:
            self._end(Phase.DISARMED, "disarmed", Order.POWER_OFF, ["stop_requested"])
        self._stopping = self.phase in ARMED

    def kill(self, verdict: Verdict) -> None:
        self._end(Phase.DISARMED, "killed", Order.KILL, [*verdict.latched, "killed"])

    def give_up(self, verdict: Verdict) -> None:
        """The guard itself cannot go on."""
        if self.phase in (*ARMED, Phase.ENGAGING):
            self._end(Phase.YIELDED, "guard_failed", Order.HAND_BACK, [*verdict.latched, "guard_failed"])

    def reset(self, verdict: Verdict) -> list[str]:
        """A reset never sets the robot in motion: that takes `arm`."""
        if self.phase in ARMED and (verdict.rung > Rung.HOLD or self._stopping):
            return ["the robot is parking; reset once it has"]
        if reasons := [
            f"still present: {name}" for name in (*self.unreset, *verdict.latched) if name in verdict.present
        ]:
            return reasons
        if self.phase in (Phase.DISARMED, Phase.YIELDED):
            self.phase, self.cause, self.unreset = Phase.DISARMED, "disarmed", ()
        elif verdict.latched and self.phase is not Phase.ENGAGING:
            self._enter(Phase.PAUSED)
        return []

    def take_manually(self, verdict: Verdict) -> bool:
        """Whether this manual command begins a take-over."""
        takes = self.phase in ARMED and self.phase is not Phase.MANUAL and verdict.rung <= Rung.HOLD
        if takes:
            self._enter(Phase.MANUAL)
        return takes

    def step(self, verdict: Verdict, granted: bool, started: bool, manual: bool, at_rest: bool = False) -> None:
        """Once a period. `granted`: the robot obeys. `started`: it is where the policy begins. `manual`: heard."""
        self._periods += 1
        self._granted_periods = self._granted_periods + 1 if granted else 0
        if self.phase is Phase.ENGAGING:
            self._engage(verdict, granted)
        elif self.phase not in ARMED:
            return
        elif verdict.cause == PARKED or (verdict.rung is Rung.CUT and granted):
            self._cut(verdict)
        elif not granted:
            self._end(Phase.YIELDED, "control_lost", None, [*verdict.latched, "control_lost"])
        elif self.phase is Phase.STARTING and verdict.latched:
            if at_rest:
                self._end(Phase.DISARMED, verdict.cause, Order.POWER_OFF, verdict.latched)
            else:
                self._enter(Phase.PAUSED)
        elif self.phase is Phase.STARTING and started:
            self._enter(Phase.ACTIVE)
        elif self.phase is Phase.MANUAL and not manual:
            self._enter(Phase.PAUSED)

    def _engage(self, verdict: Verdict, granted: bool) -> None:
        self._was_granted = self._was_granted or granted
        if verdict.present:  # The backup must not start a robot that is standing safely.
            self._end(Phase.DISARMED, verdict.present[-1], Order.POWER_OFF, verdict.present)
        elif self._was_granted and not granted:  # Asking again would take the robot back from its pilot.
            self._end(Phase.YIELDED, "control_lost", None, ["control_lost"])
        elif min(self._periods, self._granted_periods) * self._period >= SETTLE_TIME:
            self._enter(Phase.STARTING)
        elif not granted and self._periods * self._period >= ENGAGE_TIME:
            self._end(Phase.DISARMED, "engage_failed", Order.POWER_OFF, ["engage_failed"])

    def _cut(self, verdict: Verdict) -> None:
        faults = [name for name in verdict.latched if name != PARKED]
        if verdict.cause == PARKED:
            self._end(Phase.DISARMED, PARKED, Order.POWER_OFF, faults)
        elif self._failsafe and verdict.cause.endswith("_gone"):  # The robot may still have what the guard has lost.
            self._end(Phase.YIELDED, verdict.cause, Order.HAND_BACK, faults)
        else:
            self._end(Phase.DISARMED, verdict.cause, Order.KILL, faults)

    def _enter(self, phase: Phase, cause: str = "none") -> None:
        self.phase, self.cause, self._periods, self._was_granted = phase, cause, 0, False

    def _end(self, phase: Phase, cause: str, farewell: Order | None, faults: Sequence[str]) -> None:
        self._enter(phase, cause)
        self._farewell, self._stopping = farewell, False
        self.unreset = tuple(dict.fromkeys((*self.unreset, *faults)))
