"""Finding a robot's signals and commands among a data set's columns, by name and never by position alone."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from handrail.data_sets import keys
from handrail.data_sets.episode import PER_JOINT, Episode, Layout, Recording
from handrail.data_sets.info import Feature
from handrail.data_sets.reader import DataSet, Stored
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import QUATERNION, Signal
from handrail.formats.text import some
from handrail.robots.articulated.robot import Articulated
from handrail.robots.robot import Robot

SUFFIXES = {
    "joint_positions": "pos",
    "joint_velocities": "vel",
    "joint_targets": "pos",
    "joint_rates": "vel",
    "joint_stiffness": "kp",
    "joint_damping": "kd",
}
"""LeRobot calls a joint's numbers `JOINT.pos`, `JOINT.vel` and so on."""
RATE_TOLERANCE = 0.005
"""LeRobot's rates are whole numbers, so 1/30 s may be written 0.0333."""
SLACK = 0.5
"""rad by which a joint may be past its range, before its numbers are taken to be in another unit."""

Place = tuple[str, int]
"""A feature, and an index into it."""


def match(data: DataSet, robot: Robot, goals: Sequence[Signal], needed: Collection[str]) -> Recording:
    """Its episodes, with all the robot's signals and `goals` that it has. The `needed` ones must be among them."""
    wanted, info = Layout.of(robot, goals), data.info
    problems = info.layout.misfits(wanted) if info.layout else []
    if not problems and abs(info.fps * robot.period - 1) > RATE_TOLERANCE:
        problems.append(f"it has {info.fps:g} frames a second, and {robot.name!r} runs at {1 / robot.period:g}")
    if problems:
        raise UserError("; ".join(problems))

    observed, acted = _Shelf(info.features, "observation", wanted), _Shelf(info.features, keys.ACTION, wanted)
    places = {signal.name: observed.find(signal) for signal in (*wanted.signals, *wanted.goals)}
    lacking = [observed.lacks([s for s in (*wanted.signals, *goals) if s.name in needed]), acted.lacks(robot.commands)]
    if any(lacking):
        raise UserError("; ".join(filter(None, lacking)))
    found = {name: where for name, where in places.items() if where}
    commands = [place for part in robot.commands for place in acted.find(part)]
    episodes = [_episode(stored, found, commands, robot, trusted=bool(info.layout)) for stored in data.episodes]
    layout = replace(
        wanted,
        task=info.layout.task if info.layout else "",
        signals=tuple(signal for signal in wanted.signals if signal.name in found),
        goals=tuple(signal for signal in wanted.goals if signal.name in found),
    )
    if not info.layout:
        for episode in episodes:
            _require_units(episode, layout, robot)
    return Recording(layout, episodes, data.problems)


class _Shelf:
    """The numbers of the features of one group, such as `observation.*`, under every name that they answer to."""

    def __init__(self, features: Mapping[str, Feature], group: str, layout: Layout) -> None:
        self._group, self._layout = group, layout
        self._features = {key: each for key, each in features.items() if key.split(".")[0] == group and each.is_vector}
        self._places: dict[str, set[Place]] = defaultdict(set)
        for key, feature in self._features.items():
            for index, name in enumerate(feature.names):
                self._places[name].add((key, index))
                self._places[f"{key.rpartition('.')[2]}.{name}"].add((key, index))

    def find(self, signal: Signal) -> list[Place]:
        """Empty unless all of its numbers are there."""
        options = self._options(signal)
        for label, places in options.items():
            if len(places) > 1:
                raise UserError(f"{label} could be {' or '.join(f'{key}[{index}]' for key, index in sorted(places))}")
        return [min(places) for places in options.values()] if all(options.values()) else []

    def lacks(self, signals: Sequence[Signal]) -> str:
        """What is missing of these and what there is instead, or nothing."""
        missing = []
        for signal in signals:
            if absent := [label for label, places in self._options(signal).items() if not places]:
                whole = len(absent) == signal.size > 1
                missing.append(f"{signal.name} (as {some(absent, 4)})" if whole else some(absent, 4))
        there = [f"{key} ({some(each.names, 12) or 'no names'})" for key, each in self._features.items()]
        return f"its {self._group} lacks {', '.join(missing)}, and has {some(there, 8) or 'nothing'}" * bool(missing)

    def _options(self, signal: Signal) -> dict[str, set[Place]]:
        options = {label: set(self._places.get(label, ())) for label in self._layout.labels(signal)}
        if signal.frame == PER_JOINT and signal.name in SUFFIXES:
            for places, joint in zip(options.values(), self._layout.joints, strict=True):
                places |= self._places.get(f"{joint}.{SUFFIXES[signal.name]}", set())
        whole = self._features.get(key := f"{self._group}.{signal.name}")
        # Joints and the parts of a quaternion come in many orders, so they need their names.
        has_order = signal.frame != PER_JOINT and signal.unit != QUATERNION
        if whole and whole.shape == signal.shape and has_order and (not whole.names or signal.size == 1):
            for index, places in enumerate(options.values()):
                places.add((key, index))
        return options


def _episode(
    stored: Stored, signals: Mapping[str, list[Place]], commands: list[Place], robot: Robot, trusted: bool
) -> Episode:
    """What another program calls a reward is not that of a task here, so only its successes are kept."""
    entry, columns = stored
    sent, observed = _gather(columns, commands), {key for places in signals.values() for key, _ in places}
    # LeRobot itself keeps nothing after the last action, and there its learners repeat the last observation too.
    longer = {key: np.vstack([columns[key], _row(entry.get(keys.FINAL + key), columns[key][-1])]) for key in observed}

    def flags(key: str) -> Array:
        return columns[key][:, 0] > 0 if key in columns else np.zeros(len(sent), bool)

    outcomes = {
        name: flags(key) if name in ("success", "failed") else columns[key][:, 0]
        for name, key in keys.OUTCOMES.items()
        if key in columns and (trusted or name == "success")
    }
    rest = np.array(robot.command_range.rest, np.float32)
    return Episode(
        signals={name: _gather(longer, places) for name, places in signals.items()},
        commands=sent,
        previous=_row(entry.get(keys.PREVIOUS) if trusted else None, rest),
        outcomes=outcomes,
        manual=flags(keys.MANUAL),
        corrected=flags(keys.CORRECTED),
        success=entry.get(keys.SUCCESS),
        instruction=stored.instruction,
    )


def _gather(columns: Mapping[str, Array], places: Sequence[Place]) -> Array:
    return np.stack([columns[key][:, index] for key, index in places], -1)


def _row(values: Any, otherwise: Array) -> Array:
    fits = isinstance(values, list) and len(values) == len(otherwise) and all(isinstance(x, float) for x in values)
    return np.array(values, np.float32) if fits else otherwise


def _require_units(episode: Episode, layout: Layout, robot: Robot) -> None:
    """LeRobot states no units, and many of its arms record degrees or percent."""
    if isinstance(robot, Articulated) and "joint_positions" in episode.signals:
        positions = episode.signals["joint_positions"].T
        for joint, values, (low, high) in zip(layout.joints, positions, robot.per_joint("range"), strict=True):
            if len(wrong := values[(values < low - SLACK) | (values > high + SLACK)]):
                raise UserError(
                    f"the joint {joint} is at {wrong[abs(wrong).argmax()]:.4g}, and its range is {low:.3g} to "
                    f"{high:.3g}. Convert degrees or percent to rad"
                )
