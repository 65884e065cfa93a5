"""Starting one of our modules as a process of its own, and how many cores there are for it."""

import os
import sys
from pathlib import Path


def module_command(module: str) -> list[str]:
    """Like `python -m`, which would let a user's signal.py or yaml.py in the current folder replace the real one.

    `python -P` does the same from Python 3.11 on, but robots have 3.10.
    """
    home = str(Path(__file__).parents[2])
    path = f"import sys; sys.path = [*filter(None, sys.path), {home!a}]"
    run = "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", f"{path}; {run}", module]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
