"""Scenes as the tables of `tables.Tables`. Time and memory are linear in the size of the scenes and their maps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.road_map import RoadMap
from handrail.roads.scene import ROUTE_SPACING, Actor, Cue, Driver, Scene, Track
from handrail.sim.traffic import tables
from handrail.sim.traffic.conflicts import find_conflicts
from handrail.sim.traffic.pack_maps import NARROWEST, SPACING, PackedMaps
from handrail.sim.traffic.rows import rows_from, rows_of, runs_of, spread
from handrail.sim.traffic.tables import NONE, SPOTS_AT_A_STATION, STATION_SPACING

FASTEST, FURTHEST = 200.0, 1e5
SPOTS_WITHIN, SPOT_ROOM = 50.0, 8.0
"""m from the route at which drivers may come back, and m of plain lane that they then have ahead of them."""


def pack(scenes: Sequence[Scene]) -> dict[str, Array]:
    """Each table by its name. A map that several scenes share is packed once."""
    for scene in scenes:
        _check(scene)
    maps = PackedMaps(list(dict.fromkeys(scene.road_map for scene in scenes)))
    conflicts = find_conflicts(maps)
    routes, route_runs, leg_runs = _routes(scenes, maps)
    spots = _spots(scenes, maps)
    rows = rows_of(
        tables.Scene,
        len(scenes),
        route=route_runs,
        legs=leg_runs,
        lines=runs_of(len(scene.route.stop_lines) for scene in scenes),
        actors=runs_of(len(scene.actors) for scene in scenes),
        spots=runs_of(map(len, spots)),
        start=[(*scene.start[:3], scene.start.progress) for scene in scenes],
        finish=[scene.finish for scene in scenes],
        duration=[scene.duration for scene in scenes],
    )
    lines = maps.lines((scene.road_map, *line) for scene in scenes for line in scene.route.stop_lines)
    own = {"scenes": rows, "conflicts": conflicts, "route_lines": lines, "spots": np.concatenate(spots)}
    return {**maps.tables, **routes, **_actors(scenes, maps), **own}


def _check(scene: Scene) -> None:
    """The kernel trusts every place that it is given, so a scene built by hand must not get a wrong one through."""
    lanes = range(len(scene.road_map.lanes))
    for actor in scene.actors:
        motion, where = actor.motion, f"scene {scene.name!r}, actor {actor.name!r}"
        if actor.hidden_behind is not None and actor.hidden_behind not in range(len(scene.actors)):
            raise UserError(f"{where}: hidden_behind must be a place among the scene's {len(scene.actors)} actors")
        if isinstance(motion, Track):
            if not len(motion.times):
                raise UserError(f"{where}: a track needs at least one sample")
        elif not motion.lanes or any(lane not in lanes for lane in motion.lanes):
            raise UserError(f"{where}: lanes must be one or more places among the map's {len(lanes)} lanes")
        elif not all(0 <= speed <= FASTEST for speed in (motion.speed, *(one.speed for one in motion.script))):
            raise UserError(f"{where}: a driver's speeds must lie between 0 and {FASTEST:g} m/s")
        elif not abs(motion.distance) <= FURTHEST:
            raise UserError(f"{where}: distance must be within {FURTHEST:g} m of its lane's start")


def _routes(scenes: Sequence[Scene], maps: PackedMaps) -> tuple[dict[str, Array], Array, Array]:
    """The routes' tables, and each scene's run of points and of legs."""

    def joined(name: str) -> Array:
        return np.concatenate([getattr(scene.route, name) for scene in scenes])

    runs = runs_of(len(scene.route.points) for scene in scenes)
    scene, step = spread(runs)
    lane = joined("lanes") + np.array([maps.first_lane[one.road_map] for one in scenes])[scene]
    entering = (step == 0) | (lane != np.roll(lane, 1))
    position = joined("points")
    bounds = np.column_stack([joined("edges"), joined("speed_limits"), -abs(joined("curvatures"))])
    columns = {"position": position, "heading": joined("headings"), "bounds": bounds}
    points = rows_of(tables.RoutePoint, len(lane), **columns, leg=entering.cumsum() - 1)

    lanes, lane_points, begins = maps.tables["lanes"], maps.tables["lane_points"], []
    for row in np.flatnonzero(entering):
        first, end = lanes["points"][lane[row]]
        apart = position[row] - lane_points["position"][first:end]
        nearest = np.einsum("ij,ij->i", apart, apart).argmin()
        distance = nearest / lanes["density"][lane[row]] + apart[nearest] @ lane_points["direction"][first + nearest]
        begins.append(ROUTE_SPACING * step[row] - distance)

    legs = rows_of(tables.Leg, len(begins), lane=lane[entering], begin=begins)
    named = {"route_points": points, "route_own_sides": joined("own_side").astype(np.float32), "route_legs": legs}
    return named, runs, runs_of(np.bincount(scene[entering]))


def _spots(scenes: Sequence[Scene], maps: PackedMaps) -> list[Array]:
    """For each scene, rows of `tables.Spot`: a fixed sample of the plain road round each station of its route."""
    spots = [rows_of(tables.Spot, 0)] * len(scenes)
    searches = {one: _plain_road(one, maps) for one in {scene.road_map for scene in scenes if scene.refill}}
    for index, scene in enumerate(scenes):
        if not scene.refill:
            continue
        tree, candidates = searches[scene.road_map]
        stations, rng = scene.route.points[:: round(STATION_SPACING / ROUTE_SPACING)], np.random.default_rng(0)
        chosen = rows_of(tables.Spot, len(stations) * SPOTS_AT_A_STATION, lane=NONE).reshape(len(stations), -1)
        for row, near in zip(chosen, tree.query_ball_point(stations, SPOTS_WITHIN, return_sorted=True), strict=True):
            if near:
                row[:] = candidates[np.array(near)[rng.integers(len(near), size=len(row))]]
        spots[index] = chosen.ravel()
    return spots


def _plain_road(road_map: RoadMap, maps: PackedMaps) -> tuple[cKDTree, Array]:
    """Every spot of a map that is clear of junctions, merges, lane ends and bridges, and a search by position."""
    first = maps.first_lane[road_map]
    lanes = maps.tables["lanes"][first : first + len(road_map.lanes)]
    points = maps.tables["lane_points"][lanes["points"][0, 0] : lanes["points"][-1, 1]]
    lane, step = spread(lanes["points"] - lanes["points"][0, 0])
    distance = step / lanes["density"][lane]

    plain = np.array([one.use == "driving" and not one.in_junction for one in road_map.lanes])
    open_road = np.flatnonzero(plain[lane])
    pairs = open_road[cKDTree(points["position"][open_road]).query_pairs(SPACING, output_type="ndarray")]
    crossing = abs(points["direction"][pairs].prod(1).sum(-1)) < 0.7
    plain[lane[pairs[crossing & (lane[pairs[:, 0]] != lane[pairs[:, 1]])]]] = False

    zone_start = np.where(lanes["zone"][:, 1] > lanes["zone"][:, 0], lanes["zone"][:, 0], np.inf)
    last = np.minimum(np.minimum(lanes["length"], zone_start), lanes["ends_in"] - 3 * SPOT_ROOM) - SPOT_ROOM
    kept = plain[lane] & (points["half_width"] > NARROWEST / 2) & (distance > SPOT_ROOM / 2) & (distance < last[lane])
    spots = rows_of(tables.Spot, kept.sum(), lane=first + lane[kept], distance=distance[kept])
    return cKDTree(points["position"][kept]), spots


def _actors(scenes: Sequence[Scene], maps: PackedMaps) -> dict[str, Array]:
    samples: list[Array] = [np.zeros((0, 5))]
    plans: list[int] = []
    scripts: list[tuple[object, ...]] = []
    rows: list[tuple[object, ...]] = []
    sample_count = 0
    for scene in scenes:
        for actor in scene.actors:
            motion = actor.motion
            if isinstance(motion, Track):
                samples.append(_samples(motion))
                run = (sample_count, sample_count := sample_count + len(motion.times))
                track = (run, motion.stays, motion.cue is not None, tuple(motion.cue or Cue()))
                rows.append((*_looks(actor), *track, (0, 0), (0, 0), 0, 0, 0, 0, 0, 0))
                continue
            plan = _plan(motion, maps.first_lane[scene.road_map], maps)
            runs = (len(plans), len(plans) + len(plan)), (len(scripts), len(scripts) + len(motion.script))
            plans += plan
            scripts += [
                (tuple(one.cue), one.speed, abs(one.acceleration), one.lanes, max(one.seconds, 0.01))
                for one in motion.script
            ]
            manner = (motion.distance, motion.speed, motion.pace, motion.headway, motion.changes_lanes, motion.obeys)
            rows.append((*_looks(actor), (0, 0), 0, 0, tuple(Cue()), *runs, *manner))
    return {
        "actors": rows_from(tables.Actor, rows),
        "samples": np.concatenate(samples).astype(np.float32),
        "plans": np.array(plans, np.int32),
        "scripts": rows_from(tables.Manoeuvre, scripts),
    }


def _looks(actor: Actor) -> tuple[tuple[float, float], bool, int]:
    screen = NONE if actor.hidden_behind is None else actor.hidden_behind
    return (actor.length / 2, actor.width / 2), actor.kind in ("pedestrian", "cyclist"), screen


def _samples(track: Track) -> Array:
    """(n, 5) laid out as `tables.Sample`."""
    samples = np.column_stack([track.times, track.states]).astype(float)
    if np.ptp(samples[:, 3]) > np.pi:
        samples[:, 3] = np.unwrap(samples[:, 3])
    return samples


def _plan(driver: Driver, first_lane: int, maps: PackedMaps) -> list[int]:
    """The driver's lanes, as far as each is a successor of the one before."""
    plan = [first_lane + driver.lanes[0]]
    for before, lane in pairwise(driver.lanes):
        if first_lane + lane not in maps.successors[first_lane + before]:
            break
        plan.append(first_lane + lane)
    return plan
