import codecs
import math
import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opendrive_samples import ARM, crossroads, cubic, document, geometry, lane, road, section, signal
from scipy.integrate import quad
from scipy.special import fresnel

from handrail.formats.errors import UserError
from handrail.roads.geometry import cross
from handrail.roads.opendrive import read_opendrive
from handrail.roads.road_map import Rule


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "map.xodr"

    def read(*parts):
        path.write_text(parts[0] if parts[0].startswith("<?xml") else document(*parts))
        return read_opendrive(path)

    return read


def named(road_map):
    return {lane.name: lane for lane in road_map.lanes}


def following(road_map, name):
    return sorted(road_map.lanes[place].name for place in named(road_map)[name].successors)


def reference_line(read, length, shape):
    """The left border of the first lane on the right is the reference line."""
    return named(read(road(length=length, plan=geometry(length, shape))))["1/0/-1"].left


def parabola_length(c, end):
    return quad(lambda u: math.hypot(1, 2 * c * u), 0, end)[0]


@given(st.floats(-0.2, 0.2).filter(lambda curvature: abs(curvature) > 1e-4), st.floats(1, 30))
@settings(max_examples=25)
def test_an_arc_keeps_its_radius(read, curvature, length):
    line = reference_line(read, length, f'<arc curvature="{curvature}"/>')
    middles = (line[1:] + line[:-1]) / 2
    assert np.hypot(*(middles - (0, 1 / curvature)).T) == pytest.approx(abs(1 / curvature), abs=0.02)
    assert line[-1, 0] == pytest.approx(math.sin(curvature * length) / curvature, abs=1e-4)


def test_a_spiral_follows_fresnels_integrals_through_two_sections(read):
    plan, sections = (
        geometry(80, '<spiral curvStart="0" curvEnd="0.05"/>'),
        (section(right=lane(-1), s=s) for s in (0, 50)),
    )
    scale = math.sqrt(math.pi * 80 / 0.05)
    for found, end in zip(read(road(length=80, plan=plan, lanes="".join(sections))).lanes, (50, 80), strict=True):
        assert found.left[-1] == pytest.approx(scale * np.array(fresnel(end / scale))[::-1], abs=1e-4)


@pytest.mark.parametrize("kind", ["poly3", "normalized", "arcLength"])
def test_each_polynomial_gives_the_same_parabola(read, kind):
    length = parabola_length(0.01, 40)
    p = length if kind == "arcLength" else 1.0
    shape = f'<paramPoly3 pRange="{kind}" aU="0" bU="{40 / p}" cU="0" dU="0" aV="0" bV="0" cV="{16 / p**2}" dV="0"/>'
    line = reference_line(read, length, '<poly3 a="0" b="0" c="0.01" d="0"/>' if kind == "poly3" else shape)
    assert line[:, 1] == pytest.approx(0.01 * line[:, 0] ** 2, abs=1e-6)
    assert line[-1] == pytest.approx((40, 16), abs=1e-3)


def test_offsets_widths_and_borders_add_up(read):
    widening = cubic("width", 3) + cubic("width", 3, 0.02, sOffset=50)
    right = lane(-2, "parking", inner=cubic("border", -7)) + lane(-1, inner=widening) + lane(-3, "sidewalk")
    road_map = read(road(lanes=cubic("laneOffset", 1, 0.01, s=0) + section(right=right)))
    driving, parking = road_map.lanes
    assert driving.centre[[0, -1]] == pytest.approx(np.array([[0, -0.5], [100, 0]]), abs=1e-4)
    assert (parking.use, driving.right_neighbour) == ("shoulder", None)
    assert (parking.left[-1, 1], parking.right[-1, 1]) == pytest.approx((-2, -7), abs=1e-4)
    assert "Lanes of type sidewalk are not drivable (1)" in road_map.ignored


@pytest.mark.parametrize(("rule", "east", "outer_side"), [("RHT", -1, "right"), ("LHT", 1, "left")])
def test_the_rule_decides_the_direction_and_the_sides(read, rule, east, outer_side):
    road_map = read(road(lanes=section(lane(1) + lane(2), lane(-1) + lane(-2)), more=f'rule="{rule}"'))
    for sign in (1, -1):
        inner = named(road_map)[f"1/0/{sign}"]
        assert (inner.centre[-1, 0] > inner.centre[0, 0]) == (sign == east)
        assert cross(inner.centre[1] - inner.centre[0], inner.left[0] - inner.right[0]) > 0
        assert road_map.lanes[getattr(inner, f"{outer_side}_neighbour")].name == f"1/0/{2 * sign}"
        assert [inner.left_neighbour, inner.right_neighbour].count(None) == 1


def test_links_run_with_the_traffic_and_through_an_empty_section(read):
    both = lane(1, before=1, after=1), lane(-1, before=-1, after=-1)
    onward = '<link><successor elementType="road" elementId="2" contactPoint="end"/></link>'
    last = section(lane(1, after=-1), lane(-1, after=1), s=50)
    first = road(1, lanes=section(*both) + section(*both, s=50) + last, inner=onward)
    road_map = read(first, road(2, plan=geometry(100, at=200 + 0j, heading=math.pi)))
    chains = ("1/0/-1", "1/2/-1", "2/0/1"), ("2/0/-1", "1/2/1", "1/0/1")
    for one, two, three in chains:
        assert [following(road_map, name) for name in (one, two, three)] == [[two], [three], []]


