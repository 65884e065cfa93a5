"""`handrail eval` for cars. docs/driving-scores.md defines every figure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.evaluation.driving import leaderboard, lineup
from handrail.evaluation.driving.examiner import Examiner, Simulator, drivable
from handrail.evaluation.driving.lineup import Episode
from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.driving.report import MOST_REPLAYS, Worst, write_report
from handrail.evaluation.driving.results import write_results
from handrail.evaluation.driving.runner import drive_episodes, scene_of
from handrail.evaluation.driving.summary import outcomes, summarise
from handrail.evaluation.evaluator import Evaluation, Request, Table
from handrail.evaluation.pool import Advance, Pool, part_of
from handrail.evaluation.scorecard import unscored
from handrail.evaluation.subject import Subject
from handrail.formats import plugins
from handrail.formats.errors import UserError, unknown
from handrail.roads.drive import Drive
from handrail.roads.scene import Scene
from handrail.robots.car.robot import Car
from handrail.safety.rules.clauses import clauses_of
from handrail.sim.traffic.world import TrafficWorld
from handrail.tasks.car_drive import CarDrive
from handrail.tasks.task import find_task

CARLA, SUMO, HOST, PORT = "carla", "sumo", "localhost", 2000
NOTES = (
    "These policies see true object lists, so their scores do not compare with leaderboard entries.",
    "nuplan_score is nuPlan-style: progress is measured against base, not against a human driver.",
)
MOST_PRINTED = 10


def takes(subject: Subject) -> bool:
    return issubclass(find_task(subject.task), CarDrive)


def evaluate(subject: Subject, request: Request, advance: Callable[[float], None]) -> Evaluation:
    _refuse_misfits(subject, request)
    version = request.leaderboard or leaderboard.VERSIONS[0]
    world = _world(subject, request)
    _require(world, subject, ())
    if subject.scenarios:
        size, groups = lineup.from_files(subject.scenarios, request.maps, request.episodes, request.seed, request.only)
    else:
        size, groups = lineup.generated(request.episodes or world.usual_episodes, request.seed, request.only)
    # A worker is sent the scenes themselves, and needs none of their files.
    mark = partial(_mark, replace(subject, scenarios=()), replace(request, leaderboard=version, pool=None))
    jobs = ((partial(mark, batch), part_of(advance, len(batch) / size)) for batch in _batches(world, subject, groups))
    episodes, worst = list[Marks](), Worst(MOST_REPLAYS)
    for marks, replays in (request.pool or Pool()).map(jobs):
        episodes += marks
        worst.join(replays)
    summary = {**subject.setup(request.sim, request.guard, request.seed), "leaderboard": version, **summarise(episodes)}
    summary["notes"] = [*_notes(summary, request), *subject.notes()]
    if request.results:
        write_results(request.results, episodes)
    if request.report:
        write_report(request.report, summary, episodes, worst)
    return Evaluation(summary, _tables(summary), outcomes(episodes))


def _batches(world: type[TrafficWorld], subject: Subject, groups: Iterable[list[Episode]]) -> Iterator[list[Episode]]:
    """What is marked in one go. It does not depend on the pool, so neither do the marks."""
    for group in groups:
        _require(world, subject, group)
        if refused := [episode for episode in group if not isinstance(episode.scene, Scene)]:
            yield refused
        for batch in drivable(group, subject.robot.period):
            yield from ([episode] for episode in batch) if world.most_worlds == 1 else [batch]


def _mark(subject: Subject, request: Request, batch: Sequence[Episode], advance: Advance) -> tuple[list[Marks], Worst]:
    assert request.leaderboard
    worst, simulator = Worst(MOST_REPLAYS if request.report else 0), _simulator(request, _world(subject, request))
    blank, one_done = {} if request.sim == CARLA else unscored(subject.spec), partial(advance, 1 / len(batch))
    examiner = Examiner(subject, simulator, request.guard, request.leaderboard, one_done, worst.consider, blank)
    return list(examiner.mark(batch)), worst


def _refuse_misfits(subject: Subject, request: Request) -> None:
    prefix = f"{subject.robot.kind}."
    simulators = [name.removeprefix(prefix) for name in plugins.registered("worlds") if name.startswith(prefix)]
    if request.sim not in (*simulators, CARLA):
        raise unknown("simulator", request.sim, (*simulators, CARLA))
    if subject.reference is not None:
        raise UserError(f"--reference: {subject.task} follows no waypoints. Give routes with --scenarios")
    if request.sim != CARLA and (request.host is not None or request.port is not None):
        raise UserError("--host and --port name the server of --sim carla, which is not given")
    if request.sim == CARLA and not subject.scenarios:
        raise UserError("--sim carla needs --scenarios: a route file, and with --maps its towns")
    if request.sim == SUMO and not subject.scenarios:
        raise UserError("--sim sumo needs --scenarios: an OpenDRIVE map, or a route file and with --maps its towns")
    if subject.spec and request.sim == CARLA:
        raise UserError("--spec is scored in the built-in simulator, not with --sim carla")
    if subject.spec:  # Later, a wrong name would count as a crash of every episode.
        clauses_of(subject.spec, subject.robot, (), real=False)
    if request.maps and not subject.scenarios:
        raise UserError("--maps holds the towns of --scenarios, which is not given")


def _world(subject: Subject, request: Request) -> type[TrafficWorld]:
    """CARLA is no world of ours, and asks no more of a scene than the built-in one."""
    return TrafficWorld if request.sim == CARLA else plugins.load("worlds", f"{subject.robot.kind}.{request.sim}")


def _require(world: type[TrafficWorld], subject: Subject, episodes: Sequence[Episode]) -> None:
    """Once the driving has begun, a user's mistake would count as a crash of every episode."""
    robot = subject.plant or subject.robot
    assert isinstance(robot, Car)
    world.require(robot, [episode.scene for episode in episodes if isinstance(episode.scene, Scene)])


