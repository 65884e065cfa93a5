"""A URDF link's mass and shapes, rewritten as MJCF."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from handrail.formats.errors import unknown
from handrail.formats.numbers import parse_number
from handrail.roads.xml_file import NUMBER_LIMIT
from handrail.sim.models.findings import REPAIRED, STOPS, Findings

SIZES = {
    "box": (),
    "sphere": ("radius",),
    "cylinder": ("radius", "length"),
    "capsule": ("radius", "length"),
    "mesh": (),
}
DENSITY = 1000.0
"""kg/m³ of the collision shapes of a moving link that states no mass."""


def text(numbers: Iterable[float]) -> str:
    return " ".join(repr(float(number)) for number in numbers)


class Fields:
    """Reads the attributes inside a link or a joint. A bad one is reported, and its default stands in."""

    def __init__(self, owner: Element, findings: Findings) -> None:
        self.owner, self.place, self._findings = owner, f"{owner.tag} {owner.get('name')}", findings

    def word(self, tag: str, key: str) -> str:
        return next((each.get(key, "").strip() for each in self.owner.findall(tag)), "")

    def numbers(self, parent: Element, tag: str, key: str, *default: float) -> list[float]:
        written = next((each.get(key, "") for each in parent.findall(tag)), "")
        try:
            values = [parse_number(word.rstrip(",")) for word in written.split()] or list(default)
        except ValueError:
            values = []
        if len(values) == len(default) and max(map(abs, values)) <= NUMBER_LIMIT:
            return values
        wanted = "a finite number" if len(default) == 1 else f"{len(default)} finite numbers"
        self._findings.add(STOPS, self.place, f"<{tag}> {key} must be {wanted}, not {written[:60]!r}")
        return list(default)

    def origin(self, parent: Element) -> dict[str, str]:
        position, angles = (self.numbers(parent, "origin", key, 0, 0, 0) for key in ("xyz", "rpy"))
        return {"pos": text(position), "euler": text(angles)}


def fill_body(
    mjcf: Element, body: Element, link: Element, colours: Mapping[str | None, Element], findings: Findings
) -> None:
    fields, inertial = Fields(link, findings), link.find("inertial")
    weighed = inertial is None and body.find("joint") is not None and link.find("collision") is not None
    if inertial is not None and body.tag == "body":
        _add_inertial(body, inertial, fields)
    elif weighed:
        findings.add(REPAIRED, fields.place, "it has no <inertial>. It weighs as much as its shapes would in water")
    for part in (*link.findall("collision"), *link.findall("visual")):
        if not (shape := _shape(mjcf, part, fields, findings)):
            continue
        geom = SubElement(body, "geom", shape | fields.origin(part), density="0", rgba="0.75 0.75 0.78 1")
        if part.tag == "collision":
            geom.attrib |= {"group": "3", "density": str(DENSITY * weighed)}
            continue
        geom.attrib |= {"group": "2", "contype": "0", "conaffinity": "0"}
        for material in part.findall("material"):
            for colour in material.findall("color") or [colours.get(material.get("name"), Element("color"))]:
                # A colour is not worth a fault.
                geom.set("rgba", text(Fields(link, Findings()).numbers(colour, ".", "rgba", 0.75, 0.75, 0.78, 1)))


def _add_inertial(body: Element, inertial: Element, fields: Fields) -> None:
    xx, yy, zz, xy, xz, yz = (
        fields.numbers(inertial, "inertia", key, 0)[0] for key in ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
    )
    turn, rotation = np.zeros(4), np.zeros((3, 3))
    mujoco.mju_euler2Quat(turn, fields.numbers(inertial, "origin", "rpy", 0, 0, 0), "XYZ")
    mujoco.mju_quat2Mat(rotation.reshape(9), turn)
    tensor = rotation @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ rotation.T
    SubElement(
        body,
        "inertial",
        pos=fields.origin(inertial)["pos"],
        mass=text(fields.numbers(inertial, "mass", "value", 0)),
        fullinertia=text(tensor[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]),
    )


def _shape(mjcf: Element, part: Element, fields: Fields, findings: Findings) -> dict[str, str]:
    """The attributes of its geom, or none if it is at fault."""
    shape = next(iter(part.findall("geometry/*")), Element(""))
    if shape.tag == "mesh":
        name, scale = f"mesh_{len(mjcf.findall('asset'))}", fields.numbers(part, "geometry/mesh", "scale", 1, 1, 1)
        file = shape.get("filename", "").strip() or "no filename"
        SubElement(SubElement(mjcf, "asset"), "mesh", name=name, file=file, scale=text(scale))
        return {"type": "mesh", "mesh": name}
    path = f"geometry/{shape.tag}"
    if shape.tag == "box":
        sizes = [size / 2 for size in fields.numbers(part, path, "size", 0, 0, 0)]
    else:
        sizes = [fields.numbers(part, path, key, 0)[0] / at for at, key in enumerate(SIZES.get(shape.tag, ()), 1)]
    if sizes and min(sizes) > 0:
        return {"type": shape.tag, "size": text(sizes)}
    if sizes:
        findings.add(REPAIRED, fields.place, f"a <{part.tag}> {shape.tag} has no size, and is left out")
    else:
        outcome = STOPS if part.tag == "collision" else REPAIRED
        findings.add(outcome, fields.place, f"<{part.tag}>: {unknown('shape', shape.tag, SIZES)}")
    return {}
