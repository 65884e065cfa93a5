"""Roads without crossings: a stretch, straight or winding, and a ramp that joins one."""

import math
from dataclasses import dataclass

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.generators.network import Layout, Line, Network, arc, straight
from handrail.roads.generators.parameters import drawn, pick
from handrail.roads.generators.site import Site

TIGHTEST_RADIUS = 8.0
WIDEST_SWING = 1.45
"""rad from the first heading. Under a right angle, so that a road never meets itself."""
EASING = 10.0
"""m over which a bend sets in."""


@dataclass(frozen=True, kw_only=True)
class Stretch(Layout):
    """`lane_1`, `lane_2`, ... from the kerb inwards, and `oncoming_1`, ... from the far kerb.

    In a second section they go on as `lane_1.2`, and so on.
    """

    length: float = drawn("m", (500.0,), 500.0, least=150, most=3000)
    lanes: int = drawn("in the ego's direction", (1, 2, 3), 2, least=1, most=6)
    oncoming: int = drawn("lanes in the other direction", (0, 1), 0, least=0, most=3)
    radius: float = drawn("m of the tightest bend; 0 for none", (0.0,), 0.0, least=0, most=1e5)
    sections: int = drawn("of equal length", (1,), 1, least=1, most=10)
    limit_change: float = drawn("share by which a section's limit may be lower", (0.0,), 0.0, least=0, most=0.7)

    def build(self, rng: np.random.Generator) -> Site:
        network, middle = Network(self), self._middle(rng)
        cuts = np.linspace(0, len(middle.points) - 1, self.sections + 1).astype(int)
        kerb = (self.lanes + self.oncoming - 1) * self.lane_width / 2
        for section in range(self.sections):
            part = middle.part(cuts[section], cuts[section + 1])
            limit = self.speed_limit * (1 - self.limit_change * pick(rng, (0, 0.5, 1)))
            for stem, count, line, order in (
                ("lane", self.lanes, part, section),
                ("oncoming", self.oncoming, part.backwards(), self.sections - 1 - section),
            ):
                names = [lane_name(stem, lane, order) for lane in range(count)]
                for lane, name in enumerate(names):
                    onward = lane_name(stem, lane, order + 1) if order + 1 < self.sections else None
                    network.add(name, line.shifted(lane * self.lane_width - kerb), before=onward, speed_limit=limit)
                network.side_by_side(names)
                if names:
                    network.shoulder(names[0])
        return network.site()

    def _middle(self, rng: np.random.Generator) -> Line:
        if not self.radius:
            return straight(0j, complex(self.length))
        # The radius is the innermost lane's.
        radius = max(self.radius, TIGHTEST_RADIUS) + (self.lanes + self.oncoming - 1) * self.lane_width / 2
        step = min(max(radius / 40, 1.0), 8.0)
        distances, headings, side = [0.0, rng.uniform(20, 90)], [0.0, 0.0], pick(rng, (-1, 1))
        while distances[-1] < self.length + EASING:
            bend = radius * (1.0 if len(distances) == 2 else pick(rng, (1.0, 1.2, 3.0)))
            turn = side * min(abs(side * rng.uniform(0.2, 1) * WIDEST_SWING - headings[-1]), 300 / bend)
            end = distances[-1] + abs(turn) * bend
            distances += [end, end + pick(rng, (1.0, 10.0, 70.0))]
            headings += [headings[-1] + turn] * 2
            side = -side
        along = np.arange(0.0, self.length + step, step)
        eased = np.interp(along[:, None] + np.linspace(-0.5, 0.5, 11) * EASING, distances, headings).mean(1)
        return _walked(eased, step)


@dataclass(frozen=True, kw_only=True)
class Ramp(Layout):
    """`ramp` bends in beside `lane_1`, runs along it as `ramp.2` and joins it as `ramp.3`, giving way."""

    lanes: int = drawn("of the main road", (1, 2, 2, 3), 2, least=1, most=6)
    radius: float = drawn("m of the ramp's bend", (50.0, 300.0), 150.0, least=30, most=1000)
    parallel: float = drawn("m for which the ramp runs alongside", (20.0, 130.0), 80.0, least=10, most=400)

    @property
    def taper(self) -> float:
        """m in which the ramp joins."""
        return 15 + 2 * self.speed_limit

    def build(self, rng: np.random.Generator) -> Site:
        network, width = Network(self), self.lane_width
        cuts = (-self.parallel - 100 - 8 * self.speed_limit, 0.0, self.taper, self.taper + 130 + 8 * self.speed_limit)
        for section in range(3):
            line = straight(complex(cuts[section]), complex(cuts[section + 1]))
            names = [lane_name("lane", lane, section) for lane in range(self.lanes)]
            for lane, name in enumerate(names):
                after = lane_name("lane", lane, section - 1) if section else None
                network.add(name, line.shifted(lane * width), after, priority=1, in_junction=(section, lane) == (1, 0))
            network.side_by_side(names)
            network.shoulder(names[-1], 1)
        alongside = straight(complex(-self.parallel, -width), complex(0, -width))
        bend = arc(alongside.points[0], -1, self.radius, min(100 / self.radius, 1.5)).backwards()
        network.add("ramp", bend)
        network.add("ramp.2", alongside, "ramp")
        shares = np.linspace(0, 1, 31)
        points = self.taper * shares - 0.5j * width * (1 + np.cos(math.pi * shares))
        slopes = self.taper + 0.5j * width * math.pi * np.sin(math.pi * shares)
        network.add("ramp.3", Line(points, slopes / abs(slopes)), "ramp.2", "lane_1.3", in_junction=True)
        for name in ("ramp", "ramp.2", "ramp.3", "lane_1.3"):
            network.shoulder(name)
        return network.site()


def lane_name(stem: str, lane: int, section: int = 0) -> str:
    """Both numbers count from zero here, and from one in the name."""
    return f"{stem}_{lane + 1}" + (f".{section + 1}" if section else "")


def _walked(headings: Array, step: float) -> Line:
    strides = step * np.exp(0.5j * (headings[1:] + headings[:-1]))
    return Line(np.r_[0j, strides.cumsum()], np.exp(1j * headings))
