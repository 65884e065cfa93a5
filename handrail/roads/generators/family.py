"""What a family of scenes is: a kind of road, named parameters, and a way to put people on that road."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from handrail.formats.errors import UserError
from handrail.formats.settings import Settings
from handrail.roads.generators.network import Layout
from handrail.roads.generators.parameters import drawn
from handrail.roads.generators.site import Site
from handrail.roads.scene import Scene


@dataclass(frozen=True, kw_only=True)
class Family(Settings, ABC):
    """The fields are the family's parameters."""

    layout: ClassVar[type[Layout]]
    roads: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The distributions that it draws the layout's fields from, where they are not the layout's own."""

    speed: float = drawn(
        "the ego's at the start, as a share of what suits the road",
        (0.0, 0.0, 0.4, 0.7, 0.9, 1.0, 1.0, 1.0),
        least=0,
        most=1,
    )

    @abstractmethod
    def stage(self, road: Any, site: Site, rng: np.random.Generator) -> Scene:
        """`site` was built from `road`, which is a `layout`. `rng` settles what no parameter names."""


def require(holds: bool, what: str) -> None:
    """Refuse a road that a user has changed until the family no longer fits on it."""
    if not holds:
        raise UserError(f"this family needs {what}")
