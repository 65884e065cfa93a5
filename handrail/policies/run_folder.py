"""Training into a folder: settings, TensorBoard logs, checkpoints, and at the end the policy file."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.tensorboard import SummaryWriter

from handrail.formats.errors import RunError, UserError
from handrail.formats.files import write_atomically
from handrail.formats.training import train_settings_text
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.policies.run_files import CHECKPOINT, LOGS, POLICY, ROBOT, SETTINGS
from handrail.policies.trainer import Trainer
from handrail.policies.training import Progress, Training
from handrail.real.interrupts import deferred_interrupts
from handrail.robots.robot_file import robot_file_text
from handrail.tasks.instructed import InstructedTask
from handrail.tasks.task import find_task

CHECKPOINT_SECONDS = 10.0


class Outcome(NamedTuple):
    steps: int
    train_seconds: float
    policy: Path | None
    """None when the run was interrupted."""


def saved_run(folder: Path) -> Checkpoint:
    if not (folder / CHECKPOINT).is_file():
        raise UserError(f"--resume: {folder} holds no {CHECKPOINT}. Leave out --resume to start a run")
    return Checkpoint.load(folder / CHECKPOINT)


def require_unused(folder: Path, *others: str) -> None:
    names = (POLICY, CHECKPOINT, SETTINGS, ROBOT, LOGS, *others)
    if found := [name for name in names if os.path.lexists(folder / name)]:
        hint = "Continue it with `handrail train --resume`, or choose" if CHECKPOINT in found else "Choose"
        raise UserError(f"--out {folder} already holds a run ({', '.join(found)}). {hint} another folder")


def train(
    run: Run,
    folder: Path,
    device: torch.device,
    resume: Checkpoint | None = None,
    watch: Callable[[Training, Progress], None] = lambda trainer, progress: None,
    notes: dict[str, Any] | None = None,
    preparing: Callable[[float], None] = lambda share: None,
) -> Outcome:
    """Train until `run.settings.steps`. Ctrl-C or SIGTERM finishes the iteration, saves, and returns."""
    if resume is None:
        require_unused(folder)
    trainer = _trainer(run, device, resume)
    with claimed(folder), ExitStack() as stack:
        if resume is None:
            require_unused(folder)  # Another run may have begun while this one was being built.
        else:
            trainer.restore(resume)
        stack.enter_context(trainer.prepared(preparing))
        interrupts = stack.enter_context(deferred_interrupts(1))
        trainer.checkpoint().save(folder / CHECKPOINT)
        write_atomically(folder / SETTINGS, train_settings_text(run.settings).encode())
        write_atomically(folder / ROBOT, robot_file_text(run.robot).encode())

        # `purge_step` hides whatever a killed run had logged after its last checkpoint.
        with SummaryWriter(str(folder / LOGS), purge_step=trainer.steps + 1) as logs:
            saved = time.monotonic()
            while trainer.steps < run.settings.steps and not interrupts:
                progress = trainer.iterate()
                if not all(torch.isfinite(weight).all() for weight in trainer.learner.parameters()):
                    raise RunError(f"training diverged at step {trainer.steps}; the last checkpoint is unharmed")
                for name, value in progress.statistics.items():
                    logs.add_scalar(f"train/{name}", value, trainer.steps)
                watch(trainer, progress)
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    trainer.checkpoint().save(folder / CHECKPOINT)
                    saved = time.monotonic()
        trainer.checkpoint().save(folder / CHECKPOINT)
        if trainer.steps < run.settings.steps:
            return Outcome(trainer.steps, trainer.train_seconds, None)
        try:
            trainer.export(folder / POLICY, notes or {})
        except RunError as error:
            raise RunError(f"{error}\nThe training is saved in {folder}; --resume tries the export again") from None
    return Outcome(trainer.steps, trainer.train_seconds, folder / POLICY)


def _trainer(run: Run, device: torch.device, resume: Checkpoint | None) -> Training:
    if not issubclass(find_task(run.task), InstructedTask):
        return Trainer(run, device, resume.shown_steps if resume else None)
    from handrail.policies.vla.trainer import VlaTrainer  # It imports pyarrow, MuJoCo and scipy, which are slow.

    return VlaTrainer(run, device, resume.steps if resume else None)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. The lock dies with the process, so a killed run leaves none behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise UserError(f"--out {folder}: cannot be used as a folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"--out {folder}: another run is training there now") from None
        except OSError:
            pass  # Some network file systems cannot lock; that is no reason to refuse.
        yield
    finally:
        os.close(handle)
