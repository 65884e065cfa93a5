"""The samples of one signal or part of a command as a file has them, and which of them can be trusted."""

import math
from array import array
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.real.recordings.column_map import Entry
from handrail.real.recordings.problems import Problems

GAP = 3.5
"""A wait of this many times a channel's usual one is a gap, unless it is within one period."""
LONGEST_WAIT = 5.0
"""s. A longer one is a gap at any rate."""
FARTHEST = 86_400.0
"""s from the middle of a recording, past which a stamp is wild."""
BRIEF = 1.0
"""s. A clock that leaps ahead and is back within this time was wrong."""


class Samples:
    """Grows in place, so that a long channel is never in memory twice."""

    def __init__(self, entry: Entry) -> None:
        self.entry, self._times, self._values = entry, array("d"), array("f")

    def add(self, times: Array, raw: Array) -> None:
        """(rows,) s on the file's clock, and (rows, width) as in the file."""
        self._times.frombytes(times.tobytes())
        self._values.frombytes(self.entry.converted(raw).tobytes())

    @property
    def times(self) -> Array:
        """A view. Nothing can be added while it lives."""
        return np.frombuffer(self._times, np.float64)

    @property
    def values(self) -> Array:
        return np.frombuffer(self._values, np.float32).reshape(-1, self.entry.signal.size)


class Channel(NamedTuple):
    entry: Entry
    times: Array
    """(rows,) rising."""
    values: Array
    """(rows, size) finite."""
    wait: float
    """s that usually pass between two samples."""
    breaks: Array
    """The rows that follow a gap."""


def sound_part(samples: Samples, period: float, problems: Problems) -> Channel:
    """It takes over the memory of `samples`."""
    entry, times, values = samples.entry, samples.times, samples.values
    if not len(times):
        raise UserError(f"it has no sample of {entry.key}")
    tame = _tame(times, period, entry.source.latched)
    if not tame.any() or (tame.sum() < 2 and not entry.source.latched):
        apart = f"its stamps are usually {_usual_wait(times):.3g} s apart. Is their unit right?"
        hint = " A command that is sent only when it changes needs `latched: true`" * entry.is_command
        raise UserError(f"{entry.key}: {apart if np.ptp(times) else 'all its samples have one stamp.'}{hint}")
    finite = np.isfinite(values).all(1)
    if not (usable := tame & finite).any():
        raise UserError(" ".join([f"no sample of {entry.key} is finite.", *problems.notes]))

    # The first pass over a time wins, so that all channels agree on which samples to keep when a clock steps back.
    reached = np.maximum.accumulate(np.where(usable, times, -np.inf))
    before = np.append(-np.inf, reached[:-1])
    keep, backward = usable & (times > before), usable & (times < before)
    about = np.maximum(reached, times[usable.argmax()])
    for kind, found in (
        ("Stamps far from their neighbours, left out", ~tame),
        ("Samples that are not finite numbers, left out", tame & ~finite),
        ("Repeated stamps, left out", usable & (times == before)),
        ("Stamps that go backward, left out", backward),
    ):
        problems.count(kind, entry.key, about[found])

    stepped_back = np.diff(np.cumsum(backward)[keep]) > GAP
    if not keep.all():
        for column in (times, *values.T):
            column[: keep.sum()] = column[keep]
        times, values = times[: keep.sum()], values[: keep.sum()]
    wait = _usual_wait(times)
    gaps = stepped_back | (np.diff(times) > (math.inf if entry.source.latched else _patience(wait, period)))
    problems.count("Gaps, at which it is split", entry.key, times[:-1][gaps])
    return Channel(entry, times, values, wait, np.flatnonzero(gaps) + 1)


def _usual_wait(times: Array) -> float:
    """Not the median, or samples that arrive in bursts would have a gap after every burst."""
    waits = np.diff(times)
    waits = waits[waits > 0]
    if not len(waits):
        return 0.0
    return float(np.quantile(waits, 0.9, method="lower"))


def _patience(wait: float, period: float) -> float:
    return min(max(GAP * wait, period), LONGEST_WAIT)


def _tame(times: Array, period: float, latched: bool) -> Array:
    """(rows,) whether each stamp is believable. One that is too late would make all after it seem to go backward."""
    tame = abs(times - np.quantile(times, 0.5, method="lower")) <= FARTHEST
    if latched:
        tame[1:-1] &= ~((times[:-2] < times[2:]) & (times[2:] < times[1:-1]))
        return tame
    patience = _patience(_usual_wait(times[tame]), period)
    for alone in (True, False):
        if not len(left := times[tame]):
            break
        starts = np.append(0, np.flatnonzero(abs(np.diff(left)) > patience) + 1)
        ends = np.append(starts[1:], len(left))
        lengths = np.maximum.reduceat(left, starts) - np.minimum.reduceat(left, starts)
        ahead = np.append(left[starts[1:]] < left[starts[:-1]], False)
        tame[tame] = ~np.repeat(lengths == 0 if alone else ahead & (lengths < BRIEF), ends - starts)
    return tame
