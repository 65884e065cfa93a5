"""Where a run's log goes."""

import os
import time
from itertools import count
from pathlib import Path

FOLDER = Path("runs/logs")


def unused_log(wanted: Path | None, driver: str) -> Path:
    """`wanted`, or a name with the time. A guard that is started again adds a number, and so keeps the first log."""
    path = wanted or FOLDER / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{driver}.mcap"
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))
