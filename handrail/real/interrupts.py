"""Ctrl-C, SIGTERM and a lost terminal as requests, so that a loop can land a robot or save its work before it ends."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred_interrupts(most: int, echo: float = 0.0) -> Iterator[list[int]]:
    """The signals received so far. After `most` of them, and after the block, they act as usual again.

    A lost terminal counts only as the first, and so does a signal within `echo` seconds of that.
    """
    received: list[int] = []
    first = 0.0
    previous: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        nonlocal first
        if not received:
            first = time.monotonic()
        elif number == signal.SIGHUP or time.monotonic() - first < echo:
            return
        received.append(number)
        if len(received) >= most:
            restore()

    if threading.current_thread() is threading.main_thread():
        hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # As under nohup.
        previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM, *hang_up)}
    try:
        yield received
    finally:
        restore()
