"""The racer's lidar, contacts and laps against slow references, and `car-race` as a whole."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from handrail.evaluation.episodes import run_batch, run_episodes
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.formats.errors import UserError
from handrail.formats.settings import parse
from handrail.roads.track import track_from
from handrail.roads.track_generator import generate_tracks
from handrail.robots.racer.builtin import F1TENTH
from handrail.robots.racer.lidar import mended
from handrail.robots.racer.robot import Racer
from handrail.sim.racer.kernels import AMPLE
from handrail.sim.racer.world import RacerWorld
from handrail.tasks.car_race import CarRace
from handrail.tasks.env import Env, Purpose, seeded_generator

EXACT = replace(F1TENTH, lidar=replace(F1TENTH.lidar, noise=0.0, dropout=0.0))
ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
RING = track_from("ring", 5 * np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), np.ones(200), np.ones(200))


def placed(robot, tracks, which, places, poses, speed=0.0, draw=0.0):
    count = len(poses)
    world = RacerWorld(robot, count, torch.device("cpu"))
    world.load(tracks)
    start = {"track": which, "place_on_track": places, "pose": poses, "speed": np.full(count, speed)}
    start = {name: torch.tensor(np.reshape(value, (count, -1)), dtype=torch.float32) for name, value in start.items()}
    world.reset(torch.ones(count, dtype=torch.bool), start, torch.full((count, 6), draw), torch.arange(count))
    return world


def scattered(robot, count=120, spread=0.4):
    """A world, and each car's walls as complex (segments, 2) in the frame of its body."""
    rng, tracks = np.random.default_rng(0), generate_tracks(6, 3)
    which, places = rng.integers(6, size=count), rng.integers(150, size=count)
    points = np.array([tracks[track].centre[place] for track, place in zip(which, places, strict=True)])
    poses = np.column_stack([points + rng.uniform(-spread, spread, (count, 2)), rng.uniform(-np.pi, np.pi, count)])
    walls = [
        (tracks[track].segments @ (1, 1j) - complex(x, y)) * np.exp(-1j * heading)
        for track, (x, y, heading) in zip(which, poses, strict=True)
    ]
    return placed(robot, tracks, which, places, poses), walls


@pytest.mark.parametrize("lidar", [{}, {"field_of_view": 6.28, "beams": 360, "range": 4.0, "offset": -0.1}])
def test_the_scan_is_that_of_every_beam_against_every_segment(lidar):
    robot = replace(EXACT, lidar=replace(EXACT.lidar, **lidar))
    world, walls = scattered(robot)
    errors = []
    for scan, wall in zip(world.measured["scan"].numpy(), walls, strict=True):
        a, b = (wall - robot.lidar.offset).T[:, None] * np.exp(-1j * robot.lidar.angles)[:, None]
        distance = a.real + (b - a).real * a.imag / (a - b).imag
        hits = np.where((a.imag * b.imag <= 0) & (distance > 0), distance, np.inf)
        errors.append(abs(scan - hits.min(-1).clip(None, robot.lidar.range)))
    # A beam within 1e-5 rad of a corner may fall on either side of it.
    assert (np.array(errors) > 0.002).sum() <= 1


def test_clearance_is_the_distance_from_the_box_to_the_walls():
    world, walls = scattered(EXACT, spread=0.8)
    expected = []
    for wall in walls:
        points = wall[:, :1] + np.linspace(0, 1, 100) * np.diff(wall)
        x, y = abs(points.real) - EXACT.body.length / 2, abs(points.imag) - EXACT.body.width / 2
        expected.append(min(np.hypot(x.clip(0), y.clip(0)).min(), AMPLE))
    assert min(expected) == 0 < np.median(expected) < AMPLE
    assert world.truth["clearance"][:, 0].numpy() == pytest.approx(expected, abs=0.003)


def test_noise_and_dropouts_are_as_stated_and_new_in_every_scan():
    exact, noisy = (placed(robot, [RING], [0] * 100, [0] * 100, [(5, 0, 1.57)] * 100) for robot in (EXACT, F1TENTH))
    first = noisy.scans.clone()
    assert (first == 0).float().mean() == pytest.approx(F1TENTH.lidar.dropout, rel=0.3)
    assert (first - exact.scans)[first > 0].std() == pytest.approx(F1TENTH.lidar.noise, rel=0.05)
    noisy.step(torch.zeros(100, 2))
    assert (noisy.scans == first).float().mean() < 0.02


def test_the_scan_is_as_late_as_the_other_sensors():
    prompt, late = (placed(EXACT, [RING], [0], [0], [(5, 0, 1.57)], 3.0, draw) for draw in (0.0, 1.0))
    before = prompt.scans.clone()
    for world in (prompt, late):
        world.step(torch.zeros(1, 2))
    assert torch.equal(late.scans, before)
    assert not torch.allclose(prompt.scans, before, atol=0.01)


