"""Jobs for the pool's tests. A worker imports this, so it is kept free of torch."""

import os
import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

KEPT = []


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def where(advance):
    print("A library's chatter", flush=True)
    advance(1.0)
    return os.getpid()


def fails_away_from(home, how, mark, advance):
    Path(mark).touch()
    if os.getpid() == home:
        return "done"
    if how == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    raise MemoryError("too little")


def keeps_a_folder(advance):
    """Until its process ends, as SUMO's converted maps do."""
    KEPT.append(TemporaryDirectory())
    return Path(KEPT[-1].name)


def lingers(mark, advance):
    Path(mark).write_text(f"{os.getpid()}\n")
    time.sleep(120)
