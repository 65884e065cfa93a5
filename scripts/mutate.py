"""Mutation testing of the guard: does some test in tests/safety fail for each small wrong edit to handrail/safety?

No source file is written to. A survivor needs a better test, or its reason in tests/safety/survivors.yaml:

    handrail/safety/ladder.py:
      "the line as the mutant has it": why no test can or should tell the difference

A mutant first meets its module's own test file. If it survives that and has no reason, it meets all the tests.
A kill is kept until the mutated file, the killing test's file or the tests' helpers change; a survivor is tried
again after any change to the guard or its tests. Use --fresh for a figure that you publish.
"""

import argparse
import contextlib
import gc
import hashlib
import importlib
import json
import os
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import mutate_child as child
import yaml
from mutate_operators import Mutant, mutants

ROOT = Path(__file__).resolve().parents[1]
TARGET = 0.95
TIMED_OUT = "(time-out)"


class Run:
    def __init__(self, tests: list[str], saved: Path, work: Path) -> None:
        self.tests, self._saved, self._work = tests, saved, work
        self.sources = {path: path.read_bytes() for path in sorted(Path("handrail/safety").rglob("*.py"))}
        self._code = {ROOT / path: compile(text, ROOT / path, "exec") for path, text in self.sources.items()}
        roots = [Path(test.partition("::")[0]) for test in tests]
        files = sorted(file for root in roots for file in (root.rglob("*.py") if root.is_dir() else [root]))
        self._test_sources = {file: file.read_bytes() for file in files}
        self.results: dict[str, dict[str, Any]] = json.loads(saved.read_text()) if saved.exists() else {}
        """By mutant: its `file`, `line` and `killer`, and the `stamp` of what that verdict rests on."""
        self._seconds: dict[str, float] = {}
        self._patience = 600.0

    def prepare(self) -> None:
        """Run the tests unmutated, and load the libraries that they use, so that no child has to."""
        report = self._work / "baseline.json"
        baseline = self._verdict(os.waitpid(child.start(self._code, self.tests, len, 600, report), 0)[1], report)
        if baseline["killer"]:
            sys.exit(f"The tests fail without any mutant, at {baseline['killer']}. See: pytest {' '.join(self.tests)}")
        self._seconds, self._patience = baseline["seconds"], 3 * baseline["cpu"] + 5
        for name in baseline["libraries"]:
            with contextlib.suppress(ImportError):  # Some modules are made by others, and have no name of their own.
                importlib.import_module(name)
        if loaded := [name for name in sys.modules if name.startswith("handrail")]:
            sys.exit(f"{loaded[0]} was imported too early to be mutated")
        gc.freeze()

    def is_judged(self, name: str, path: Path) -> bool:
        result = self.results.get(name)
        return result is not None and result["stamp"] == self._stamp(path, result["killer"])

    def own_tests(self, path: Path) -> list[str]:
        """test_car_gaps.py for car/gaps.py, or else test_gaps.py, or else all of them."""
        names = f"test_{path.parent.name}_{path.name}", f"test_{path.name}"
        return [str(file) for name in names for file in self._test_sources if file.name == name][:1] or self.tests

    def judge(self, waiting: dict[str, tuple[Path, Mutant]], tests: Callable[[Path], list[str]], jobs: int) -> None:
        queue, shown = list(waiting)[::-1], time.monotonic()
        running: dict[int, tuple[str, Path]] = {}
        try:
            while queue or running:
                while queue and len(running) < jobs:
                    name, report = queue[-1], self._work / f"{len(queue)}.json"
                    path, mutant = waiting[queue.pop()]
                    code = {**self._code, ROOT / path: compile(mutant.source, ROOT / path, "exec")}
                    rank = self._likeliest_first(name, path, mutant.line)
                    running[child.start(code, tests(path), rank, self._patience, report)] = name, report
                pid, status = os.wait()
                name, report = running.pop(pid)
                (path, mutant), killer = waiting[name], self._verdict(status, report)["killer"]
                stamp = self._stamp(path, killer)
                self.results[name] = {"file": str(path), "line": mutant.line, "killer": killer, "stamp": stamp}
                if time.monotonic() - shown > 10:
                    print(f"{len(queue) + len(running)} to go", file=sys.stderr)
                    self._save()
                    shown = time.monotonic()
        finally:
            for pid in running:
                os.kill(pid, signal.SIGKILL)
            self._save()

    def _likeliest_first(self, name: str, path: Path, line: int) -> Callable[[str], float]:
        """Ranks tests by the time that they take over a guess at their chance: high if they killed nearby."""
        chances: defaultdict[str, float] = defaultdict(float)
        for other, result in self.results.items():
            if result["file"] == str(path):
                chances[result["killer"]] += 1e6 if other == name else 1 / (1 + abs(result["line"] - line)) ** 2
        return lambda test: (self._seconds.get(test, 0) + 0.002) / (chances[test] + 0.01 * (path.stem in test) + 0.002)

    def _stamp(self, path: Path, killer: str | None) -> str:
        if killer is None or killer in (TIMED_OUT, child.COLLECTION):
            return _digest([*self.sources.values(), *self._test_sources.values(), repr(self.tests).encode()])
        own = Path(killer.partition("::")[0])
        used = [text for file, text in self._test_sources.items() if file == own or not file.name.startswith("test_")]
        return _digest([self.sources[path], *used])

    def _verdict(self, status: int, report: Path) -> dict[str, Any]:
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) in child.TIMERS:
            return {"killer": TIMED_OUT}
        if status:
            details = json.loads(report.read_text())["error"] if report.exists() else ""
            sys.exit(f"A test process ended with status {os.waitstatus_to_exitcode(status)}. {details}")
        return json.loads(report.read_text())

    def _save(self) -> None:
        self._saved.parent.mkdir(parents=True, exist_ok=True)
        (draft := self._saved.with_suffix(".part")).write_text(json.dumps(self.results))
        draft.replace(self._saved)


