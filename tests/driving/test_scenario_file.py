"""Scenario files: what they say is what is built, and whatever is wrong with one is said in one message."""

import math
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.roads.generators import DEFINITIONS
from handrail.roads.scenario_file import LAYOUTS, is_scenario_file, read_scenarios, sections
from handrail.roads.scene import Cue, Driver, Manoeuvre

ROOT, STORED = Path(__file__).parents[2], Path(__file__).parent / "stored"
EXAMPLES = sorted((ROOT / "examples" / "scenarios").glob("*.yaml"))
EGO = "ego: {route: [lane_1]}\n"
STRAIGHT_ROAD = """<OpenDRIVE><header revMajor="1" revMinor="4"/><road id="7" length="200" junction="-1">
<planView><geometry s="0" x="0" y="0" hdg="0" length="200"><line/></geometry></planView>
<lanes><laneSection s="0"><center><lane id="0" type="none"/></center>
<right><lane id="-1" type="driving"><width sOffset="0" a="4" b="0" c="0" d="0"/></lane></right>
</laneSection></lanes></road></OpenDRIVE>"""
ONE_LANELET = """<commonRoad commonRoadVersion="2020a" benchmarkID="ZAM_Line-1_1" timeStepSize="0.1"><lanelet id="7">
<leftBound><point><x>0</x><y>0</y></point><point><x>200</x><y>0</y></point></leftBound>
<rightBound><point><x>0</x><y>-4</y></point><point><x>200</x><y>-4</y></point></rightBound>
</lanelet></commonRoad>"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenarios") / "mine.yaml"

    def read_text(text):
        path.write_text(text)
        return read_scenarios(path)

    return read_text


def test_a_stored_scene_reads_as_it_always_has():
    scenes = read_scenarios(STORED / "scenario_format_1.yaml")
    assert [scene.name for scene in scenes] == [
        f"stored[speed={speed},lorry.script.2.acceleration={braking}]" for speed in (10, 15) for braking in (3, 6)
    ]
    scene = scenes[-1]
    assert scene.start == pytest.approx((120, 47, 0, 15, 20))
    assert (scene.family, scene.finish, scene.duration) == ("scenario", 300, 45)
    lorry, walker, crate = scene.actors
    script = (Manoeuvre(Cue(gap=25, lead=1), 12, lanes=-1, seconds=3), Manoeuvre(Cue(time=2), 0, 6))
    lanes = tuple(place for place, lane in enumerate(scene.road_map.lanes) if lane.name == "lane_2")
    assert lorry.motion == Driver(lanes=lanes, distance=60, speed=12, pace=0.8, headway=2, obeys=False, script=script)
    assert (lorry.length, lorry.width, walker.kind, walker.hidden_behind) == (12, 2.5, "pedestrian", 0)
    assert walker.motion.cue == Cue(progress=200, lead=3)
    halfway = [np.interp(2.5, walker.motion.times, column) for column in walker.motion.states.T]
    assert halfway == pytest.approx([310, 49, math.pi / 2, 2])
    assert crate.motion.stays
    assert crate.motion.states.tolist() == [pytest.approx([400, 53, 0.5, 0])]


def test_a_stored_sweep_of_a_family_changes_only_what_it_names():
    scenes = read_scenarios(STORED / "family_format_1.yaml")
    assert [scene.actors[0].motion.script[0] for scene in scenes] == [Manoeuvre(Cue(2), 0, b) for b in (4, 6, 8)]
    assert {(scene.family, scene.start.speed) for scene in scenes} == {("braking_lead", 20)}
    assert len({(scene.road_map, scene.start, scene.actors[0].motion.distance) for scene in scenes}) == 1


def test_each_example_gives_as_many_scenes_as_it_says():
    counts = {path.stem: len(read_scenarios(path)) for path in EXAMPLES}
    assert counts == {"braking_lead": 30, "child_after_turn": 6, "cut_in_and_brake": 6, "left_hand_roundabouts": 20}


def test_the_manual_names_every_key_and_its_files_load(read):
    manual = (ROOT / "docs" / "scenarios.md").read_text()
    own = (sections.OwnScene, sections.Ego, sections.Driving, sections.Walking, sections.Step, sections.Spot)
    for definition in (*DEFINITIONS.values(), *LAYOUTS.values(), *own, sections.When):
        assert [spec.name for spec in fields(definition) if f"`{spec.name}`" not in manual] == []
    assert all(read(block) for block in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL))


def test_an_alias_sweeps_with_its_anchor_and_an_equal_list_does_not(read):
    scenes = read("ego: {route: [lane_1], speed: &v [5, 9]}\nactors: {a: {route: [lane_2], start: 9, speed: *v}}")
    assert [(scene.start.speed, scene.actors[0].motion.speed) for scene in scenes] == [(5, 5), (9, 9)]
    assert (
        len(read("ego: {route: [lane_1], speed: [5, 9]}\nactors: {a: {route: [lane_2], start: 9, speed: [5, 9]}}")) == 4
    )


def test_a_route_finds_the_lanes_between_those_named(read):
    (scene,) = read("road: {layout: roundabout}\nego: {route: [west_in, north_out]}")
    names = list(dict.fromkeys(scene.road_map.lanes[lane].name for lane in scene.route.lanes))
    assert names[3:] == ["south_past", "south_on", "east_past", "east_on", "north_exit", "north_out"]


@pytest.mark.parametrize(
    ("text", "lane"), [(STRAIGHT_ROAD, "7/0/-1"), (ONE_LANELET, "7")], ids=["opendrive", "commonroad"]
)
def test_a_map_is_found_beside_the_file_or_among_the_maps(tmp_path, text, lane):
    (maps := tmp_path / "maps").mkdir()
    (maps / "line.xml").write_text(text)
    (path := tmp_path / "mine.yaml").write_text(f"road: {{map: line.xml}}\nego: {{route: ['{lane}'], start: 30}}")
    with pytest.raises(UserError, match=r"no file 'line\.xml' in .* --maps"):
        read_scenarios(path)
    assert read_scenarios(path, maps)[0].start[:2] == pytest.approx((30, -2), abs=0.01)
    (maps / "line.xml").rename(tmp_path / "line.xml")
    assert read_scenarios(path)[0].route.length == pytest.approx(200, abs=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "give either `family`"),
        ("format: 2\nfamily: curve", "format '2' is unknown"),
        ("famly: curve", "Did you mean 'family'"),
        ("family: cutin", "Did you mean 'cut_in'"),
        ("family: cut_in\nparameters: {gap: 3}", "parameters: unknown key 'gap'. Valid: change_time, other_speed"),
        ("family: cut_in\nroad: {lanes: [2, 1]}", r"needs two lanes or more \(in the scene \[lanes=1\]"),
        ("family: cut_out\nroad: {length: 150}\nparameters: {after: 15}", "room for its standing vehicle"),
        ("family: cut_in\nparameters: {speed: 20}", "speed must be at most 1"),
        ("family: cut_in\nparameters: {wait: []}", "parameters.wait: an empty list"),
        ("family: cut_in\nparameters: {wait: {from: 1, to: 2}}", "from, to and steps"),
        ("family: cut_in\nparameters: {wait: {from: 1, to: 2, step: 3}}", "Did you mean 'steps'"),
        ("family: cut_in\nparameters: {wait: {from: 1, to: 2, steps: 0.5}}", "steps counts the values"),
        ("family: curve\nseed: {from: 1, to: 2000, steps: 2000}\nroad: {lanes: [1, 2]}", "2000 of seed × 2 of road"),
        ("road: {layout: motorway}\n" + EGO, "Valid: junction, ramp, roundabout, stretch"),
        ("road: {map: mine.yaml}\n" + EGO, "neither OpenDRIVE nor CommonRoad"),
        ("road: {map: a.xodr, lanes: 2}\n" + EGO, "no other key"),
        ("ego: {route: [lane_3]}", "ego: route: unknown lane 'lane_3'.* Valid: lane_1, lane_2"),
        ("ego: {route: [lane_1], finish: 900}", "500 m long"),
        ("road: {oncoming: 1}\nego: {route: [lane_1, oncoming_1]}", "no way leads from lane_1 to oncoming_1"),
        (EGO + "actors: {a: {route: [lane_1], start: 7}}", "the ego and 'a' overlap"),
        (EGO + "actors: {a: {start: 70}}", "actors.a: missing route"),
        (EGO + "actors: [{start: 70}]", "actors: expected `key: value` lines"),
        (EGO + "actors: {a: {route: [lane_1, lane_2], start: 70}}", "Only a script"),
        (EGO + "actors: {a: {route: [lane_1], start: 70, script: [{change_lane: right}]}}", "no lane to change into"),
        (EGO + "actors: {a: {route: [lane_1], start: 70, hidden_behind: a}}", "unknown actor to be hidden behind"),
        (EGO + "actors: {a: {waypoints: [{along: 70}, {along: 80}]}}", "later than the one before"),
        (EGO + "actors: {a: {waypoints: [{along: 70}, {time: 1, along: 300}]}}", "230 m/s to number 2"),
        (EGO + "actors: {a: {waypoints: [{x: 70}]}}", "either x and y, or along and left"),
        (EGO + "actors: {a: {waypoints: [{along: 70}], when: {lead: 2}}}", "lead needs a progress or a gap"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_its_cause(read, text, message):
    with pytest.raises(UserError, match=rf"mine\.yaml: .*{message}"):
        read(text)


def test_a_sweep_of_roads_stops_at_its_limit(read, monkeypatch):
    monkeypatch.setattr("handrail.roads.scenario_file.MOST_POINTS", 300)
    assert len(read("ego: {route: [lane_1], speed: [1, 2, 3]}")) == 3
    with pytest.raises(UserError, match="more than 300 points"):
        read(f"road: {{lane_width: [3, 3.5, 4]}}\n{EGO}")


def test_aliases_cannot_blow_a_small_file_up(read):
    levels = "".join(f"  a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 40)}]\n" for level in range(5))
    with pytest.raises(UserError, match="more values than the limit"):
        read(f"{EGO}actors:\n  a0: &a0 {{speed: 1}}\n{levels}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "stored.yaml"
    path.write_bytes((STORED / "scenario_format_1.yaml").read_text().replace("\n", "\r\n").encode(encoding))
    assert is_scenario_file(path)
    assert read_scenarios(path)[-1].start == pytest.approx((120, 47, 0, 15, 20))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("family: [unclosed", True),
        ('{"format": 1, "ego": {}}', True),
        ("format: 1\nkind: car  # for the road, ego: none\n", False),
        ("<routes><!-- one, road: 7 --></routes>", False),
        ("\0", False),
    ],
)
def test_a_scenario_file_is_told_from_other_files(tmp_path, text, expected):
    (path := tmp_path / "file").write_text(text)
    assert is_scenario_file(path) == expected


def any_allowed(definition):
    """Some of a definition's fields, each anywhere within its bounds and often at one."""
    choices = {}
    for spec in fields(definition):
        least, most = spec.metadata["least"], spec.metadata["most"]
        if spec.type in (int, float):
            choices[spec.name] = st.sampled_from([least, most]) | {int: st.integers, float: st.floats}[spec.type](
                least, most
            )
        else:
            choices[spec.name] = st.sampled_from(spec.metadata["choices"] or [False, True])
    return st.fixed_dictionaries({}, optional=choices)


