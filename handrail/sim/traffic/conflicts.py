"""Where lanes cross or merge, and who gives way there."""

from collections import Counter

import numpy as np
from scipy.spatial import cKDTree

from handrail.formats.arrays import Array
from handrail.roads.road_map import Rule
from handrail.sim.traffic import tables
from handrail.sim.traffic.pack_maps import PackedMaps
from handrail.sim.traffic.rows import rows_of, runs_of, spread

TOO_NEAR = 2.7
"""m between two lanes' centres: a car's width, and the swing of two cars' corners in a tight turn."""
MARGIN = 1.5
"""m added to both ends of a conflict, since lanes are compared only at their points."""
LONGEST_MERGE = 80.0
"""m before their common end over which lanes outside junctions are compared."""
TAIL_ROOM = 8.0
"""m into a lane at which a long vehicle has left the one before."""


def find_conflicts(maps: PackedMaps) -> Array:
    """Rows of `tables.Conflict`. It also fills in what `tables.Lane` says of them."""
    lanes, points = maps.tables["lanes"], maps.tables["lane_points"]
    lane, step = spread(lanes["points"])
    distance = step / lanes["density"][lane]
    first, second = _near_points(maps, lane, distance)
    _mark_seclusion(maps)
    if not len(first):
        return rows_of(tables.Conflict, 0)

    # Each pair of lanes has one conflict, from the first of their near points to the last. Both see it.
    first, second = np.concatenate([first, second]), np.concatenate([second, first])
    keys = lane[first] * len(lanes) + lane[second]
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    spans = [
        np.column_stack([np.minimum.reduceat(side[order], starts), np.maximum.reduceat(side[order], starts)])
        for side in (first, second)
    ]
    own, other = (span[_rivals(maps, lane, *spans)] for span in spans)
    a, b = lane[own[:, 0]], lane[other[:, 0]]

    speed = np.minimum(lanes["speed_limit"][lane], points["fastest"] ** 0.5)
    to_the_end = (own[:, 1] == lanes["points"][a, 1] - 1) & (other[:, 1] == lanes["points"][b, 1] - 1)
    rank = _ranks(maps)
    rows = rows_of(
        tables.Conflict,
        len(a),
        other=b,
        own_span=distance[own] + (-MARGIN, MARGIN),
        other_span=distance[other] + (-MARGIN, MARGIN),
        own_speed=speed[own].min(-1),
        other_speed=speed[other].min(-1),
        merges=to_the_end & (_alignment(points, own[:, 1], other[:, 1]) > 0.7),
        gives_way=rank[a] < rank[b],
    )
    lanes["conflicts"] = runs_of(np.bincount(a, minlength=len(lanes)))
    if len(a):
        having, starts = np.unique(a, return_index=True)
        lanes["zone"][having, 0] = np.minimum.reduceat(rows["own_span"][:, 0], starts)
        lanes["zone"][having, 1] = np.maximum.reduceat(rows["own_span"][:, 1], starts)
        lanes["rivals"][having] = np.bitwise_or.reduceat(lanes["bit"][b], starts)
        # Traffic in a roundabout has only merges, and the right of way in all. If it kept them clear, it could lock.
        lanes["keeps_clear"][having] = np.maximum.reduceat(rows["gives_way"] | (1 - rows["merges"]), starts)
    return rows


def _mark_seclusion(maps: PackedMaps) -> None:
    """Fill in `secluded_from`. It spares drivers a close look at all those who keep to some other, plain lane."""
    lanes = maps.tables["lanes"]
    forked = [lane for successors in maps.successors if len(successors) > 1 for lane in successors]
    lanes["secluded_from"] = TAIL_ROOM
    lanes["secluded_from"][forked] = LONGEST_MERGE
    lanes["secluded_from"][(lanes["in_junction"] > 0) | _merging(maps)] = tables.FAR


def _merging(maps: PackedMaps) -> Array:
    """(lanes,) whether each shares a successor with another."""
    arrivals = Counter(following for successors in maps.successors for following in successors)
    return np.array([any(arrivals[following] > 1 for following in successors) for successors in maps.successors])


def _near_points(maps: PackedMaps, lane: Array, distance: Array) -> tuple[Array, Array]:
    """Pairs of points on different lanes. Lanes that cross outside a junction do so on a bridge."""
    lanes = maps.tables["lanes"]
    driven = np.array([one.use == "driving" for one in maps.lanes])
    near_end = _merging(maps)[lane] & (lanes["length"][lane] - distance < LONGEST_MERGE)
    chosen = np.flatnonzero(driven[lane] & ((lanes["in_junction"][lane] > 0) | near_end))
    places = np.column_stack([maps.tables["lane_points"]["position"][chosen], 1e4 * maps.map_of_lane[lane[chosen]]])
    first, second = chosen[cKDTree(places, balanced_tree=False).query_pairs(TOO_NEAR, output_type="ndarray")].T
    different = lane[first] != lane[second]
    return first[different], second[different]


def _rivals(maps: PackedMaps, lane: Array, own: Array, other: Array) -> Array:
    """Which spans are true conflicts. In lanes that part, follow each other or run abreast, drivers just follow."""
    lanes, points = maps.tables["lanes"], maps.tables["lane_points"]
    a, b = lane[own[:, 0]], lane[other[:, 0]]
    starts = [span[:, 0] == lanes["points"][side, 0] for span, side in ((own, a), (other, b))]
    ends = [span[:, 1] == lanes["points"][side, 1] - 1 for span, side in ((own, a), (other, b))]

    def apart(first: Array, second: Array) -> Array:
        return np.hypot(*(points["position"][first] - points["position"][second]).T)

    aligned = _alignment(points, own[:, 0], other[:, 0]) > 0.7
    closing = ends[0] & ends[1] & (apart(own[:, 1], other[:, 1]) < apart(own[:, 0], other[:, 0]) - 0.1)
    parting = starts[0] & starts[1] & ~closing
    brief = np.maximum(np.diff(own), np.diff(other))[:, 0] <= 2
    in_line = brief & ((ends[0] & starts[1]) | (ends[1] & starts[0])) & ~closing
    abreast = ((lanes["left"][a] == b) | (lanes["right"][a] == b) | (lanes["left"][b] == a)) & ~closing
    abreast |= (lanes["right"][b] == a) & ~closing
    return ~(aligned & (parting | in_line | abreast))


def _alignment(points: Array, first: Array, second: Array) -> Array:
    return (points["direction"][first] * points["direction"][second]).sum(-1)


def _ranks(maps: PackedMaps) -> Array:
    """(lanes,) all different; the lower gives way. By priority, then by signs, then by how little the lane turns."""
    lanes, lines, heading = maps.tables["lanes"], maps.tables["lane_lines"], maps.tables["lane_points"]["heading"]
    signs = (lines["phases"][:, 1] == lines["phases"][:, 0]) & (lines["rule"] >= Rule.STOP)
    signed = np.zeros(len(lanes), bool)
    for lane in spread(lanes["lines"])[0][signs]:
        signed[maps.successors[lane]] = True
        signed[lane] |= lanes["in_junction"][lane] > 0
    priority = np.array([lane.priority for lane in maps.lanes])
    turn = abs(heading[lanes["points"][:, 1] - 1] - heading[lanes["points"][:, 0]])
    # Of two right-angled turns, the longer one is across the oncoming traffic, whichever side of the road is driven.
    order = np.lexsort([-lanes["length"], -np.round(turn / 0.4), ~signed, priority])
    return np.argsort(order)
