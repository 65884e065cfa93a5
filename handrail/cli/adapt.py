"""`handrail adapt`"""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from handrail.cli import launch
from handrail.cli.adapt_progress import Progress, conclude
from handrail.cli.common import CommonOptions, Result
from handrail.formats.errors import UserError
from handrail.formats.files import read_bytes, write_atomically
from handrail.formats.settings import parse
from handrail.formats.spec.reader import read_spec
from handrail.formats.training import ADAPTING, TrainSettings, read_train_settings, train_settings_text
from handrail.real.adapt.folder import Folder
from handrail.real.drivers.choice import choose_driver
from handrail.real.log_names import unused_log
from handrail.real.policy_file import SIZE_LIMIT
from handrail.robots.robot_file import robot_file_text
from handrail.safety.rules.monitor import Monitor
from handrail.zoo import locate

if TYPE_CHECKING:
    from handrail.policies.checkpoint import Run

FIXED = ("task", "robot", "episodes", "tests", "config", "spec")
"""The options that a resumed run takes from its folder."""
UNUSED = ("algo", "guide", "spec", "demonstrations", "cost")
"""The settings of `train` that mean nothing here."""


@dataclass(frozen=True, kw_only=True)
class Options(CommonOptions):
    """Learn a residual on the running robot, behind the guard, and export it to OUT/policy.onnx."""

    policy: tyro.conf.Positional[str]
    """What to improve: a policy file, zoo:TASK, or with --task the classical controller, base."""
    driver: str
    """As for launch. `sim` rehearses it on a simulated robot."""
    out: Path
    """A new or empty folder."""
    task: str | None = None
    """By default the one that the policy was trained for."""
    robot: str | None = None
    """A robot file or a built-in name. A real robot needs one."""
    episodes: int | None = None
    """To learn from. By default 40."""
    tests: int | None = None
    """Episodes that are run before and again after, for the comparison. By default 5."""
    config: Path | None = None
    """YAML with the sections adapt, sac, policy and residual of a run's settings.yaml."""
    spec: Path | None = None
    """A file of rules in temporal logic, which the guard enforces, also between episodes."""
    namespace: str = "handrail"
    disarmed: bool = False
    """With `sim`: start parked and disarmed."""
    seed: int = 0
    """Picks the episodes, and with `sim` the robot."""
    resume: bool = False
    """Go on with the run in OUT, at the episode where it stopped."""


def run(options: Options) -> Result:
    import torch

    from handrail.policies import run_files, run_folder
    from handrail.policies.adapt.preparation import prepare, require_adaptable
    from handrail.policies.adapt.process import LearnerProcess

    torch.set_num_threads(1)
    folder = Folder(options.out)
    wanted = _resumed(options, folder) if options.resume else _begun(options)
    has_spec = bool(folder.binding().has_spec if options.resume else options.spec)
    flight = launch.Options(
        policy=str(folder.start_policy),
        robot=str(folder.path / run_files.ROBOT),
        spec=folder.spec if has_spec else None,
        **{name: getattr(options, name) for name in ("driver", "namespace", "disarmed", "seed")},
    )
    given = flight if options.resume else replace(flight, robot=options.robot, spec=options.spec)
    launch.check(given)
    require_adaptable(wanted)
    spec = _fitting_spec(given, wanted)
    if not options.resume:  # A finished run can be concluded anywhere.
        launch.require_installed(options.driver)
    with run_folder.claimed(folder.path):
        if not options.resume:
            print("Exporting the base with an empty residual.", flush=True)
            write_atomically(folder.path / run_files.SETTINGS, train_settings_text(wanted.settings).encode())
            write_atomically(folder.path / run_files.ROBOT, robot_file_text(wanted.robot).encode())
            folder.bind(options.driver, spec)
            prepare(wanted, folder)
        learner = LearnerProcess(folder.path)
        progress, flown = Progress(folder, learner), Result({})
        if not progress.finished:
            with learner:
                log = unused_log(folder.path / "run.mcap", options.driver)
                flown = launch.fly(replace(flight, log=log), str(folder.path), progress.look)
        facts = conclude(wanted, folder, progress.finished)
    # Only a simulation tells `launch` of a violation. The tests are judged from measurements, on any driver.
    status = bool(
        flown.status or not progress.finished or facts["comparison"]["regressions"] or facts["after"]["violation_rate"]
    )
    return Result({**facts, "learner_deaths": learner.deaths, "launch": flown.data or None}, int(status))


def _begun(options: Options) -> "Run":
    from handrail.evaluation.subject import Subject
    from handrail.policies.checkpoint import Run

    if options.out.is_dir() and any(options.out.iterdir()):
        raise UserError(f"--out {options.out} is not empty. Choose another folder, or go on with --resume")
    if options.policy in ("random", "reckless"):
        raise UserError(f"{options.policy} cannot be adapted. Valid: base, zoo:TASK, a policy file")
    subject = Subject.find(options.policy, options.task, options.robot)
    settings = read_train_settings(options.config, ADAPTING) if options.config else ADAPTING
    if changed := [name for name in UNUSED if getattr(settings, name) != getattr(ADAPTING, name)]:
        raise UserError(f"{options.config}: {', '.join(changed)} cannot be set for adapt")
    counts = {name: value for name in ("episodes", "tests") if (value := getattr(options, name)) is not None}
    settings = parse(TrainSettings, {"base": options.policy, "seed": options.seed, "adapt": counts}, settings)
    files = {"base": read_bytes(locate(options.policy), SIZE_LIMIT)} if subject.file else {}
    return Run(subject.task, subject.robot, settings, files)


def _resumed(options: Options, folder: Folder) -> "Run":
    from handrail.policies.checkpoint import Checkpoint

    if not folder.checkpoint.is_file():
        raise UserError(f"--resume: {folder.path} holds no {folder.checkpoint.name}. Leave out --resume to start a run")
    saved = Checkpoint.load(folder.checkpoint).run
    given = [spec.name for spec in fields(options) if spec.name in FIXED and getattr(options, spec.name) is not None]
    if given:
        raise UserError(f"--resume: leave out --{', --'.join(given)}. The run in {folder.path} keeps its own")
    if (options.policy, options.seed) != (saved.settings.base, saved.settings.seed):
        raise UserError(
            f"--resume: the run in {folder.path} adapts {saved.settings.base} with --seed {saved.settings.seed}"
        )
    if options.driver != (driver := str(folder.binding().driver)):
        raise UserError(
            f"--resume: the run in {folder.path} was begun with --driver {driver}, and its limits and episodes are "
            f"that robot's. For --driver {options.driver}, start a run in another folder"
        )
    return saved


def _fitting_spec(flight: launch.Options, wanted: "Run") -> str:
    """The spec's text, if there is one. Refuses a driver or a spec that does not fit the robot."""
    from handrail.policies.adapt.preparation import require_untimed
    from handrail.tasks.task import find_task

    driven = choose_driver(flight.driver, wanted.robot).robot
    if flight.spec is None:
        return ""
    spec = read_spec(flight.spec)
    require_untimed(spec)
    Monitor(spec, driven, find_task(wanted.task).goals)
    return spec.text
