"""From a robot file's `model` to a MuJoCo specification."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

import mujoco

from handrail.formats.errors import UserError, unknown
from handrail.formats.files import read_text
from handrail.roads.xml_file import read_xml
from handrail.robots.robot_file import BUILTIN
from handrail.sim.models.findings import STOPS, Findings
from handrail.sim.models.mjcf import SIZE_LIMIT, gather
from handrail.sim.models.repairs import complaint, find_files, mend_inertias, name_everything, try_meshes
from handrail.sim.models.urdf import as_mjcf

_COMMENT, _MACRO = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL), re.compile(r"<xacro:|\$\{|\$\((?:find|arg) ")


class Source(NamedTuple):
    """Shared by all who read the same file, so nobody changes it."""

    format: str
    spec: Any
    model: Any
    """The compiled `MjModel`, without the parts that are at fault. None if even that does not compile."""
    speeds: dict[str, float]
    """Each joint's limit, where the file has one."""
    findings: Findings


def load_spec(model: str) -> Any:
    """A new `MjSpec` that compiles. `model` is a path, or `builtin:NAME`."""
    source = read_source(model)
    source.findings.require_usable(model)
    return source.spec.copy()


def read_source(model: str) -> Source:
    """Raises only if the file is no model at all. Other faults are among the findings."""
    path = Path(model)
    if model.startswith(BUILTIN):
        known = {BUILTIN + file.stem: file for file in Path(__file__).parent.glob("*.xml")}
        if model not in known:
            raise unknown("model", model, known)
        path = known[model]
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"{path}: cannot be read: {cause}. Simulation needs the robot's model") from None
    return _read(path.resolve(), (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4)
def _read(path: Path, _version: tuple[int, int]) -> Source:
    root, findings, speeds = _root(path), Findings(), dict[str, float]()
    kind = "URDF" if root.tag == "robot" else "MJCF"
    if kind == "URDF":
        root, speeds = as_mjcf(root, findings)
    else:
        gather(root, path, findings)
    try:
        spec = mujoco.MjSpec.from_string(tostring(root, encoding="unicode"))
        name_everything(spec, findings)
        written = {mesh.get("name", ""): mesh.get("file", "") for mesh in root.findall("asset/mesh")}
        find_files(spec, written, path.parent, findings)
        mend_inertias(spec, findings)
        try:
            # A copy, since a specification that has failed to compile cannot be mended.
            return Source(kind, spec, spec.copy().compile(), speeds, findings)
        except ValueError:
            try_meshes(spec, written, findings)
            mend_inertias(spec, findings)
            return Source(kind, spec, spec.compile(), speeds, findings)
    except ValueError as error:
        findings.add(STOPS, "", f"MuJoCo refuses it: {complaint(error)}")
        return Source(kind, None, None, speeds, findings)


def _root(path: Path) -> Element:
    root = read_xml(path, SIZE_LIMIT)
    if root.tag not in ("robot", "mujoco"):
        raise UserError(f"{path}: a model begins with <robot> (URDF) or <mujoco> (MJCF), not with <{root.tag[:40]}>")
    if _MACRO.search(_COMMENT.sub("", read_text(path, SIZE_LIMIT))):
        plain = path.name.partition(".")[0] + ("_expanded.urdf" if path.suffix == ".urdf" else ".urdf")
        raise UserError(f"{path}: it holds xacro macros. Expand them first: xacro {path} -o {path.with_name(plain)}")
    return root
