"""Which task and robot a foreign model was trained on.

Our environments write it on their observation space. Stable-Baselines3 saves a space's attributes as JSON with every
model, and a wrapper that changes the observation makes a new space, which loses the mark as it should.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.files import require_format
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_as_data, robot_from_data

KEY, FORMAT = "handrail", 1


@dataclass(frozen=True)
class Origin:
    task: str
    robot: Robot

    def mark(self, space: object) -> None:
        setattr(space, KEY, {"format": FORMAT, "task": self.task, "robot": robot_as_data(self.robot)})

    @classmethod
    def of(cls, space: Mapping[str, Any]) -> "Origin":
        """From the attributes of a saved space."""
        mark = space.get(KEY)
        if not (isinstance(mark, dict) and isinstance(mark.get("task"), str) and isinstance(mark.get("robot"), dict)):
            raise UserError(
                "it was not trained on one of Handrail's environments, or a wrapper other than VecNormalize changed "
                "its observations. See docs/ecosystem.md"
            )
        require_format(mark.get("format"), FORMAT)
        return cls(mark["task"], robot_from_data(mark["robot"]))