def test_a_section_for_one_side_keeps_the_other(read):
    lanes = section(lane(1), lane(-1, after=-1)) + section(right=lane(-1), s=40, more='singleSide="true"')
    assert following(read(road(lanes=lanes)), "1/1/1") == ["1/0/1"]


def test_a_junction_links_each_arm_to_the_three_others(read):
    road_map = read(crossroads())
    assert following(road_map, "0/0/-1") == ["100/0/-1", "101/0/-1", "102/0/-1"]
    assert [following(road_map, f"10{turn}/0/-1") for turn in range(3)] == [["1/0/1"], ["2/0/1"], ["3/0/1"]]
    assert sum(lane.in_junction for lane in road_map.lanes) == 12
    assert {lane.speed_limit for lane in road_map.lanes} == {10.0}


def test_a_link_to_nowhere_is_listed_and_not_followed(read):
    def linked(id, to):
        link = f'<link><successor elementType="road" elementId="{to}" contactPoint="start"/></link>'
        return road(id, lanes=section(right=lane(-1, after=-1)), inner=link)

    road_map = read(linked(1, 2), linked(2, 7))
    assert not any(lane.successors for lane in road_map.lanes)
    assert sum("absent roads" in note or "3 m apart" in note for note in road_map.ignored) == 2


def test_a_lane_is_cut_where_its_limit_changes(read):
    types = '<type s="0" type="rural"><speed max="50" unit="mph"/></type><type s="30"><speed max="20"/></type>'
    posted = f"<signals>{signal(1, 274, 70, more='value=' + repr('36'))}</signals>"
    own = lane(1, inner=cubic("width", 3) + '<speed sOffset="0" max="18" unit="km/h"/>')
    road_map = read(road(lanes=section(own, lane(-1)), inner=types + posted))
    found = np.array([(each.length, each.speed_limit) for each in road_map.lanes])
    assert found[:, 1] == pytest.approx([5, 22.352, 20, 10])
    assert found[:, 0] == pytest.approx([100, 30, 40, 30], abs=2)
    assert following(road_map, "1/0/-1/1") == ["1/0/-1/2"]


@pytest.mark.parametrize(
    ("controllers", "together"),
    [((), set()), (((0, 2), (1, 3)), {(0, 2), (1, 3)}), (((0, 1, 2, 3),), {(0, 2), (1, 3)}), (((0, 1), (2, 3)), set())],
)
def test_crossing_approaches_never_go_together_whatever_the_controllers_say(read, controllers, together):
    road_map, times = read(crossroads(controllers=controllers)), np.arange(0, 240, 0.1)
    assert [road_map.lanes[line.lane].name for line in road_map.stop_lines] == [f"{arm}/0/-1" for arm in range(4)]
    lights = [road_map.lights[line.light] for line in road_map.stop_lines]
    assert [light.name for light in lights] == ["100", "101", "102", "103"]
    # A second after its yellow, an approach is still clearing the junction.
    going = [(light.colour(times) != Rule.RED) | (light.colour(times - 1) != Rule.RED) for light in lights]
    assert all(0.2 < each.mean() < 0.5 for each in going)
    assert {(a, b) for a, b in combinations(range(4), 2) if (going[a] & going[b]).any()} == together


def test_references_inside_a_junction_make_one_line_before_it(read):
    def post(arm):
        return signal(f"10{arm}", 1000001, 5, inner='<validity fromLane="0" toLane="0"/>')

    def reference(arm):
        validity = '<validity fromLane="-1" toLane="-1"/>'
        return f'<signalReference id="10{arm}" s="1" t="0" orientation="-">{validity}</signalReference>'

    road_map = read(crossroads(post, inside=reference))
    assert [line.distance for line in road_map.stop_lines] == pytest.approx([ARM - 0.5] * 4, abs=1e-3)


def test_signs_make_lines_and_give_the_other_road_priority(read):
    signs = {0: signal(1, 206, 78) + signal(2, 294, 75), 2: signal(3, 205, 78), 1: signal(4, 999, 5), 3: ""}
    road_map = read(crossroads(signs.get))
    assert [(line.rule, round(line.distance)) for line in road_map.stop_lines] == [(Rule.STOP, 75), (Rule.GIVE_WAY, 78)]
    assert [named(road_map)[f"1{arm}1/0/-1"].priority for arm in range(4)] == [-1, 0, -1, 0]
    assert "Signals of type '999' are ignored (1)" in road_map.ignored


