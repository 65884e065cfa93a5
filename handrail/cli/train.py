"""`handrail train`"""

import os
import shlex
import sys
import time
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from handrail.cli.common import CommonOptions, Result, progress_bar, require_between
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, read_bytes
from handrail.formats.settings import as_data, parse
from handrail.formats.training import MAX_SEED, TrainSettings, read_train_settings
from handrail.real.policy_file import SIZE_LIMIT, PolicyFile
from handrail.robots.robot_file import load_robot
from handrail.zoo import locate

if TYPE_CHECKING:
    import torch

    from handrail.policies.checkpoint import Checkpoint, Run
    from handrail.policies.training import Progress, Training

MOST_WARNINGS = 10
SETTINGS = ("seed", "steps", "algo", "guard", "reward", "base", "guide", "spec", "init")
"""The options that are settings of the same name."""
REPORTED = ("labels", "student_fit", "loss", "first_unseen_loss", "unseen_loss")
"""Statistics whose last value is part of the result, where a learner has them."""
COST_EPISODES, COST_SEED = 500, MAX_SEED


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
    """A robot file, an MJCF or URDF model, or a built-in name. By default the base's, or the task's own."""
    control: str | None = None
    """Overrides the robot's `control`; for a quadrotor, body_rates, attitude or motor_speeds."""
    config: Path | None = None
    """YAML with any of the keys in a run's settings.yaml. Options here override it."""
    guard: Literal["on", "off"] | None = None
    """Train behind the guard, with a penalty on its corrections. By default off."""
    algo: str | None = None
    """The learner: ppo, or sac, which needs far fewer steps and more computing for each. For a task with
    instructions: bc to clone, and then ppo, grpo, dsrl or residual."""
    data: tuple[str, ...] = ()
    """With --algo bc: LeRobot data sets with videos."""
    init: str | None = None
    """For a task with instructions: go on from this checkpoint, or this run's folder."""
    base: str | None = None
    """Learn a bounded residual on this frozen policy: base, zoo:TASK or a policy file. Both are exported as one."""
    guide: str | None = None
    """Let this policy drive the start of each episode, less and less. It is not exported."""
    reward: str | None = None
    """task; success, to be paid for nothing but being in the goal state; or a reward file, for a learned one."""
    cost_limit: float | None = None
    """Keep an episode's mean cost under this. `handrail eval` reports a policy's."""
    spec: str | None = None
    """A file of rules in temporal logic. Breaking them is then the cost, with a limit of 0.02 unless one is given."""
    demonstrations: tuple[str, ...] = ()
    """With --algo sac: LeRobot data sets and logs, which fill half of each batch."""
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

    from handrail.policies import ranks, run_folder

    torch.set_num_threads(options.threads)
    with ranks.joined(options.device) as device:
        # The first rank reads the files, so the others' machines need none of them.
        saved = ranks.from_first(lambda: run_folder.saved_run(options.out) if options.resume else None)
        wanted = ranks.from_first(lambda: _resolve(options, saved))
        if ranks.index():
            return Result({}, 0 if run_folder.train(wanted, options.out, device, saved).policy else 130)
        return _train_and_report(options, wanted, saved, device, started)


def _train_and_report(
    options: Options, wanted: "Run", saved: "Checkpoint | None", device: "torch.device", started: float
) -> Result:
    from handrail.policies import ranks, run_folder

    warned, tally = 0, {"episodes": 0, "violations": 0}
    learned: dict[str, Any] = {"warnings": []} if wanted.settings.learns_reward else {}

    with progress_bar() as bar:
        chore = (
            "Reading the data" if wanted.settings.data else "Labelling sample frames" * (bool(learned) and not saved)
        )
        preparing = bar.add_task(chore, total=1, visible=bool(chore))
        job = bar.add_task(f"Training {wanted.task}", total=wanted.settings.steps)

        def watch(trainer: "Training", progress: "Progress") -> None:
            nonlocal warned
            rate, headline = trainer.steps / trainer.train_seconds, "{} {:+.4f}".format(*progress.headline)
            bar.update(job, completed=trainer.steps, description=f"{wanted.task}: {headline}, {rate:,.0f} steps/s")
            for name in tally:
                tally[name] += round(progress.statistics.get(name, 0))
            learned.update({name: progress.statistics[name] for name in REPORTED if name in progress.statistics})
            for warning in progress.warnings:
                learned["warnings"].append(warning)
                print(f"Step {trainer.steps:,}: {warning}", file=sys.stderr)
            for term, worlds in progress.faults.items():
                warned += 1
                if warned <= MOST_WARNINGS:
                    where = ", ".join(map(str, worlds[:8])) + ", ..." * (len(worlds) > 8)
                    print(f"Step {trainer.steps}: the {term} of world {where} was not finite; reset.", file=sys.stderr)

        notes = {"command": _command(options, wanted)} | ({"ranks": ranks.count()} if ranks.count() > 1 else {})
        outcome = run_folder.train(wanted, options.out, device, saved, watch, notes, partial(bar.advance, preparing))

    if outcome.policy:
        print(f"Trained for {outcome.steps:,} steps in {outcome.train_seconds:.1f} s. Wrote {outcome.policy}")
    else:
        again = "torchrun ... -m " * (ranks.count() > 1)
        again += shlex.join(["handrail", "train", wanted.task, "--out", str(options.out), "--resume"])
        print(f"Saved at step {outcome.steps:,}. Continue with: {again}")
    data = {
        "steps": outcome.steps,
        "train_seconds": outcome.train_seconds,
        "total_seconds": time.perf_counter() - started,
        "policy": str(outcome.policy) if outcome.policy else None,
        "ranks": ranks.count(),
        "non_finite_events": warned,
        **tally,
        **learned,
    }
    if outcome.policy and (limit := wanted.settings.cost.limit) is not None:
        data |= _judge_cost(outcome.policy, limit, wanted)
    return Result(data, 0 if outcome.policy else 130)


