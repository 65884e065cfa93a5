"""The learner's process, as its parent sees it."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from handrail.formats.processes import module_command

MOST_STARTS, NICENESS = 4, 19


class LearnerProcess:
    """It gets only the processor time that nothing else wants. If it dies it is started again, a few times."""

    def __init__(self, folder: Path) -> None:
        self._command, self.deaths = [*module_command("handrail.policies.adapt.learner"), str(folder)], 0
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "LearnerProcess":
        self._start()
        return self

    def __exit__(self, *details: object) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def tend(self) -> str | None:
        """What has happened to it since the last call, if anything."""
        if self._process is None or self._process.poll() is None:
            return None
        self._process, self.deaths = None, self.deaths + 1
        if self.deaths >= MOST_STARTS:
            return "The learner has ended too often. The robot goes on with its last weights."
        self._start()
        return "The learner ended. A new one goes on from the stored episodes."

    def _start(self) -> None:
        # Its own process group keeps Ctrl-C from it.
        self._process = subprocess.Popen(self._command, stdout=2, process_group=0)
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, NICENESS)
