"""The `config.yaml` of rl_sar (github.com/fan-ziqi/rl_sar), as its rl_sdk.cpp and observation_buffer.cpp use it.

Terms are scaled and then clipped. History starts as zeros. Actions are clipped before they are scaled or fed back.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.yaml_file import read_yaml
from handrail.policies.imported.recipe import (
    CLOCK,
    LONGEST_HISTORY,
    OF_JOINTS,
    Action,
    Bounds,
    History,
    Recipe,
    Term,
    term_size,
)
from handrail.policies.imported.section import Section

TERMS = {
    "ang_vel": ("angular_velocity", "ang_vel_scale"),
    # These two say how the simulator reports the rate. The network gets it in the body frame either way.
    "ang_vel_body": ("angular_velocity", "ang_vel_scale"),
    "ang_vel_world": ("angular_velocity", "ang_vel_scale"),
    "gravity_vec": ("gravity", None),
    "commands": ("goal_velocity", "commands_scale"),
    "dof_pos": ("joint_offsets", "dof_pos_scale"),
    "dof_vel": ("joint_velocities", "dof_vel_scale"),
    "actions": ("last_action", None),
    "phase": (CLOCK, None),
    "g1_phase": (CLOCK, None),
}
"""Our name for each term, and the key of its scale."""
CYCLES = {"phase": (4.0, 8.0, 16.0), "g1_phase": (0.8,)}
FROM_BASE = ("dt", "decimation", "joint_names")
"""Only these: the pose and the mapping in base.yaml are the robot's, and need not be the policy's."""


def recognises(data: Mapping[str, Any]) -> bool:
    """Its one key is `ROBOT/POLICY`, or in base.yaml `ROBOT`."""
    return len(data) == 1 and any(isinstance(body, dict) and "num_of_dofs" in body for body in data.values())


def read(file: Section, path: Path) -> Recipe:
    (title,) = file.data
    config = Section(file.data[title], file.findings)
    if "observations" not in config and "joint_names" in config:
        raise UserError("this is rl_sar's base.yaml. Give the config.yaml in the policy's own folder")
    period, joints = _from_base(config, path, title.partition("/")[0])
    count = len(joints)
    if "wheel_indices" in config:
        config.complain("wheel_indices", "wheels are not supported")

    ages: tuple[int, ...] = (0,)
    layout = "time"
    if "observations_history" in config:
        ages = config.indices("observations_history", LONGEST_HISTORY)
        layout = config.choice("observations_history_priority", ("time", "term"))
    terms, clip = [], config.bounds("clip_obs", 1)
    for name in config.names("observations"):
        if config.term("observations", name, TERMS):
            (ours, key), cycles = TERMS[name], CYCLES.get(name, ())
            size = term_size(ours, joints, cycles)
            term = Term(
                term=ours,
                scale=config.numbers(key, size) if key else (1.0,) * size,
                clip_scaled=clip * size,
                ages=ages,
                joints=joints * (ours in OF_JOINTS),
                cycles=cycles,
                start=period * bool(cycles),  # It counts the step before it looks at the clock.
            )
            terms.append(term)
    frame = sum(len(term.scale) for term in terms)
    if config.findings.width_known and (stated := config.number("num_observations", frame)) != frame:
        config.complain("num_observations", f"says {stated:g}, but the terms of `observations` add up to {frame}")

    default_pose = config.numbers("default_dof_pos", count)
    return Recipe(
        period=period,
        joints=joints,
        default_pose=default_pose,
        stiffness=config.numbers("rl_kp", count),
        damping=config.numbers("rl_kd", count),
        observations=tuple(terms),
        history=History(layout=f"by_{layout}", fill="zeros"),
        action=Action(scale=config.numbers("action_scale", count), offset=default_pose, clip=_clip(config, count)),
    )


def _from_base(config: Section, path: Path, robot: str) -> tuple[float, tuple[str, ...]]:
    """The period, and the joints in the network's order."""
    holders = dict.fromkeys(FROM_BASE, config)
    if lacking := [key for key in FROM_BASE if key not in config]:
        places = [folder / "base.yaml" for folder in (path.absolute().parent, path.resolve().parent.parent)]
        found = next((place for place in places if place.is_file()), None)
        data = read_yaml(found, [robot]) if found else {}
        if robot not in data:
            why = f"{found} has no section {robot!r}" if found else f"there is no {places[1]}"
            cure = "Copy that file from rl_sar's folder for the robot, or add these keys to the config"
            config.complain("", f"rl_sar keeps {', '.join(lacking)} in base.yaml, and {why}. {cure}", sizes=True)
            return 0.0, ()
        holders |= dict.fromkeys(lacking, Section(data[robot], config.findings, f"{found}: {robot}"))
    period = round(holders["dt"].number("dt") * holders["decimation"].number("decimation"), 9)
    names = holders["joint_names"].names("joint_names")
    return period, tuple(names[at] for at in config.indices("joint_mapping", len(names))) if names else ()


def _clip(config: Section, count: int) -> Bounds:
    keys = ("clip_actions_lower", "clip_actions_upper")
    if not any(key in config for key in keys):
        return ()
    known = len(config.findings.problems)
    pairs = tuple(zip(config.numbers(keys[0], count), config.numbers(keys[1], count), strict=True))
    if len(config.findings.problems) == known and any(low > high for low, high in pairs):
        config.complain(keys[0], f"lies above {keys[1]}")
    return pairs
