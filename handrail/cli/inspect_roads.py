"""`handrail inspect` for scenarios, maps and route files, for folders of them, and for race tracks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from os.path import isdir
from pathlib import Path
from typing import Any

from handrail.cli.common import Result
from handrail.formats.errors import UserError
from handrail.formats.text import printable
from handrail.roads.carla_routes import read_routes
from handrail.roads.commonroad import read_commonroad
from handrail.roads.loading import Refused, known_format, load_scenes, read_scenes, require_maps
from handrail.roads.opendrive import read_opendrive
from handrail.roads.road_map import RoadMap
from handrail.roads.scene import Actor, Scene
from handrail.roads.town import scene_on
from handrail.roads.track_file import read_track
from handrail.roads.xml_file import read_xml

SCENES_SHOWN = 40
TITLES = {
    "commonroad": "A CommonRoad scenario",
    "opendrive": "An OpenDRIVE map",
    "carla_routes": "A CARLA route file",
    "scenario": "A scenario file",
    "folder": "A folder of scenarios",
}


def inspect_roads(path: Path, maps: Path | None) -> Result:
    require_maps(maps)
    kind = "folder" if isdir(path) else known_format(path)  # noqa: PTH112, as `is_dir` can raise.
    if kind == "commonroad":
        file = read_commonroad(path)
        facts = _facts([file.road_map], file.actors, file.scenes)
        facts |= {"traffic_lights": file.traffic_lights, "duration_s": file.recording}
        facts |= {"version": file.version, "period_s": file.period}
    elif kind == "opendrive":
        facts = _of_map(path)
    elif kind == "carla_routes":
        facts = _of_routes(path, maps)
    else:
        facts = _of_scenes(load_scenes([path], maps) if kind == "folder" else read_scenes(path, maps))
    _show(TITLES[kind], facts)
    return Result({"type": kind, **facts})


def inspect_track(path: Path) -> Result:
    track = read_track(path)
    widths = track.right + track.left
    lap, narrowest, widest = (round(float(metres), 2) for metres in (track.length, widths.min(), widths.max()))
    print(f"A race track with a lap of {lap:,g} m, {narrowest:g} to {widest:g} m wide.")
    return Result({"type": "track", "lap_m": lap, "width_m": [narrowest, widest]})


def _of_map(path: Path) -> dict[str, Any]:
    """A map has no actors and no duration. Its one scene is the drive that `eval` would make up on it."""
    road_map = read_opendrive(path)
    try:
        return _facts([road_map], (), [scene_on(road_map, 0)])
    except UserError as error:
        return _facts([road_map], (), [(path.stem, str(error))])


def _of_routes(path: Path, maps: Path | None) -> dict[str, Any]:
    facts, routes = _of_scenes(read_routes(path, maps)), read_xml(path).findall("route")

    def count(*patterns: str) -> int:
        return sum(len(route.findall(pattern)) for route in routes for pattern in patterns)

    if not facts["scenes"]:
        unread = {"Scenario triggers are": count("scenarios/scenario"), "Weather is": count(".//weather")}
        facts["ignored"] = [f"{what} ignored ({found})" for what, found in unread.items() if found]
    towns = dict(Counter(route.get("town", "") for route in routes))
    return facts | {"routes": len(routes), "towns": towns, "waypoints": count("waypoint", "waypoints/position")}


def _of_scenes(found: Sequence[Scene | tuple[str, str]]) -> dict[str, Any]:
    """Each map counts once. The actors and the duration are the most of any scene."""
    scenes = [scene for scene in found if isinstance(scene, Scene)]
    road_maps = dict.fromkeys(scene.road_map for scene in scenes)
    facts = _facts(list(road_maps), max((scene.actors for scene in scenes), key=len, default=()), found)
    return facts | {"duration_s": max((float(scene.duration) for scene in scenes), default=0.0)}


def _facts(
    road_maps: Sequence[RoadMap], actors: Sequence[Actor], found: Sequence[Scene | tuple[str, str]]
) -> dict[str, Any]:
    lanes = [lane for road_map in road_maps for lane in road_map.lanes]
    scenes = [scene for scene in found if isinstance(scene, Scene)]
    return {
        "lanes": len(lanes),
        "driving_lanes": sum(lane.use == "driving" for lane in lanes),
        "junction_lanes": sum(bool(lane.in_junction) for lane in lanes),
        "lane_length_m": round(sum(lane.length for lane in lanes), 1),
        "actors": len(actors),
        "actor_kinds": dict(Counter(actor.kind for actor in actors)),
        "traffic_lights": sum(len(road_map.lights) for road_map in road_maps),
        "stop_lines": sum(len(road_map.stop_lines) for road_map in road_maps),
        "duration_s": 0.0,
        "scenes": [_scene(scene) for scene in scenes],
        "refused": [Refused(*scene)._asdict() for scene in found if not isinstance(scene, Scene)],
        "ignored": list(dict.fromkeys([*_ignored(road_maps), *_ignored(scenes)])),
    }


def _ignored(sources: Sequence[RoadMap | Scene]) -> Iterable[str]:
    """What holds for only some of them says for which."""
    names: dict[str, list[str]] = {}
    for source in sources:
        for sentence in source.ignored:
            names.setdefault(sentence, []).append(source.name)
    for sentence, found in names.items():
        others = f" and {len(found) - 1} more" * (len(found) > 1)
        yield sentence if len(found) >= len(sources) else f"{found[0]}{others}: {sentence}"


def _scene(scene: Scene) -> dict[str, Any]:
    return {
        "name": scene.name,
        "map": scene.road_map.name,
        "drive_m": round(float(scene.finish - scene.start.progress), 1),
        "duration_s": round(float(scene.duration), 3),
        "start_speed": round(float(scene.start.speed), 2),
        "actors": len(scene.actors),
    }


def _show(title: str, facts: dict[str, Any]) -> None:
    print(title + (f", version {facts['version']}." if "version" in facts else "."))
    lines = {}
    if "routes" in facts:
        lines["Routes"] = f"{facts['routes']}{_shares(facts['towns'])}, with {facts['waypoints']:,} waypoints"
    if facts["lanes"]:
        lines |= {
            "Lanes": f"{facts['lanes']:,} ({facts['junction_lanes']:,} in junctions), {facts['lane_length_m']:,.0f} m",
            "Traffic lights": f"{facts['traffic_lights']:,}",
            "Stop lines": f"{facts['stop_lines']:,}",
            "Actors": f"{facts['actors']:,}{_shares(facts['actor_kinds'])}",
        }
    if "version" in facts:
        lines["Recording"] = f"{facts['duration_s']:g} s"
    for label, text in lines.items():
        print(printable(f"  {label:<16}{text}"))
    drives = [
        f"{scene['name']}: {scene['drive_m']:,g} m on {scene['map']} within {scene['duration_s']:,.1f} s, "
        f"from {scene['start_speed']:g} m/s, actors: {scene['actors']}"
        for scene in facts["scenes"]
    ]
    if len(drives) > SCENES_SHOWN:
        drives[SCENES_SHOWN:] = [f"and {len(drives) - SCENES_SHOWN:,} more, which --json lists"]
    refusals = [refused["reason"] for refused in facts["refused"]]
    for heading, sentences in {"Drives": drives, "Ignored or assumed": facts["ignored"], "Refused": refusals}.items():
        if sentences:
            print(f"{heading}:", *(printable(f"  {sentence}") for sentence in sentences), sep="\n")


def _shares(counts: dict[str, int]) -> str:
    return f" ({', '.join(f'{name}: {count:,}' for name, count in counts.items())})" if counts else ""
