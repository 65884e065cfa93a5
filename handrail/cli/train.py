"""`handrail train`"""

import shlex
import sys
import time
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from handrail.cli.common import CommonOptions, Result, progress_bar, require_between
from handrail.formats.errors import UserError
from handrail.formats.settings import as_data
from handrail.formats.training import read_train_settings
from handrail.robots.robot_file import load_robot

if TYPE_CHECKING:
    from handrail.policies.checkpoint import Checkpoint, Run
    from handrail.policies.trainer import Progress, Trainer

MOST_WARNINGS = 10


@dataclass(frozen=True)
class Options(CommonOptions):
    """Train a policy and export it to OUT/policy.onnx. Ctrl-C saves; --resume continues."""

    task: tyro.conf.Positional[str]
    """`handrail tasks` lists them."""
    out: Path
    """A folder that holds no run yet."""
    seed: int | None = None
    """By default 0."""
    steps: int | None = None
    """Steps over all worlds. By default the task's own."""
    robot: str | None = None
    """A robot file, an MJCF or URDF model, or a built-in name. By default the task's own."""
    control: str | None = None
    """Overrides the robot's `control`; for a quadrotor, body_rates, attitude or motor_speeds."""
    config: Path | None = None
    """YAML with any of the keys in a run's settings.yaml. Options here override it."""
    guard: Literal["on", "off"] | None = None
    """Train behind the guard, with a penalty on its corrections. By default off."""
    algo: str | None = None
    """The learner: ppo."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    threads: int = 1
    """Torch's CPU threads. More help only on idle cores, and cost a great deal on busy ones."""
    resume: bool = False
    """Continue the run in OUT with its own settings. Only --steps may change."""


def run(options: Options) -> Result:
    started = time.perf_counter()
    require_between("--threads", options.threads, 1, 256)
    import torch

    from handrail.policies import run_folder
    from handrail.policies.trainer import choose_device

    torch.set_num_threads(options.threads)
    saved = run_folder.saved_run(options.out) if options.resume else None
    wanted = _resolve(options, saved)
    warned = 0

    with progress_bar() as bar:
        job = bar.add_task(f"Training {wanted.task}", total=wanted.settings.steps)

        def watch(trainer: "Trainer", progress: "Progress") -> None:
            nonlocal warned
            rate, reward = trainer.steps / trainer.train_seconds, progress.statistics["reward"]
            bar.update(
                job, completed=trainer.steps, description=f"{wanted.task}: reward {reward:+.4f}, {rate:,.0f} steps/s"
            )
            for term, worlds in progress.faults.items():
                warned += 1
                if warned <= MOST_WARNINGS:
                    where = ", ".join(map(str, worlds[:8])) + ", ..." * (len(worlds) > 8)
                    print(f"Step {trainer.steps}: the {term} of world {where} was not finite; reset.", file=sys.stderr)

        notes = {"command": _command(options, wanted)}
        outcome = run_folder.train(wanted, options.out, choose_device(options.device), saved, watch, notes)

    if outcome.policy:
        print(f"Trained for {outcome.steps:,} steps in {outcome.train_seconds:.1f} s. Wrote {outcome.policy}")
    else:
        again = shlex.join(["handrail", "train", wanted.task, "--out", str(options.out), "--resume"])
        print(f"Saved at step {outcome.steps:,}. Continue with: {again}")
    data = {
        "steps": outcome.steps,
        "train_seconds": outcome.train_seconds,
        "total_seconds": time.perf_counter() - started,
        "policy": str(outcome.policy) if outcome.policy else None,
        "non_finite_events": warned,
    }
    return Result(data, 0 if outcome.policy else 130)


def _resolve(options: Options, checkpoint: "Checkpoint | None") -> "Run":
    """The task's defaults (or the saved run's), then the settings file, then the options."""
    from handrail.policies.checkpoint import Run
    from handrail.tasks.task import find_task

    task, saved = find_task(options.task), checkpoint.run if checkpoint else None
    robot = load_robot(options.robot) if options.robot else saved.robot if saved else load_robot(task.default_robot)
    robot = replace(robot, control=options.control) if options.control else robot
    settings = saved.settings if saved else task.train_settings
    if options.config:
        settings = read_train_settings(options.config, settings)
    guard = None if options.guard is None else options.guard == "on"
    given = {"seed": options.seed, "steps": options.steps, "algo": options.algo, "guard": guard}
    settings = replace(settings, **{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]

    if checkpoint and saved:
        before, after = as_data(saved.settings), as_data(settings)
        changed = [name for name in before if name != "steps" and before[name] != after[name]]
        changed += ["task"] * (options.task != saved.task) + ["robot"] * (robot != saved.robot)
        if changed:
            raise UserError(
                f"--resume: the run in {options.out} has another {', '.join(changed)}. Only --steps may change"
            )
        if settings.steps <= checkpoint.steps - settings.ppo.batch:
            raise UserError(f"--steps {settings.steps}: the run in {options.out} has already done {checkpoint.steps}")
    return Run(options.task, robot, settings)


def _command(options: Options, wanted: "Run") -> str:
    """For the policy file's record. It names no folder of the user's."""
    words = ["handrail", "train", wanted.task, "--out", "DIR"]
    for spec in fields(options):
        value = getattr(options, spec.name)
        if spec.name not in ("task", "out", "json") and value != spec.default:
            words += [f"--{spec.name}"] + ([] if value is True else [Path(str(value)).name])
    return shlex.join(words)
