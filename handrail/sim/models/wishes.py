"""What a short robot file says beside its `model`. It steers what is derived, and then overrides it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from handrail.formats.errors import UserError, unknown
from handrail.formats.numbers import parse_number
from handrail.formats.yaml_file import as_key

EVERY_JOINT = "all"


class Wishes:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = {key: value for key, value in given.items() if value != ""}
        if given.get("gripper") == "":
            self._given["gripper"] = {"joint": ""}
        self.kind = str(self._given.pop("kind", "")).strip().lower()
        self.tool: str | None = self._given.pop("tool").strip() if isinstance(self._given.get("tool"), str) else None
        """The link or site that is the end effector."""
        joints = self._given.pop("joints", {})
        if isinstance(joints, list) and all(isinstance(each, dict) and "name" in each for each in joints):
            if twice := [
                name for name, count in Counter(as_key(str(each["name"])) for each in joints).items() if count > 1
            ]:
                raise UserError(f"joints: {twice[0]} is named twice")
            joints = {str(each["name"]): each for each in joints}
        if not isinstance(joints, dict) or not all(isinstance(each, dict) for each in joints.values()):
            raise UserError("joints: expected lines such as `elbow: {speed: 1.0}`")
        self._joints = {as_key(name): keys for name, keys in joints.items()}

    def section(self, name: str) -> dict[str, Any]:
        if not isinstance(section := self._given.get(name, {}), dict):
            raise UserError(f"{name}: expected `key: value` lines")
        return section

    def joint(self, name: str) -> dict[str, Any]:
        return self._joints.get(EVERY_JOINT, {}) | self._joints.get(as_key(name), {})

    def number(self, joint: str, key: str, otherwise: float) -> float:
        try:
            return parse_number(str(self.joint(joint)[key])) if key in self.joint(joint) else otherwise
        except ValueError as error:
            raise UserError(f"joints.{joint}.{key}: {error}") from None

    def require_joints(self, names: Sequence[str]) -> None:
        if strangers := [key for key in self._joints if key not in (EVERY_JOINT, *map(as_key, names))]:
            raise UserError(f"joints: {unknown('joint', strangers[0], (*names, EVERY_JOINT))}")

    def over(self, derived: dict[str, Any]) -> dict[str, Any]:
        """A whole robot file."""
        merged: dict[str, Any] = derived | {
            "joints": [joint | self.joint(joint["name"]) for joint in derived["joints"]]
        }
        for key, value in self._given.items():
            merged[key] = merged[key] | self.section(key) if isinstance(merged.get(key), dict) else value
        return merged
