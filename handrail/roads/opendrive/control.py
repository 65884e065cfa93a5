"""Stop lines, right of way, and the lights' cycles, which OpenDRIVE leaves to the simulator."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from handrail.roads.opendrive.elements import Notes
from handrail.roads.opendrive.pieces import Piece
from handrail.roads.opendrive.signs import Meaning, Sign
from handrail.roads.road_map import Light, Rule, StopLine

GREEN, SHORTEST_YELLOW, ALL_RED = 10.0, 3.0, 2.0
"""s of each turn. On a fast road yellow lasts as long as `REACTION` s and a stop at `BRAKING` m/s² call for."""
REACTION, BRAKING, LONGEST_YELLOW = 1.0, 3.0, 6.0
SET_BACK = 0.5
"""m before a junction at which its lights and signs are obeyed."""
TOGETHER = 20.0
"""m within which the signals of one lane make one stop line."""
JUNCTION_REACH = 40.0
"""m ahead within which a junction counts as the signal's own."""
PARALLEL = math.radians(30)
PRECEDENCE: tuple[Meaning, ...] = ("light", "stop", "give_way", "holding_line")


class Post(NamedTuple):
    piece: Piece
    distance: float
    sign: Sign


def posts_of(sign: Sign, pieces: list[Piece]) -> Iterator[Post]:
    """Where a sign stops traffic, given the pieces of its road."""
    s = float(np.clip(sign.s, 0.0, pieces[0].road.length - 2e-5)) if pieces else 0.0
    for piece in pieces:
        if piece.strip.use != "driving" or not piece.s.min() - 0.05 <= s <= piece.s.max() + 0.05:
            continue
        if not sign.speaks_to(piece.strip, int(abs(piece.road.sections[piece.section].s - s).argmin())):
            continue
        # Inside a junction the lanes already overlap, so the line goes before it, once for all the turns.
        approaches = _approaches(piece) if piece.road.junction else []
        for lane in approaches or [piece]:
            distance = lane.length if approaches else lane.distance_at(s)
            yield Post(lane, max(0.0, min(distance, lane.length - SET_BACK)), sign)


def control(
    posts: list[Post], places: dict[Piece, int], root: Element, notes: Notes
) -> tuple[tuple[Light, ...], tuple[StopLine, ...]]:
    """The lights and stop lines. It also lowers the priority of the junction lanes behind a stop or give-way sign."""
    lines = _merged(posts)
    controllers = {
        member.get("signalId", "").strip(): controller.get("id", "")
        for controller in root.iterfind("controller")
        for member in controller.iterfind("control")
    }
    groups: dict[str, list[Post]] = defaultdict(list)
    signs = []
    for line in lines:
        inside = _junction_ahead(line)
        if line.sign.meaning == "light":
            alone = f"controller {controllers[line.sign.id]}" if line.sign.id in controllers else line.piece.road.id
            groups[f"junction {inside[0].road.junction}" if inside else alone].append(line)
        else:
            rule = Rule.STOP if line.sign.meaning == "stop" else Rule.GIVE_WAY
            signs.append(StopLine(places[line.piece], line.distance, rule=rule))
        for piece in inside:
            piece.priority = 1 if line.sign.meaning == "light" else -1

    lights: dict[Light, int] = {}
    lit = []
    for group in groups.values():
        for line, light in _cycles(group, controllers):
            lit.append(StopLine(places[line.piece], line.distance, lights.setdefault(light, len(lights))))
    notes[f"OpenDRIVE holds no timing: lights take turns at {GREEN:g} s of green"] += len(lights)
    return tuple(lights), tuple(sorted(lit + signs, key=lambda line: (line.lane, line.distance)))


def _approaches(piece: Piece) -> list[Piece]:
    """The lanes outside a junction that lead to this one inside it."""
    seen = [piece]
    for lane in seen:
        if lane.road.junction:
            seen.extend(before for before in lane.predecessors if before not in seen)
    return [lane for lane in seen if not lane.road.junction]


def _junction_ahead(post: Post) -> list[Piece]:
    """The junction lanes that follow a stop line."""
    reached = {post.piece: post.piece.length - post.distance}
    queue = [post.piece]
    for lane in queue:
        for after in lane.successors:
            same = after.road.junction == lane.road.junction
            if after not in reached and (same if lane.road.junction else reached[lane] < JUNCTION_REACH):
                reached[after] = reached[lane] + after.length
                queue.append(after)
    return [lane for lane in queue if lane.road.junction]


def _merged(posts: list[Post]) -> list[Post]:
    """One line for the signals that stand together: the weightiest one's, at the first of them or their paint."""
    clusters: list[list[Post]] = []
    for post in sorted(posts, key=lambda post: (post.piece.name, post.distance)):
        if clusters and clusters[-1][0].piece is post.piece and post.distance - clusters[-1][0].distance < TOGETHER:
            clusters[-1].append(post)
        else:
            clusters.append([post])
    lines = []
    for cluster in clusters:
        sign = min((post.sign for post in cluster), key=lambda sign: PRECEDENCE.index(sign.meaning))
        painted = next((post for post in cluster if post.sign.meaning == "holding_line"), cluster[0])
        if sign.meaning != "holding_line":
            lines.append(painted._replace(sign=sign))
    return lines


def _cycles(lines: list[Post], controllers: dict[str, str]) -> Iterator[tuple[Post, Light]]:
    """A junction's lines take turns. Two share one only if they are abreast, or opposite under one controller."""
    turns: list[list[Post]] = []
    for line in lines:
        if turn := next((turn for turn in turns if all(_agree(line, other, controllers) for other in turn)), None):
            turn.append(line)
        else:
            turns.append([line])
    fastest = max(line.piece.limit for line in lines)
    yellow = round(min(max(SHORTEST_YELLOW, REACTION + fastest / (2 * BRAKING)), LONGEST_YELLOW), 1)
    share = GREEN + yellow + ALL_RED
    cycle = share * max(2, len(turns))
    phases = ((Rule.GREEN, GREEN), (Rule.YELLOW, yellow), (Rule.RED, cycle - GREEN - yellow))
    for index, turn in enumerate(turns):
        for line in turn:
            yield line, Light(line.sign.id, phases, -index * share % cycle)


def _agree(one: Post, other: Post, controllers: dict[str, str]) -> bool:
    if (one.piece.road.id, one.piece.strip.forward) == (other.piece.road.id, other.piece.strip.forward):
        return True
    together = controllers.get(one.sign.id, f"signal {one.sign.id}") == controllers.get(
        other.sign.id, f"signal {other.sign.id}"
    )
    alone = not _junction_ahead(one)
    return alone or (together and math.cos(_heading(one) - _heading(other)) < -math.cos(PARALLEL))


def _heading(post: Post) -> float:
    row = int(np.searchsorted(post.piece.distances, post.distance).clip(1, len(post.piece.s) - 1))
    return float(np.angle(post.piece.centre[row] - post.piece.centre[row - 1]))
