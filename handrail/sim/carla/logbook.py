"""Writing a drive in CARLA down as the `Drive` that every score is computed from."""

from bisect import bisect_left
from typing import Any

import numpy as np

from handrail.roads.drive import Drive
from handrail.roads.geometry import boxes_overlap
from handrail.roads.scene import Scene
from handrail.sim.carla.senses import Other, View


class Logbook:
    """The runner sets `scene`, `size` and `others` as it learns them, so that a drive can break off at any point."""

    def __init__(self, scene: Scene, period: float, size: tuple[float, float], guard: bool) -> None:
        self.scene, self.size, self._period, self._guard = scene, size, period, guard
        self.others: dict[int, Other] = {}
        self._frames: list[int] = []
        self._views: list[View] = []
        self._rulings: list[tuple[int, str]] = []
        self._contacts: list[tuple[int, int | None]] = []

    def write(self, frame: int, view: View, rung: int, cause: str) -> None:
        self._frames.append(frame)
        self._views.append(view._replace(others=view.others[:, :4].copy()))
        self._rulings.append((rung, cause))

    def collided(self, event: Any) -> None:
        """For the collision sensor. Its events come at any time and in any order, but they name their frame."""
        other = event.other_actor
        if other is None or "sidewalk" not in other.type_id:  # A kerb counts as leaving the road.
            self._contacts.append((event.frame, other and other.id))

    def drive(self, failure: str | None = None) -> Drive:
        views = self._views
        columns = {id: column for column, id in enumerate(sorted({id for view in views for id in view.ids}))}
        ego, actors = np.array([view.ego[:4] for view in views]).reshape(-1, 4), np.zeros((len(views), len(columns), 5))
        for row, view in enumerate(views):
            actors[row, [columns[id] for id in view.ids]] = np.insert(view.others, 0, 1.0, axis=1)
        ego[:, 2] = np.unwrap(ego[:, 2])
        sizes = np.array([self.others[id].size for id in columns]).reshape(-1, 2)

        def shows(row: int, id: int | None) -> bool:
            """Whether the boxes tell of this contact. One that they miss must still count, so it does as scenery."""
            if id not in columns:
                return False
            rows, column = slice(max(row - 1, 0), row + 2), columns[id]
            touching = boxes_overlap(ego[rows, :3], self.size, actors[rows, column, 1:4], sizes[column])
            return bool((touching * actors[rows, column, 0]).any())

        during = [(frame, id) for frame, id in self._contacts if views and self._frames[0] < frame <= self._frames[-1]]
        contacts = {(bisect_left(self._frames, frame), id) for frame, id in during}
        return Drive(
            scene=self.scene,
            period=self._period,
            size=self.size,
            ego=ego,
            actors=actors,
            actor_sizes=sizes,
            actor_kinds=tuple(self.others[id].kind for id in columns),
            rules=np.array([view.rules for view in views], int).reshape(len(views), len(self.scene.route.stop_lines)),
            rungs=np.array([rung for rung, _ in self._rulings], np.uint8) if self._guard else None,
            causes=tuple(cause for _, cause in self._rulings) if self._guard else (),
            layout_contacts=tuple(sorted({row for row, id in contacts if not shows(row, id)})),
            failure=failure,
        )
