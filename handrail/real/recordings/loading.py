"""Opening a recording of any kind."""

from collections.abc import Callable
from pathlib import Path

from mcap.writer import MCAP0_MAGIC

from handrail.formats.errors import UserError, naming
from handrail.real.recordings.bag import MAGICS
from handrail.real.recordings.column_map import read_column_map
from handrail.real.recordings.from_bag import read_bag
from handrail.real.recordings.from_csv import read_csv
from handrail.real.recordings.from_log import read_log
from handrail.real.recordings.grid import on_grid
from handrail.real.recordings.problems import Problems
from handrail.real.recordings.recording import Recording
from handrail.real.recordings.template import map_template
from handrail.robots.robot import Robot

__all__ = ["map_template", "read_recording"]

HOW_TO_MAP = "Give --robot and --map. `handrail identify --robot ROBOT --write-map FILE` writes a map to edit"
OTHERS = {
    b"#ROSBAG V": "a ROS 1 bag. `rosbags-convert` makes a ROS 2 bag of it",
    b"ULog": "a PX4 ULog. Export it as one CSV file",
    b"PK\3\4": "a spreadsheet or a ZIP archive. Save it as CSV, or unpack it",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"rosbag2_bagfile_information": "a bag's description. Name the folder that it is in",
}
"""How files begin that are taken for recordings, and are none that we read."""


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
        with naming(path):
            head = _head(path)
        # An MCAP file names the library that wrote it within its first bytes.
        if head.startswith(MCAP0_MAGIC) and b"\0\0\0handrail" in head:
            recording = read_log(path, robot, advance)
        elif robot is None or column_map is None:
            raise UserError(
                f"{path}: no Handrail log. A bag or a CSV file needs a robot and a column map. {HOW_TO_MAP}"
            )
        else:
            plan, problems = read_column_map(column_map, robot), Problems()
            read = read_bag if path.is_dir() or head.startswith(MAGICS) else read_csv
            with naming(path):
                recording = on_grid(str(path), read(path, plan, problems, advance), plan, problems)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    advance(1.0)
    return recording


def _head(path: Path) -> bytes:
    """The first bytes of a file, and none of a folder."""
    if path.is_dir():
        return b""
    if path.exists() and not path.is_file():
        raise UserError("neither a file nor a bag's folder")
    with path.open("rb") as file:
        head = file.read(64)
    if not head:
        raise UserError("empty")
    for start, cause in OTHERS.items():
        if head.startswith(start):
            raise UserError(cause)
    return head
