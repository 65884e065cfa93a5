"""`handrail demo`"""

import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from handrail.cli import train
from handrail.cli.common import CommonOptions, Result, print_table
from handrail.cli.eval import score

TASK, EPISODES, REPORT = "drone-hover", 1000, "report.html"
FAULTS = ("policy_killed", "policy_nan", "policy_reckless", "state_lost")
"""A taste of the matrix that `handrail stress` runs in full."""


@dataclass(frozen=True)
class Options(CommonOptions):
    """Train a drone to hover, export it, score it, inject faults, and write a report."""

    out: Path | None = None
    """A folder that holds no run yet. By default runs/demo, or runs/demo-2 if that is taken, and so on."""
    seed: int = 0
    steps: int | None = None
    """Training steps. By default the task's own."""


def run(options: Options) -> Result:
    started = time.perf_counter()
    from handrail.evaluation import faults
    from handrail.evaluation.faults.scenario import inject
    from handrail.evaluation.report import write_report
    from handrail.evaluation.subject import Subject
    from handrail.policies.run_folder import require_unused

    folders = (Path("runs/demo" if number == 1 else f"runs/demo-{number}") for number in count(1))
    out = options.out or next(folder for folder in folders if not folder.exists())
    require_unused(out, REPORT)

    print(f"1/3  Training {TASK} and exporting it", flush=True)
    trained = train.run(train.Options(TASK, out, seed=options.seed, steps=options.steps))
    if trained.status:
        return trained

    print("\n2/3  Scoring the exported file behind the guard", flush=True)
    subject = Subject.find(trained.data["policy"])
    episodes, summary = score(subject, EPISODES, options.seed, guard=True, simulator="builtin")

    print("\n3/3  Injecting faults in mid-air", flush=True)
    chosen = {scenario.name: scenario for scenario in faults.scenarios(subject.robot)}
    outcomes = [inject(subject, chosen[name], options.seed) for name in FAULTS]
    rows = ((each.scenario.story, each.guarded.ending, each.unguarded and each.unguarded.ending) for each in outcomes)
    print_table(("Fault", "With the guard", "Without"), rows)

    write_report(out / REPORT, subject, summary, episodes, outcomes)
    print(f"Open {out / REPORT} in a browser.")
    data = {
        "policy": trained.data["policy"],
        "report": str(out / REPORT),
        "total_seconds": time.perf_counter() - started,
        "train": trained.data,
        "eval": summary,
        "faults": [outcome.as_data() for outcome in outcomes],
    }
    return Result(data, 0 if all(outcome.passed for outcome in outcomes) else 1)
