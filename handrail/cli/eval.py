"""`handrail eval`"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, progress_bar, require_between
from handrail.formats.errors import UserError
from handrail.formats.training import MAX_SEED

if TYPE_CHECKING:
    from handrail.evaluation.episodes import Episodes
    from handrail.evaluation.subject import Subject


@dataclass(frozen=True)
class Options(CommonOptions):
    """Score a policy in closed loop, on episodes that no training has seen."""

    policy: tyro.conf.Positional[str]
    """A policy file, zoo:TASK, or with --task one of base, random and reckless."""
    task: str | None = None
    """By default the one that the policy was trained for."""
    episodes: int | None = None
    """By default 1000; 100 with --reference; 20 in another simulator."""
    seed: int = 0
    guard: Literal["on", "off"] = "on"
    robot: str | None = None
    """A robot file or a built-in name. By default the one that the policy was trained on."""
    control: str | None = None
    """Overrides the robot's `control`; for a quadrotor, body_rates, attitude or motor_speeds."""
    sim: str = "builtin"
    """The simulator: builtin or rotorpy."""
    reference: Path | None = None
    """A CSV file of timed waypoints to fly, in s and m."""
    columns: str = "t,x,y,z"
    """The names of the reference's columns for time, x, y and z."""
    report: Path | None = None
    """Write an HTML report that works offline."""


def run(options: Options) -> Result:
    require_between("--episodes", options.episodes, 1, 1_000_000)
    require_between("--seed", options.seed, 0, MAX_SEED)
    if options.report and (options.report.suffix.lower() not in (".html", ".htm") or options.report.is_dir()):
        raise UserError(f"--report {options.report}: give the name of a file that ends in .html")
    if options.columns != Options.columns and not options.reference:
        raise UserError("--columns names the columns of --reference, which is not given")
    from handrail.evaluation.subject import Subject

    subject = Subject.find(options.policy, options.task, options.robot, options.control)
    if options.reference:
        columns = tuple(name.strip() for name in options.columns.split(","))
        subject = replace(subject, reference=str(options.reference), columns=columns)
    count = options.episodes or (20 if options.sim != "builtin" else 100 if options.reference else 1000)
    episodes, summary = score(subject, count, options.seed, options.guard == "on", options.sim)

    if options.report:
        from handrail.evaluation.report import write_report

        write_report(options.report, subject, summary, episodes)
        print(f"Wrote {options.report}")
    return Result(summary)


def score(subject: "Subject", count: int, seed: int, guard: bool, simulator: str) -> tuple["Episodes", dict[str, Any]]:
    """Run the episodes behind a progress bar, and print their figures."""
    import torch

    from handrail.evaluation.episodes import run_episodes
    from handrail.evaluation.summary import figures, summarise

    torch.set_num_threads(1)
    notes = subject.make_task(1, seed).notes
    if subject.file and subject.file.metadata.robot != subject.robot.name:
        notes.append(f"The policy was trained for another robot, {subject.file.metadata.robot!r}.")
    with progress_bar() as bar:
        job = bar.add_task(f"Scoring {subject.policy}", total=count)
        episodes = run_episodes(subject, count, seed, guard, simulator, lambda done: bar.advance(job, done))
    setup = {"policy": subject.policy, "task": subject.task, "robot": subject.robot.name, "sim": simulator}
    summary = {**setup, "guard": guard, "seed": seed, **summarise(episodes), "notes": notes}

    print(f"{subject.policy} on {subject.task}: {count:,} episodes, guard {'on' if guard else 'off'}", *notes, sep="\n")
    print_table(("", "Value", "95% interval"), figures(summary))
    if episodes.causes:
        print(
            "The guard stepped in for:",
            ", ".join(f"{cause} ({steps:,} steps)" for cause, steps in episodes.causes.most_common()),
        )
    return episodes, summary
