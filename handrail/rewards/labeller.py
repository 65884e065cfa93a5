"""The labeller's process, as its parent sees it."""

import os
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from threading import Lock
from typing import Any, Protocol

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import RunError, UserError
from handrail.formats.processes import module_command, usable_cores
from handrail.formats.reward_file import RewardSettings
from handrail.sim.cameras.shot import Shot

WORKER = module_command("handrail.rewards.worker")


class Labelling(Protocol):
    def submit(self, shots: Sequence[Shot], threads: int = 1) -> Future[Array]:
        """It returns at once. The labels are (shots, columns), and may come late, out of order, or not at all."""


class Labeller:
    """A thread does all the waiting. A process that has died or hangs is replaced when the next batch comes."""

    def __init__(self, settings: RewardSettings, model: Any) -> None:
        self._opening, self._patience, self._has_answered = (settings, model), settings.labels.patience, False
        self._thread, self._lock, self._closed = ThreadPoolExecutor(1), Lock(), False
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def __enter__(self) -> "Labeller":
        return self

    def __exit__(self, *details: object) -> None:
        self._closed = True
        self._stop()
        self._thread.shutdown(cancel_futures=True)

    def submit(self, shots: Sequence[Shot], threads: int = 1) -> Future[Array]:
        return self._thread.submit(self._label, list(shots), threads)

    def _label(self, shots: list[Shot], threads: int) -> Array:
        try:
            if child := self._child:
                connection = child[1]
            else:
                self._ask(connection := self._start(), self._opening)
            labels, self._has_answered = self._ask(connection, (shots, threads)), True
            return labels
        except (EOFError, OSError) as error:
            self._stop()
            cause = f"gave no answer in {self._patience:g} s" if isinstance(error, TimeoutError) else "has ended"
            raise RunError(f"the labeller's process {cause}") from None

    def _ask(self, connection: Connection, message: object) -> Array:
        connection.send(message)
        # A first download takes as long as it takes.
        if not connection.poll(self._patience if self._has_answered else None):
            raise TimeoutError
        if isinstance(answer := connection.recv(), UserError | RunError):
            self._stop()
            raise answer
        return answer

    def _start(self) -> Connection:
        ours, theirs = Pipe()
        with self._lock, theirs:
            if self._closed:
                raise EOFError
            # Its own process group keeps Ctrl-C from it. The variables keep its idle threads from crowding others.
            process = subprocess.Popen(
                [*WORKER, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env={"LP_NUM_THREADS": "0", "OMP_WAIT_POLICY": "PASSIVE", **os.environ},
            )
            self._child = process, ours
        return ours

    def _stop(self) -> None:
        with self._lock:
            if self._child:
                self._child[0].kill()
                self._child[0].wait()
            self._child = None


def label_all(
    labeller: Labelling, shots: Sequence[Shot], batch: int, advance: Callable[[float], None] = lambda share: None
) -> Array:
    """It waits, so the model may use every core."""
    parts, cores = [], usable_cores()
    for first in range(0, len(shots), batch):
        parts.append(labeller.submit(shots[first : first + batch], cores).result())
        advance(len(parts[-1]) / len(shots))
    return np.concatenate(parts)
