"""XML, telling formats apart, folders, `inspect`, and damaged files."""

import os
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pytest
from commonroad_text import busy, scenario, straight
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.roads import loading, xml_file
from handrail.roads.loading import Refused, load_scenes, read_scenes
from handrail.roads.scene import Scene, Track
from handrail.roads.xml_file import read_xml

LANE = '<lane id="{}" type="driving"><width sOffset="0" a="3.5" b="0" c="0" d="0"/></lane>'
TOWN = f"""<OpenDRIVE><header revMajor="1" revMinor="4"/><road id="1" length="300" junction="-1"><planView>
<geometry s="0" x="0" y="0" hdg="0" length="200"><line/></geometry>
<geometry s="200" x="200" y="0" hdg="0" length="100"><arc curvature="0.01"/></geometry></planView>
<lanes><laneSection s="0"><left>{LANE.format(1)}</left><right>{LANE.format(-1)}</right></laneSection></lanes>
</road></OpenDRIVE>"""
ROUTES = """<routes><route id="7" town="Village"><weather/>
<waypoint x="10" y="1.75" yaw="0"/><waypoint x="150" y="1.75" yaw="0"/></route></routes>"""
OWN = "format: 1\nfamily: standing_car\n"
BOMB = '<!DOCTYPE a [<!ENTITY b "ha"><!ENTITY c "&b;&b;">]><commonRoad>&c;</commonRoad>'


def write(folder, **files):
    for name, text in files.items():
        path = folder / name.replace("__", "/").replace("_", ".")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_common_encoding_reads_the_same_whatever_the_declaration_says(tmp_path, encoding):
    text = '\r\n<?xml version="1.0" encoding="UTF-8"?>\r\n<!-- <b> --><n:a xmlns:n="n" by="Würsching">&lt;1</n:a>'
    (path := tmp_path / "a.xml").write_bytes(text.encode(encoding))
    root = read_xml(path)
    assert (root.tag, root.get("by"), root.text, xml_file.root_tag(path)) == ("a", "Würsching", "<1", "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOMB, "line 1: <!DOCTYPE> may declare entities, which are never expanded"),
        ('<!DOCTYPE a SYSTEM "other.dtd"><a>&b;</a>', "never expanded"),
        ("<a>&b;</a>", "undefined entity"),
        ("<a>" * 100_000, "deeper than the limit of 64"),
        ('\n<a>\n<b id="3"><c>', 'line 3: not valid XML in <b id="3">: the file ends early'),
        ("", "not valid XML"),
    ],
    ids=["bomb", "external", "entity", "deep", "cut", "empty"],
)
def test_bad_xml_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_xml(write(tmp_path, a_xml=text) / "a.xml")


def test_a_file_past_the_limits_is_refused(tmp_path, monkeypatch):
    path = write(tmp_path, a_xml="<a><b/><b/><b/></a>") / "a.xml"
    monkeypatch.setattr(xml_file, "ELEMENT_LIMIT", 3)
    with pytest.raises(UserError, match="more elements than the limit of 3"):
        read_xml(path)
    os.truncate(path, xml_file.SIZE_LIMIT + 1)
    with pytest.raises(UserError, match="larger than the limit of 64 MB"):
        read_xml(path)


def test_formats_are_told_by_content(tmp_path):
    write(tmp_path, a_xodr=busy(), b_txt=TOWN, c_xml=ROUTES, d_yml=OWN, maps__Village_xodr=TOWN)
    scenes = load_scenes([tmp_path / name for name in ("a.xodr", "b.txt", "c.xml", "d.yml")], tmp_path / "maps")
    assert [scene.family for scene in scenes] == ["commonroad", "opendrive", "carla_route", "standing_car"]


def test_in_a_folder_broken_files_are_named_and_unrelated_ones_passed_over(tmp_path):
    write(tmp_path, a_xml=busy()[:900], b_xml=busy(), c_xml="", d_xml=BOMB, e_xml=scenario(straight()), f_xml="<b/>")
    write(tmp_path, expected_csv="a,b", README_md="# a", car_yaml="kind: car", page_html="<html/>", _git__a_xml="")
    os.mkfifo(tmp_path / "pipe.xml")
    found = load_scenes([tmp_path, tmp_path / "b.xml"])
    assert [(scene.name, type(scene)) for scene in found] == [(n, Scene if n == "b" else Refused) for n in "abcdef"]
    assert all(f"{scene.name}.xml: " in scene.reason for scene in found if isinstance(scene, Refused))


def test_a_fault_in_a_reader_costs_one_file(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "read_opendrive", lambda path: 1 / 0)
    refused, scene = load_scenes([write(tmp_path, a_xodr=TOWN, b_xml=busy())])
    assert "ZeroDivisionError" in refused.reason and scene.name == "b"


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    scenes = load_scenes([write(tmp_path, a__x_xml=busy(), b__x_xml=busy())])
    assert [scene.name for scene in scenes] == [f"{tmp_path}/a/x", f"{tmp_path}/b/x"]


