"""SUMO's signals, set from the same cycles that the policy sees and the referee judges by."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from handrail.roads.road_map import Rule, StopLine
from handrail.sim.sumo.net import CARS, Net

LETTERS = {Rule.RED: "r", Rule.YELLOW: "y", Rule.STOP: "s", Rule.GIVE_WAY: "g"}
ROUNDING = 1e-4
"""s, as in `paths.rule_of`: a change that falls on a step must not hang on how its time was rounded."""


class Link(NamedTuple):
    """One way through a junction."""

    line: StopLine | None
    yields_to: tuple[int, ...]
    """Places among the junction's links."""


class Lights:
    def __init__(self, net: Net, period: float, duration: float) -> None:
        lines = {place.lane: line for line, place in net.stop_lines()}
        junctions: dict[str, list[Any]] = defaultdict(list)
        lanes = [lane for edge in net.graph.getEdges(False) for lane in edge.getLanes()]
        for connection in (each for lane in lanes for each in lane.getOutgoing() if each.getTLSID()):
            junctions[connection.getTLSID()].append(connection)
        self._links = {name: _links(connections, lines) for name, connections in junctions.items()}
        times = period * np.arange(round(duration / period) + 2) + ROUNDING
        self._colours = np.zeros((len(times), len(net.road_map.lights)), np.uint8)
        for column, light in enumerate(net.road_map.lights):
            self._colours[:, column] = light.colour(times)
        self._changes = {0, *(np.flatnonzero(np.diff(self._colours, axis=0).any(-1)) + 1).tolist()}

    def changes(self, tick: int) -> dict[str, str]:
        """SUMO's state for each junction, if any is new this many periods after the start."""
        if tick not in self._changes:
            return {}
        colours = self._colours[tick].tolist()
        return {name: _state(links, colours) for name, links in self._links.items()}


def _links(connections: list[Any], lines: dict[Any, StopLine]) -> dict[int, Link]:
    junction, driven = connections[0].getJunction(), [each for each in connections if each.getFromLane().allows(CARS)]
    return {
        own.getTLLinkIndex(): Link(
            lines.get(own.getFromLane()),
            tuple(other.getTLLinkIndex() for other in driven if junction.forbids(other, own)),
        )
        for own in connections
    }


def _state(links: dict[int, Link], colours: list[int]) -> str:
    """A green link has the right of way, unless one that it yields to is open as well."""

    def rule(link: Link) -> Rule:
        if link.line is None:
            return Rule.GREEN
        return link.line.rule if link.line.light is None else Rule(colours[link.line.light])

    def letter(link: Link) -> str:
        contested = any(rule(links[other]) != Rule.RED for other in link.yields_to)
        return LETTERS.get(rule(link), "g" if contested else "G")

    return "".join(letter(links[place]) if place in links else "r" for place in range(max(links) + 1))
