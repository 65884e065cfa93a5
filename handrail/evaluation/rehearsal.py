"""A simulated run behind the guard, with the log that `handrail launch` would leave, but without ROS or waiting."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.rig import EPOCH, UPTIME, Rig
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.real.events import Event, Output, Setup
from handrail.real.logs.recorder import create, opening
from handrail.real.logs.writer import Writer
from handrail.safety.phases import ARMED

Listener = Callable[[Event, Output], None]


@contextmanager
def log_written(path: Path, setup: Setup, driver: str, policy: str | None) -> Iterator[Listener]:
    """Unlike a `Recorder`, it waits for the disk, and so drops nothing. Its times are the rig's."""
    failures: list[int] = []
    with create(path) as log, TemporaryFile(dir=path.parent) as scratch:
        first = opening(setup, driver, policy)
        writer = Writer(log.fileno(), scratch.fileno(), first, EPOCH, lambda *progress: failures.append(progress[-1]))
        count = 0

        def record(event: Event, output: Output) -> None:
            nonlocal count
            writer.take(count, EPOCH + event.now - UPTIME, bytearray(pickle.dumps((event, output))))
            count += 1
            if writer.due:
                writer.commit()

        try:
            yield record
        finally:
            writer.take(count, EPOCH, bytearray())
            writer.finish()
    if any(failures):
        raise UserError(f"{path}: cannot be written whole. Is the disk full?")


def staged(subject: Subject, seed: int, simulator: str = "builtin") -> Rig:
    return Rig(subject, seed, stage=habits_of(subject.robot).stage, simulator=simulator)


def rehearse(rig: Rig, path: Path, seconds: float, advance: Callable[[float], None] = lambda share: None) -> None:
    """It ends early if the guard has parked the robot."""
    with log_written(path, rig.setup, "sim", rig.subject.policy if rig.subject.file else None) as record:
        rig.listeners.append(record)
        for _ in range(steps := rig.periods(seconds)):
            armed = rig.decision.phase in ARMED
            rig.step()
            advance(1 / steps)
            if armed and rig.decision.phase not in ARMED:
                break
