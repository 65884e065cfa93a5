"""`handrail stress`"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, progress_bar, require_between
from handrail.formats.errors import unknown
from handrail.formats.training import MAX_SEED

MOST_EPISODES = 2000


@dataclass(frozen=True)
class Options(CommonOptions):
    """Inject every fault of the matrix, and find how much delay, mass, noise and wind or ice the policy can take."""

    policy: tyro.conf.Positional[str]
    """A policy file, zoo:TASK, or with --task: base."""
    task: str | None = None
    robot: str | None = None
    """A robot file or a built-in name. By default the one that the policy was trained on."""
    only: tuple[str, ...] = ()
    """Run only the scenarios and margins with these names; * stands for anything."""
    episodes: int = 100
    """For each level of each margin."""
    seed: int = 0


def run(options: Options) -> Result:
    require_between("--episodes", options.episodes, 1, MOST_EPISODES)
    require_between("--seed", options.seed, 0, MAX_SEED)
    import torch

    from handrail.evaluation import faults, margins
    from handrail.evaluation.faults.scenario import inject
    from handrail.evaluation.subject import Subject
    from handrail.tasks.task import find_task

    torch.set_num_threads(1)
    subject = Subject.find(options.policy, options.task, options.robot)
    scenarios, hardships = faults.scenarios(subject.robot), margins.hardships(subject.robot)
    if find_task(subject.task).cameras:
        scenarios = []
        print(f"{subject.task} has only margins. The faults test the guard: run them with a task that needs no camera.")
    wanted = _wanted([each.name for each in scenarios] + [each.name for each in hardships], options.only)

    found, swept = [], {}
    with progress_bar() as progress:
        bar = progress.add_task("Stressing", total=len(wanted))
        for scenario in (each for each in scenarios if each.name in wanted):
            found.append(inject(subject, scenario, options.seed).as_data())
            progress.advance(bar)
        for hardship in (each for each in hardships if each.name in wanted):
            swept[hardship.name] = margins.sweep(subject, hardship, options.episodes, options.seed)
            progress.advance(bar)

    _show(found, swept)
    passed = all(fault["passed"] for fault in found)
    facts = {"policy": options.policy, "task": subject.task, "robot": subject.robot.name, "seed": options.seed}
    return Result({**facts, "passed": passed, "faults": found, "margins": swept}, 0 if passed else 1)


def _wanted(names: list[str], patterns: tuple[str, ...]) -> set[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise unknown("scenario", pattern, names)
    return {name for name in names if not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)}


def _show(faults: list[dict[str, Any]], margins: dict[str, Any]) -> None:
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
    if margins:
        print_table(
            ("Hardship", "Passes up to", "Success at each level"),
            (
                (
                    f"{name}, {found['unit']}",
                    "none" if found["largest_passing"] is None else f"{found['largest_passing']:g}",
                    "  ".join(f"{at['level']:g}: {at['success_rate']:.0%}" for at in found["levels"]),
                )
                for name, found in margins.items()
            ),
        )
