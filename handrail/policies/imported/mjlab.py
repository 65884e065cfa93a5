"""The metadata that mjlab (github.com/mujocolab/mjlab) puts in its ONNX files, as its exporter_utils.py writes it.

Terms are clipped and then scaled, each keeps its own history, oldest first, and a reset fills that with the first step.
"""

import re
from collections.abc import Mapping
from typing import Any

from handrail.policies.imported.recipe import LONGEST_HISTORY, OF_JOINTS, Action, History, Recipe, Term, term_size
from handrail.policies.imported.section import Findings, Section

TERMS = {
    "base_ang_vel": "angular_velocity",
    "projected_gravity": "gravity",
    "command": "goal_velocity",
    "joint_pos": "joint_offsets",
    "joint_vel": "joint_velocities",
    "actions": "last_action",
}
PERIOD = 0.02
"""s, in its velocity tasks. The metadata does not say."""
PER_TERM = ("scale", "clip", "history_length", "flatten_history_dim")
_BRACKETS = re.compile(r"[\[(]([^\[\]()]*)[\])]")


def recognises(metadata: Mapping[str, str]) -> bool:
    return "observation_names" in metadata and "joint_names" in metadata


def read(metadata: Mapping[str, str], findings: Findings, period: float | None) -> Recipe:
    config = Section({key: _entries(text) for key, text in metadata.items()}, findings)
    joints, names = config.names("joint_names"), config.names("observation_names")
    columns = {key: config.data[full] for key in PER_TERM if (full := f"observation_terms_{key}") in config}
    for key in [key for key, column in columns.items() if len(column) != len(names)]:
        config.complain(f"observation_terms_{key}", f"has {len(columns.pop(key))} entries for {len(names)} terms", True)
    if "scale" not in columns:
        findings.notes.append("The metadata gives no scales for the observation terms, so they are taken to be 1.")
    if period is None:
        findings.notes.append(f"The metadata gives no period, so it is taken to be {PERIOD} s. --period sets another.")

    terms, stacked = [], False
    for place, name in enumerate(names):
        if config.term("observation_names", name, TERMS):
            entry = Section({key: column[place] for key, column in columns.items()}, findings, name)
            size, length = term_size(TERMS[name], joints), entry.count("history_length", LONGEST_HISTORY)
            # Terms that keep their axis of time are joined along the last one.
            stacked |= length > 0 and not entry.number("flatten_history_dim", 1.0)
            term = Term(
                term=TERMS[name],
                scale=entry.numbers("scale", size, 1.0),
                clip=entry.bounds("clip", size),
                ages=tuple(reversed(range(length or 1))),
                joints=joints * (TERMS[name] in OF_JOINTS),
            )
            terms.append(term)

    default_pose, stiffness, damping, scale = (
        config.numbers(key, len(joints))
        for key in ("default_joint_pos", "joint_stiffness", "joint_damping", "action_scale")
    )
    if any(pair == (1, 0) for pair in zip(stiffness, damping, strict=True)):
        cause = "1 with a damping of 0 is what mjlab writes for a torque motor, whatever gains it was driven with"
        config.complain("joint_stiffness", f"{cause}. Give the true gains in a --config of Handrail's own")
    return Recipe(
        period=PERIOD if period is None else period,
        joints=joints,
        default_pose=default_pose,
        stiffness=stiffness,
        damping=damping,
        observations=tuple(terms),
        history=History(layout="by_time" if stacked else "by_term", fill="first"),
        action=Action(scale=scale, offset=default_pose),
    )


def _entries(text: str) -> list[Any]:
    """Commas part the entries. A list inside one has semicolons, or in earlier releases Python's brackets."""
    plain = _BRACKETS.sub(lambda found: found[1].strip(" ,").replace(",", ";"), text)
    return [entry.split(";") if ";" in entry else entry for entry in plain.split(",")] if plain.strip() else []
