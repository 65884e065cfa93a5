"""Keeps a stalled terminal from stalling a node."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STDERR, DRAIN_SECONDS = 2, 1.0


@contextmanager
def lossy_stderr() -> Iterator[None]:
    """Within the block, what the terminal is too slow for is dropped. This also covers ROS's C libraries."""
    sys.stderr.flush()
    terminal, (reading, writing) = os.dup(STDERR), os.pipe()
    os.set_blocking(writing, False)
    os.dup2(writing, STDERR)
    os.close(writing)

    def forward() -> None:
        while text := os.read(reading, 4096):
            with suppress(OSError):
                os.write(terminal, text)

    forwarder = threading.Thread(target=forward, daemon=True)
    forwarder.start()
    try:
        yield
    finally:
        os.dup2(terminal, STDERR)
        forwarder.join(DRAIN_SECONDS)
