"""PX4's offboard mode, whatever carries the messages: getting it, keeping it, and giving it up."""

import math
from abc import abstractmethod
from enum import Enum, auto

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.drivers.common import Pace
from handrail.real.drivers.driver import Link
from handrail.real.drivers.drone import D, DroneDriver
from handrail.real.drivers.geometry import heading, is_rotation
from handrail.real.events import SECOND
from handrail.robots.robot import Robot

ARM_OR_DISARM = 400
"""MAVLink's command. Its first parameter is 1 to arm, and its second is `FORCE` to disarm in flight."""
FORCE = 21196.0

WARM_UP = 1.0
"""s of heartbeats before the mode is asked for. PX4 refuses it without them."""
NEW_ATTEMPT = 1.0
"""s without an `engage` after which the next one starts a new flight."""
DISARM_PATIENCE = 5.0
"""s for which a disarm or a kill is asked for again. Any message may be lost, and PX4 refuses a disarm until its own
detector has seen the landing."""


class Mode(Enum):
    OFFBOARD = auto()
    LAND = auto()
    OTHER = auto()


class Stage(Enum):
    APART = "the craft is not ours, and nothing is asked of it"
    SWITCHING = "the heartbeat runs, and the mode is asked for"
    ARMING = "the mode is ours"
    ARMED = "the craft obeys"
    ENDING = "the guard has let go, and PX4 is still in offboard mode"


class OffboardDriver(DroneDriver[D]):
    """Offboard mode is asked for only while PX4 is disarmed, so it is never taken from a pilot or a failsafe."""

    carries = ("quadrotor/body_rates", "quadrotor/attitude")

    def __init__(self, link: Link, robot: Robot, settings: D, status_topic: str) -> None:
        super().__init__(link, robot, settings, status_topic)
        self.armed, self.mode = False, Mode.OTHER
        self.heading: float | None = None
        """rad from east, by the autopilot's own estimate: it reads an attitude set-point against that one."""
        self._stage = Stage.APART
        self._began = self._last_engage = self._disarm_until = self._kill_until = -math.inf
        self._switching, self._arming, self._disarming = Pace(link, 0.5), Pace(link, 0.5), Pace(link, 0.1)
        self._killing, self._landing = Pace(link, 0.03), Pace(link, 0.05)
        self._idle = {part.name: np.zeros((1, part.size)) for part in robot.commands}

    @abstractmethod
    def stream(self, command: Signals, alive: bool = True) -> None:
        """Send a set-point as far as the mode allows, and if `alive` the proof that the guard still runs."""

    @abstractmethod
    def ask_for_mode(self, mode: Mode) -> None: ...

    @abstractmethod
    def ask_to_arm(self, arm: bool) -> None: ...

    @abstractmethod
    def force_disarm(self) -> None: ...

    def note_orientation(self, orientation: Array) -> None:
        if is_rotation(orientation):
            self.heading = heading(orientation)

    def note_status(self, armed: bool, mode: Mode) -> None:
        unbroken = self.status_fresh
        self.armed, self.mode, self.status_time = armed, mode, self.link.monotonic()
        if self._stage is Stage.SWITCHING:
            if armed:
                self._stage = Stage.APART
            elif mode is Mode.OFFBOARD:
                self._stage = Stage.ARMING
        elif not unbroken or mode is not Mode.OFFBOARD or (self._stage is Stage.ARMED and not armed):
            self._stage = Stage.APART
        elif self._stage is Stage.ARMING and armed:
            self._stage = Stage.ARMED

        # Land is where the loss of our heartbeat leads. In any other mode the craft is somebody else's.
        if mode is Mode.OTHER:
            self._disarm_until = -math.inf
        if armed and self.status_time < self._disarm_until and self._disarming.due():
            self.ask_to_arm(False)
        if not armed:
            self._kill_until = -math.inf
        elif self.status_time < self._kill_until and self._killing.due():
            self.force_disarm()

    @property
    def finished(self) -> bool:
        return not self.armed or self.link.monotonic() >= max(self._disarm_until, self._kill_until)

    @property
    def in_control(self) -> bool:
        return self._stage is Stage.ARMED and self.status_fresh

    def problems(self) -> list[tuple[str, str]]:
        found = super().problems()
        if self.status_fresh and self.armed and not self.in_control:
            found.append(("autopilot", "PX4 is armed already, and is never taken over. Land and disarm it"))
        if self.robot.control == "attitude" and self.heading is None:
            found.append(("autopilot", "PX4 has given no heading, which its attitude set-points need"))
        return found

    def engage(self) -> None:
        now = self.link.monotonic()
        if now - self._last_engage > NEW_ATTEMPT * SECOND and not self.in_control:
            if self.armed:
                self._stage = Stage.APART
            else:
                self._stage, self._began, self._disarm_until = Stage.SWITCHING, now, -math.inf
        self._last_engage, self._kill_until = now, -math.inf
        if self._stage is Stage.APART or not self.status_fresh:
            return
        # PX4 keeps the last set-point of an earlier flight, so an idle one must arrive before the motors start.
        self.stream(self._idle)
        if now - self._began < WARM_UP * SECOND:
            return
        if self._stage is Stage.SWITCHING and self._switching.due():
            self.ask_for_mode(Mode.OFFBOARD)
        elif self._stage is Stage.ARMING and self._arming.due():
            self.ask_to_arm(True)

    def send(self, command: Signals) -> None:
        self._last_engage = -math.inf
        if self.in_control:
            self.stream(command)

    def power_off(self) -> None:
        if not self._let_go():
            return
        # PX4 holds this set-point, and its detector needs the low thrust to see the landing.
        self.stream(self._idle, alive=False)
        self._disarm_until = self.link.monotonic() + DISARM_PATIENCE * SECOND
        if self._disarming.due():
            self.ask_to_arm(False)

    def kill(self) -> None:
        self._let_go()
        self._kill_until = self.link.monotonic() + DISARM_PATIENCE * SECOND
        if self._killing.due():
            self.force_disarm()

    def hand_back(self) -> None:
        # Silence would do, but only after PX4 has flown the last set-point for the whole of its time-out.
        if self._let_go() and self.armed and self._landing.due():
            self.ask_for_mode(Mode.LAND)

    def _let_go(self) -> bool:
        """Whether the craft is still ours to bring to an end."""
        ours = self._stage not in (Stage.APART, Stage.SWITCHING) and self.status_fresh
        self._stage, self._last_engage = Stage.ENDING if ours else Stage.APART, -math.inf
        return ours