def _digest(texts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


def excused(reasons: Path, path: Path) -> set[str]:
    """The mutated lines of this file that have a reason."""
    explained = (yaml.safe_load(reasons.read_bytes()) if reasons.exists() else None) or {}
    return {text for text, reason in (explained.get(str(path)) or {}).items() if reason}


def show(everyone: dict[str, tuple[Path, Mutant]], killers: dict[str, str | None], reasons: Path) -> bool:
    """Print the survivors that lack a reason, ready to paste, and the score. Returns whether the target is met."""
    unexplained = 0
    for path in sorted({path for path, _ in everyone.values()}):
        survivors = [mutant for name, (file, mutant) in everyone.items() if file == path and not killers[name]]
        given = excused(reasons, path)
        if new := [mutant for mutant in survivors if mutant.after not in given]:
            print(f"{path}:")
        for mutant in new:
            print(f"  # {path}:{mutant.line}: {mutant.before}\n  {json.dumps(mutant.after, ensure_ascii=False)}:")
        for text in sorted(given - {mutant.after for mutant in survivors}):
            print(f"# No longer a survivor in {path}: {text}")
        unexplained += len(new)
    counts = Counter(killers.values())
    killed = len(killers) - counts[None]
    print(
        f"Killed {killed} of {len(killers)} mutants: {killed / len(killers):.1%} (target {TARGET:.0%}), "
        f"{counts[child.COLLECTION]} at import and {counts[TIMED_OUT]} by the time-out. "
        f"{counts[None]} survived, {unexplained} without a reason in {reasons}."
    )
    return killed >= TARGET * len(killers) and not unexplained


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="mutate only the files whose paths end like this, such as ladder.py")
    parser.add_argument("--tests", nargs="+", default=["tests/safety"], help="from the repository's root")
    parser.add_argument("--reasons", type=Path, default=Path("tests/safety/survivors.yaml"))
    parser.add_argument("--results", type=Path, default=Path("runs/mutants.json"))
    parser.add_argument("--jobs", type=int, default=2, choices=range(1, 257), metavar="N")
    parser.add_argument("--fresh", action="store_true", help="judge every mutant again")
    options = parser.parse_args()
    os.chdir(ROOT)
    # A fork keeps only one thread, and looking for pytest's plug-ins takes longer than most kills.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    if missing := [test for test in options.tests if not Path(test.partition("::")[0]).exists()]:
        parser.error(f"--tests: there is no {missing[0]}")

    with tempfile.TemporaryDirectory() as work:
        run, everyone = Run(options.tests, options.results, Path(work)), {}
        for path, source in run.sources.items():
            if not options.files or any(path.match(file) for file in options.files):
                seen: Counter[str] = Counter()
                for mutant in mutants(source):
                    seen[mutant.after] += 1
                    everyone[f"{path}: {mutant.after} #{seen[mutant.after]}"] = path, mutant
        if not everyone:
            parser.error(f"no mutants in {' '.join(options.files)}. Files: {', '.join(map(str, run.sources))}")
        waiting = {name: each for name, each in everyone.items() if options.fresh or not run.is_judged(name, each[0])}
        print(f"{len(everyone)} mutants, {len(waiting)} to judge.", file=sys.stderr)
        if waiting:
            run.prepare()
            run.judge(waiting, run.own_tests, options.jobs)
            doubtful = {
                name: (path, mutant)
                for name, (path, mutant) in waiting.items()
                if not run.results[name]["killer"] and run.own_tests(path) != run.tests
                if mutant.after not in excused(options.reasons, path)
            }
            run.judge(doubtful, lambda _: run.tests, options.jobs)
    return 0 if show(everyone, {name: run.results[name]["killer"] for name in everyone}, options.reasons) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
