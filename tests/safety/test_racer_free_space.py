import numpy as np
import pytest
from pytest import approx

from handrail.safety.racer.free_space import FreeSpace
from handrail.safety.racer.stops import Path

from . import reference_racer as reference
from .reference_racer import racer

DOUBLE = np.zeros(0)
BODY = {"length": 0.64, "width": 0.28, "rear_axle": 0.19, "steering": 0.25}
ROBOT = racer(
    body=BODY,
    limits={"allowance": 0.05},
    lidar={"beams": 541, "field_of_view": 1.5 * np.pi, "range": 12},
)
SPACE, ANGLES = FreeSpace(ROBOT, DOUBLE), ROBOT.lidar.angles
NOSE, RADIUS = 0.37, np.hypot(0.14, 0.14) + 0.05
"""m from the rear axle to the centre of the disc through the front corners, and that disc with the allowance."""
OPEN = np.full(541, 12.0)


def wall(distance, bearing):
    return 1 / (np.cos(ANGLES - bearing) / distance).clip(1 / 12)


def poles(beams, distances):
    """A batch of scans, each with one return."""
    scans = np.tile(OPEN, (len(beams), 1))
    scans[np.arange(len(beams)), beams] = distances
    return scans


def through(*centres, heading=0.0):
    """The one path that takes the disc through these points, which are complex."""
    axle = np.array([[centres]]) - NOSE * np.exp(1j * heading)
    return Path(axle.real, axle.imag, np.full(axle.shape, heading))


def room(scan, *centres, heading=0.0):
    return SPACE.room(scan[None], through(*centres, heading=heading)).item()


def test_it_equals_the_scalar_reference():
    robot, rng = racer(lidar={"beams": 61}), np.random.default_rng(0)
    scans = rng.uniform(1, 5, (16, 1)) * rng.uniform(0.6, 1.4, (16, 61))
    heading = rng.normal(0, 0.3, (16, 3, 5)).cumsum(-1)
    axle = (rng.uniform(0, 0.7, heading.shape) * np.exp(1j * rng.normal(heading, 0.2))).cumsum(-1)
    path = Path(axle.real, axle.imag, heading)
    cars = zip(scans.tolist(), np.stack(path, -1).tolist(), strict=True)
    expected = np.array([[reference.rooms(robot, scan, poses) for poses in stops] for scan, stops in cars])
    found, by_sight = FreeSpace(robot, DOUBLE).room(scans, path), expected[..., 0] < expected[..., 1]
    assert 10 < by_sight.sum() < 38
    assert found[~by_sight] == approx(expected[~by_sight, 1], abs=1e-6)
    # Interpolating by angle is not quite the straight line.
    assert found[by_sight] == approx(expected[by_sight, 0], abs=0.005)


@pytest.mark.parametrize("bearing", [0, 0.7, np.pi / 2, -np.pi / 2, -2])
@pytest.mark.parametrize("heading", [0, 0.6])
def test_a_standing_car_has_the_room_between_its_disc_and_the_wall(bearing, heading):
    centre = 0.2 + 0.1j
    gap = 0.9 - (centre * np.exp(-1j * bearing)).real
    assert room(wall(0.9, bearing), centre, centre, heading=heading) == approx(gap - RADIUS, abs=1e-3)


def test_the_disc_of_a_long_car_covers_its_inner_flank_at_full_lock():
    body = {"length": 0.9, "width": 0.24, "front_axle": 0.28, "rear_axle": 0.27, "steering": np.pi / 4}
    space = FreeSpace(racer(body=body, limits={"allowance": 0.05}, lidar=vars(ROBOT.lidar)), DOUBLE)
    # About the turn's centre, the flank runs 0.55 - 0.12 m out, and the disc, 0.6 m ahead of the axle, further.
    inside = np.hypot(0.55, 0.6) - 0.43
    standing = Path(*np.zeros((3, 1, 1, 2)))
    assert space.room(wall(2, 0)[None], standing).item() == approx(2 - 0.6 - inside - 0.05, abs=1e-3)


def test_with_nothing_in_sight_the_room_ends_at_the_range():
    assert room(OPEN, 11, 11) == approx(1 - RADIUS, abs=1e-3)
    assert room(OPEN, 13, 13) < -1


@pytest.mark.parametrize("side", [1, -1])
def test_each_metre_along_a_wall_costs_three_centimetres(side):
    found = room(wall(0.5, side * np.pi / 2), *np.linspace(0.2, 2.2, 101))
    assert found == approx(0.5 - RADIUS - 2 * 0.03, abs=1e-3)


