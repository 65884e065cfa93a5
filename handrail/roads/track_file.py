"""Reading the centre-line CSV files of F1TENTH and of TUM's race-track database."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from handrail.formats.errors import UserError, naming
from handrail.formats.table import read_columns
from handrail.roads.track import Track, track_from

COLUMNS = ("x_m", "y_m", "w_tr_right_m", "w_tr_left_m")
WIDEST, FARTHEST = 10.0, 10_000.0
"""m from the centre line to a wall, and from the origin. Farther out, single precision loses millimetres."""
LONGEST_GAP = 3.0
"""The way from the last row back to the first may be this many times the longest step between rows."""


def read_track(path: Path) -> Track:
    rows, lines = read_columns(path, COLUMNS)
    low, high = (-FARTHEST, -FARTHEST, 0.0, 0.0), (FARTHEST, FARTHEST, WIDEST, WIDEST)
    for row, column in np.argwhere((rows < low) | (rows > high))[:1]:
        where = f"{path}: line {lines[row]}, column {COLUMNS[column]}"
        raise UserError(f"{where}: must be {low[column]:g} to {high[column]:g} m, not {rows[row, column]:g}")
    if len(rows) < 3:
        raise UserError(f"{path}: a track needs at least 3 rows, and this has {len(rows)}")
    *steps, gap = np.hypot(*(np.roll(rows[:, :2], -1, 0) - rows[:, :2]).T)
    if gap > max(LONGEST_GAP * max(steps), rows[0, 2:].sum()):
        raise UserError(f"{path}: line {lines[-1]}: the track is not closed: it ends {gap:.3g} m from its start")
    with naming(path):
        return track_from(path.stem, rows[:, :2], rows[:, 2], rows[:, 3])


def read_tracks(paths: Sequence[Path]) -> tuple[list[Track], list[str]]:
    """The tracks in these files and under these folders, and a message for each file that is refused."""
    tracks, refused = [], []
    for path in paths:
        files = sorted(filter(_may_be_a_track, path.rglob("*"))) if path.is_dir() else [path]
        if not files:
            raise UserError(f"{path}: no .csv file in this folder")
        for file in files:
            try:
                tracks.append(read_track(file))
            except UserError as error:
                refused.append(str(error))
    return tracks, refused


def _may_be_a_track(path: Path) -> bool:
    """F1TENTH's folders keep a racing line, which has no widths, beside each centre line."""
    return path.suffix.lower() == ".csv" and "raceline" not in path.stem.lower() and not path.name.startswith(".")
