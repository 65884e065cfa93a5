"""Jobs for the pool's tests. A worker imports this, so it is kept free of torch."""

import os
import signal
import time
from pathlib import Path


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


def lingers(mark, advance):
    Path(mark).write_text(f"{os.getpid()}\n")
    time.sleep(120)