@pytest.mark.parametrize(("height", "stacked"), [(1, 0), (6, 4)])
def test_an_overpass_is_found_by_its_height(read, height, stacked):
    raised = f"<elevationProfile>{cubic('elevation', height, s=0)}</elevationProfile>"
    road_map = read(road(1), road(2, plan=geometry(100, at=50 - 50j, heading=math.pi / 2), inner=raised))
    assert len(road_map.stacked) == stacked
    assert all(15 < road_map.lanes[place].length < 30 for place in road_map.stacked)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "<OpenDRIVE> has no <road>"),
        (re.sub("<planView>.*</planView>", "", road(7)), '<road id="7">: has no <planView>'),
        (re.sub("<lanes>.*</lanes>", "", road(7)), '<road id="7">: has no <lanes>'),
        (road() + road(), "id is given twice"),
        (road(plan=geometry(100, "<bezier/>")), "holds none of: line, arc, spiral, poly3, paramPoly3"),
        (road(plan=geometry(100, '<arc curvature="nan"/>')), "<arc> curvature: 'nan' is not a finite number"),
        (road(plan=geometry(40)), "no <geometry> from s = 40 to 100"),
        (road(plan=geometry(50) + geometry(50, s=50, at=1e8 + 0j)), "jumps by over"),
        (road(length=1e8), "limit of 50 km"),
        (road(length=-1), "not between 0 and"),
        ("".join(road(id, 49_000) for id in range(100)), "over the limit of 10000 km"),
        (road(lanes=section(right=lane(-1, inner="<height/>"))), "<lane> -1 at s = 0 has no <width>"),
        (road(lanes=section(right=lane(-1, inner=cubic("width", 3, d=1)))), "from the reference line"),
        (road(lanes=section(right=lane(1))), "must be negative and distinct"),
        (road(lanes=section(right=lane(-1, "sidewalk"))), "no <road> has a <lane> of type driving"),
        (road(inner='<type s="0"><speed max="9" unit="knots"/></type>'), "Valid: m/s, km/h, mph"),
    ],
    ids=lambda value: value[:30] if not value.startswith("<road id") else "",
)
def test_a_broken_map_is_refused_with_element_and_cause(read, text, words):
    with pytest.raises(UserError, match=r"map\.xodr: ") as refusal:
        read(text)
    assert words in str(refusal.value)


@pytest.mark.parametrize("encode", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_a_file_from_windows_reads_the_same(read, tmp_path, encode):
    (tmp_path / "saved.xodr").write_bytes(encode(crossroads().replace("\n", "\r\n")))
    for one, other in zip(read(crossroads()).lanes, read_opendrive(tmp_path / "saved.xodr").lanes, strict=True):
        assert np.array_equal(one.centre, other.centre)


CURVES = road(
    50,
    60,
    geometry(20, '<spiral curvStart="0" curvEnd="0.01"/>')
    + geometry(20, '<poly3 a="0" b="0" c="0.01" d="0"/>', s=20, at=20 + 1j)
    + geometry(20, '<paramPoly3 aU="0" bU="20" cU="0" dU="0" aV="0" bV="0" cV="1" dV="0"/>', s=40, at=40 + 4j),
    cubic("laneOffset", 1, s=0) + section(lane(1), lane(-1, after=-1) + lane(-2)) + section(right=lane(-1), s=30),
    f"<signals>{signal(7, 206, 25)}{signal(8, 274, 10, more='value=' + repr('30'))}</signals>",
)
VALUES = ("", "x", "nan", "-1", "0", "1", "2", "9", "1e-300", "1e-9", "0.5", "-1e9", "1e9", "1e999", "end", "driving")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sound", [document(CURVES), crossroads(controllers=[(0, 2)])], ids=["curves", "crossroads"])
@given(st.randoms(use_true_random=False))
def test_a_damaged_map_is_sound_or_refused(read, sound, random):
    text = sound
    for _ in range(random.randint(1, 3)):
        pattern, new = random.choice(
            [('(?<==")[^"<]*(?=")', random.choice(VALUES)), (r' \w+="[^"]*"', ""), (r"<\w[^<>]*/>", "")]
        )
        found = random.choice(list(re.compile(pattern).finditer(text, 40)))
        text = text[: found.start()] + new + text[found.end() :]
    try:
        road_map = read(text)
    except UserError as error:
        assert "map.xodr" in str(error)
        return
    for each in road_map.lanes:
        assert np.isfinite([each.centre, each.left, each.right]).all()
        assert (np.diff(each.distances) > 0).all() and each.length > 0 and each.speed_limit > 0
    assert all(0 <= line.distance <= road_map.lanes[line.lane].length for line in road_map.stop_lines)


@pytest.mark.carla
@pytest.mark.public_data
def test_public_maps_agree_with_carla(public_data):
    from carla_oracle import both_maps, centre_error, key_of, lanes_by_key

    paths = sorted((public_data / "opendrive").glob("*.xodr"))
    assert len(paths) >= 18
    for path in paths:
        ours, theirs = both_maps(path)
        assert centre_error(ours, theirs, spacing=2.0) < 0.05, path.name
        lanes = lanes_by_key(ours)
        for link in theirs.get_topology():
            before, after = (lanes.get(key_of(end)) for end in link)
            if before and after and before is not after:
                assert any(ours.lanes[place] in after for each in before for place in each.successors), path.name
        if path.stem.startswith("Town"):
            lights = {landmark.id for landmark in theirs.get_all_landmarks_of_type("1000001")}
            assert {light.name for light in ours.lights} == lights
