"""`handrail eval`"""

from contextlib import redirect_stdout
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, progress_bar, require_between, require_ending
from handrail.cli.eval_against import show_comparison
from handrail.cli.workers import MOST_JOBS, open_pool
from handrail.formats.errors import UserError
from handrail.formats.spec.reader import read_spec
from handrail.formats.training import MAX_SEED

if TYPE_CHECKING:
    from handrail.evaluation.comparison import Outcomes
    from handrail.evaluation.episodes import Episodes
    from handrail.evaluation.evaluator import Evaluator
    from handrail.evaluation.pool import Pool
    from handrail.evaluation.subject import Subject

Scored = tuple[dict[str, Any], "Outcomes | None"]
FOR_EVALUATORS = ("maps", "only", "leaderboard", "results", "host", "port")
"""The options that mean nothing to a task that scores itself."""


@dataclass(frozen=True)
class Options(CommonOptions):
    """Score a policy in closed loop, on episodes that no training has seen."""

    policy: tyro.conf.Positional[str]
    """A policy file, zoo:TASK, or with --task one of base, random and reckless."""
    task: str | None = None
    """By default the one that the policy was trained for."""
    episodes: int | None = None
    """By default 1000; 200 with cameras; 100 with --reference; 20 in another simulator. For car-drive 1040, 130 in
    commonroad, or one a scenario."""
    seed: int = 0
    guard: Literal["on", "off"] = "on"
    robot: str | None = None
    """A robot file, a model or a built-in name. By default the one that the policy was trained on."""
    plant: str | None = None
    """A robot file to simulate instead, while the guard still goes by --robot: what if the file is wrong?"""
    control: str | None = None
    """Overrides the robot's `control`; for a quadrotor, body_rates, attitude or motor_speeds."""
    against: str | None = None
    """An older policy, run on the same episodes. The status is 1 if success or violations got significantly worse."""
    spec: Path | None = None
    """A file of rules in temporal logic, to score."""
    instructions: Literal["seen", "unseen-wording", "unseen-combination", "other-object"] = "seen"
    """For a task with instructions. other-object is a control: it names another than the one that is scored."""
    blank_images: bool = False
    """A control: show the policy grey in place of its cameras' pictures."""
    sim: str = "builtin"
    """The simulator: builtin; rotorpy for a drone; commonroad, sumo or carla for a car; or warp for MuJoCo Warp."""
    host: str | None = None
    """The CARLA server. By default localhost."""
    port: int | None = None
    """By default 2000."""
    scenarios: tuple[Path, ...] = ()
    """Files and folders to use in place of generated roads or tracks."""
    maps: Path | None = None
    """The folder with the towns that route files name."""
    only: tuple[str, ...] = ()
    """Drive only the scenes, towns or generated families that match one of these patterns, such as 'Town0[1-4]'."""
    leaderboard: Literal["2.0", "2.1"] | None = None
    """Which of CARLA's formulas gives driving_score. By default 2.0."""
    reference: Path | None = None
    """A CSV file of timed waypoints to fly, in s and m."""
    columns: str = "t,x,y,z"
    """The names of the reference's columns for time, x, y and z."""
    report: Path | None = None
    """Write an HTML report that works offline."""
    video: Path | None = None
    """Write the first 20 s of the episodes as an MP4 file."""
    results: Path | None = None
    """Write the results JSON of CARLA's leaderboard."""
    jobs: int | None = None
    """Processes to use. By default one, or with --ray one a core of the cluster. The results do not depend on it."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to run the episodes on."""


def run(options: Options) -> Result:
    _refuse_slips(options)
    import torch

    from handrail.evaluation.comparison import compare
    from handrail.evaluation.subject import Subject

    torch.set_num_threads(1)
    subject = Subject.find(options.policy, options.task, options.robot, options.control).with_plant(options.plant)
    subject = replace(subject, scenarios=options.scenarios, spec=read_spec(options.spec) if options.spec else None)
    subject = replace(subject, instructions=options.instructions, blind=options.blank_images)
    if options.reference:
        columns = tuple(name.strip() for name in options.columns.split(","))
        subject = replace(subject, reference=str(options.reference), columns=columns)
    old = subject.with_policy(options.against) if options.against else None
    with open_pool(options.jobs, options.ray) as pool:
        summary, outcomes = _evaluate(subject, options, pool)
        for path in filter(None, (options.results, options.report, options.video)):
            print(f"Wrote {path}")
        if not old:
            return Result(summary)
        with redirect_stdout(None):
            old_summary, old_outcomes = _evaluate(old, replace(options, results=None, report=None, video=None), pool)
    if not (outcomes and old_outcomes):
        raise UserError(f"--against: the evaluator of {subject.task} does not tell its episodes apart")
    comparison = compare(outcomes, old_outcomes)
    show_comparison(summary, old_summary, comparison)
    return Result({**summary, "against": old_summary, "comparison": comparison}, int(bool(comparison["regressions"])))