@pytest.mark.parametrize("speed", [1.0, 60.0])
def test_a_wall_stops_a_car_at_any_speed_and_keeps_it(speed):
    world, throttle = placed(EXACT, [RING], [0], [0], [(5, 0, 0)], speed), torch.tensor([[6.0, 0.0]])
    for _ in range(15):
        world.step(throttle)
    where = world.truth["position"].clone()
    for _ in range(50):
        world.step(throttle)
    assert world.truth["clearance"] == world.truth["speed"] == 0
    assert torch.equal(world.truth["position"], where)
    assert 5.7 < where[0, 0] < 6 + speed * EXACT.period


@pytest.mark.parametrize("way", [1, -1])
def test_progress_is_the_way_along_the_centre_line_over_laps_and_backwards(way):
    world, swept = placed(EXACT, [RING], [0], [0], [(5, 0, way * np.pi / 2)], 2.0), []
    for _ in range(400):
        world.step(torch.tensor([[2 - world.truth["speed"].item(), way * 0.069]]))
        swept.append(np.arctan2(world.truth["position"][0, 1].item(), world.truth["position"][0, 0].item()))
    assert way * world.truth["laps"] > 1
    assert world.truth["progress"].item() == pytest.approx(5 * np.unwrap(swept)[-1], abs=0.05)


def test_a_gap_in_a_straight_wall_is_mended_and_a_wide_one_is_not():
    wall = 2 / np.cos(F1TENTH.lidar.angles[None, 30:70])
    scan = wall.copy()
    scan[0, [0, 5, 10, 11, 12, 13]], scan[0, 20:25] = 0, -1
    assert mended(scan)[0, 5] == pytest.approx(wall[0, 5], rel=0.002)
    assert np.flatnonzero(mended(scan) <= 0).tolist() == [22]
    assert mended(torch.tensor(scan)).numpy() == pytest.approx(mended(scan))


def test_a_lidar_must_sit_on_the_body():
    with pytest.raises(UserError, match=r"lidar\.offset"):
        parse(Racer, {"lidar": {"offset": 0.4}}, F1TENTH)


def test_base_is_the_same_in_numpy_and_torch():
    signals = scattered(F1TENTH)[0].measured
    expected, _ = F1TENTH.base(NUMPY).step({name: value.numpy() for name, value in signals.items()}, NUMPY)
    assert F1TENTH.base(torch.zeros(0)).step(signals, NUMPY)[0].numpy() == pytest.approx(expected, abs=1e-4)


def test_training_and_evaluation_race_on_different_tracks():
    tasks = [Env(CarRace(F1TENTH, 8, seeded_generator(purpose, 0))).task for purpose in Purpose]
    assert len({track.length for task in tasks for track in task.tracks}) == 16


def test_a_lap_is_timed_between_periods_and_only_a_clean_one_counts():
    laps = np.arange(1, 101)[:, None] * F1TENTH.period / np.array([2.02, 9.0, 2.02])
    clearance = np.where(np.arange(100)[:, None] > [100, 100, 20], 0.0, 0.3)
    score = CarRace(F1TENTH, 3, torch.Generator()).score(np.stack([laps, clearance], -1))
    assert score.success.tolist() == [True, False, False]
    assert score.metrics["lap_time"].values == pytest.approx([2.02, 5.0, 5.0])


def test_a_broken_file_among_the_tracks_is_named_and_fails_its_episodes(tmp_path):
    rows = np.column_stack([RING.centre, RING.right, RING.left])
    np.savetxt(tmp_path / "ring.csv", rows, delimiter=",", header="x_m,y_m,w_tr_right_m,w_tr_left_m")
    (tmp_path / "broken.csv").write_text("x_m\n")
    task = CarRace(F1TENTH, 4, torch.Generator())
    with pytest.raises(UserError, match=r"broken\.csv"):
        task.load_scenarios([tmp_path / "broken.csv"])
    task.load_scenarios([tmp_path])
    assert "broken.csv" in task.notes[0]
    assert run_batch(Env(task), F1TENTH.base(NUMPY)).success.tolist() == [True, False] * 2
    assert np.linalg.norm(task.scenery(0), axis=-1).max() == pytest.approx(6, abs=0.01)


def test_the_zoo_policy_behind_the_guard_is_faster_than_base_without_it():
    ours = run_episodes(Subject.find("zoo:car-race"), 20, seed=1)
    base = run_episodes(Subject.find("base", "car-race"), 20, seed=1, guard=False)
    both = ours.success & base.success
    assert both.sum() >= 18
    assert ours.metrics["lap_time"].values[both].mean() < base.metrics["lap_time"].values[both].mean()


@pytest.mark.parametrize(("guard", "least", "most"), [(False, 0.9, 1.0), (True, 0.0, 0.0)])
def test_reckless_drivers_hit_the_wall_only_without_the_guard(guard, least, most):
    task = CarRace(F1TENTH, 54, seeded_generator(Purpose.EVALUATION, 0))
    task.seconds = 10.0
    episodes = run_batch(Env(task, guard), F1TENTH.reckless(54, np.random.default_rng(0)))
    assert least <= episodes.violated.mean() <= most
