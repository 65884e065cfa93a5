"""The control loop's end of a log. It hands each record to a writer process and never waits for it.

A thread would hold the GIL while the loop needs it, and would die with the loop.
"""

import fcntl
import os
import select
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE
from handrail.formats.processes import module_command
from handrail.real.events import Event, Output, Setup
from handrail.real.logs import pipe
from handrail.real.logs.codec import setup_as_data
from handrail.real.logs.views import Legend

BACKLOG = 4 * MEGABYTE
"""What may wait here when the pipe is full: about 15 s of a flight, for a memory card that pauses."""
RECORD_LIMIT = MEGABYTE
FRAMES_PER_CALL = 8
"""A backlog is worked off a little at a time, so that no call takes long."""
POLL_EVERY = 256
NICENESS = 10


class Recorder:
    """Writes the log `path`, which must not exist. `policy` is a path or `zoo:TASK`. For one thread only."""

    def __init__(self, path: str | Path, setup: Setup, driver: str = "", policy: str | Path | None = None) -> None:
        self.path = Path(path)
        self._offered = self._refused = self._written = self._lost = self._error = 0
        self._backlog: deque[bytes] = deque()
        self._backlog_size = self._clock_offset = 0
        self._closed = self._ended = False
        first = pipe.frame(0, self._now(), opening(setup, driver, policy))

        self._writer = _start_writer(self.path)
        assert self._writer.stdin and self._writer.stdout
        self._pipe, self._progress = self._writer.stdin, self._writer.stdout
        if sys.platform == "linux":
            with suppress(OSError):  # What is in the pipe outlives this process; the backlog does not.
                fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, MEGABYTE)
        for end in (self._pipe, self._progress):
            os.set_blocking(end.fileno(), False)
        self._queue(first)
        self._push()

    @property
    def writer_pid(self) -> int:
        return self._writer.pid

    def record(self, event: Event, output: Output) -> None:
        """Never blocks and never raises. What cannot be kept is counted in `dropped`."""
        index, self._offered = self._offered, self._offered + 1
        try:
            frame = pipe.frame(index, self._now(), (event, output))
        except Exception:  # Whatever pickle makes of it, control goes on.
            frame = b""
        if self._closed or self._ended or not 0 < len(frame) <= min(RECORD_LIMIT, BACKLOG - self._backlog_size):
            self._refused += 1
        else:
            self._queue(frame)
        self._push()
        if index % POLL_EVERY == 0:
            self._poll()

    @property
    def dropped(self) -> int:
        """Records that will never be in the file. The writer's own losses show here within a second."""
        self._poll()
        return self._offered - self._written if self._ended else self._refused + self._lost

    @property
    def problem(self) -> str | None:
        dropped = self.dropped
        if self._error:
            cause = f"cannot be written: {os.strerror(self._error)}"
        elif self._ended and (not self._closed or self._writer.poll()):
            cause = "its writer has died"
        elif self._closed and not self._ended:
            cause = "its writer is blocked, and will finish the file when it can"
        elif self._backlog_size > BACKLOG // 2:
            cause = "its writer is blocked or too slow"
        elif dropped:
            cause = "has gaps"
        else:
            return None
        return f"{self.path}: {cause}; {dropped} records dropped"

    def close(self, timeout: float = 5.0) -> None:
        """Wait up to `timeout` s for the file to be finished. A writer that needs longer goes on alone."""
        if self._closed:
            return
        deadline, goodbye = time.monotonic() + timeout, pipe.frame(self._offered, self._now())
        self._queue(goodbye)
        self._push()
        while self._backlog and not self._ended and (left := deadline - time.monotonic()) > 0:
            select.select([], [self._pipe], [], min(left, 0.1))
            self._push()
            self._poll()
        self._refused += max(0, len(self._backlog) - 1)
        self._closed = True
        self._backlog.clear()
        self._pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._writer.wait(max(0.0, deadline - time.monotonic()))
        self._poll()

    def _now(self) -> int:
        """The wall clock, less any step backward that it has made."""
        steady = time.monotonic_ns()
        self._clock_offset = max(self._clock_offset, time.time_ns() - steady)
        return steady + self._clock_offset

    def _queue(self, frame: bytes) -> None:
        self._backlog.append(frame)
        self._backlog_size += len(frame)

    def _push(self) -> None:
        for _ in range(min(len(self._backlog), FRAMES_PER_CALL)):
            try:
                count = os.write(self._pipe.fileno(), self._backlog[0])
            except OSError:  # The pipe is full, or the writer is dead, which `_poll` finds out.
                return
            self._backlog_size -= count
            if rest := self._backlog.popleft()[count:]:
                self._backlog.appendleft(rest)
                return

    def _poll(self) -> None:
        # Each report is written in one piece, so a read never splits one.
        with suppress(OSError):
            while not self._ended:
                if reports := os.read(self._progress.fileno(), 64 * pipe.PROGRESS.size):
                    self._written, self._lost, self._error = pipe.PROGRESS.unpack(reports[-pipe.PROGRESS.size :])
                else:
                    self._ended = True
                    self._progress.close()


def opening(setup: Setup, driver: str, policy: str | Path | None) -> pipe.Opening:
    robot = setup.robot
    legend = Legend((*robot.signals, *robot.optional_signals, *setup.goals), robot.commands, robot.frame)
    facts = {"driver": driver, "setup": setup_as_data(setup)}
    return pipe.Opening(facts, legend, None if policy is None else str(policy))


def create(path: Path) -> BinaryIO:
    try:
        with suppress(FileExistsError):  # A file in a folder's place: `open` says so more clearly.
            path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("xb")
    except FileExistsError:
        raise UserError(f"{path}: exists already, and a log is never overwritten. Choose another name") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be created: {error.strerror}") from None


def _start_writer(path: Path) -> subprocess.Popen[bytes]:
    with ExitStack() as stack:
        log = stack.enter_context(create(path))
        try:
            files = log.fileno(), stack.enter_context(tempfile.TemporaryFile(dir=path.parent)).fileno()
            writer = subprocess.Popen(
                [*module_command("handrail.real.logs.writer"), *map(str, files)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=files,
                start_new_session=True,  # Out of reach of Ctrl-C, and of whatever kills the guard's process group.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        except OSError as error:
            path.unlink()
            raise UserError(f"{path}: its writer cannot be started: {error.strerror}") from None
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, writer.pid, NICENESS)
        if sys.platform == "linux":  # It then never preempts the guard on waking, nor inherits a real-time priority.
            os.sched_setscheduler(writer.pid, os.SCHED_BATCH, os.sched_param(0))
    return writer
