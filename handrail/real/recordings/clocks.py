"""Which time a bag's sample is given: when it arrived at the recorder, or the stamp in its header."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.real.recordings.channel import FARTHEST, Samples
from handrail.real.recordings.problems import Problems

WINDOW = 5.0
"""s over which a topic's usual latency is judged, so that its clock may drift."""
STEP = 0.02
"""s by which that latency may change from one window to the next. More, and a clock has stepped."""
APART = 1.0
"""s between stamp and arrival that are no latency any more."""
PACE = 0.02
"""Clocks that run apart by this share are not both in real time."""


def choose_times(mode: str, samples: list[Samples], stamps: list[Array], problems: Problems) -> None:
    """The samples come with their arrival times. `stamps` are those in their headers, zero where there is none."""
    pairs = list(zip(samples, stamps, strict=True))
    stamped = [(each, own) for each, own in pairs if len(own) > 1 and np.median(np.diff(own)) > 0]
    if mode == "header":
        _by_header(stamped, [each for each in samples if all(each is not other for other, _ in stamped)], problems)
        return
    odd = []
    for each, own in stamped:
        if abs((pace := _pace(each.times, own)) - 1) > PACE:
            odd.append(pace)
        elif mode == "auto" and not each.entry.is_command:
            each.times[:] = _steadied(each.times, own)
    if odd:
        problems.notes.append(
            f"Header stamps run at {odd[0]:.2f} times the recorder's clock. A simulation needs `stamps: header`."
        )


def _by_header(stamped: list[tuple[Samples, Array]], bare: list[Samples], problems: Problems) -> None:
    if not stamped:
        raise UserError("`stamps: header`, but no topic in the map has stamps that advance. Use `stamps: auto`")
    if names := ", ".join(each.entry.key for each in bare):
        apart = max(abs(np.median(each.times - own)) for each, own in stamped)
        if apart > APART:
            raise UserError(
                f"`stamps: header`, but {names} has no stamps, and the recorder's clock is {apart:.3g} s from the "
                "headers'. Use `stamps: auto`"
            )
        problems.notes.append(f"Without header stamps, and so timed by arrival: {names}.")
    for each, own in stamped:
        each.times[:] = own


def _pace(arrivals: Array, stamps: Array) -> float:
    """Over spans that are long against jitter, and short enough that most hold no step of a clock."""
    span = max(1, len(arrivals) // 5)
    elapsed = np.median(arrivals[span:] - arrivals[:-span])
    return float(np.median(stamps[span:] - stamps[:-span]) / elapsed) if elapsed > APART / 2 else 1.0


def _steadied(arrivals: Array, stamps: Array) -> Array:
    """The stamps plus the topic's usual latency: on the recorder's clock, without the jitter of delivery."""
    rows, latency = np.arange(len(stamps)), arrivals - stamps
    windows = np.array_split(rows, max(1, round(len(rows) * min(np.median(np.diff(stamps)) / WINDOW, 0.1))))
    middles = [window.mean() for window in windows]
    usual = np.array([np.median(latency[window]) for window in windows])
    expected = np.interp(rows, middles, usual)
    times = np.where(abs(latency - expected) > APART, arrivals - 2 * FARTHEST, stamps + expected)
    stepped = np.pad(abs(np.diff(usual)) > STEP, 1, mode="edge" if len(usual) > 1 else "constant")
    times = np.where(stepped[np.searchsorted(middles, rows)] | (stamps == 0), arrivals, times)
    repeated = np.append(False, (np.diff(stamps) == 0) & (stamps[1:] != 0))
    return times[np.maximum.accumulate(np.where(repeated, 0, rows))]
