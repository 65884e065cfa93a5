"""The episodes of a data set or a log, for a given robot."""

from collections.abc import Collection, Sequence
from pathlib import Path

from handrail.data_sets import keys
from handrail.data_sets.episode import Layout, Recording
from handrail.data_sets.from_log import read_log
from handrail.data_sets.info import is_data_set
from handrail.data_sets.matching import match
from handrail.data_sets.reader import DataSet
from handrail.formats.errors import UserError, naming
from handrail.formats.signals import Signal
from handrail.robots.robot import Robot


def load(path: Path, robot: Robot, goals: Sequence[Signal], needed: Collection[str]) -> Recording:
    """At least one episode of this robot. Each has those of its signals and `goals` that are named in `needed`."""
    if not is_data_set(path):
        if path.is_dir():
            raise UserError(f"{path}: not a LeRobot data set, which has {keys.INFO}, nor a log, which is one file")
        return _from_log(path, Layout.of(robot, goals), needed)
    return matched(DataSet(path), robot, goals, needed)


def matched(data: DataSet, robot: Robot, goals: Sequence[Signal], needed: Collection[str]) -> Recording:
    if not data.episodes:
        raise UserError(" ".join([f"{data.folder}: it has no whole episode.", *data.problems[:3]]))
    with naming(data.folder):
        return match(data, robot, goals, needed)


def _from_log(path: Path, wanted: Layout, needed: Collection[str]) -> Recording:
    recording = read_log(path).recording
    problems, there = recording.layout.misfits(wanted), recording.episodes[0].signals
    if missing := [s.name for s in (*wanted.signals, *wanted.goals) if s.name in needed and s.name not in there]:
        problems.append(f"it lacks {', '.join(missing)}, and has {', '.join(there)}")
    if problems:
        raise UserError(f"{path}: {'; '.join(problems)}")
    return recording
