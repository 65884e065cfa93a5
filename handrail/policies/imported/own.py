"""Handrail's own config, for a network from anywhere."""

from dataclasses import fields

from handrail.formats.errors import unknown
from handrail.formats.files import require_format
from handrail.policies.imported import recipe
from handrail.policies.imported.recipe import CLOCK, LONGEST_HISTORY, OF_JOINTS, Action, History, Recipe, Term
from handrail.policies.imported.section import Section

KEYS = ("format", *(spec.name for spec in fields(Recipe)))
ORDERS = ("newest_first", "oldest_first")


def read(config: Section) -> Recipe:
    require_format(config.data.get("format", recipe.FORMAT), recipe.FORMAT)
    config.allow(KEYS)
    joints = config.names("joints")
    history, action, count = config.section("history"), config.section("action"), len(joints)
    history.allow(("length", "order", "layout", "fill"))
    action.allow([spec.name for spec in fields(Action)])

    # A history in the wrong order has the right width, so none of its keys has a default.
    ages = tuple(range(history.count("length", LONGEST_HISTORY, least=1)))
    if (len(ages) > 1 or "order" in history) and history.choice("order", ORDERS) == "oldest_first":
        ages = ages[::-1]
    entries = [
        Section({"term": entry} if isinstance(entry, str) else entry, config.findings, f"observations[{place}]")
        for place, entry in enumerate(config.entries("observations", recipe.MOST_TERMS), 1)
    ]
    terms = tuple(term for entry in entries if (term := _term(entry, joints, ages)))
    remembers = len(ages) > 1 or any(term.ages != (0,) for term in terms)
    chosen = {
        key: history.choice(key, choices)
        for key, choices in (("layout", recipe.LAYOUTS), ("fill", recipe.FILLS))
        if remembers or key in history
    }
    default_pose = config.numbers("default_pose", count)
    return Recipe(
        period=config.number("period"),
        joints=joints,
        default_pose=default_pose,
        stiffness=config.numbers("stiffness", count),
        damping=config.numbers("damping", count),
        observations=terms,
        history=History(**chosen),
        action=Action(
            scale=action.numbers("scale", count),
            offset=action.numbers("offset", count) if "offset" in action else default_pose,
            clip=action.bounds("clip", count),
            target_clip=action.bounds("target_clip", count),
        ),
    )


def _term(entry: Section, all_joints: tuple[str, ...], ages: tuple[int, ...]) -> Term | None:
    name = "".join(entry.names("term", 1)).lower().replace("-", "_").replace(" ", "_")
    if not name or not entry.term("", name, recipe.TERMS):
        return None
    extra = ("cycles", "start", "still") if name == CLOCK else ("joints",) if name in OF_JOINTS else ()
    entry.allow(("term", "scale", "clip", "clip_scaled", "ages", *extra))
    joints = () if name not in OF_JOINTS else entry.names("joints") if "joints" in entry else all_joints
    for joint in joints:
        if all_joints and joint not in all_joints:
            entry.complain("joints", unknown("joint", joint, all_joints))
    cycles = entry.numbers("cycles") if name == CLOCK else ()
    size = recipe.term_size(name, joints, cycles)
    return Term(
        term=name,
        scale=entry.numbers("scale", size, 1.0),
        clip=entry.bounds("clip", size),
        clip_scaled=entry.bounds("clip_scaled", size),
        ages=entry.indices("ages", LONGEST_HISTORY) if "ages" in entry else ages,
        joints=joints,
        cycles=cycles,
        start=entry.number("start", 0.0),
        still=entry.number("still", 0.0),
    )