def _evaluate(subject: "Subject", options: Options, pool: "Pool") -> Scored:
    from handrail.evaluation.evaluator import find_evaluator

    evaluator = find_evaluator(subject)
    return _by_evaluator(evaluator, subject, options, pool) if evaluator else _by_task(subject, options, pool)


def _refuse_slips(options: Options) -> None:
    require_between("--episodes", options.episodes, 1, 1_000_000)
    require_between("--seed", options.seed, 0, MAX_SEED)
    require_between("--port", options.port, 1, 65_535)
    require_between("--jobs", options.jobs, 1, MOST_JOBS)
    require_ending("--report", options.report, ".html", ".htm")
    require_ending("--video", options.video, ".mp4")
    require_ending("--results", options.results, ".json")
    if options.plant and options.sim == "carla":
        raise UserError("--plant does not apply to --sim carla, which has its own car")
    if options.sim == "carla" and (options.ray is not None or (options.jobs or 1) > 1):
        raise UserError("--jobs and --ray do not apply to --sim carla, whose server drives one route at a time")
    if options.columns != Options.columns and not options.reference:
        raise UserError("--columns names the columns of --reference, which is not given")


def _by_evaluator(evaluator: "Evaluator", subject: "Subject", options: Options, pool: "Pool") -> Scored:
    from handrail.evaluation.evaluator import Request

    if options.video:
        raise UserError(f"--video does not apply to the task {subject.task}. --report FILE.html replays its drives")
    given = {field.name: getattr(options, field.name) for field in fields(Request) if field.name != "pool"}
    request = replace(Request(**given), guard=options.guard == "on", pool=pool)
    with progress_bar() as bar:
        job = bar.add_task(f"Scoring {subject.policy}", total=1)
        summary, tables, outcomes = evaluator.evaluate(subject, request, lambda share: bar.advance(job, share))
    _show(summary)
    for table in tables:
        print_table(*table)
    return summary, outcomes


def _by_task(subject: "Subject", options: Options, pool: "Pool") -> Scored:
    for name in FOR_EVALUATORS:
        if getattr(options, name) not in (None, ()):
            raise UserError(f"--{name} does not apply to the task {subject.task}")
    from handrail.tasks.task import find_task

    usual = 200 if find_task(subject.task).cameras else 100 if options.reference else 1000
    count = options.episodes or (usual if options.sim == "builtin" else 20)
    if options.video:
        from handrail.evaluation.video import write_video
        from handrail.sim.cameras.graphics import graphics

        with graphics():  # Its absence should not show only after the episodes have run.
            pass
    episodes, summary = score(subject, count, options.seed, options.guard == "on", options.sim, pool)
    if options.video:
        write_video(options.video, subject.robot, episodes)
    if options.report:
        from handrail.evaluation.report import write_report

        write_report(options.report, subject, summary, episodes)
    return summary, episodes.outcomes


def score(
    subject: "Subject", count: int, seed: int, guard: bool, simulator: str, pool: "Pool | None" = None
) -> tuple["Episodes", dict[str, Any]]:
    """Run the episodes behind a progress bar, and print their figures."""
    import torch

    from handrail.evaluation.episodes import run_episodes
    from handrail.evaluation.summary import summarise

    torch.set_num_threads(1)
    notes = [*subject.make_task(1, seed).notes, *subject.notes()]
    with progress_bar() as bar:
        job = bar.add_task(f"Scoring {subject.policy}", total=count)
        episodes = run_episodes(subject, count, seed, guard, simulator, lambda done: bar.advance(job, done), pool)
    summary = {**subject.setup(simulator, guard, seed), **summarise(episodes), "notes": notes}
    _show(summary)
    return episodes, summary


def _show(summary: dict[str, Any]) -> None:
    from handrail.evaluation.summary import figures

    guard, causes = "on" if summary["guard"] else "off", summary["interventions"]
    place = f" in {summary['sim']}" * (summary["sim"] != "builtin")
    print(f"{summary['policy']} on {summary['task']}{place}: {summary['episodes']:,} episodes, guard {guard}")
    for note in summary["notes"]:
        print(note)
    print_table(("", "Value", "95% interval"), figures(summary))
    if causes:
        print("The guard stepped in for:", ", ".join(f"{cause} ({steps:,} steps)" for cause, steps in causes.items()))
