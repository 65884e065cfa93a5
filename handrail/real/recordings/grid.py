"""Putting channels of any rate on the grid of the control period, without shifting one against another."""

from itertools import pairwise

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import QUATERNION, Signals, split
from handrail.real.recordings.channel import Channel, Samples, sound_part
from handrail.real.recordings.column_map import ColumnMap
from handrail.real.recordings.contents import FEWEST_STEPS, require_room
from handrail.real.recordings.conventions import turned
from handrail.real.recordings.problems import Problems
from handrail.real.recordings.recording import Recording, Stretch

SLACK = 0.01
"""Periods by which a row may reach past a channel's end. Stamps are rounded."""
SLOW = 2.5
"""Periods between a signal's samples, past which the user is told that it is mostly interpolation."""
SLOWEST = 0.5
"""s between the samples of the fastest signal, past which the unit of time must be wrong."""
BLOCK_ROWS = 8192


def on_grid(source: str, samples: list[Samples], plan: ColumnMap, problems: Problems) -> Recording:
    """It empties `samples`, and lets each channel go as soon as it is on the grid."""
    robot, period = plan.robot, plan.robot.period
    channels = [sound_part(samples.pop(0), period, problems) for _ in range(len(samples))]
    _judge_rates(channels, period, problems)
    origin, seconds = _count_from_zero(channels)
    starts, counts = _stretches(channels, period)
    if not len(counts):
        spans = "; ".join(f"{c.entry.key} {c.times[0]:.2f} to {c.times[-1]:.2f} s" for c in channels)
        found = " ".join(problems.sentences(origin))
        raise UserError(f"there is no time at which it has every channel: {spans}. {found}".strip())
    width = len(robot.command_range.rest)
    require_room(counts.sum() * (width + sum(c.entry.signal.size for c in channels if not c.entry.is_command)))
    bounds = np.append(0, np.cumsum(counts))
    grid = np.repeat(starts, counts) + (np.arange(bounds[-1]) - np.repeat(bounds[:-1], counts)) * period

    signals: Signals = {}
    while channels and not channels[0].entry.is_command:
        name = channels[0].entry.signal.name
        signals[name] = _interpolated(channels.pop(0), grid)
    commands = np.empty((len(grid), width), np.float32)
    parts = split(commands, robot.commands)
    while channels:
        name = channels[0].entry.signal.name
        _average(channels.pop(0), grid, period, parts[name])
    for name, constant in plan.constants.items():
        parts[name][:] = constant
    for entry in plan.entries:
        if entry.must_turn:
            signals[entry.signal.name] = turned(signals[entry.signal.name], signals["orientation"], entry.signal.frame)

    sound = np.logical_and.reduce([np.isfinite(values).all(1) for values in (commands, *signals.values())])
    problems.count(
        "Periods with an orientation of zero length or a number too large, left out", "", origin + grid[~sound]
    )
    stretches = cut(grid, signals, commands, sound, bounds[:-1])
    if not stretches:
        raise UserError(f"nothing in it can be used. {' '.join(problems.sentences(origin))}")
    used = period * sum(stretch.steps for stretch in stretches)
    if used < 0.9 * seconds:
        problems.notes.append(f"Only {used:.1f} s of its {seconds:.1f} s have every channel of the map.")
    return Recording(source, robot, stretches, seconds, [*plan.notes, *problems.sentences(origin)])


def cut(times: Array, signals: Signals, commands: Array, sound: Array, firsts: Array) -> list[Stretch]:
    """The runs of `sound` rows, as views. A new one also begins at each row in `firsts`."""
    edges = np.unique(np.concatenate([[0, len(sound)], firsts, np.flatnonzero(np.diff(sound)) + 1])).astype(int)
    return [
        Stretch(float(times[start]), {name: values[start:end] for name, values in signals.items()}, commands[start:end])
        for start, end in pairwise(edges)
        if sound[start] and end - start >= FEWEST_STEPS
    ]


def _judge_rates(channels: list[Channel], period: float, problems: Problems) -> None:
    waits = {channel.entry.signal.name: channel.wait for channel in channels if not channel.entry.is_command}
    if min(waits.values()) > SLOWEST:
        raise UserError(f"its samples are {min(waits.values()):.3g} s apart. Is the unit of its time right?")
    if slow := [f"{name} every {1000 * wait:.0f} ms" for name, wait in waits.items() if wait > SLOW * period]:
        problems.notes.append(f"Slower than the period of {1000 * period:g} ms, and interpolated: {', '.join(slow)}.")


