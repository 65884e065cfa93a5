"""`handrail stress`"""

from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import tyro

from handrail import zoo
from handrail.cli.common import CommonOptions, Result, print_table, progress_bar, require_between, require_ending
from handrail.cli.workers import MOST_JOBS, open_pool
from handrail.formats.errors import UserError, unknown
from handrail.formats.files import write_atomically
from handrail.formats.margins import beside, read_margins
from handrail.formats.processes import usable_cores
from handrail.formats.training import MAX_SEED

if TYPE_CHECKING:
    from handrail.evaluation.margins.study import Study
    from handrail.evaluation.margins.verdict import Verdict

MOST_EPISODES, USUAL_JOBS = 2000, 4
FAULTS, MARGINS, COMBINATION = "faults", "margins", "combination"
HARDSHIP_WORK = 15
"""A hardship takes about as long as this many scenarios."""
WORTH_A_PROCESS = 30
"""Scenarios. Starting a process takes as long as several."""


@dataclass(frozen=True)
class Options(CommonOptions):
    """Find how much delay, noise, mass, friction, weakness, gain error and push a policy can take, alone and
    together, and inject every fault of the matrix."""

    policy: tyro.conf.Positional[str]
    """A policy file, zoo:TASK, or with --task: base."""
    task: str | None = None
    robot: str | None = None
    """A robot file or a built-in name. By default the one that the policy was trained on."""
    only: tuple[str, ...] = ()
    """Run only the scenarios and margins with these names, or: faults, margins, combination. * stands for anything."""
    episodes: int | None = None
    """For each level of each margin. By default 16 to 40, by the kind of robot."""
    seed: int = 0
    report: Path | None = None
    """Write an HTML report."""
    margins: Path | None = None
    """Where to save the margins for preflight. By default beside the policy file, where `launch` looks for them."""
    jobs: int | None = None
    """Processes to use. By default one a core, up to 4 here or 64 with --ray. The results do not depend on it."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to run on."""


