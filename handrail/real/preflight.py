"""What must hold before arming, judged on the last second of what the guard has heard."""

from collections import defaultdict, deque
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.errors import UserError
from handrail.formats.metadata import PolicyMetadata
from handrail.formats.signals import Signals
from handrail.real.events import SECOND, Measured, PolicyInfo, Setup
from handrail.real.fit import misfits, trained_robot
from handrail.real.margin_checks import MarginChecks
from handrail.robots.robot_file import robot_as_data
from handrail.robots.rotations import RotationMatrix, to_world

WINDOW, MOST_SAMPLES = SECOND, 2000
STATE_RATE, LOOP_RATE = 0.45, 0.9
"""The least shares of the control rate at which each measurement must arrive, and the policy answer."""
EARLIEST, LATEST = -0.02, 0.25
"""s from a stamp to its arrival. Outside this, the cause is taken to be the clocks, not the link."""
GRAVITY, GRAVITY_TOLERANCE = np.array([0, 0, 9.81]), 2.5
"""m/s² that a resting accelerometer reads in the world frame, and how far off it may be: about 15°."""
ACCELERATION = "acceleration"


class Finding(NamedTuple):
    check: str
    problem: str

    def __str__(self) -> str:
        return f"{self.check}: {self.problem}"


class _Recent:
    """Numbers with their times."""

    def __init__(self) -> None:
        self._samples: deque[tuple[int, Array]] = deque(maxlen=MOST_SAMPLES)

    def add(self, now: int, value: Array = 0.0) -> None:
        self._samples.append((now, value))
        while self._samples[0][0] <= now - WINDOW:
            self._samples.popleft()

    def values(self, now: int) -> list[Array]:
        return [value for then, value in self._samples if then > now - WINDOW]


