"""The driver. A Go2 is not known to have a time-out, so every way of letting go ends in a command of damping alone."""

import math
from collections import deque

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.drivers.common import MOST_SAMPLES, SILENT_PERIODS, Pace, seconds_since
from handrail.real.drivers.driver import Driver, Link, Qos
from handrail.real.drivers.unitree import conversion
from handrail.real.drivers.unitree.conversion import KEYS, LowState
from handrail.real.drivers.unitree.odometry import Odometry
from handrail.real.drivers.unitree.settings import UnitreeSettings
from handrail.robots.quadruped.robot import COMMANDS, Quadruped

FOLDED, STILL, STILL_TIME = 0.5, 0.1, 0.3
"""It lies at rest if each knee is within so many rad of the crouch, and no joint has moved so many for so many s."""
MEMORY, HEALTH_EVERY = 1.0, 0.1
"""s for which a lost packet or a stranger's command counts, and s between reports of battery and temperature."""


class UnitreeDriver(Driver[UnitreeSettings]):
    settings_type, carries = UnitreeSettings, ("quadruped/joint_targets",)
    sensors, failsafe = ("battery", "temperature"), False
    robot: Quadruped

    def __init__(self, link: Link, robot: Quadruped, settings: UnitreeSettings) -> None:
        super().__init__(link, robot, settings)
        self._command_topic, self._topic = map(settings.full_name, (settings.topics.command, settings.topics.state))
        self._damping = self._command = conversion.low_cmd(*np.reshape(robot.off_command, (3, -1)))
        self._sent_crcs = deque([self._damping[-4:]], maxlen=round(MEMORY / robot.period))
        self._stop_keys, self._stop_held = sum(1 << KEYS.index(key) for key in set(settings.stop_keys)), False
        self._sampling, self._health = Pace(link, robot.period / MOST_SAMPLES), Pace(link, HEALTH_EVERY)
        self._state: LowState | None = None
        self._pose, self._lost_at = np.full(len(robot.joints), np.nan), np.full(len(robot.joints), -np.inf)
        self._state_time = self._moved_at = self._commanded_at = self._rival_at = -math.inf
        self._engaged = self._sending = False
        self._misfit = ""
        """What is wrong with the last state, if it could not be read."""

        kind, listens = link.interface("unitree_go/msg/LowCmd"), settings.rivals == "messages"
        self._publish = link.publisher(kind, self._command_topic, Qos(reliable=True), shared=listens)
        if listens:
            link.subscribe(kind, self._command_topic, self._on_command, Qos(depth=4, raw=True, shared=True))
        link.subscribe(link.interface("unitree_go/msg/LowState"), self._topic, self._on_state, Qos(raw=True))
        self._odometry = Odometry(link, robot, settings)
        link.every(1 / settings.rate, self._on_timer)

    @property
    def in_control(self) -> bool:
        return self._engaged

    @property
    def finished(self) -> bool:
        return not self._sending

    def problems(self) -> list[tuple[str, str]]:
        found = [(check, why) for check, why in (("topics", self._misfit), ("frames", self._odometry.problem)) if why]
        if seconds_since(self.link, self._rival_at) < MEMORY:
            found.append(("publishers", f"somebody else sends on {self._command_topic}. Release sport mode"))
        if self._stop_held:
            found.append(("remote", f"{'+'.join(self.settings.stop_keys)} is held"))
        if losing := self._named(seconds_since(self.link, self._lost_at) < MEMORY):
            found.append(("motors", f"the link to {losing} is losing packets"))
        if self._state and not self._engaged:
            knees = np.arange(len(self._pose)) % 3 == 2
            if straight := self._named(knees & ~(abs(self._state.positions - self.robot.body.crouch) < FOLDED)):
                found.append(("pose", f"it must lie on its belly with its legs folded. Not folded: {straight}"))
            elif not self._still:
                found.append(("pose", "its legs are moving"))
        return found

    def engage(self) -> None:
        """In damping. The guard stands the robot up from there."""
        if self._engaged or (self._fresh and not self.problems()):
            self._engaged = True
            self._order(self._damping)

    def send(self, command: Signals) -> None:
        self._mind_the_silence()
        if self._engaged:
            self._order(conversion.low_cmd(*(command[part.name][0] for part in COMMANDS)))

    def power_off(self) -> None:
        """Nothing is sent to a robot that the driver never had: its own controller may be balancing it."""
        if self._sending:
            self.kill()

    def kill(self) -> None:
        """Also if it never had the robot, which a guard that died may have left standing stiff."""
        self._engaged = False
        self._order(self._damping)

    hand_back = power_off

    @property
    def _fresh(self) -> bool:
        return seconds_since(self.link, self._state_time) < self.robot.timeouts.state_periods * self.robot.period

    @property
    def _still(self) -> bool:
        return seconds_since(self.link, self._moved_at) >= STILL_TIME

    def _named(self, flags: Array) -> str:
        return ", ".join(name for name, flag in zip(self.robot.joint_names, flags, strict=True) if flag)

    def _order(self, command: bytes) -> None:
        self._command, self._commanded_at, self._sending = command, self.link.monotonic(), True
        self._sent_crcs.append(command[-4:])
        self._publish(command)

    def _mind_the_silence(self) -> None:
        """After a long silence the robot is down, and the command that a standing one would get must not follow."""
        silence, patience = seconds_since(self.link, self._commanded_at), SILENT_PERIODS * self.robot.period
        if silence > patience:
            self._command = self._damping
            self._engaged &= silence < max(patience, self.robot.timeouts.latch)

    def _on_timer(self) -> None:
        if self._sending:
            self._mind_the_silence()
            self._publish(self._command)
            settled = seconds_since(self.link, self._commanded_at) > STILL_TIME and self._still and self._fresh
            self._sending = self._engaged or not settled

    def _on_command(self, data: bytes) -> None:
        crc = data[len(self._damping) - 4 : len(self._damping)]
        if crc != self._damping[-4:] and crc not in self._sent_crcs:
            self._rival_at = self.link.monotonic()
            if self._engaged:
                self.kill()

    def _on_state(self, data: bytes) -> None:
        if not conversion.is_low_state(data):
            size = f"{len(data)} bytes, not {conversion.STATE_SIZE} of little-endian CDR"
            self._misfit = f"{self._topic} is no Go2's LowState: it has {size}"
            return
        self._misfit = ""
        self._stop_held = bool(self._stop_keys) and conversion.keys_held(data) & self._stop_keys == self._stop_keys
        if self._stop_held and self._engaged:
            self.kill()
        if self._sampling.due():
            self._read(conversion.low_state(data))

    def _read(self, state: LowState) -> None:
        now, losing = self.link.monotonic(), state.lost != (self._state or state).lost
        self._state, self._state_time, self._lost_at[losing] = state, now, now
        if not (abs(state.positions - self._pose) < STILL).all():
            self._pose, self._moved_at = state.positions, now
        signals = {
            "joint_positions": np.where(losing, np.nan, state.positions),
            "joint_velocities": np.where(losing, np.nan, state.velocities),
            "joint_torques": np.where(losing, np.nan, state.torques),
            "orientation": self._odometry.aligned(state.orientation),
            "angular_velocity": state.angular_velocity,
        }
        if self._health.due():
            health = {"battery": state.charge, "temperature": state.temperatures.max()}
            signals |= {name: np.array([value], float) for name, value in health.items() if name in self.robot.sensors}
            signals["acceleration"] = state.acceleration
        self.link.report(self._topic, {name: values[None] for name, values in signals.items()})
