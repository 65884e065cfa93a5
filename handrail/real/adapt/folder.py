"""The folder through which the robot and the learner talk. Every file is whole or absent, so either may die."""

import io
import zipfile
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, read_bytes, require_format, write_atomically
from handrail.formats.signals import Signals
from handrail.real.adapt.ending import Ending

FORMAT, SIZE_LIMIT = 1, 256 * MEGABYTE
SIGNAL = "signal."
MOST_REPEATS = 2
"""Of a test that is interrupted."""
Stored = TypeVar("Stored")


class Stage(IntEnum):
    BEFORE = 0
    """A test of the base alone."""
    LEARNING = 1
    AFTER = 2
    """One of the same tests, with the residual and no exploration."""


class Binding(NamedTuple):
    """What the run was begun with. A rehearsal's limits and episodes must never reach a real robot."""

    driver: Array
    has_spec: Array
    """So that a spec which has gone missing is an error, and not a run without rules."""


class Schedule(NamedTuple):
    """The episodes to run. Each array has a row for each entry."""

    stages: Array
    starts: Array
    signals: Signals
    """The goals, each (entries, steps + 1, size)."""


class Weights(NamedTuple):
    values: Array
    """Every weight of the residual, and last its bound."""
    updates: Array


class Attempt(NamedTuple):
    """One run of an entry of the schedule. Frame k is the signals k, and what was sent in answer to them."""

    entry: Array
    repeat: Array
    """How many attempts at this entry came before."""
    ending: Array
    """An `Ending`."""
    weights: Array
    manual: Array
    corrected: Array
    signals: Signals
    """Each (frames + 1, size). The `last_` ones hold the commands."""

    @property
    def whole(self) -> bool:
        return bool(self.ending == Ending.WHOLE)

    @property
    def intervention_rate(self) -> float:
        return float((self.manual | self.corrected).mean())

    @property
    def bound(self) -> float:
        return float(self.weights[-1])


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self._episodes = path, path / "episodes"
        self.start_policy, self.explorer = path / "start.onnx", path / "explorer.onnx"
        self.checkpoint, self.spec = path / "learner.safetensors", path / "spec.rules"

    def binding(self) -> Binding:
        return _read(self.path / "binding.npz", Binding)

    def bind(self, driver: str, spec: str) -> None:
        """`spec` is its text, or empty."""
        if spec:
            write_atomically(self.spec, spec.encode())
        _write(self.path / "binding.npz", Binding(np.array(driver), np.array(bool(spec)))._asdict())

    def schedule(self) -> Schedule:
        return _read(self.path / "schedule.npz", Schedule)

    def write_schedule(self, schedule: Schedule) -> None:
        _write(self.path / "schedule.npz", schedule._asdict())

    def weights(self) -> Weights:
        return _read(self.path / "weights.npz", Weights)

    def write_weights(self, weights: Weights) -> None:
        _write(self.path / "weights.npz", weights._asdict())

    def attempts(self, after: int = 0) -> list[Attempt]:
        """In the order in which they were run, leaving out the first `after`."""
        return [_read(path, Attempt) for path in self._files()[after:]]

    def add(self, attempt: Attempt) -> None:
        number = int(files[-1].stem) + 1 if (files := self._files()) else 1
        _write(self._episodes / f"{number:06d}.npz", attempt._asdict())

    def last(self) -> Attempt | None:
        return next(iter(self.attempts(-1)), None)

    def _files(self) -> list[Path]:
        return sorted(self._episodes.glob("[0-9]" * 6 + ".npz"))


def next_entry(schedule: Schedule, last: Attempt | None) -> int:
    """Only an interrupted test is run again. To repeat one that went badly would leave only the good ones."""
    if last is None:
        return 0
    is_test = schedule.stages[last.entry] != Stage.LEARNING
    again = is_test and last.ending == Ending.INTERRUPTED and last.repeat < MOST_REPEATS
    return int(last.entry) + (not again)


def _write(path: Path, parts: dict[str, Any]) -> None:
    signals = {SIGNAL + name: values for name, values in parts.pop("signals", {}).items()}
    np.savez(content := io.BytesIO(), format=FORMAT, **parts, **signals)
    write_atomically(path, content.getvalue())


def _read(path: Path, kind: Callable[..., Stored]) -> Stored:
    content = io.BytesIO(read_bytes(path, SIZE_LIMIT))
    try:
        with np.load(content, allow_pickle=False) as file:
            parts: dict[str, Any] = dict(file)
        require_format(parts.pop("format").item(), FORMAT)
        signals = {name.removeprefix(SIGNAL): parts.pop(name) for name in list(parts) if name.startswith(SIGNAL)}
        return kind(**parts, **({"signals": signals} if signals else {}))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path}: cut off, damaged or not written by `handrail adapt` ({error})") from None
