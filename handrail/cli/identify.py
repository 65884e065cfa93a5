"""`handrail identify`"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from handrail.cli.common import CommonOptions, Result, print_table, progress_bar, require_between
from handrail.formats.errors import UserError
from handrail.formats.files import write_atomically
from handrail.real.logs.summary import printable
from handrail.robots.robot import Robot
from handrail.robots.robot_file import load_robot, robot_file_text, seen_from

if TYPE_CHECKING:
    from handrail.evaluation.identification.identify import Identified
    from handrail.real.recordings.recording import Recording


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
    """kg, if you have weighed the robot. Motion alone cannot tell a heavy robot from a weak one."""
    report: Path | None = None
    """Write an HTML page with the fit against the log."""


def run(options: Options) -> Result:
    _refuse_slips(options)
    robot = load_robot(options.robot) if options.robot else None
    if options.write_map:
        return _write_map(options.write_map, robot)
    import torch

    from handrail.evaluation.diagnosis.diagnose import diagnose
    from handrail.evaluation.identification import report
    from handrail.evaluation.identification.identify import identify

    torch.set_num_threads(1)
    read = read_all([*options.logs, *options.check], robot, options.map)
    problems = [printable(f"{each.source}: {problem}") for each in read for problem in each.problems]
    print(*problems, sep="\n", end="\n" * bool(problems))
    with progress_bar() as bar:
        job, fitted = bar.add_task("Fitting", total=1), len(options.logs)
        found = identify(read[:fitted], read[fitted:], options.mass, lambda share: bar.advance(job, share))
    for header, rows in report.tables(found):
        print_table(header, rows)
    faults = [(each.source, fault) for each in read for fault in diagnose(each, fitting=False).findings]
    miswired = [f"In {source}, {fault.text}" for source, fault in faults if fault.miswired]
    written, verdict = _write_robot(found, miswired, options)
    print(printable(verdict))
    summary = {"robot": read[0].robot.name, "logs": [str(path) for path in options.logs], **found.as_data()}
    summary |= {"problems": problems, "robot_file": str(options.out) if written else None, "verdict": verdict}
    if options.report:
        report.write_report(options.report, found, summary)
        print(f"Wrote {options.report}")
    return Result(summary, int(not written))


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
    for option, path in (("--out", options.out), ("--write-map", options.write_map)):
        if path and os.path.lexists(path):
            raise UserError(f"{option}: {path} already exists. Choose another name")
    if options.out and options.out.suffix.lower() not in (".yaml", ".yml"):
        raise UserError(f"--out {options.out}: give the name of a file that ends in .yaml")
    if options.report and (options.report.suffix.lower() not in (".html", ".htm") or options.report.is_dir()):
        raise UserError(f"--report {options.report}: give the name of a file that ends in .html")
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


def _write_robot(found: "Identified", miswired: list[str], options: Options) -> tuple[bool, str]:
    """Whether it was written, and the verdict in words."""
    assert options.out
    if miswired:
        return False, " ".join(["No robot file was written.", *miswired])
    if not found.sound:
        return False, (
            "No robot file was written: no parameters make the simulator follow this log. "
            "`handrail replay LOG --compare` may say why."
        )
    try:
        robot = found.revised()
    except UserError as error:
        return False, f"No robot file was written: the guard cannot answer for a robot like this. {error}"
    title, rest = robot_file_text(seen_from(options.out, robot)).split("\n", 1)
    kept = ", ".join(name for name, each in found.estimates.items() if not each.determined) or "nothing"
    origin = f"# Fitted to {found.fitted_seconds:.0f} s of logs, which did not determine: {kept}."
    write_atomically(options.out, "\n".join([title, origin, rest]).encode())
    return True, f"Wrote {options.out}. Pass it as --robot to `train`, `stress` and `launch`."
