"""A whole CommonRoad file."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from handrail.formats.errors import UserError, unknown
from handrail.roads.area import area_of
from handrail.roads.commonroad import obstacles
from handrail.roads.commonroad.elements import Notes, by_id, middle
from handrail.roads.commonroad.lanelets import read_lanes, with_aprons, with_junctions, without_footways
from handrail.roads.commonroad.lights import StopLines, read_lamp
from handrail.roads.commonroad.problems import Initial, read_goals, read_initial, scene_for
from handrail.roads.commonroad.signs import assumed_limit, read_sign, signs_on, with_priorities, with_speed_limits
from handrail.roads.road_map import RoadMap
from handrail.roads.scene import Actor, Scene, Track
from handrail.roads.xml_file import attribute, child, inside, number, read_xml

VERSIONS = ("2018b", "2020a")
PART_LIMIT, OBSTACLE_LIMIT, PROBLEM_LIMIT = 20_000, 5000, 100
"""Of lanelets, of signs and of lights; of obstacles; of planning problems."""
SHORTEST_PERIOD, LONGEST_PERIOD = 1e-3, 10.0
READ = {"lanelet", "trafficSign", "trafficLight", "intersection", "planningProblem", *obstacles.TAGS}
DESCRIPTIVE = {"location", "scenarioTags"}


@dataclass(frozen=True, eq=False, kw_only=True)
class CommonRoadFile:
    version: str
    period: float
    """s of one of the file's time steps."""
    road_map: RoadMap
    actors: tuple[Actor, ...]
    traffic_lights: int
    """In the file. The map may have more, where several are joined."""
    recording: float
    """s at the last recorded state."""
    scenes: tuple[Scene | tuple[str, str], ...]
    """For each planning problem its scene, or its name and why it cannot be driven."""


def read_commonroad(path: Path) -> CommonRoadFile:
    root = read_xml(path)
    with inside(path):
        version, period = _header(root)
        notes, problems = Notes(), by_id(root.iterfind("planningProblem"), PROBLEM_LIMIT)
        found = by_id((element for element in root if element.tag in obstacles.TAGS), OBSTACLE_LIMIT)
        initials = {name: read_initial(problem, period) for name, problem in problems.items()}
        fastest = max(
            [0.0, *(initial.start.speed for initial in initials.values()), *map(_first_speed, found.values())]
        )
        road_map = _road_map(path.stem, root, period, [*initials.values()], fastest, notes)
        area_of(road_map)
        places, actor_notes = {lane.name: place for place, lane in enumerate(road_map.lanes)}, Notes()
        actors = obstacles.read_actors(found, period, road_map, actor_notes)
        tracks = [actor.motion for actor in actors if isinstance(actor.motion, Track) and not actor.motion.stays]
        recording = round(max((float(track.times[-1]) for track in tracks), default=0.0), 9)

        scenes: list[Scene | tuple[str, str]] = []
        for id, problem in problems.items():
            name, own_notes = path.stem if len(problems) == 1 else f"{path.stem}/{id}", actor_notes.copy()
            goals = read_goals(problem, period, road_map, places, own_notes)
            try:
                with inside(path), inside(problem):
                    scenes.append(scene_for(name, initials[id], goals, road_map, actors, recording, own_notes))
            except UserError as error:
                scenes.append((name, str(error)))
    return CommonRoadFile(
        version=version,
        period=period,
        road_map=road_map,
        actors=tuple(actors),
        traffic_lights=len(root.findall("trafficLight")),
        recording=recording,
        scenes=tuple(scenes),
    )


def _header(root: Element) -> tuple[str, float]:
    if root.tag != "commonRoad":
        raise UserError(f"the root element is <{root.tag[:40]}>, not <commonRoad>")
    version, period = attribute(root, "commonRoadVersion"), number(root, "timeStepSize")
    if version not in VERSIONS:
        raise unknown("commonRoadVersion", version, VERSIONS)
    if not SHORTEST_PERIOD <= period <= LONGEST_PERIOD:
        raise UserError(f"timeStepSize must be between {SHORTEST_PERIOD:g} and {LONGEST_PERIOD:g} s, not {period:g}")
    return version, period


def _first_speed(obstacle: Element) -> float:
    with inside(obstacle):
        return middle(child(obstacle, "initialState"), "velocity", 0.0)


def _road_map(
    name: str, root: Element, period: float, initials: list[Initial], fastest: float, notes: Notes
) -> RoadMap:
    def parts(tag: str) -> dict[str, Element]:
        return by_id(root.iterfind(tag), PART_LIMIT)

    lanelets = without_footways(parts("lanelet"), notes)
    if not lanelets:
        raise UserError("<commonRoad> has no <lanelet> to drive on")
    places = {id: place for place, id in enumerate(lanelets)}
    signs = {id: read_sign(element, notes) for id, element in parts("trafficSign").items()}
    lamps = {id: read_lamp(id, element, period, notes) for id, element in parts("trafficLight").items()}
    posted = [signs_on(lanelet, signs, notes) for lanelet in lanelets.values()]

    lanes = with_aprons(read_lanes(lanelets, places, notes), [initial.start[:2] for initial in initials], notes)
    lanes = with_priorities(with_junctions(lanes, root, places, notes), posted)
    lanes = with_speed_limits(lanes, posted, assumed_limit(root, fastest), notes)
    stops = StopLines(root, lanes, places, lamps, notes)
    for place, lanelet in enumerate(lanelets.values()):
        stops.add(place, lanelet, posted[place])

    used = {reference.get("ref", "").strip() for reference in root.iterfind("lanelet//*[@ref]")}
    if unused := [id for id in (*signs, *lamps) if id not in used]:
        notes.add("Signs and lights that no lanelet refers to are ignored", *unused)
    if root.find("lanelet//lineMarking") is not None:
        notes.add("Line markings are ignored: any neighbour that runs the same way may be changed into")
    if others := sorted({element.tag for element in root} - READ - DESCRIPTIVE):
        notes.add("Kinds of element that are ignored", *others)
    return RoadMap(
        name=name,
        lanes=tuple(lanes),
        lights=tuple(stops.lights),
        stop_lines=tuple(stops.lines),
        ignored=notes.sentences(),
    )