def assert_sound(scene):
    assert 0 <= scene.start.progress < scene.finish <= scene.route.length
    assert np.isfinite([*scene.start, scene.duration]).all()
    assert np.isfinite(scene.route.points).all()
    for motion in (actor.motion for actor in scene.actors):
        if isinstance(motion, Driver):
            assert min(motion.speed, motion.distance, motion.pace) >= 0
        else:
            assert np.isfinite(motion.states).all()
            assert (np.diff(motion.times) > 0).all()


@pytest.mark.parametrize("family", DEFINITIONS)
@settings(max_examples=12)
@given(data=st.data())
def test_any_allowed_values_give_a_sound_scene_or_say_what_the_family_needs(read, family, data):
    definition = DEFINITIONS[family]
    road, parameters = data.draw(any_allowed(definition.layout)), data.draw(any_allowed(definition))
    try:
        (scene,) = read(yaml.dump({"family": family, "road": road, "parameters": parameters}))
    except UserError as error:
        assert "this family needs" in str(error)
    else:
        assert_sound(scene)


JUNK = [
    "",
    "-1",
    "0",
    "1e300",
    "1e-300",
    "nan",
    "1e14",
    "x",
    "[]",
    "{}",
    "[[1]]",
    "[1, 2]",
    "{to: 1}",
    "[{a: b}]",
    '"\\0"',
]


@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(read, data):
    text = data.draw(st.sampled_from(sorted(STORED.glob("*_format_1.yaml")))).read_text()
    for _ in range(data.draw(st.integers(1, 2))):
        word = data.draw(st.sampled_from(list(re.finditer(r"(?<=: )(\[[^]]*\]|\{[^{}]*\}|[-\w.]+)|\w+(?=:)", text))))
        text = text[: word.start()] + data.draw(st.sampled_from(JUNK)) + text[word.end() :]
    try:
        scenes = read(text)
    except UserError as error:
        assert "mine.yaml" in str(error)
    else:
        for scene in scenes:
            assert_sound(scene)


@pytest.mark.parametrize("key", ["famly", "familly", "Roads"])
def test_a_mistyped_file_is_still_taken_for_a_scenario(tmp_path, key):
    (tmp_path / "typo.yaml").write_text(f"format: 1\n{key}: cut_in\n")
    assert is_scenario_file(tmp_path / "typo.yaml")
