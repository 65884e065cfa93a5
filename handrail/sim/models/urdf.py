"""URDF, rewritten as MJCF. MuJoCo's own reader stops at the first fault, and passes over mimic joints in silence."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement

from handrail.formats.errors import unknown
from handrail.sim.models.findings import NOTE, REPAIRED, STOPS, Findings
from handrail.sim.models.urdf_links import Fields, fill_body, text

MOST_LINKS = 500
KINDS = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slide", "floating": "free", "fixed": ""}
ARMATURE = {"hinge": 0.01, "slide": 0.2}
"""kg m² and kg. URDF has no word for a motor's own inertia. These are of a small geared motor, such as the Go2's."""
READ = {
    "robot": ("link", "joint", "material"),
    "link": ("inertial", "visual", "collision"),
    "joint": ("parent", "child", "origin", "axis", "limit", "dynamics", "mimic"),
}


def as_mjcf(robot: Element, findings: Findings) -> tuple[Element, dict[str, float]]:
    """Also returns each joint's speed limit, for which MJCF has no word. Whatever is at fault is left out."""
    mjcf = Element("mujoco", model=robot.get("name") or "robot")
    SubElement(mjcf, "compiler", angle="radian", eulerseq="XYZ")
    world, links, joints = (
        SubElement(mjcf, "worldbody"),
        _named(robot, "link", findings),
        _named(robot, "joint", findings),
    )
    if not 0 < len(links) <= MOST_LINKS:
        findings.add(STOPS, "", f"there must be 1 to {MOST_LINKS} links, not {len(links)}")
        return mjcf, {}
    _list_ignored(robot, findings)
    above = _joints_above(links, joints, findings)
    roots = [name for name in links if name not in above]
    if len(roots) > 1:
        findings.add(STOPS, "", f"the links {', '.join(roots)} have no parent, and a URDF has one root")

    colours = {each.get("name"): colour for each in robot.iter("material") for colour in each.findall("color")}
    speeds, waiting, reached = dict[str, float](), [(name, world) for name in roots], set()
    while waiting:
        name, parent = waiting.pop(0)
        reached.add(name)
        below = [child for child, (upper, _) in above.items() if upper == name]
        floats = any(above[child][1].get("type") == "floating" for child in below)
        is_world = name in roots and (name == "world" or (floats and not len(links[name])))
        body = world if is_world else SubElement(parent, "body", name=name)
        if name in above:
            _add_joint(body, above[name][1], speeds, findings)
        fill_body(mjcf, body, links[name], colours, findings)
        waiting += [(child, body) for child in below]
    if loop := [name for name in links if name not in reached]:
        findings.add(STOPS, "", f"the links {', '.join(loop)} hang on a loop of joints, and a URDF is a tree")
    _couple(mjcf, joints, findings)
    if speeds:
        findings.add(REPAIRED, "", f"URDF gives no inertia of the motors. Each gets {ARMATURE['hinge']} kg m²")
    return mjcf, speeds


def _named(robot: Element, tag: str, findings: Findings) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for place, element in enumerate(robot.findall(tag), 1):
        if not (name := element.get("name", "").strip()):
            findings.add(STOPS, f"{tag} number {place}", "it has no name")
        elif found.setdefault(name, element) is not element:
            findings.add(STOPS, f"{tag} {name}", "the name is given twice")
    return found


def _list_ignored(robot: Element, findings: Findings) -> None:
    for parent in (robot, *robot.findall("link"), *robot.findall("joint")):
        place = "" if parent is robot else f"{parent.tag} {parent.get('name')}"
        for tag, count in Counter(each.tag for each in parent if each.tag not in READ[parent.tag]).items():
            findings.add(NOTE, place, f"<{tag}> is ignored" + f", {count} times" * (count > 1))


def _joints_above(
    links: dict[str, Element], joints: dict[str, Element], findings: Findings
) -> dict[str, tuple[str, Element]]:
    """For each link but the root: its parent, and the joint between them."""
    above: dict[str, tuple[str, Element]] = {}
    for name, joint in joints.items():
        parent, child = (Fields(joint, findings).word(tag, "link") for tag in ("parent", "child"))
        if strangers := [link for link in (parent, child) if link not in links]:
            findings.add(STOPS, f"joint {name}", str(unknown("link", strangers[0], links)))
        elif child in above:
            findings.add(STOPS, f"link {child}", f"it is the child of both {above[child][1].get('name')} and {name}")
        else:
            above[child] = (parent, joint)
    return above


def _add_joint(body: Element, joint: Element, speeds: dict[str, float], findings: Findings) -> None:
    fields, name, kind = Fields(joint, findings), joint.get("name", "").strip(), joint.get("type", "").strip()
    body.attrib |= fields.origin(joint)
    if kind not in KINDS:
        findings.add(STOPS, fields.place, str(unknown("type", kind, KINDS)))
    elif kind == "floating":
        SubElement(body, "freejoint", name=name)
    if KINDS.get(kind) not in ARMATURE:
        return
    axis = fields.numbers(joint, "axis", "xyz", 1, 0, 0)
    if not max(map(abs, axis)) > 1e-6:
        findings.add(STOPS, fields.place, "its axis has no length")
        axis = [1, 0, 0]
    made = SubElement(body, "joint", name=name, type=KINDS[kind], axis=text(axis), armature=str(ARMATURE[KINDS[kind]]))
    low, high, effort, speeds[name] = (
        fields.numbers(joint, "limit", key, 0)[0] for key in ("lower", "upper", "effort", "velocity")
    )
    if kind != "continuous" and low < high:
        made.set("range", text([low, high]))
    elif kind != "continuous" and joint.find("mimic") is None:
        findings.add(STOPS, fields.place, f"<limit> needs lower below upper, not {low:g} and {high:g}")
    if effort > 0:
        made.set("actuatorfrcrange", text([-effort, effort]))
    for ours, theirs in (("damping", "damping"), ("frictionloss", "friction")):
        made.set(ours, text([abs(fields.numbers(joint, "dynamics", theirs, 0)[0])]))


def _couple(mjcf: Element, joints: dict[str, Element], findings: Findings) -> None:
    """A joint that mimics a mimic is tied to the first of the line, so that all follow one motor directly."""
    moving = {joint.get("name", ""): joint for joint in mjcf.iter("joint")}
    equality = SubElement(mjcf, "equality")
    for name, made in moving.items():
        line, factor, offset = [name], 1.0, 0.0
        while joints[line[-1]].find("mimic") is not None:
            joint = joints[line[-1]]
            fields = Fields(joint, findings)
            if (leader := fields.word("mimic", "joint")) not in moving or leader in line:
                cause = "it mimics itself" if leader in line else f"<mimic>: {unknown('joint', leader, moving)}"
                findings.add(STOPS, fields.place, cause)
                break
            offset += factor * fields.numbers(joint, "mimic", "offset", 0)[0]
            factor *= fields.numbers(joint, "mimic", "multiplier", 1)[0]
            line.append(leader)
        if len(line) > 1:
            # As in ROS, the coupling decides where it goes. Its own limits often have the leader's sign.
            made.attrib.pop("range", None)
            tie = {"polycoef": text([offset, factor, 0, 0, 0]), "solref": "0.02 1", "solimp": "0.99 0.999 0.001"}
            SubElement(equality, "joint", tie, joint1=name, joint2=line[-1])
