"""Training into a folder: settings, TensorBoard logs, checkpoints, and at the end the policy file."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.tensorboard import SummaryWriter

from handrail.formats.errors import RunError, UserError
from handrail.formats.files import write_atomically
from handrail.formats.training import train_settings_text
from handrail.policies import ranks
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
    """Train until `run.settings.steps`. Ctrl-C or SIGTERM finishes the iteration, saves, and returns.

    Of several ranks, only the first touches the folder.
    """
    writes = not ranks.index()
    if writes and resume is None:
        require_unused(folder)
    trainer = _trainer(run, device, resume)
    with claimed(folder) if writes else nullcontext(), ExitStack() as stack:
        if resume:
            trainer.restore(resume)
        elif writes:
            require_unused(folder)  # Another run may have begun while this one was being built.
        stack.enter_context(trainer.prepared(preparing))
        # A rank may get one signal three times: from a scheduler, passed on by torchrun, and when another rank ends.
        interrupts = stack.enter_context(deferred_interrupts(1 if ranks.count() == 1 else 3))
        _save(trainer, folder)
        if writes:
            write_atomically(folder / SETTINGS, train_settings_text(run.settings).encode())
            write_atomically(folder / ROBOT, robot_file_text(run.robot).encode())
            # `purge_step` hides whatever a killed run had logged after its last checkpoint.
            logs = stack.enter_context(SummaryWriter(str(folder / LOGS), purge_step=trainer.steps + 1))
        for progress in _iterations(trainer, folder, interrupts):
            if writes:
                for name, value in progress.statistics.items():
                    logs.add_scalar(f"train/{name}", value, trainer.steps)
            watch(trainer, progress)
        _save(trainer, folder)
        if trainer.steps < run.settings.steps:
            return Outcome(trainer.steps, trainer.train_seconds, None)
        try:
            if writes:
                trainer.export(folder / POLICY, notes or {})
        except RunError as error:
            raise RunError(f"{error}\nThe training is saved in {folder}; --resume tries the export again") from None
    return Outcome(trainer.steps, trainer.train_seconds, folder / POLICY)


def _iterations(trainer: Training, folder: Path, interrupts: list[int]) -> Iterator[Progress]:
    """With checkpoints between them. Any rank may ask for one, or for the end."""
    saved = time.monotonic()
    while trainer.steps < trainer.run.settings.steps:
        wishes = ranks.exchange((bool(interrupts) or ranks.orphaned(), time.monotonic() - saved > CHECKPOINT_SECONDS))
        stop, save = map(any, zip(*wishes, strict=True))
        if stop:
            return
        if save:
            _save(trainer, folder)
            saved = time.monotonic()
        progress = trainer.iterate()
        if not torch.stack([weight.isfinite().all() for weight in trainer.learner.parameters()]).all():
            raise RunError(f"training diverged at step {trainer.steps}; the last checkpoint is unharmed")
        yield progress


def _save(trainer: Training, folder: Path) -> None:
    checkpoint = trainer.checkpoint()
    if not ranks.index():
        checkpoint.save(folder / CHECKPOINT)
    ranks.meet()


def _trainer(run: Run, device: torch.device, resume: Checkpoint | None) -> Training:
    instructed = issubclass(find_task(run.task), InstructedTask)
    if ranks.count() > 1 and (instructed or run.settings.learns_reward):
        what = f"{run.task}, a task with instructions," if instructed else "--reward with a reward file"
        raise UserError(f"{what} trains in one process only. Start it without torchrun")
    if not instructed:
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
