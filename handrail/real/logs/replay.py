"""One pass over a log: its story, its curves, and whether the guard and the policy still do what it says."""

from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from handrail.formats.errors import UserError, naming
from handrail.real.logs.reader import Log
from handrail.real.logs.rerun import GuardRerun, PolicyRerun
from handrail.real.logs.story import Story
from handrail.real.logs.summary import describe
from handrail.real.logs.traces import Traces
from handrail.real.policy_file import PolicyFile

AGREES, DIFFERS, INCONCLUSIVE = "agrees", "differs", "inconclusive"


class Replay:
    """`policy` is a path or `zoo:TASK`, to run in place of the policy in the log."""

    def __init__(self, path: str | Path, policy: str | None = None) -> None:
        log = self.log = Log(path)
        self.story, self.traces, self._notes = Story(log.setup), Traces(log.setup), list[str]()
        with naming(path):
            self._guard = GuardRerun(log.setup)
        self._file = self._load(policy)
        if self._file and self._file.metadata.horizon:
            self._file = None
            self._notes.append("The policy was not run again: it plans from pictures, which a log does not hold.")
        self._policy = PolicyRerun(self._file)

    def run(self, progress: Callable[[float], object] = lambda _: None) -> None:
        """`progress` is told now and then what share of the file has been read."""
        for record in self.log.records():
            self.story.take(record)
            seconds = self.story.seconds
            self.traces.take(seconds, record, self.story.worst)
            self._guard.take(seconds, record)
            self._policy.take(seconds, record)
            if record.number % 1000 == 0:
                progress(self.log.share_read)

    @property
    def verdict(self) -> str:
        if self._guard.different_before_gap or self._policy.tally.different:
            return DIFFERS
        return INCONCLUSIVE if self._guard.tally.different or not self.log.count else AGREES

    def summary(self) -> dict[str, Any]:
        """What `--json` prints, and what the report is made of."""
        return {
            "verdict": self.verdict,
            "guard": asdict(self._guard.tally),
            "policy_steps": asdict(self._policy.tally),
            "notes": self._all_notes(),
            **describe(self.log, self.story),
        }

    def _load(self, choice: str | None) -> PolicyFile | None:
        logged = self.log.policy
        if choice is not None:
            file = PolicyFile(choice)
            if logged and logged.sha256 not in (None, file.sha256):
                self._notes.append(f"{choice} is not the policy that was logged, {logged.source}.")
            return file
        cause = "the log holds none"
        if self.log.policy_content is not None:
            try:
                return PolicyFile("the copy in the log", self.log.policy_content)
            except UserError as error:
                cause = str(error)
        self._notes.append(f"The policy was not run again ({cause}). Give it with --policy FILE.")
        return None

    def _all_notes(self) -> list[str]:
        notes, steps = list(self._notes), self._policy.tally
        if not self.log.count:
            notes.append("The log holds no records, so there was nothing to compare.")
        if self.log.version != version("handrail"):
            notes.append(
                f"Handrail {self.log.version} wrote this log, and this is {version('handrail')}. "
                "The guard may have changed between them."
            )
        if self._guard.after_gap:
            notes.append(
                "The guard's replay is exact only up to the first gap. After it, the guard lacks events that it had "
                "at the time, so a difference proves nothing."
            )
        if other := self._policy.other_policy:
            notes.append(
                f"{other.source} ({other.sha256[:12]}) answered in this log, and is not the policy that was run."
            )
        if steps.unchecked and self._file:
            notes.append(
                f"{steps.unchecked:,} answers were not repeated: their observation or memory is not in the log."
            )
        return notes