def _count_from_zero(channels: list[Channel]) -> tuple[float, float]:
    """Returns the first stamp, and the time from it to the last."""
    origin = min(float(channel.times[0]) for channel in channels)
    for channel in channels:
        channel.times[:] -= origin
    return origin, max(float(channel.times[-1]) for channel in channels)


def _spans(channel: Channel, period: float) -> tuple[Array, Array]:
    """From when to when a period may begin, between each two gaps."""
    times, breaks = channel.times, channel.breaks
    firsts, lasts = times[np.append(0, breaks)], times[np.append(breaks - 1, -1)]
    if channel.entry.is_command:  # The last one holds as long as they usually do, and the period must end by then.
        lasts = np.minimum(lasts + channel.wait, np.append(firsts[1:], np.inf)) - period
        lasts[-1] += np.inf if channel.entry.source.latched else 0
    firsts, lasts = firsts - SLACK * period, lasts + SLACK * period
    return firsts[firsts < lasts], lasts[firsts < lasts]


def _stretches(channels: list[Channel], period: float) -> tuple[Array, Array]:
    """The time at which each stretch begins, and its number of periods."""
    firsts, lasts = (np.concatenate(ends) for ends in zip(*(_spans(c, period) for c in channels), strict=True))
    edges = np.concatenate([firsts, lasts])
    order = np.argsort(edges, kind="stable")
    full = np.flatnonzero(np.cumsum(np.where(order < len(firsts), 1, -1)) >= len(channels))
    starts, ends = edges[order[full]] + SLACK * period, edges[order[full + 1]]
    # In step with the commands, so that those sent once a period are not blended with their neighbours.
    if leader := next((channel for channel in channels if channel.entry.is_command), None):
        sent = np.append(leader.times, np.inf)[np.searchsorted(leader.times, starts - SLACK * period)]
        lead = np.where(sent < ends, sent - starts, 0.0)
        starts = starts + lead - period * np.floor(lead / period + SLACK)
    counts = np.floor((ends - starts) / period).astype(int) + 1
    return starts[counts >= FEWEST_STEPS], counts[counts >= FEWEST_STEPS]


def _interpolated(channel: Channel, grid: Array) -> Array:
    times, values = channel.times, channel.values
    result = np.empty((len(grid), values.shape[1]), np.float32)
    with np.errstate(all="ignore"):
        if quaternion := channel.entry.signal.unit == QUATERNION:
            flips = np.einsum("ij,ij->i", values[1:], values[:-1]) < 0
            values[1:][np.cumsum(flips) % 2 == 1] *= -1
        for column in range(values.shape[1]):
            result[:, column] = np.interp(grid, times, values[:, column])
        if quaternion:  # A chord is shorter than its ends. The length that was logged stays, right or wrong.
            lengths = np.linalg.norm(result, axis=1)
            result *= (np.interp(grid, times, np.linalg.norm(values, axis=1)) / np.maximum(lengths, 1e-30))[:, None]
    return result


def _average(channel: Channel, grid: Array, period: float, into: Array) -> None:
    """The mean over each period of a command that holds until the next."""
    times, levels = channel.times, _rates(channel, period) if channel.entry.source.differentiate else channel.values
    for start in range(0, len(grid), BLOCK_ROWS):
        begins = grid[start : start + BLOCK_ROWS]
        low, high = np.searchsorted(times, [begins[0], begins[-1] + period])
        edges = np.unique(np.concatenate([begins, times[low:high], begins[-1:] + period]))
        ends = begins[np.searchsorted(begins, edges[:-1], "right") - 1] + period
        shares = np.maximum(np.minimum(edges[1:], ends) - edges[:-1], 0)[:, None]
        held = np.maximum(np.searchsorted(times, edges[:-1], "right") - 1, 0)
        firsts = np.searchsorted(edges, begins)
        with np.errstate(all="ignore"):
            means = np.add.reduceat(levels[held] * shares, firsts) / np.add.reduceat(shares, firsts)
            into[start : start + BLOCK_ROWS] = means


def _rates(channel: Channel, period: float) -> Array:
    """Each change of a target is spread over the time for which it holds, so the rates add up to it exactly."""
    waits = np.diff(channel.times, append=np.inf)
    waits[np.append(channel.breaks - 1, -1)] = channel.wait or period
    with np.errstate(all="ignore"):
        rates = np.diff(channel.values, axis=0, prepend=channel.values[:1])
        rates[channel.breaks] = 0
        rates /= waits[:, None]
    return rates
