"""One run of the tests in a forked process, on source that exists only in memory."""

import importlib.machinery
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

import pytest

COLLECTION = "(collection)"
"""The killer of a mutant that cannot even be imported."""
TIMERS = (signal.SIGPROF, signal.SIGALRM)


class Importer:
    """Serves these files from `code`, whatever the disk holds by now."""

    def __init__(self, code: Mapping[Path, CodeType]) -> None:
        self._code = code

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name.startswith("handrail.") else None
        if not spec or not spec.origin or not (code := self._code.get(Path(spec.origin).resolve())):
            return None
        spec.loader.get_code = lambda _: code  # type: ignore[union-attr]
        return spec


class Judge:
    """A pytest plug-in that orders the tests, and leaves at the first failure without the cost of describing it."""

    def __init__(self, rank: Callable[[str], Any], report: Path) -> None:
        self._rank, self._report = rank, report
        self.seconds: dict[str, float] = {}

    def leave(self, killer: str | None) -> NoReturn:
        files = {} if killer else {name: vars(module).get("__file__") for name, module in sys.modules.copy().items()}
        installed = [name for name, file in files.items() if file and file.startswith((sys.prefix, sys.base_prefix))]
        found = {"killer": killer, "seconds": self.seconds, "cpu": time.process_time(), "libraries": installed}
        self._report.write_text(json.dumps(found))
        os._exit(0)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.leave(COLLECTION)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items.sort(key=lambda item: self._rank(item.nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        self.seconds[item.nodeid] = self.seconds.get(item.nodeid, 0.0) + call.duration
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.leave(item.nodeid)


def start(
    code: Mapping[Path, CodeType], tests: Sequence[str], rank: Callable[[str], Any], seconds: float, report: Path
) -> int:
    """Returns the child's id. It writes `report`, unless one of the `TIMERS` ends it after `seconds`."""
    report.unlink(missing_ok=True)
    if pid := os.fork():
        return pid
    try:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # Processor time, so that a busy machine kills no mutant. The clock is for one that waits for ever.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, 10 * seconds)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        sys.meta_path.insert(0, Importer(code))
        judge, options = Judge(rank, report), ["--assert=plain", "--capture=no", "--tb=no", "-pno:cacheprovider"]
        status = pytest.main([*options, f"--basetemp={report.with_suffix('')}", *tests], [judge])
        judge.leave(COLLECTION if status else None)
    except BaseException:
        report.write_text(json.dumps({"error": traceback.format_exc()}))
    finally:
        os._exit(1)