class Preflight:
    def __init__(self, setup: Setup) -> None:
        self._robot, self._goals = setup.robot, setup.goals
        self._arrivals = {signal.name: _Recent() for signal in setup.robot.signals}
        self._lags: dict[str, _Recent] = defaultdict(_Recent)
        self._refused: dict[str, _Recent] = defaultdict(_Recent)
        self._answers, self._sessions, self._accelerations = _Recent(), _Recent(), _Recent()
        self.policy: PolicyInfo | None = None
        self._misfits: list[str] = []
        self._delay, self._retuned = setup.robot.longest_delay, ""
        self._margins = MarginChecks(setup.robot)
        self._readings: dict[str, _Recent] = {}

    def measured(self, event: Measured, taken: bool) -> None:
        needed = event.signals.keys() & self._arrivals.keys()
        if needed and event.stamp is not None:
            self._refused[event.source].add(event.now, not taken)
            if taken:
                self._lags[event.source].add(event.now, (event.wall - event.stamp) / SECOND)
        for name in needed if taken else ():
            self._arrivals[name].add(event.now)
            if name in self._readings:
                self._readings[name].add(event.now, event.signals[name])
        if np.size(event.signals.get(ACCELERATION, ())) == 3:
            self._accelerations.add(event.now, np.ravel(event.signals[ACCELERATION]))

    def heard_from(self, now: int, session: int) -> None:
        self._sessions.add(now, session)

    def answered(self, now: int, seconds: float) -> None:
        self._answers.add(now, seconds)

    def introduce(self, policy: PolicyInfo) -> None:
        known, self.policy = self.policy, policy
        if not known or (known.sha256, known.margins) != (policy.sha256, policy.margins):
            self._margins = MarginChecks(self._robot, policy.margins, policy.sha256)
            self._readings = {name: _Recent() for name in self._margins.watched}
        if known and known.metadata == policy.metadata:
            return
        try:
            metadata = PolicyMetadata.from_json(policy.metadata)
        except UserError as error:
            self._misfits = [str(error)]
            return
        trained = trained_robot(metadata) or self._robot
        self._misfits = misfits(metadata, self._robot, self._goals)
        self._delay = min(trained.longest_delay, self._robot.longest_delay)
        then, now = robot_as_data(trained), robot_as_data(self._robot)
        sections = [key for key, value in now.items() if isinstance(value, dict) and key not in ("timeouts", "drivers")]
        self._retuned = ", ".join(key for key in sections if then.get(key) != now[key])

    def of_the_policy(self, now: int) -> list[Finding]:
        # By session, not by counting publishers: DDS remembers a killed process for many seconds.
        sessions = set(self._sessions.values(now))
        if len(sessions) > 1:
            return [Finding("publishers", "more than one policy node answers")]
        if self.policy is None or self.policy.session not in sessions:
            return [Finding("policy", "no policy node has both named its policy and answered")]
        return [Finding("policy", f"{self.policy.source} does not fit the robot: {why}") for why in self._misfits]

    def of_the_links(self, now: int) -> Iterator[Finding]:
        control_rate, answers = 1 / self._robot.period, self._answers.values(now)
        rates = {name: len(arrivals.values(now)) * SECOND / WINDOW for name, arrivals in self._arrivals.items()}
        for name, rate in rates.items():
            if rate < STATE_RATE * control_rate:
                yield Finding("rates", f"{name} arrives at {rate:g} Hz, and must at {STATE_RATE * control_rate:g} Hz")
        if (rate := len(answers) * SECOND / WINDOW) < LOOP_RATE * control_rate:
            yield Finding("rates", f"the policy answers at {rate:g} Hz, and was trained for {control_rate:g} Hz")

        transport = 0.0
        for source, refusals in self._refused.items():
            if np.sum(refused := refusals.values(now)) > len(refused) / 2:
                yield Finding("clock", f"the stamps on {source} are zero or do not advance")
            elif lags := self._lags[source].values(now):
                if EARLIEST <= (lag := median(lags)) <= LATEST:
                    transport = max(transport, lag)
                else:
                    yield Finding("clock", f"the stamps on {source} are {-lag:+.3f} s from this computer's clock")

        if answers and (slowest := min(rates.values())):
            waiting = max(0.0, 1 / slowest - self._robot.period) / 2
            if (latency := transport + waiting + median(answers)) > self._delay:
                yield Finding(
                    "latency",
                    f"{1000 * latency:.0f} ms from measurement to command ({1000 * median(answers):.0f} ms of it in "
                    f"the policy); the policy and the guard allow for {1000 * self._delay:.0f} ms",
                )
            yield from (Finding("margins", problem) for problem in self._margins.of_the_latency(latency))

    def of_the_ranges(self) -> list[Finding]:
        return [Finding("margins", problem) for problem in self._margins.of_the_file]

    def of_the_noise(self, now: int) -> Iterator[Finding]:
        """Only at rest can it be told from motion."""
        for name, readings in self._readings.items():
            yield from (Finding("margins", each) for each in self._margins.of_the_noise(name, readings.values(now)))

    def of_the_attitude(self, now: int, state: Signals) -> Iterator[Finding]:
        """At rest, the orientation must turn what the accelerometer reads into "up"."""
        readings = self._accelerations.values(now)
        if not readings or "orientation" not in state:
            return
        force_b, quaternion = np.median(readings, 0)[None], state["orientation"]

        def error(quaternion: Array) -> float:
            return float(np.linalg.norm(to_world(RotationMatrix(NUMPY)(quaternion), force_b) - GRAVITY))

        if not error(quaternion) < GRAVITY_TOLERANCE:
            swapped = error(np.roll(quaternion, -1, -1)) < GRAVITY_TOLERANCE
            hint = "the quaternion seems to be wxyz, not xyzw" if swapped else "check both frames, and the unit"
            reads = ", ".join(f"{part:.1f}" for part in force_b[0])
            yield Finding("quaternion", f"the orientation does not fit the accelerometer's [{reads}] m/s²: {hint}")

    def notes(self, now: int) -> list[str]:
        """What does not stop arming, but should be known."""
        unwatched = [signal.name for signal in self._robot.optional_signals if signal.name not in self._robot.sensors]
        notes = {
            f"not watched, since `sensors` does not name them: {', '.join(unwatched)}": unwatched,
            "no accelerometer, so the quaternion's order is not checked": not self._accelerations.values(now),
            "no stamps, so the sensors' delay is not measured": not self._refused,
            f"the policy was trained with other {self._retuned}; score it with `eval --robot`": self._retuned,
        }
        return [note for note, applies in notes.items() if applies] + (self._margins.notes if self.policy else [])