@pytest.mark.parametrize(
    ("path", "maps", "message"),
    [("absent", None, "no such file"), ("x" * 999, None, "no such"), (".", None, "holds no"), (".", "b", "--maps")],
    ids=["absent", "long", "empty", "maps"],
)
def test_a_wrong_path_is_the_users_mistake(tmp_path, path, maps, message):
    with pytest.raises(UserError, match=message):
        load_scenes([write(tmp_path, notes_md="") / path], maps and tmp_path / maps)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["a.xml"], {"type": "commonroad", "lanes": 7, "actors": 3, "traffic_lights": 2, "duration_s": 0.3}),
        (["maps/Village.xodr"], {"type": "opendrive", "lanes": 2, "actors": 0, "traffic_lights": 0, "duration_s": 0}),
        (
            ["r.xml"],
            {"type": "carla_routes", "lanes": 0, "towns": {"Village": 1}, "ignored": ["Weather is ignored (1)"]},
        ),
        (["r.xml", "--maps", "maps"], {"lanes": 2, "routes": 1, "waypoints": 2, "refused": []}),
        (["own.yaml"], {"type": "scenario", "refused": []}),
        (["maps"], {"type": "folder", "lanes": 2}),
    ],
)
def test_inspect_says_what_a_file_holds(handrail, tmp_path, words, expected):
    write(tmp_path, a_xml=busy(), r_xml=ROUTES, own_yaml=OWN, maps__Village_xodr=TOWN)
    found = handrail.json("inspect", *words)
    assert {key: found[key] for key in expected} == expected
    assert {"lanes", "actors", "traffic_lights", "duration_s", "ignored"} <= found.keys()


def test_inspect_refuses_what_is_broken_and_keeps_names_from_steering_the_terminal(handrail, tmp_path):
    write(tmp_path, a_xml=busy().replace("<radius>1", "<radius>one"), b_xml=busy().replace('"41"', '"&#x9b;2J"'))
    assert "a.xml: <dynamicObstacle id=\"41\">: <circle>: <radius>: 'one' is not" in handrail.refusal(
        "inspect", "a.xml"
    )
    assert "absent.xodr: cannot be read" in handrail.refusal("inspect", "absent.xodr")
    status, out, _ = handrail.run("inspect", "b.xml")
    assert status == 0 and "2J" in out and "\x9b" not in out


WORDS = [
    "",
    "0",
    "-1",
    "1",
    "2",
    "4",
    "20",
    "99",
    "1e-300",
    "1e-7",
    "3e4",
    "1e9",
    "-1e9",
    "1e308",
    "nan",
    "x",
    "\u0663",
]
CHANGES = st.tuples(
    st.sampled_from(["drop", "twice", "empty", "word", "word"]),
    st.randoms(use_true_random=True),
    st.sampled_from(WORDS),
)


def damaged(text, changes):
    root = ElementTree.fromstring(text)
    for how, random, word in changes:
        pairs = [(parent, element) for parent in root.iter() for element in parent]
        if not pairs:
            break
        # By tag first, or nearly every change would hit a coordinate.
        chosen = random.choice(sorted({element.tag for _, element in pairs}))
        parent, element = random.choice([pair for pair in pairs if pair[1].tag == chosen])
        if how == "drop":
            parent.remove(element)
        elif how == "twice":
            parent.append(element)
        elif how == "empty":
            del element[:]
        elif element.attrib:
            element.set(random.choice(sorted(element.attrib)), word)
        else:
            random.choice([leaf for leaf in element.iter() if not len(leaf)]).text = word
    return ElementTree.tostring(root)


def read_or_refuse(path):
    """Nothing but a `UserError` may come out, and whatever is read can be driven."""
    with suppress(UserError):
        for scene in read_scenes(path):
            if isinstance(scene, Scene):
                route = scene.route
                tracks = [actor.motion.states for actor in scene.actors if isinstance(actor.motion, Track)]
                arrays = [route.points, route.curvatures, route.edges, route.speed_limits, scene.start, *tracks]
                assert all(np.isfinite(array).all() for array in arrays)
                assert scene.start.progress < scene.finish <= route.length and scene.duration > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [busy(), TOWN, ROUTES], ids=["commonroad", "opendrive", "routes"])
@settings(max_examples=int(os.environ.get("HANDRAIL_FUZZ", 100)))
@given(st.lists(CHANGES, min_size=1, max_size=3))
def test_damaged_elements_are_read_or_refused(tmp_path_factory, text, changes):
    folder = write(tmp_path_factory.getbasetemp() / "fuzz", Village_xodr=TOWN)
    (folder / "damaged.xml").write_bytes(damaged(text, changes))
    read_or_refuse(folder / "damaged.xml")


@given(st.integers(0, len(busy())), st.integers(0, 30), st.binary(max_size=6))
def test_damaged_bytes_are_read_or_refused(tmp_path_factory, at, lost, noise):
    path, data = tmp_path_factory.getbasetemp() / "bytes.xml", busy().encode()
    path.write_bytes(data[:at] + noise + data[at + lost :])
    read_or_refuse(path)
