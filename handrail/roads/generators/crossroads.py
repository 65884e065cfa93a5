"""Junctions and roundabouts. Their arms are named as on a drawing in which the ego comes from the west."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from handrail.roads.generators.network import Layout, Line, Network, arc, link, straight
from handrail.roads.generators.parameters import drawn
from handrail.roads.generators.site import Site
from handrail.roads.road_map import Light, Rule

ARM = 150.0
"""m"""
NEAR, AHEAD, FAR = 1, 2, 3
"""Arms, counted from one's own: the turn on the kerb's side, straight on, and the turn across oncoming traffic."""
CLEARING = 2.0
"""s for which every light is red."""
CONTROLS = ("priority", "give_way", "stop", "all_way_stop", "lights")
_SIGNS = {
    "priority": (None, Rule.GIVE_WAY),
    "give_way": (Rule.GIVE_WAY, None),
    "stop": (Rule.STOP, None),
    "all_way_stop": (Rule.STOP, Rule.STOP),
    "lights": (Rule.RED, Rule.RED),
}
"""What traffic on the ego's road meets, and traffic across it."""


@dataclass(frozen=True, kw_only=True)
class Crossroads(Layout):
    def arm_name(self, arm: int) -> str:
        return ("west", "south", "east", "north")[-arm % 4 if self.left_hand else arm % 4]

    def arm_towards(self, turn: str) -> int:
        return {"straight": AHEAD, "right": NEAR, "left": FAR}[turn] * (-1 if self.left_hand else 1) % 4


@dataclass(frozen=True, kw_only=True)
class Junction(Crossroads):
    """`west_in_1`, `north_out_2`, ... from the kerb inwards, joined by `west_north_1`, ... (by the lane in)."""

    control: str = drawn("what the ego's road has", (*CONTROLS[:4], *CONTROLS[:2]), "priority", choices=CONTROLS)
    without: str = drawn("the arm that is missing", ("none", "none", "none", "north", "east", "south"), "none")
    lanes: int = drawn("each way, on the ego's road", (1, 1, 1, 2), 1, least=1, most=4)
    cross_lanes: int = drawn("each way, on the other road", (1, 1, 1, 2), 1, least=1, most=4)
    skew: float = drawn("rad off a right angle", (-0.45, -0.05, 0.0, 0.05, 0.45), 0.0, least=-0.6, most=0.6)
    radius: float = drawn("m of the tightest turn", (6.0, 8.0, 14.0), 9.0, least=5, most=30)
    green: float = drawn("s, on the ego's road", (10.0, 26.0), 15.0, least=3, most=300)
    red: float = drawn("s", (13.0, 20.0), 15.0, least=13, most=300)
    elapsed: float = drawn("share of the cycle since green began", (0.0, 1.0), 0.0, least=0, most=1)

    @property
    def arms(self) -> list[int]:
        return [arm for arm in range(4) if self.arm_name(arm) != self.without]

    def lanes_of(self, arm: int) -> int:
        return self.cross_lanes if arm % 2 else self.lanes

    def turns(self, arm: int, lane: int) -> list[int]:
        """The arms that a lane leads to. Only the outermost and the innermost lane turn, unless they all must."""
        allowed = {NEAR: lane == 0, AHEAD: True, FAR: lane == self.lanes_of(arm) - 1}
        turns = [turn for turn in allowed if (arm + turn) % 4 in self.arms]
        return [(arm + turn) % 4 for turn in [turn for turn in turns if allowed[turn]] or turns[-1:]]

    def names(self, arm: int, lane: int, to: int) -> tuple[str, str, str]:
        """The lanes in, across and out."""
        source, target = self.arm_name(arm), self.arm_name(to)
        out = lane + (self.lanes_of(to) - self.lanes_of(arm) if (to - arm) % 4 == FAR else 0)
        return f"{source}_in_{lane + 1}", f"{source}_{target}_{lane + 1}", f"{target}_out_{max(out, 0) + 1}"

    def build(self, rng: np.random.Generator) -> Site:
        network, signs = Network(self), _SIGNS[self.control]
        for arm in self.arms:
            self._add_arm(network, arm)
        for arm in self.arms:
            sign = signs[arm % 2]
            for lane in range(self.lanes_of(arm)):
                for to in self.turns(arm, lane):
                    first, name, last = self.names(arm, lane, to)
                    priority = 2 * (sign is None) + ((to - arm) % 4 != FAR)
                    line = link(network[first], network[last])
                    network.add(name, line, first, last, in_junction=True, priority=priority)
                    if lane == 0 and to == self.turns(arm, lane)[0]:
                        network.shoulder(name)
                if sign is not None:
                    network.stop_line(first, sign, arm % 2 if self.control == "lights" else None)
        return network.site(self._lights() if self.control == "lights" else ())

    def _add_arm(self, network: Network, arm: int) -> None:
        own, other = ((self.lanes_of(arm + turn) - 0.5) * self.lane_width + self.radius for turn in (0, 1))
        # Where an arc of `radius` in the sharper corner touches this arm's outer lane.
        mouth = (other + own * math.sin(abs(self.skew))) / math.cos(self.skew)
        outwards, count = -cmath.exp(1j * (arm * math.pi / 2 + arm % 2 * self.skew)), self.lanes_of(arm)
        axis = straight(mouth * outwards, (mouth + ARM) * outwards)
        for stem, line in (("in", axis.backwards()), ("out", axis)):
            names = [f"{self.arm_name(arm)}_{stem}_{lane + 1}" for lane in range(count)]
            for lane, name in enumerate(names):
                network.add(name, line.shifted((lane + 0.5 - count) * self.lane_width))
            network.side_by_side(names)
            network.shoulder(names[0])

    def _lights(self) -> tuple[Light, Light]:
        # Long enough that whoever cannot stop at 3 m/s² gets through.
        yellow = min(max(3.0, 1 + self.speed_limit / 6), 5.0)
        cycle, across = self.green + yellow + self.red, self.red - yellow - 2 * CLEARING
        offset = self.elapsed * cycle
        return (
            Light("west_east", ((Rule.GREEN, self.green), (Rule.YELLOW, yellow), (Rule.RED, self.red)), offset),
            Light(
                "north_south",
                ((Rule.GREEN, across), (Rule.YELLOW, yellow), (Rule.RED, cycle - across - yellow)),
                (offset - self.green - yellow - CLEARING) % cycle,
            ),
        )