def run(options: Options) -> Result:
    _check(options)
    import torch

    from handrail.evaluation import faults
    from handrail.evaluation.faults.habits import habits_of
    from handrail.evaluation.faults.job import outcome_of
    from handrail.evaluation.margins.hardship import hardships
    from handrail.evaluation.margins.study import study
    from handrail.evaluation.margins.verdict import judge
    from handrail.evaluation.pool import part_of
    from handrail.evaluation.subject import Subject
    from handrail.tasks.task import find_task

    torch.set_num_threads(1)
    subject = Subject.find(options.policy, options.task, options.robot)
    if options.margins and not subject.file:
        raise UserError(f"--margins: they belong to a policy file, and {options.policy} is none")
    scenarios, kind, notes = faults.scenarios(subject.robot), hardships(subject.robot), subject.notes()
    if find_task(subject.task).cameras:
        scenarios = []
        notes += [f"{subject.task} has only margins. The faults test the guard: run them with a task without a camera."]
    unsuited = habits_of(subject.robot).unsuited(find_task(subject.task)) if scenarios else {}
    notes += [f"{len(unsuited)} scenarios do not suit {subject.task}, and are left out."] * bool(unsuited)
    scenarios, spared = [each for each in scenarios if each.name not in unsuited], {**kind.spared, **unsuited}
    for name in spared.keys() & options.only:
        raise UserError(f"--only {name}: {spared[name]}")
    wanted = _wanted([each.name for each in scenarios], [each.name for each in kind.each], options.only)
    scenarios = [each for each in scenarios if each.name in wanted]
    kind = kind._replace(each=[each for each in kind.each if each.name in wanted])
    if options.margins and not kind.each:
        raise UserError("--margins: --only leaves no margin to measure")

    studied, work = None, HARDSHIP_WORK * len(kind.each)
    usual = min(USUAL_JOBS, usable_cores(), 1 + (len(scenarios) + work) // WORTH_A_PROCESS)
    with open_pool(options.jobs, options.ray, usual) as pool, progress_bar() as progress:
        advance = partial(progress.advance, progress.add_task("Stressing", total=len(scenarios) + work))
        jobs = (partial(outcome_of, subject, each.name, options.seed) for each in scenarios)
        tickets = [pool.submit(job, advance, later=True) for job in jobs]  # They fill the gaps between the sweeps.
        if kind.each:
            how = options.episodes or kind.episodes, options.seed, COMBINATION in wanted
            studied = study(subject, kind, *how, part_of(advance, work), pool)
        found = [pool.result(ticket) for ticket in tickets]

    verdict, passed = judge(studied, found), all(fault["passed"] for fault in found)
    facts = {"policy": options.policy, "task": subject.task, "robot": subject.robot.name, "seed": options.seed}
    _show(found, studied, verdict, notes)
    saved = _save(studied, options) if studied and subject.file else None
    if options.report:
        from handrail.evaluation.margins.report import write_stress_report

        write_stress_report(options.report, {**facts, "notes": notes}, verdict, studied, found)
        print(f"The report is {options.report}")
    data = {
        **facts,
        "passed": passed,
        "verdict": verdict._asdict(),
        "episodes": studied and studied.episodes,
        "margins": studied.as_data() if studied else {},
        "not_applicable": spared,
        "chatter": studied and studied.chatter(),
        "combination": studied and studied.combination,
        "margins_file": saved and str(saved),
        "faults": found,
    }
    return Result(data, 0 if passed else 1)


def _check(options: Options) -> None:
    """A file that cannot be written should not be found out minutes from now."""
    require_between("--episodes", options.episodes, 1, MOST_EPISODES)
    require_between("--seed", options.seed, 0, MAX_SEED)
    require_between("--jobs", options.jobs, 1, MOST_JOBS)
    for option, path, suffixes in (
        ("--report", options.report, (".html", ".htm")),
        ("--margins", options.margins, (".json",)),
    ):
        require_ending(option, path, *suffixes)
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise UserError(f"{option} {path}: cannot be written: {error.strerror}") from None
    if options.margins and options.margins.exists():
        try:
            read_margins(options.margins)
        except UserError:
            raise UserError(f"--margins {options.margins}: holds something else. Remove it, or name another") from None


def _wanted(scenarios: list[str], hardships: list[str], patterns: tuple[str, ...]) -> set[str]:
    groups, names = {FAULTS: scenarios, MARGINS: [*hardships, COMBINATION]}, [*scenarios, *hardships, COMBINATION]
    wanted: set[str] = set()
    for pattern in patterns or ("*",):
        if not (fitting := groups.get(pattern) or [name for name in names if fnmatchcase(name, pattern)]):
            raise unknown("scenario", pattern, [*names, *(name for name in groups if groups[name])])
        wanted.update(fitting)
    return wanted | set(hardships) if COMBINATION in wanted and wanted.isdisjoint(hardships) else wanted


def _save(studied: "Study", options: Options) -> Path | None:
    if not options.margins and options.policy.startswith(zoo.PREFIX):
        print("A zoo policy's margins are not saved. For preflight to use these, give --margins here and to launch.")
        return None
    path, earlier = options.margins or beside(Path(options.policy)), None
    with suppress(UserError):
        earlier = read_margins(path)
    try:
        write_atomically(path, f"{studied.for_preflight(earlier).to_json(indent=1)}\n".encode())
    except UserError as error:  # A policy may lie in a folder that is not the user's. The findings still stand.
        print(f"The margins are not saved for preflight: {error}. Name another place with --margins.")
        return None
    print(
        f"The margins for preflight are in {path}. "
        + ("Give it to `launch --margins`." if options.margins else "Keep it beside the policy.")
    )
    return path


def _show(faults: list[dict[str, Any]], studied: "Study | None", verdict: "Verdict", notes: list[str]) -> None:
    """The verdict comes last, where a terminal leaves it in view."""
    from handrail.evaluation.margins import tables

    if faults:
        without = {True: "breaks a limit", False: "no harm", None: ""}
        rows = (
            (f["row"] or "", f["name"], "passed" if f["passed"] else "FAILED", without[f["violation_without_guard"]])
            for f in faults
        )
        print_table(("Row", "Scenario", "With the guard", "Without"), rows)
        for fault in (each for each in faults if not each["passed"]):
            print(f"{fault['name']}: {fault['story']}; {fault['failure']}.")
        print(f"{sum(fault['passed'] for fault in faults)} of {len(faults)} scenarios passed.")
    if studied:
        for table in filter(None, (tables.chatter(studied), tables.combinations(studied), tables.overview(studied))):
            print_table(*table)
        notes = [*tables.remarks(studied), *notes]
    print(
        *notes,
        "",
        verdict.headline,
        *filter(None, [verdict.advice]),
        *(f"- {line}" for line in verdict.details),
        sep="\n",
    )
