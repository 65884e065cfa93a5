"""`handrail identify`"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from handrail.cli.common import (
    CommonOptions,
    Result,
    print_table,
    progress_bar,
    require_between,
    require_ending,
    require_new,
)
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, read_bytes, write_atomically
from handrail.formats.text import printable
from handrail.robots.robot import Robot
from handrail.robots.robot_file import load_robot, robot_file_text, seen_from

if TYPE_CHECKING:
    from handrail.evaluation.identification.identify import Identified
    from handrail.real.recordings.recording import Recording

REPORT_MARK = b": Handrail identification</title>"


@dataclass(frozen=True)
class Options(CommonOptions):
    """Fit a robot's parameters to its logs, and write a robot file with their ranges, for `train --robot`."""

    logs: tyro.conf.Positional[tuple[Path, ...]] = ()
    """Handrail logs, ROS 2 bags or CSV files. `handrail excite` makes a good one."""
    out: Path | None = None
    """The robot file to write."""
    robot: str | None = None
    """The robot file or built-in name to start from. By default the first log's."""
    map: Path | None = None
    """The column map that says where a bag or a CSV file has each signal."""
    write_map: Path | None = None
    """Only write a commented column map for --robot, to edit."""
    check: tuple[Path, ...] = ()
    """Logs to check the fit on. By default a quarter of the data is kept back for that."""
    mass: float | None = None
    """kg, if you have weighed the robot. Motion cannot tell a heavy robot from a weak one. Not for vehicles."""
    report: Path | None = None
    """Write an HTML page with the fit against the log."""


def run(options: Options) -> Result:
    _refuse_slips(options)
    robot = load_robot(options.robot) if options.robot else None
    if options.write_map:
        return _write_map(options.write_map, robot)
    import torch

    from handrail.evaluation.identification import report
    from handrail.evaluation.identification.identify import identify
    from handrail.evaluation.identification.revision import differences
    from handrail.evaluation.identification.verdict import judge

    torch.set_num_threads(1)
    read = read_all([*options.logs, *options.check], robot, options.map)
    problems = [f"{each.source}: {problem}" for each in read for problem in each.problems]
    for problem in problems:
        print(printable(problem))
    with progress_bar() as bar:
        job, fitted = bar.add_task("Fitting", total=1), len(options.logs)
        found = identify(read[:fitted], read[fitted:], options.mass, lambda share: bar.advance(job, share))
        revised, remarks = judge(found, read)
    changes = differences(read[0].robot, revised) if revised else {}
    for header, rows in report.tables(found, changes):
        print_table(header, rows)
    outcome = _write_robot(revised, found, options.out) if revised and options.out else "No robot file was written."
    print(printable(verdict := " ".join([outcome, *remarks])))
    summary = {"robot": read[0].robot.name, "logs": list(map(str, options.logs)), **found.as_data(), "changes": changes}
    summary |= {"problems": problems, "robot_file": str(options.out) if revised else None, "verdict": verdict}
    if options.report:
        report.write_report(options.report, found, summary)
        print(f"Wrote {options.report}")
    return Result(summary, int(not revised))


def read_all(paths: Sequence[Path], robot: Robot | None, column_map: Path | None) -> "list[Recording]":
    """All as recordings of one robot: the one that is given, or else the first log's."""
    from handrail.real.recordings.loading import read_recording

    found: list[Recording] = []
    with progress_bar() as bar:
        job = bar.add_task("Reading", total=len(paths))
        for path in paths:
            robot = found[0].robot if found else robot
            found.append(
                read_recording(path, robot, column_map, lambda done: bar.update(job, completed=len(found) + done))
            )
    return found


def _refuse_slips(options: Options) -> None:
    require_between("--mass", options.mass, 0.001, 100_000)
    if options.write_map and (options.logs or options.out):
        raise UserError("--write-map only writes a map. Edit it, and then give it as --map with the logs")
    if not options.write_map and not (options.logs and options.out):
        raise UserError("give one or more logs, and --out with the name of the robot file to write")
    require_new("--out", options.out)
    require_new("--write-map", options.write_map)
    require_ending("--out", options.out, ".yaml", ".yml")
    require_ending("--report", options.report, ".html", ".htm")
    if options.report and options.report.exists() and REPORT_MARK not in read_bytes(options.report, 64 * MEGABYTE):
        raise UserError(f"--report: {options.report} exists, and is no report of `identify`. Choose another name")
    places = [path.resolve() for path in (*options.logs, *options.check)]
    if twice := [path for path in places if places.count(path) > 1]:
        raise UserError(f"{twice[0]} is given twice. That would make the fit look surer than it is")


def _write_map(path: Path, robot: Robot | None) -> Result:
    from handrail.real.recordings.loading import map_template

    if robot is None:
        raise UserError("--write-map needs --robot")
    write_atomically(path, map_template(robot).encode())
    print(f"Wrote {path}. Edit it, and pass it as --map.")
    return Result({"map": str(path)})


def _write_robot(robot: Robot, found: "Identified", path: Path) -> str:
    title, rest = robot_file_text(seen_from(path, robot)).split("\n", 1)
    vague = ", ".join(name for name, each in found.estimates.items() if not each.determined) or "nothing"
    origin = f"# Fitted to {found.fitted_seconds:.0f} s of logs, which did not determine: {vague}."
    write_atomically(path, "\n".join([title, origin, rest]).encode())
    return f"Wrote {path}. Pass it as --robot to `train`, `stress` and `launch`."
