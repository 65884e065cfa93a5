"""`handrail replay`"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, progress_bar
from handrail.formats.errors import UserError
from handrail.formats.text import printable

MOST_LINES = 30


@dataclass(frozen=True)
class Options(CommonOptions):
    """Run a log through the guard and the policy again, compare, and write an incident report."""

    log: tyro.conf.Positional[Path]
    """An .mcap file from `handrail launch`. With --compare also a ROS 2 bag or a CSV file."""
    report: Path | None = None
    """The HTML file to write. By default it lies beside the log. Only an earlier incident report is replaced."""
    policy: str | None = None
    """A policy file or zoo:TASK, to run in place of the policy in the log."""
    compare: bool = False
    """Instead, hold the log against the simulator, and name the channel that disagrees and the likely cause."""
    robot: str | None = None
    """With --compare: the robot file to go by. By default the log's."""
    map: Path | None = None
    """With --compare: the column map for a ROS 2 bag or a CSV file."""


def run(options: Options) -> Result:
    for name in ("report", "policy") if options.compare else ("robot", "map"):
        if getattr(options, name):
            raise UserError(f"--{name} does not apply {'with' if options.compare else 'without'} --compare")
    if not options.compare:
        return _replay(options)
    from handrail.cli.replay_compare import compare  # It needs the simulator.

    return compare(options.log, options.robot, options.map)


def _replay(options: Options) -> Result:
    from handrail.real.logs.replay import AGREES, Replay
    from handrail.real.logs.report import command_rows, require_replaceable, write_report
    from handrail.real.logs.summary import comparison, introduction

    replay = Replay(options.log, options.policy)
    report = options.report or options.log.with_name(f"{options.log.name.removesuffix('.mcap')}.html")
    require_replaceable(report)
    with progress_bar() as bar:
        task = bar.add_task("Replaying", total=1)
        replay.run(lambda share: bar.update(task, completed=share))

    summary = replay.summary()
    print(printable(introduction(summary)))
    rows = [(f"{entry['seconds']:.2f} s", printable(entry["text"])) for entry in summary["timeline"]]
    if len(rows) > MOST_LINES:
        rows[MOST_LINES // 2 : -MOST_LINES // 2] = [("...", "The report has more.")]
    if rows:
        print_table(("When", "What"), rows)
    if summary["shadow"] and summary["commands"]:
        print_table(("It would have sent", "Unit", "Least", "Mean", "Most"), command_rows(summary))
    for line in (summary["headline"], summary["ending"], *summary["problems"], *comparison(summary), *summary["notes"]):
        print(printable(line))
    try:
        write_report(report, replay)
    except UserError as error:
        raise UserError(f"{error}. --report names another place") from None
    print(printable(f"Report: {report}"))
    return Result({**summary, "report": str(report)}, int(summary["verdict"] != AGREES))
