"""`handrail inspect` of a URDF or MJCF file, or of a robot file that leaves most to one."""

import os
import shlex
from pathlib import Path
from typing import Any

from handrail.cli.common import Result
from handrail.formats.errors import UserError, naming
from handrail.formats.text import printable
from handrail.real.drivers.choice import settings_of
from handrail.roads.xml_file import root_tag
from handrail.robots.robot_file import MODEL_SUFFIXES, model_reader, robot_as_data, robot_from_data, stated

HEADINGS = {
    "stops": "Faults that stop it",
    "repaired": "Faults that Handrail repairs as it loads the model. Your file is not changed",
    "guessed": "Guesses. Check them before a real robot moves",
    "note": "Notes",
}


def is_model(path: Path) -> bool:
    """Whether it is meant as a robot's model, however broken. Road files end in .xml too."""
    if path.suffix.lower() == ".xml":
        is_file = os.path.isfile(path)  # noqa: PTH113 (unlike `Path.is_file`, it never raises)
        return is_file and root_tag(path) in ("robot", "mujoco", "mujocoinclude", "sdf")
    return path.suffix.lower() in MODEL_SUFFIXES


def inspect_model(path: Path) -> Result:
    """The status is 1 if a fault stops it."""
    given = stated(path)
    summary, data, findings = model_reader(path).read(given)
    robot = None
    try:
        if data is not None:
            with naming(path):
                derived = robot_from_data(data)
                for name in derived.drivers:
                    settings_of(name, derived)
            robot = robot_as_data(derived)
    except UserError as error:
        findings.add("stops", "", str(error))

    print(printable(_introduction(summary, robot)))
    for outcome, heading in HEADINGS.items():
        if lines := [printable(str(finding)) for finding in findings if finding.outcome == outcome]:
            print(f"\n{heading}:", *lines, sep="\n  ")
    if robot:
        init = f"handrail init {shlex.quote(str(path))} --out FILE"
        print(f"\nIt can be used as --robot. `{init}` writes all of it out, to edit.")
    found = [finding._asdict() for finding in findings]
    return Result(
        {"type": "model", **summary, "usable": bool(robot), "findings": found, "robot": robot}, int(not robot)
    )


def _introduction(summary: dict[str, Any], robot: dict[str, Any] | None) -> str:
    text = f"A model in {summary['format']}"
    if "links" in summary:
        text += f", of {len(summary['links'])} links, {len(summary['joints'])} joints and {summary['mass']:.3g} kg"
    if not robot:
        return f"{text}."
    text += f". As {'an' if robot['kind'][0] in 'aeiou' else 'a'} {robot['kind']}, it has the joints "
    text += ", ".join(joint["name"] for joint in robot["joints"])
    if feet := robot.get("body", {}).get("feet"):
        return f"{text}; and the feet {', '.join(feet)}."
    return f"{text}; and {f'the gripper {name}' if (name := robot['gripper']['joint']) else 'no gripper'}."
