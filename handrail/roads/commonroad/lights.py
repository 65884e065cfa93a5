"""Traffic lights, and the stop lines at which they and the signs apply."""

from dataclasses import replace
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.errors import UserError, unknown
from handrail.roads.commonroad.elements import Notes, points, referred, words
from handrail.roads.commonroad.signs import Sign
from handrail.roads.geometry import headings_along, project
from handrail.roads.road_map import Lane, Light, Rule, StopLine
from handrail.roads.xml_file import child, child_number, inside

DARK = Rule.GIVE_WAY
COLOURS = {"red": Rule.RED, "redYellow": Rule.RED, "yellow": Rule.YELLOW, "green": Rule.GREEN, "inactive": DARK}
STRICTEST_FIRST = (DARK, Rule.RED, Rule.YELLOW, Rule.GREEN)
"""A dark lamp leaves the decision to any other."""
TURNS = ("left", "straight", "right")
SLIGHTEST_TURN = 0.5
"""rad. Where no <intersection> says which way a lane leads, one that turns by less goes straight on."""
PHASE_LIMIT, LAMPS_JOINED = 100, 8


class Lamp(NamedTuple):
    light: Light
    turns: tuple[str, ...]


def read_lamp(name: str, element: Element, period: float, notes: Notes) -> Lamp:
    with inside(element):
        phases = [_phase(phase, period) for phase in element.iterfind("cycle/cycleElement")]
        if len(phases) > PHASE_LIMIT:
            raise UserError(f"more of <cycleElement> than the limit of {PHASE_LIMIT}")
        phases = [(colour, seconds) for colour, seconds in phases if seconds > 1e-6]
        if not phases or words(element, "active") in (["false"], ["0"]):
            notes.add("Lights that are off, or have no cycle, mean give way", name)
            phases = [(DARK, 1.0)]
        offset = -period * child_number(element, "cycle/timeOffset", 0.0) % sum(seconds for _, seconds in phases)
    pointing = element.findtext("direction", "").lower()
    return Lamp(Light(name, tuple(phases), offset), tuple(turn for turn in TURNS if turn in pointing) or TURNS)


class StopLines:
    """Collects a map's stop lines and lights.

    A stop line has one light, but a lanelet may have one for each way on. Its lines then stand at the beginning of
    those ways. Where several lamps govern one way, they are joined into a further light.
    """

    def __init__(
        self, root: Element, lanes: list[Lane], places: dict[str, int], lamps: dict[str, Lamp], notes: Notes
    ) -> None:
        self.lines: list[StopLine] = []
        self.lights = [lamp.light for lamp in lamps.values()]
        self._lanes, self._lamps, self._notes = lanes, lamps, notes
        self._light_places: dict[tuple[str, ...], int] = {(name,): place for place, name in enumerate(lamps)}
        self._turns = {
            place: turn
            for turn in TURNS
            for prefix in ("successors", "outgoing")
            for place in referred(root, f"intersection/incoming/{prefix}{turn.title()}", places, notes)
        }

    def add(self, place: int, lanelet: Element, signs: list[Sign]) -> None:
        lane, line = self._lanes[place], lanelet.find("stopLine")
        with inside(lanelet):
            lamps = referred(lanelet, ".//trafficLightRef", self._lamps, self._notes)
            drawn = line is not None and line.find("point") is not None
            middle = points(child(lanelet, "stopLine"), 1).mean(0) if drawn else None
        distance = lane.length if middle is None else float(project(lane.centre, middle)[0])
        rules = [sign.rule for sign in signs if sign.rule is not None]
        if lamps:
            ways = {
                way: self._light([lamp for lamp in lamps if self._turn(way) in lamp.turns]) for way in lane.successors
            }
            if len(lights := set(ways.values())) > 1:
                self.lines += [StopLine(way, 0.0, light) for way, light in ways.items() if light is not None]
                self._notes.add("Stop lines with a light for each way on stand where those ways begin", lane.name)
            else:
                self.lines.append(StopLine(place, distance, self._light(lamps) if lights <= {None} else lights.pop()))
        elif rules:
            self.lines.append(StopLine(place, distance, rule=min(rules)))
        elif line is not None:
            self._notes.add("Stop lines with neither a light nor a sign are ignored", lane.name)

    def _turn(self, place: int) -> str:
        if place not in self._turns:
            headings = headings_along(self._lanes[place].centre)
            turn = headings[-1] - headings[0]
            self._turns[place] = "straight" if abs(turn) < SLIGHTEST_TURN else "left" if turn > 0 else "right"
        return self._turns[place]

    def _light(self, lamps: list[Lamp]) -> int | None:
        lights = sorted((lamp.light for lamp in lamps), key=lambda light: light.name)
        names = tuple(light.name for light in lights)
        if lights and names not in self._light_places:
            if len(lights) > LAMPS_JOINED or np.ptp([_cycle(light) for light in lights]) > 1e-6:
                self._notes.add("Of lights for one way whose cycles cannot be joined, the first is obeyed", *names)
                return self._light_places[names[:1]]
            self._light_places[names] = len(self.lights)
            self.lights.append(_joined(lights))
        return self._light_places.get(names)


def later(light: Light, seconds: float) -> Light:
    """The same light, for a clock that starts `seconds` later."""
    return replace(light, offset=(light.offset + seconds) % _cycle(light))


def _phase(element: Element, period: float) -> tuple[Rule, float]:
    colour, steps = (child(element, "color").text or "").strip(), child_number(element, "duration")
    if colour not in COLOURS:
        raise unknown("<color>", colour, COLOURS)
    if steps < 0:
        raise UserError(f"<duration> must not be negative, but is {steps:g}")
    return COLOURS[colour], steps * period


def _cycle(light: Light) -> float:
    return sum(seconds for _, seconds in light.phases)


def _joined(lights: list[Light]) -> Light:
    """At each moment, the most permissive of lights whose cycles are equally long."""
    cycle = _cycle(lights[0])
    changes = [(np.cumsum([seconds for _, seconds in light.phases]) - light.offset) % cycle for light in lights]
    times = np.unique(np.concatenate([[0.0, cycle], *changes]).round(6))
    colours = np.array([light.colour((times[:-1] + times[1:]) / 2) for light in lights])
    best = [Rule(max(column, key=STRICTEST_FIRST.index)) for column in colours.T.tolist()]
    runs = groupby(zip(best, np.diff(times).tolist(), strict=True), key=lambda phase: phase[0])
    phases = tuple((colour, sum(seconds for _, seconds in run)) for colour, run in runs)
    return Light("+".join(light.name for light in lights), phases)
