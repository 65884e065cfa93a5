"""Workers that are processes on this machine. Run as a module, this is one."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

from handrail.evaluation.pool import WorkerLostError
from handrail.evaluation.pool.worker import answer, result_in
from handrail.formats.processes import module_command


class Processes:
    far = False

    def hire(self) -> "Process":
        return Process()

    def close(self) -> None:
        pass


class Process:
    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="handrail-", ignore_cleanup_errors=True)
        """Its temporary files, which it cannot remove itself once it is killed."""
        # In a session of its own, Ctrl-C does not reach it.
        self._process = subprocess.Popen(
            module_command(__name__),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": self._scratch.name},
            start_new_session=True,
        )

    def prepare(self, module: str) -> None:
        self._ask(module.encode())

    def do(self, packed: bytes) -> Any:
        return result_in(self._ask(packed))

    def dismiss(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # This closes its pipes, and waits for it.
            pass
        self._scratch.cleanup()

    def _ask(self, message: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        try:
            _send(message, self._process.stdin)
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._process.kill()
            status = self._process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise WorkerLostError(f"a worker's process ended ({cause})") from None


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _listen(messages: SimpleQueue[bytes]) -> None:
    """The worker ends when its input does, even in the middle of a job. So it outlives no pool that was killed."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _work() -> None:
    answers, messages = os.fdopen(os.dup(1), "wb"), SimpleQueue[bytes]()
    os.dup2(2, 1)  # Whatever a library prints must not pass for an answer.
    Thread(target=_listen, args=(messages,), daemon=True).start()
    import_module(messages.get().decode())
    _send(b"", answers)
    while True:
        _send(answer(messages.get()), answers)


if __name__ == "__main__":
    try:
        _work()
    finally:
        os._exit(1)  # Python cannot shut down while a thread reads its standard input.
