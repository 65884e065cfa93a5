"""`handrail record`"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from handrail.cli.common import CommonOptions, Result, progress_bar, require_between
from handrail.formats.errors import UserError
from handrail.formats.training import MAX_SEED

if TYPE_CHECKING:
    from handrail.data_sets.episode import Episode
    from handrail.data_sets.writer import Writer

EPISODES, PATIENCE, LEAST_TRIES = 50, 10, 20
"""With --only-successes, it gives up after PATIENCE times as many episodes as it was asked for."""
SOURCES = {
    "the simulator": ("policy", "episodes", "seed", "guard", "robot", "sim", "cameras"),
    "--log": ("log",),
    "--driver": ("policy", "driver", "robot", "duration", "seed"),
}
"""The options that apply to each, besides those that apply to all."""


@dataclass(frozen=True, kw_only=True)
class Options(CommonOptions):
    """Write episodes as a LeRobot v3 data set: from the simulator, from a robot as it runs, or from its logs."""

    policy: tyro.conf.Positional[str | None] = None
    """A policy file, zoo:TASK, or with --task one of base, random and reckless. None with --log."""
    out: Path
    """A new or empty folder."""
    task: str | None = None
    """By default the one that the policy was trained for."""
    only_successes: bool = False
    """Keep no other episodes. The simulator goes on until it has enough."""
    episodes: int | None = None
    """By default 50."""
    seed: int = 0
    guard: Literal["on", "off"] = "on"
    robot: str | None = None
    """A robot file, a model or a built-in name. In simulation, by default the one that the policy was trained on."""
    sim: str = "builtin"
    """The simulator, as for eval."""
    cameras: tuple[str, ...] = ()
    """Add a video from each of these: chase, overhead, driver, wrist or close, as far as the robot has them.
    By default those that the task's policy sees through."""
    log: tuple[Path, ...] = ()
    """Take the episodes from these logs: each stretch in which the policy or a person drove is one."""
    driver: str | None = None
    """Run the policy on a robot as launch does, and take the episodes from its log when it has parked."""
    duration: float | None = None
    """With --driver: park this many seconds after arming. By default it runs until Ctrl-C."""


def run(options: Options) -> Result:
    _refuse_slips(options)
    import torch

    from handrail.data_sets.writer import Writer

    torch.set_num_threads(1)
    with Writer(options.out) as writer:
        try:
            source = _from_robot if options.driver else _from_logs if options.log else _from_simulator
            facts, status = source(options, writer)
        finally:
            if writer.episodes:
                print(f"Wrote {writer.episodes:,} episodes, {writer.frames:,} frames in all, to {options.out}")
    for note in facts["notes"]:
        print(note)
    written = {"episodes": writer.episodes, "frames": writer.frames}
    return Result({"data_set": str(options.out) if writer.episodes else None, **written, **facts}, status)


def _refuse_slips(options: Options) -> None:
    if not options.policy and not options.log:
        raise UserError("give a POLICY to run, or --log FILE to take the episodes from")
    source = "--driver" if options.driver else "--log" if options.log else "the simulator"
    others = {name for names in SOURCES.values() for name in names} - set(SOURCES[source])
    for spec in fields(options):
        if spec.name in others and getattr(options, spec.name) != spec.default:
            name = "POLICY" if spec.name == "policy" else f"--{spec.name}"
            raise UserError(f"{name} does not apply to episodes from {source}")
    require_between("--episodes", options.episodes, 1, 1_000_000)
    require_between("--seed", options.seed, 0, MAX_SEED)


def _from_simulator(options: Options, writer: "Writer") -> Result:
    from handrail.data_sets.episode import Layout
    from handrail.evaluation.recording import simulate
    from handrail.evaluation.subject import Subject
    from handrail.robots.robot_file import robot_as_data

    subject = Subject.find(str(options.policy), options.task, options.robot)
    task, count, guard = subject.make_task(1, options.seed), options.episodes or EPISODES, options.guard == "on"
    origin, notes = subject.setup(options.sim, guard, options.seed), [*task.notes, *subject.notes()]
    writer.describe(Layout.of(subject.robot, task.goals, subject.task), robot_as_data(subject.robot), origin)
    tried = successes = 0
    with progress_bar() as bar:
        job = bar.add_task(f"Recording {subject.policy}", total=count)
        advance = partial(bar.advance, job)
        for batch in simulate(
            subject, count, options.seed, guard, options.sim, advance, options.cameras or task.cameras
        ):
            kept = _kept(batch, options)[: count - writer.episodes]
            writer.add(kept)
            tried, successes = tried + max(1, len(batch)), successes + sum(bool(each.success) for each in kept)
            bar.update(job, completed=writer.episodes)
            if writer.episodes == count or tried >= max(PATIENCE * count, LEAST_TRIES):
                break
    if short := writer.episodes < count:
        notes.append(f"It gave up: only {writer.episodes:,} of {tried:,} episodes could be kept.")
    return Result({**origin, "successes": successes, "notes": notes}, int(short))


def _from_robot(options: Options, writer: "Writer") -> Result:
    from handrail.cli import launch
    from handrail.tasks.task import find_task

    if options.task:
        find_task(options.task)  # A slip should not show only after the robot has run.
    given = {name: getattr(options, name) for name in SOURCES["--driver"]}
    flight, status = launch.run(launch.Options(**given))
    if not flight["log"]:
        return Result({"successes": None, "notes": ["The run left no log, and so no episodes."], "launch": flight}, 1)
    facts, lacking = _from_logs(replace(options, log=(Path(flight["log"]),)), writer)
    return Result({**facts, "launch": flight}, status or lacking)


def _from_logs(options: Options, writer: "Writer") -> Result:
    from handrail.data_sets.from_log import read_logs
    from handrail.robots.robot_file import robot_as_data
    from handrail.tasks.hindsight import Hindsight
    from handrail.tasks.task import find_task

    (layout, episodes, notes), robot, name = read_logs(options.log)
    name, unknown = options.task or name, {"success": "the logs name no one task. Give --task"}
    if name:
        hindsight = Hindsight(find_task(name), robot)
        episodes = [replace(each, instruction=find_task(name).summary) for each in hindsight.judge(episodes)]
        unknown = hindsight.unknown
    if options.only_successes and "success" in unknown:
        raise UserError(f"--only-successes: success cannot be told from these logs: {unknown['success']}")
    notes += [f"There is no next.{outcome}: {why}." for outcome, why in unknown.items()]
    origin: dict[str, Any] = {"logs": list(map(str, options.log)), "task": name or None, "robot": robot.name}
    writer.describe(replace(layout, task=name), robot_as_data(robot), origin)
    writer.add(_kept(episodes, options))
    if not writer.episodes:
        notes.append(f"None of the {len(episodes):,} episodes is a success, so nothing was written.")
    successes = None if "success" in unknown else sum(bool(each.success) for each in episodes)
    return Result({**origin, "successes": successes, "notes": notes}, int(not writer.episodes))


def _kept(episodes: Sequence["Episode"], options: Options) -> list["Episode"]:
    return [episode for episode in episodes if episode.success or not options.only_successes]
