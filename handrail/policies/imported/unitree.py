"""The `deploy.yaml` that unitree_rl_lab (github.com/unitreerobotics/unitree_rl_lab) writes beside a run.

As in Isaac Lab, terms are clipped and then scaled, each keeps its own history, oldest first, and a reset fills that
with the first step. The action's clip bounds the target, and the network is fed back its own output.
"""

from collections.abc import Mapping
from typing import Any

from handrail.formats.settings import LARGEST
from handrail.policies.imported.recipe import (
    CLOCK,
    LONGEST_HISTORY,
    MOST_TERMS,
    OF_JOINTS,
    Action,
    Bounds,
    History,
    Recipe,
    Term,
    term_size,
)
from handrail.policies.imported.section import Section, is_nothing

TERMS = {
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "velocity_commands": "goal_velocity",
    "joint_pos_rel": "joint_offsets",
    "joint_vel_rel": "joint_velocities",
    "last_action": "last_action",
    "gait_phase": CLOCK,
}
MOTORS = (3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8)
"""The file names no joints. It numbers the motors as Unitree's SDK does: FR, FL, RR, RL."""
SWITCHES = ("scale_first", "use_gym_history")
TERM_KEYS = ("params", "clip", "scale", "history_length")
ACTION = "jointpositionaction"
COMMANDS = ("lin_vel_x", "lin_vel_y", "ang_vel_z")


def recognises(data: Mapping[str, Any]) -> bool:
    return "joint_ids_map" in data or "step_dt" in data


def read(config: Section, robot_joints: tuple[str, ...]) -> Recipe:
    motors, ids = [robot_joints[at] for at in MOTORS], config.numbers("joint_ids_map")
    if len(ids) not in (0, len(motors)):
        config.complain("joint_ids_map", f"has {len(ids)} joints, and the robot has {len(motors)}", sizes=True)
    # Gains are in the motors' order. The pose is in the simulator's, and `joint_ids` count in that too.
    simulated = tuple(motors[at] for at in config.indices("joint_ids_map", len(ids))) if len(ids) == len(motors) else ()

    actions = config.section("actions")
    if list(actions.data) != [ACTION]:
        found = ", ".join(actions.data)[:200] or "none"
        actions.complain("", f"expected JointPositionAction alone, and found {found}", sizes=True)
    action = actions.section(ACTION)
    joints = _chosen(action, simulated) if ACTION in actions else ()

    def by_name(key: str, order: tuple[str, ...]) -> tuple[float, ...]:
        values = dict(zip(order, config.numbers(key, len(order)), strict=True))
        return tuple(values[joint] for joint in joints)

    observations = config.section("observations")
    names = [name for name in observations.data if name not in SWITCHES]
    if not 0 < len(names) <= MOST_TERMS:
        observations.complain("", f"expected 1 to {MOST_TERMS} terms, not {len(names)}", sizes=True)
    known = [name for name in names[:MOST_TERMS] if observations.term("", name, TERMS)]
    scale_first, by_time = map(observations.flag, SWITCHES)
    ranges = config.section("commands").section("base_velocity").section("ranges")
    return Recipe(
        period=config.number("step_dt"),
        joints=joints,
        default_pose=by_name("default_joint_pos", simulated),
        stiffness=by_name("stiffness", tuple(motors) if simulated else ()),
        damping=by_name("damping", tuple(motors) if simulated else ()),
        observations=tuple(
            _term(TERMS[name], observations.section(name), simulated, joints, scale_first, ranges) for name in known
        ),
        history=History(layout="by_time" if by_time else "by_term", fill="first"),
        action=Action(
            scale=action.numbers("scale", len(joints)) if joints else (),
            offset=action.numbers("offset", len(joints)) if joints else (),
            target_clip=action.bounds("clip", len(joints)),
        ),
    )


def _chosen(section: Section, simulated: tuple[str, ...]) -> tuple[str, ...]:
    """The joints of `joint_ids`. All of them are written as null, or as Python's slice of nulls."""
    ids = section.data.get("joint_ids")
    whole = ids == "slice(None, None, None)" or all(map(is_nothing, ids if isinstance(ids, list) else [ids]))
    if whole or not simulated:
        return simulated
    return tuple(simulated[at] for at in section.indices("joint_ids", len(simulated)))


def _term(
    name: str, entry: Section, simulated: tuple[str, ...], driven: tuple[str, ...], scale_first: bool, ranges: Section
) -> Term:
    if unread := [key[:80] for key in entry.data if key not in TERM_KEYS]:
        entry.findings.notes.append(f"{entry.path}: {', '.join(unread)} is not unitree_rl_lab's, and was not read.")
    params = entry.section("params")
    joints = driven if name == "last_action" else _chosen(params.section("asset_cfg"), simulated) * (name in OF_JOINTS)
    cycles = (params.number("period"),) if name == CLOCK else ()
    size = term_size(name, joints, cycles)
    clip = entry.bounds("clip", size)
    before: Bounds = () if scale_first else clip
    if name == "goal_velocity" and ranges.data:
        # Its controller holds the command to the ranges of training, ahead of the term's own clip.
        free = ((-LARGEST, LARGEST),)
        trained = [(ranges.bounds(key, 1) or free)[0] for key in COMMANDS]
        held = zip(trained, before or free * size, strict=True)
        before = tuple((min(max(a, low), high), min(max(b, low), high)) for (a, b), (low, high) in held)
    return Term(
        term=name,
        scale=entry.numbers("scale", size, 1.0),
        clip=before,
        clip_scaled=clip if scale_first else (),
        ages=tuple(reversed(range(entry.count("history_length", LONGEST_HISTORY) or 1))),
        joints=joints,
        cycles=cycles,
    )