def _simulator(request: Request, world: type[TrafficWorld]) -> Simulator:
    def in_carla(subject: Subject, episodes: Sequence[Episode], guard: bool) -> Iterable[Drive]:
        from handrail.evaluation.driving.carla_runner import drive_in_carla

        scenes = [scene_of(episode) for episode in episodes]
        return drive_in_carla(subject, scenes, request.seed, guard, request.host or HOST, request.port or PORT)

    def in_process(subject: Subject, episodes: Sequence[Episode], guard: bool) -> Iterable[Drive]:
        size = world.most_worlds or len(episodes)
        for first in range(0, len(episodes), size):
            yield from drive_episodes(subject, episodes[first : first + size], request.seed, guard, request.sim)

    return in_carla if request.sim == CARLA else in_process


def _notes(summary: dict[str, Any], request: Request) -> Iterator[str]:
    yield from NOTES
    if request.only:
        yield f"Only what matches {' or '.join(request.only)} was driven."
    if request.episodes and request.episodes < summary["episodes"]:
        yield f"Every scene is driven at least once, so --episodes {request.episodes} was too few."
    if count := summary["failed_episodes"]:
        yield f"{count:,} of the episodes could not be driven to their end, and count with a score of 0."
    if count := summary["unavoidable_violations"]:
        yield f"{count:,} of the violations also happen with full braking from the start."


def _tables(summary: dict[str, Any]) -> list[Table]:
    families = [
        (
            name,
            family["episodes"],
            *(f"{family[score]:.1f}" for score in ("driving_score", "nuplan_score")),
            *(f"{family[rate]:.1%}" for rate in ("route_completion", "at_fault_collision_rate", "offroad_rate")),
        )
        for name, family in summary["families"].items()
    ]
    worst = [
        (row["name"], f"{row['driving_score']:.1f}", f"{row['nuplan_score']:.1f}", row["ending"], _kinds(row))
        for row in summary["scenarios"]
        if not row["success"] and not row["failure"]
    ]
    tables = [
        Table(("Family", "Episodes", "Driving", "nuPlan", "Route", "At fault", "Off road"), families),
        Table(("Worst", "Driving", "nuPlan", "Ending", "Events"), worst[:MOST_PRINTED]),
        Table(("Failed", "Why"), [(each["name"], each["reason"]) for each in summary["failed"]]),
    ]
    return [table for table in tables if table.rows]


def _kinds(row: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(event["kind"] for event in row["events"]))
