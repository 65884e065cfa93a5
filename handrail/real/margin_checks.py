"""The part of preflight that holds the live robot and its file against the margins that `stress` found."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.margins import DELAY, NOISE, Margin, Margins, expected, spell
from handrail.formats.signals import QUATERNION
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_as_data

FEWEST_SAMPLES, DOUBT = 8, 3.0
"""Noise counts as too much once it is past the margin by this many standard errors of its estimate."""
NO_BEARING = ("randomisation", "noise", "drivers", "sensors", "deadman", "frame", "format")
"""Keys of a robot file that are compared one by one, or that no margin depends on."""


class MarginChecks:
    """`text` is a margins file, or empty. Those of another policy or robot are not used, and `notes` says so."""

    def __init__(self, robot: Robot, text: str = "", sha256: str = "") -> None:
        self._signals, self._file = {signal.name: signal for signal in robot.signals}, robot_as_data(robot)
        self._margins: Margins | None = None
        self.notes: list[str] = []
        self.of_the_file: list[str] = []
        """Why the robot file's ranges forbid arming."""
        try:
            margins = Margins.from_json(text) if text else None
        except UserError as error:
            self.of_the_file.append(f"they cannot be read: {error}")
            return
        if margins is None:
            self.notes.append("no margins, so nothing shows what the policy can take; run `handrail stress`")
        elif margins.policy_sha256 != sha256:
            self.notes.append("the margins are another policy's, and are not used; run `handrail stress` again")
        elif (name := margins.stressed_on.get("name")) != robot.name:
            self.notes.append(f"the margins are for the robot {name!r}, and are not used; run `stress --robot`")
        else:
            self._margins = margins
            self._compare(margins)

    def _compare(self, margins: Margins) -> None:
        then = margins.stressed_on
        if other := [key for key in then if key not in NO_BEARING and not _same(then[key], self._file.get(key))]:
            self.notes.append(f"the margins were found with other {', '.join(other)}; run `stress --robot` again")
        if missing := [name for name in (DELAY, NOISE) if not margins.named(name)]:
            self.notes.append(f"the margins have none for {' or '.join(missing)}, so the robot is not held to one")
        for margin in margins.margins:
            level = (
                _noisier(then, self._file) if margin.key == NOISE else expected(self._file, margin.key, margin.harsher)
            )
            if level is None:
                continue
            says = f"`{margin.key}` goes to {spell(level, margin.unit)}" + " what was stressed" * (margin.key == NOISE)
            if margin.harms is not None and not margin.past(margin.harms, level):
                self.of_the_file.append(f"{says}, and a limit was broken at {spell(margin.harms, margin.unit)}")
            elif _beyond(margin, level):
                self.notes.append(f"{says}, and {_passed(margin)}")

    @property
    def watched(self) -> list[str]:
        """The signals whose noise has a margin. One that the simulation had none on has nothing to compare with."""
        noise = self._margins.noise if self._margins and self._margins.named(NOISE) else {}
        return [name for name, size in noise.items() if name in self._signals and size > 0]

    def of_the_latency(self, latency: float) -> Iterator[str]:
        if self._margins and (margin := self._margins.named(DELAY)) and _beyond(margin, latency):
            yield f"{1000 * latency:.0f} ms from measurement to command, and {_passed(margin)}"

    def of_the_noise(self, name: str, samples: Sequence[Array]) -> Iterator[str]:
        """`samples` are of one of `watched`, at rest. If no noise ever made the policy fail, none is refused."""
        signal, margin = self._signals[name], self._margins and self._margins.named(NOISE)
        rows = np.array([np.ravel(each) for each in samples if np.size(each) == signal.size], float)
        if not (self._margins and margin and margin.passes and margin.fails) or len(rows) < FEWEST_SAMPLES:
            return
        steps, unit = np.linalg.norm(rows[1:] - rows[:-1], axis=1), signal.unit
        if unit == QUATERNION:  # q and -q are the same turn.
            steps, unit = 2 * np.minimum(steps, np.linalg.norm(rows[1:] + rows[:-1], axis=1)), "rad"
        # From one sample to the next, so that a slow drift does not count.
        noise, most = math.sqrt(np.mean(steps**2) / 2), margin.passes * self._margins.noise[name]
        if noise > most * (1 + DOUBT / math.sqrt(2 * len(steps))):
            yield f"at rest the noise on {name} is {noise:.2g} {unit}, and the policy passed only up to {most:.2g}"


def _beyond(margin: Margin, level: float) -> bool:
    return margin.passes is None or margin.past(level, margin.passes)


def _passed(margin: Margin) -> str:
    if margin.passes is None:
        return f"the policy failed `stress` at every {margin.name}"
    did = "was tried" if margin.fails is None else "passed"
    return f"the policy {did} only as far as {spell(margin.passes, margin.unit)}"


def _noisier(then: Mapping[str, Any], now: Mapping[str, Any]) -> float | None:
    """The largest factor between two robot files' noise."""
    pairs = [[expected(file, f"{NOISE}.{key}", "high") for file in (then, now)] for key in now.get(NOISE, ())]
    return max((new / old for old, new in pairs if old and new is not None), default=None)


def _same(then: Any, now: Any) -> bool:
    """A later release may have added keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        return all(_same(value, now.get(key)) for key, value in then.items())
    return bool(then == now)