@pytest.mark.parametrize("step", [0.05, 0.3, 1.5])
def test_a_pole_in_the_swept_strip_leaves_no_room_and_one_well_outside_it_does(step):
    rng, heading = np.random.default_rng(1), 0.5
    start, way = 0.6 + 0.2j, np.exp(1j * heading)
    near = start + way * (rng.uniform(-0.3, 3 * step + 0.6, 300) + 1j * rng.uniform(-0.7, 0.7, 300))
    beams = abs(np.angle(near)[:, None] - ANGLES).argmin(1)
    local = (abs(near) * np.exp(1j * ANGLES[beams]) - start) / way
    gaps = abs(local - local.real.clip(0, 2 * step))
    path = Path(*(part.repeat(300, 0) for part in through(*start + way * step * np.arange(3), heading=heading)))
    found = SPACE.room(poles(beams, abs(near)), path)[:, 0]
    # An ellipse cuts the corners of its step by up to 2% of the radius.
    inside, outside = gaps < 0.98 * RADIUS, (gaps > 1.2 * RADIUS + step / 2) & (local.real > 2 * step)
    assert min(inside.sum(), outside.sum()) > 10
    assert found[inside].max() < 0 < found[outside].min()


def test_a_return_at_the_very_centre_lacks_the_whole_radius():
    """Rounding takes some of these squared distances below zero."""
    beams, distances = np.arange(100, 400, 10), np.linspace(1, 9, 30)
    axle = (distances * np.exp(1j * ANGLES[beams]) - NOSE)[:, None, None].repeat(2, -1)
    found = SPACE.room(poles(beams, distances), Path(axle.real, axle.imag, np.zeros(axle.shape)))
    assert found == approx(-RADIUS, abs=1e-3)


@pytest.mark.parametrize("side", [1, -1])
def test_a_car_with_one_side_in_a_shadow_lacks_that_sides_depth_in_it(side):
    scan = np.where(side * ANGLES > 0.01, 2.0, 12.0)
    assert room(scan, 6, 6) == approx(2 - np.hypot(6, RADIUS))


@pytest.mark.parametrize("side", [1, -1])
def test_a_wall_seen_at_a_graze_is_whole_between_its_returns(side):
    sparse = racer(lidar={"beams": 37, "field_of_view": np.pi}, body=BODY)
    # The beams at 5° and 10° meet the wall 2.9 m apart.
    scan = 1 / (side * np.sin(sparse.lidar.angles)[None] / 0.5).clip(0.1)
    touching = 0.5 - np.hypot(0.14, 0.14) - sparse.limits.allowance
    paths = (through(*[4 + 1j * side * (touching + shift)] * 2) for shift in (-0.002, 0.002))
    clear, scraping = (FreeSpace(sparse, DOUBLE).room(scan, path).item() for path in paths)
    assert clear > 0 > scraping


@pytest.mark.parametrize(("side", "beam"), [(-1, 0), (1, 540)])
def test_the_outermost_beam_stands_for_what_lies_behind_it(side, beam):
    """A lidar on the bumper has the disc's own sides behind it."""
    scan, centre = np.full(541, 1.02), -3 + 1j * side
    scan[beam] = 1
    assert room(scan, centre, centre) == approx(1 - np.hypot(3, 1 + RADIUS), abs=3e-5)


@pytest.mark.parametrize("first", [0, 200, 539])
def test_halfway_between_two_beams_the_sight_ends_on_the_line_through_their_returns(first):
    scan, way = np.full(541, 9.0), np.exp(1j * ANGLES[first : first + 2].mean())
    scan[first : first + 2] = 2, 6
    # The car's left side is 5 m out along that bisector, which meets the line at the harmonic mean, 3 m.
    centre = (5 - RADIUS) * way
    assert room(scan, centre, centre, heading=np.angle(way) - np.pi / 2) == approx(3 - 5, abs=1e-3)


def test_beams_without_a_reading_are_occupied_from_the_lidar_on():
    assert room(np.where(ANGLES > 0, 0.0, 12.0), 3, 3) == approx(-np.hypot(3, RADIUS), abs=0.0015)


@pytest.mark.parametrize("part", Path._fields)
def test_a_path_that_is_not_a_number_has_no_room_and_spoils_no_other(part):
    path = Path(*(values.repeat(2, 0) for values in through(0.2, 1, 2)))
    getattr(path, part)[0, 0, 1] = np.nan
    broken, sound = SPACE.room(np.stack([OPEN, OPEN]), path)[:, 0]
    assert np.isnan(broken)
    assert sound == approx(room(OPEN, 0.2, 1, 2))
