"""Opening a recording of any kind."""

from collections.abc import Callable
from pathlib import Path

from mcap.writer import MCAP0_MAGIC

from handrail.formats.errors import UserError
from handrail.real.recordings.column_map import read_column_map
from handrail.real.recordings.from_csv import read_csv
from handrail.real.recordings.from_log import read_log
from handrail.real.recordings.grid import on_grid
from handrail.real.recordings.problems import Problems
from handrail.real.recordings.recording import Recording
from handrail.real.recordings.template import map_template
from handrail.robots.robot import Robot
from handrail.robots.robot_file import naming

__all__ = ["map_template", "read_recording"]

HOW_TO_MAP = "Give --robot and --map. `handrail identify --robot ROBOT --write-map FILE` writes a map to edit"


def read_recording(
    path: Path,
    robot: Robot | None = None,
    column_map: Path | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Recording:
    """A Handrail log, a ROS 2 bag or a CSV file, told apart by content. A log needs no robot, and ignores the map.

    `advance` is told the share of the file that has been read so far, from 0 to 1.
    """
    try:
        if _is_log(path):
            recording = read_log(path, robot, advance)
        elif robot is None or column_map is None:
            raise UserError(
                f"{path}: no Handrail log. A bag or a CSV file needs a robot and a column map. {HOW_TO_MAP}"
            )
        else:
            plan, problems = read_column_map(column_map, robot), Problems()
            with naming(path):
                recording = on_grid(str(path), read_csv(path, plan, problems, advance), plan, problems)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    advance(1.0)
    return recording


def _is_log(path: Path) -> bool:
    """An MCAP file names the library that wrote it within its first bytes."""
    if path.is_dir():
        return False
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: neither a file nor a bag's folder")
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise UserError(f"{path}: empty")
    return head.startswith(MCAP0_MAGIC) and b"\0\0\0handrail" in head
