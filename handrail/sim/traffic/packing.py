"""Scenes as the tables of `tables.Tables`. Time and memory are linear in the size of the scenes and their maps."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from handrail.formats.arrays import Array
from handrail.roads.geometry import direction
from handrail.roads.scene import ROUTE_SPACING, Actor, Cue, Driver, Scene, Track
from handrail.sim.traffic import tables
from handrail.sim.traffic.conflicts import find_conflicts
from handrail.sim.traffic.pack_maps import PackedMaps
from handrail.sim.traffic.rows import rows_of, runs_of, spread
from handrail.sim.traffic.tables import NONE, SPOTS_AT_A_STATION, STATION_SPACING

SPOTS_WITHIN = 50.0
"""m from the route at which drivers may come back."""


def pack(scenes: Sequence[Scene]) -> dict[str, Array]:
    """Each table by its name. A map that several scenes share is packed once."""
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


def _routes(scenes: Sequence[Scene], maps: PackedMaps) -> tuple[dict[str, Array], Array, Array]:
    """The routes' tables, and each scene's run of points and of legs."""

    def joined(name: str) -> Array:
        return np.concatenate([getattr(scene.route, name) for scene in scenes])

    runs = runs_of(len(scene.route.points) for scene in scenes)
    scene, step = spread(runs)
    lane = joined("lanes") + np.array([maps.first_lane[one.road_map] for one in scenes])[scene]
    entering = (step == 0) | (lane != np.roll(lane, 1))
    position, heading = joined("points"), joined("headings")
    columns = {
        "position": position,
        "direction": direction(heading),
        "heading": heading,
        "own_side": joined("own_side"),
    }
    points = rows_of(tables.RoutePoint, len(lane), **columns, leg=entering.cumsum() - 1)

    lanes, lane_points, begins = maps.tables["lanes"], maps.tables["lane_points"], []
    for row in np.flatnonzero(entering):
        first, end = lanes["points"][lane[row]]
        apart = position[row] - lane_points["position"][first:end]
        nearest = np.einsum("ij,ij->i", apart, apart).argmin()
        distance = nearest / lanes["density"][lane[row]] + apart[nearest] @ lane_points["direction"][first + nearest]
        begins.append(ROUTE_SPACING * step[row] - distance)

    bounds = np.column_stack([joined("edges"), joined("speed_limits"), -abs(joined("curvatures"))]).astype(np.float32)
    legs = rows_of(tables.Leg, len(begins), lane=lane[entering], begin=begins)
    leg_runs = runs_of(np.bincount(scene[entering]))
    return {"route_points": points, "route_bounds": bounds, "route_legs": legs}, runs, leg_runs


def _spots(scenes: Sequence[Scene], maps: PackedMaps) -> list[Array]:
    """For each scene, rows of `tables.Spot`: a fixed sample of the plain road round each station of its route."""
    lanes, points = maps.tables["lanes"], maps.tables["lane_points"]
    spots, searches = [rows_of(tables.Spot, 0)] * len(scenes), {}
    for index, scene in enumerate(scenes):
        if not scene.refill:
            continue
        if scene.road_map not in searches:
            first, count = maps.first_lane[scene.road_map], len(scene.road_map.lanes)
            runs = lanes["points"][first : first + count]
            lane, step = spread(runs - runs[0, 0])
            own, on = points[runs[0, 0] : runs[-1, 1]], lanes[first + lane]
            distance = step / on["density"]
            plain = np.array([one.use == "driving" and not one.in_junction for one in scene.road_map.lanes])[lane]
            plain &= (own["half_width"] > 1.2) & (distance < on["ends_in"] - 30) & (distance < on["length"] - 8)
            plain &= (distance > 4) & ((on["zone"][:, 1] <= on["zone"][:, 0]) | (distance < on["zone"][:, 0] - 8))
            candidates = rows_of(tables.Spot, plain.sum(), lane=first + lane[plain], distance=distance[plain])
            searches[scene.road_map] = cKDTree(own["position"][plain], balanced_tree=False), candidates
        tree, candidates = searches[scene.road_map]
        stations, rng = scene.route.points[:: round(STATION_SPACING / ROUTE_SPACING)], np.random.default_rng(0)
        chosen = rows_of(tables.Spot, len(stations) * SPOTS_AT_A_STATION, lane=NONE).reshape(len(stations), -1)
        for row, near in zip(chosen, tree.query_ball_point(stations, SPOTS_WITHIN, return_sorted=True), strict=True):
            if near:
                row[:] = candidates[np.array(near)[rng.integers(len(near), size=len(row))]]
        spots[index] = chosen.ravel()
    return spots


def _actors(scenes: Sequence[Scene], maps: PackedMaps) -> dict[str, Array]:
    samples: list[Array] = [np.zeros((0, 5))]
    plans: list[int] = []
    scripts, rows, sample_count = [], [], 0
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
        "actors": np.array(rows, tables.Actor.numpy_dtype()),
        "samples": np.concatenate(samples).astype(np.float32),
        "plans": np.array(plans, np.int32),
        "scripts": np.array(scripts, tables.Manoeuvre.numpy_dtype()),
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