def _judge_cost(policy: Path, limit: float, wanted: "Run") -> dict[str, Any]:
    """On the exported file and new episodes. Training's own figure includes its exploration noise."""
    from handrail.evaluation.episodes import run_episodes
    from handrail.evaluation.subject import Subject
    from handrail.evaluation.summary import bootstrap
    from handrail.policies.assembly import spec_of

    subject = replace(Subject.find(str(policy)), spec=spec_of(wanted))
    episodes = run_episodes(subject, COST_EPISODES, COST_SEED, wanted.settings.guard)
    cost, (low, high) = bootstrap(episodes.metrics["cost"])
    verdict = "is met" if cost <= limit else "was NOT met"
    found = f"{COST_EPISODES} new episodes cost {cost:.3g} each (95% interval {low:.3g} to {high:.3g})"
    print(f"The cost limit of {limit:g} {verdict}: {found}.")
    if cost > limit:
        print("Train on with --resume --steps N, or allow more.")
    return {"cost": cost, "cost_interval": [low, high], "cost_limit": limit, "cost_limit_met": cost <= limit}


def _resolve(options: Options, checkpoint: "Checkpoint | None") -> "Run":
    """The task's defaults (or the saved run's), then the settings file, then the options."""
    from handrail.policies.checkpoint import Run
    from handrail.policies.vla.options import initial, require_sense
    from handrail.tasks.instructed import InstructedTask
    from handrail.tasks.rules import DEFAULT_LIMIT
    from handrail.tasks.task import find_task

    task, saved, first = find_task(options.task), checkpoint.run if checkpoint else None, None
    settings = _overridden(saved.settings if saved else task.train_settings, options)
    if not saved:  # Once more, since the defaults depend on the learner.
        defaults = task.defaults(settings.algo, bool(settings.base))
        if settings.init and issubclass(task, InstructedTask):
            first = initial(settings.init, options.task)
            defaults = replace(defaults, vla=first.run.settings.vla)
        settings = _overridden(defaults, options)
    require_sense(options.task, settings, first)
    if settings.spec and settings.cost.limit is None:
        settings = parse(TrainSettings, {"cost": {"limit": DEFAULT_LIMIT}}, settings)
    files = saved.files if saved else _read_files(settings)
    earlier = saved or (first.run if first else None)
    if options.robot or not (earlier or "base" in files):
        robot = load_robot(options.robot or task.default_robot)
    else:
        robot = earlier.robot if earlier else PolicyFile(settings.base, files["base"]).trained_robot()
    robot = replace(robot, control=options.control) if options.control else robot

    if checkpoint and saved:
        before, after = as_data(saved.settings), as_data(settings)
        changed = [name for name in before if name != "steps" and before[name] != after[name]]
        changed += ["task"] * (options.task != saved.task) + ["robot"] * (robot != saved.robot)
        if changed:
            raise UserError(
                f"--resume: the run in {options.out} has another {', '.join(changed)}. Only --steps may change"
            )
        if settings.steps < saved.settings.steps and settings.steps <= checkpoint.steps - settings.learner.batch:
            raise UserError(f"--steps {settings.steps}: the run in {options.out} has already done {checkpoint.steps}")
    return Run(options.task, robot, settings, files)


def _overridden(settings: TrainSettings, options: Options) -> TrainSettings:
    if options.config:
        settings = read_train_settings(options.config, settings)
    given = {name: getattr(options, name) for name in SETTINGS}
    given |= {name: list(getattr(options, name)) or None for name in ("demonstrations", "data")}
    given["cost"] = None if options.cost_limit is None else {"limit": options.cost_limit}
    settings = parse(TrainSettings, {name: value for name, value in given.items() if value is not None}, settings)
    # Data sets, also those beside a reward file, are read again when the run is resumed, maybe from another folder.
    named = {name: getattr(settings.vla, name) for name in ("model", "text_model")}
    models: dict[str, Any] = {name: str(Path(at).absolute()) for name, at in named.items() if os.path.isdir(at)}  # noqa: PTH112
    data = tuple(str(Path(folder).absolute()) for folder in settings.data)
    settings = replace(settings, data=data, vla=replace(settings.vla, **models))
    return replace(settings, reward=str(Path(settings.reward).absolute())) if settings.learns_reward else settings


def _read_files(settings: TrainSettings) -> dict[str, bytes]:
    from handrail.policies.bases import CLASSICAL

    named = {name: getattr(settings, name) for name in ("base", "guide")}
    files = {name: read_bytes(locate(path), SIZE_LIMIT) for name, path in named.items() if path not in ("", CLASSICAL)}
    texts = {"spec": settings.spec, "reward": settings.reward * settings.learns_reward}
    return files | {name: read_bytes(Path(path), MEGABYTE) for name, path in texts.items() if path}


def _command(options: Options, wanted: "Run") -> str:
    """For the policy file's record. It names no folder of the user's."""
    words = ["handrail", "train", wanted.task, "--out", "DIR"]
    for spec in fields(options):
        value = getattr(options, spec.name)
        if spec.name not in ("task", "out", "json") and value != spec.default:
            values = value if isinstance(value, tuple) else [] if value is True else [value]
            words += [f"--{spec.name.replace('_', '-')}", *(Path(str(each)).name for each in values)]
    return shlex.join(words)
