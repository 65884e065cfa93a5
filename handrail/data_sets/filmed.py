"""The episodes of a data set together with their pictures and sentences, for cloning."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handrail.data_sets import keys
from handrail.data_sets.episode import Episode
from handrail.data_sets.info import TEXT_LIMIT, is_data_set, parse_object
from handrail.data_sets.loading import matched
from handrail.data_sets.reader import DataSet, Stored
from handrail.data_sets.videos import camera_key, read_pictures
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import read_text
from handrail.robots.robot import Robot


class Filmed(NamedTuple):
    episode: Episode
    data: DataSet
    stored: Stored
    cameras: Sequence[str]

    def pictures(self, frames: Array) -> dict[str, Array]:
        """(frames, height, width, 3) by camera. They are read when they are needed, since they are large."""
        return {name: np.stack(read_pictures(self.data, self.stored, name, frames)) for name in self.cameras}


def load_filmed(
    folder: Path, robot: Robot, needed: Collection[str], cameras: Sequence[str]
) -> tuple[list[Filmed], list[str]]:
    """At least one episode, and what is wrong with the files."""
    if not is_data_set(folder):
        raise UserError(f"{folder}: not a LeRobot data set, which has {keys.INFO}")
    data = DataSet(folder)
    _require_statistics(data, [camera_key(data, camera) for camera in cameras])
    recording = matched(data, robot, (), needed)
    if silent := [each.entry["episode_index"] for each in data.episodes if not each.instruction.strip()]:
        raise UserError(f"{folder}: episode {silent[0]} has no instruction under `tasks`")
    return [
        Filmed(each, data, stored, cameras) for each, stored in zip(recording.episodes, data.episodes, strict=True)
    ], recording.problems


def _require_statistics(data: DataSet, cameras: Sequence[str]) -> None:
    """Handrail scales by the robot's limits. But statistics under other names mean that the files are of two sets."""
    if not (path := data.folder / keys.STATISTICS).exists():  # A data set of v2.1 need have none.
        return
    found = parse_object(read_text(path, TEXT_LIMIT), str(path))
    expected = [key for key in (keys.ACTION, keys.STATE, *cameras) if key in data.info.features]
    if not found.keys() >= set(expected):
        names = ", ".join(name[:60] for name in list(found)[:30]) or "none"
        raise UserError(f"{path}: expected statistics for {', '.join(expected)}, and found {names}")