@dataclass(frozen=True, kw_only=True)
class Roundabout(Crossroads):
    """`west_in`, `west_entry`, `west_exit`, `west_out`, and on the ring `west_past` (the arm) and `west_on`."""

    without: str = drawn("the arm that is missing", ("none", "none", "none", "north", "east", "south"), "none")
    radius: float = drawn("m of the ring", (11.0, 16.0, 26.0), 16.0, least=10, most=60)
    entry_radius: float = drawn("m, as far as the ring leaves room", (9.0, 18.0), 12.0, least=6, most=40)

    @property
    def arms(self) -> list[int]:
        return [arm for arm in range(4) if self.arm_name(arm) != self.without]

    def names(self, arm: int, to: int) -> list[str]:
        """The lanes from one arm to another, or all the way round to the same."""
        passed = [(arm + step) % 4 for step in range(1, (to - arm - 1) % 4 + 1)]
        parts = [(arm, "in"), (arm, "entry"), (arm, "on")]
        parts += [(other, part) for other in passed if other in self.arms for part in ("past", "on")]
        return [f"{self.arm_name(at)}_{part}" for at, part in (*parts, (to, "exit"), (to, "out"))]

    def build(self, rng: np.random.Generator) -> Site:
        network, ring, aside = Network(self), self.radius, self.lane_width / 2 + rng.uniform(0, 1)
        # An entry touches its lane and the ring, at most 40° round from its arm so that it leaves room for the next.
        widest = math.sin(math.radians(40))
        bend = min(self.entry_radius, (widest * ring - aside) / (1 - widest))
        angle = math.asin((aside + bend) / (ring + bend))
        mouth = complex(-(ring + bend) * math.cos(angle), -aside)
        entry = arc(mouth, 1, bend, angle - math.pi / 2)
        leave = Line(entry.points.conj(), entry.directions.conj()).backwards()
        clear = int(np.argmax(abs(entry.points) < ring + self.lane_width + 0.5))
        for arm, following in zip(self.arms, [*self.arms[1:], 4], strict=True):
            name, onward, turn = self.arm_name(arm), self.arm_name(following), 1j**arm
            round_to_next = (following - arm) * math.pi / 2 - 2 * angle
            lanes = {
                "in": (straight(mouth - ARM, mouth), f"{name}_entry"),
                "entry": (entry, f"{name}_on"),
                "past": (arc(leave.points[0], leave.directions[0], ring, 2 * angle), f"{name}_on"),
                "on": (arc(entry.points[-1], entry.directions[-1], ring, round_to_next), f"{onward}_past"),
                "exit": (leave, f"{name}_out"),
                "out": (straight(mouth.conjugate(), mouth.conjugate() - ARM), None),
            }
            for part, (line, before) in lanes.items():
                inside = part not in ("in", "out")
                network.add(
                    f"{name}_{part}", line.turned(turn), None, before, in_junction=inside, priority=int(part != "entry")
                )
                network.shoulder(f"{name}_{part}", 1 if part == "past" else -1)
            network.shoulder(f"{name}_on", 1)
            network.join(f"{name}_on", f"{onward}_exit")
            network.stop_line(f"{name}_entry", Rule.GIVE_WAY, distance=float(abs(np.diff(entry.points[:clear])).sum()))
        return network.site()
