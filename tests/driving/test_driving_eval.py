"""`handrail eval` on cars, from the command line to the files that it writes."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scripted_drives import drive, marks, steady

from handrail.evaluation.driving import lineup, runner
from handrail.evaluation.driving.birds_eye import birds_eye
from handrail.evaluation.driving.contacts import Encounters
from handrail.evaluation.driving.course import Course
from handrail.evaluation.driving.examiner import Braking, Examiner
from handrail.evaluation.driving.lineup import Episode
from handrail.evaluation.driving.referee import judge
from handrail.evaluation.driving.report import Worst
from handrail.evaluation.driving.verdict import Ending
from handrail.evaluation.subject import Subject
from handrail.roads.generators import FAMILIES
from handrail.roads.loading import Refused
from handrail.roads.scene import Actor, Track
from handrail.tasks.env import Env

BASE = Subject.find("base", "car-drive")
EVAL = ("eval", "base", "--task", "car-drive", "--guard", "off")


def scene(name="straight", speed=10.0, obstacle=None, **fields):
    standing = Track(times=np.zeros(1), states=np.array([[obstacle or 0, 0, 0, 0]], float), stays=True)
    cast = (Actor(name=name, motion=standing),) if obstacle else ()
    return replace(drive(steady(1, speed), finish=40, duration=8, cast=cast).scene, name=name, **fields)


def marked(subject, *scenes):
    def simulator(subject, episodes, guard):
        return runner.drive_episodes(subject, episodes, 0, guard)

    episodes = [Episode(each, number) for number, each in enumerate(scenes)]
    found = Examiner(subject, simulator, False, "2.0").mark(episodes)
    return sorted(found, key=lambda each: each.number)


def driven_by(command):
    """A subject whose command is a function of the signals."""
    controller = SimpleNamespace(memory_size=0, step=lambda signals, memory: (command(signals), memory))

    class Scripted(Subject):
        def make_controller(self, count, *seed):
            return controller if self.policy == "scripted" else super().make_controller(count, *seed)

    return Scripted("scripted", None, BASE.task, BASE.robot)


def coasting(signals):
    return np.zeros((len(signals["speed"]), 2), np.float32)


@pytest.fixture
def files(monkeypatch):
    """Makes `--scenarios .` read as the scenes that the test puts into the list."""
    scenes = []
    monkeypatch.setattr(lineup, "load_scenes", lambda paths, maps, seed: scenes)
    return scenes


def test_generated_scenes_give_every_family_its_share_and_the_same_seed_the_same_result(handrail):
    first, again, other = (handrail.json(*EVAL, "--episodes", 13, "--seed", seed) for seed in (1, 1, 2))
    assert first == again
    assert first["scenarios"] != other["scenarios"]
    assert {name: family["episodes"] for name, family in first["families"].items()} == dict.fromkeys(FAMILIES, 1)
    assert first["metrics"]["driving_score"] == pytest.approx(np.mean([r["driving_score"] for r in first["scenarios"]]))
    assert first["metrics"]["driving_score"] > 60
    assert first["metrics"].keys() <= first["intervals"].keys()
    assert "do not compare with leaderboard entries" in first["notes"][0]


def test_an_episode_is_the_same_in_any_batch():
    episodes = next(lineup.generated(3, seed=0).groups)
    together = runner.drive_episodes(BASE, episodes, 0, guard=False)[2]
    (alone,), (repeated,) = (
        runner.drive_episodes(BASE, [episodes[2]._replace(repetition=count)], 0, guard=False) for count in (0, 1)
    )
    assert alone.ego == pytest.approx(together.ego, abs=1e-3)
    assert abs(repeated.ego[:30] - together.ego[:30]).max() > 1e-3


def test_the_guard_acts_as_it_does_in_training():
    episodes = [Episode(scene(speed=15, finish=5), 0), Episode(scene(speed=15, obstacle=40, duration=3), 1)]
    _, found = runner.drive_batch(driven_by(coasting), episodes, 0, True, "builtin")
    start = runner.begin(BASE, episodes, 0)
    env = Env(start.task, guard=True)
    env.world.load_state_dict(start.world.state_dict())
    rungs = [int(env.step(torch.from_numpy(coasting(env.sense()))).report.rung[1]) for _ in range(30)]
    assert found.rungs[:-1].tolist() == rungs
    assert found.ego[-1, 3] == pytest.approx(float(env.truth()["speed"][1]), abs=0.01)
    assert found.ego[-1, 3] < 10


def test_batches_bound_the_record():
    long = scene(obstacle=50, duration=0.4 * runner.MOST_BYTES / runner.ACTOR_BYTES * 0.1)
    assert list(runner.batches([long, scene(), long, long], 0.1)) == [[1, 0], [2, 3]]


@pytest.mark.parametrize("policy", ["base", "reckless"])
def test_the_referee_agrees_with_the_simulators_flags(policy):
    subject, episodes = Subject.find(policy, "car-drive"), next(lineup.generated(39, seed=3).groups)
    drives = runner.drive_batch(subject, episodes, 0, False, "builtin")
    env, controller = runner.begin(subject, episodes, 0), subject.make_controller(len(episodes), 0, 0, 0)
    memory, flags = np.zeros((len(episodes), controller.memory_size), np.float32), []
    names = ("progress", "collided", "at_fault", "offroad", "finished", "time_to_collision")
    for _ in range(max(len(each.ego) for each in drives) - 1):
        command, memory = controller.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        truth = env.step(torch.from_numpy(command)).truth
        flags.append(torch.cat([truth[name] for name in names], -1).numpy())

    found = []
    for world, driven in enumerate(drives):
        progress, *kernel, times = np.array(flags)[: len(driven.ego) - 1, world].T
        verdict, course = judge(driven), Course(driven)
        on_road = slice(0, int(np.append(course.offroad[1:], True).argmax()))
        assert course.progress[1:][on_road] == pytest.approx(progress[on_road], abs=0.5)
        own = Encounters(driven, course).time_to_collision()[1:]
        own_flags = [verdict.collided, verdict.at_fault, verdict.offroad, verdict.ending == Ending.FINISHED]
        found.append([[*own_flags, own.min() < 0.95], [*(flag.any() for flag in kernel), times.min() < 0.95]])
    referee, kernel = np.array(found).transpose(1, 0, 2)
    assert (referee != kernel).sum(0).max() <= 1
    assert referee[:, 3].sum() > 30 if policy == "base" else referee[:, :3].sum(0).min() > 3


def test_violations_that_full_braking_cannot_avoid_are_counted_apart():
    found = marked(driven_by(coasting), scene(speed=15, obstacle=12), scene(speed=15, obstacle=35), scene(speed=15))
    assert [(each.verdict.violated, each.unavoidable) for each in found] == [
        (True, True),
        (True, False),
        (False, False),
    ]


def test_progress_in_a_recording_is_measured_against_base():
    recording = scene(speed=5, finish=300, recorded=True)
    (own,), (base,) = marked(driven_by(coasting), recording), marked(BASE, recording)
    assert (base.completion, base.success) == (1, True)
    assert own.completion == pytest.approx(40 / base.verdict.gained, abs=0.02)
    assert own.completion < 0.6


def test_a_parked_car_scores_nothing_even_where_base_barely_moves():
    scenes = (scene(), scene(recorded=True), scene(speed=0, obstacle=7, recorded=True, duration=3))
    found = marked(Braking("parked", None, BASE.task, BASE.robot), *scenes)
    assert [(each.driving_score, each.nuplan_score) for each in found] == [(0, 0)] * 3


@pytest.mark.parametrize("crashes", [False, True])
def test_a_drive_that_crashes_or_gives_nan_fails_alone(crashes):
    def command(signals):
        if crashes and (signals["speed"] > 12).any():
            raise RuntimeError("too fast")
        return np.where(signals["speed"] > 12, np.nan, coasting(signals)).astype(np.float32)

    found = marked(driven_by(command), scene(), scene(speed=14), scene())
    assert [(each.driving_score, each.verdict.violated) for each in found] == [(100, False), (0, True), (100, False)]
    assert ("RuntimeError: too fast" if crashes else "no finite command") in found[1].verdict.failure


def test_a_broken_file_is_named_and_counted_unless_the_run_is_narrowed(handrail, files, tmp_path):
    files += [scene("routes/0"), Refused("routes/1", "no file for the town Town05"), scene("routes/2")]
    whole = handrail.json(*EVAL, "--scenarios", ".", "--results", "results.json")
    assert (whole["episodes"], whole["metrics"]["driving_score"]) == (3, pytest.approx(200 / 3))
    assert whole["failed"] == [{"name": "routes/1", "reason": "no file for the town Town05"}]
    assert whole["scenarios"][0]["name"] == "routes/1"
    assert json.loads((tmp_path / "results.json").read_text())["values"][0] == "66.666667"

    narrowed = handrail.json(*EVAL, "--scenarios", ".", "--only", "STRAI*", "--episodes", 5)
    assert (narrowed["episodes"], narrowed["metrics"]["driving_score"], narrowed["failed"]) == (5, 100, [])
    assert handrail.json(*EVAL, "--scenarios", ".", "--only", "routes/0", "Town0[5-6]")["failed"] == whole["failed"]
    assert "Town05" in handrail.refusal(*EVAL, "--scenarios", ".", "--only", "Town05")
    assert "Did you mean 'straight'" in handrail.refusal(*EVAL, "--scenarios", ".", "--only", "routes/0", "strait")


def test_the_report_has_the_worst_first_fetches_nothing_and_keeps_names_as_text(handrail, files, tmp_path):
    name = "</script><img src=x onerror=alert(1)><!--"
    files += [scene("fine"), scene(name, speed=15, obstacle=12, family=name), Refused(name + "2", name)]
    handrail.json("eval", "base", "--task", "car-drive", "--scenarios", ".", "--report", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<img" not in page
    assert "<!--" not in page
    assert page.count("</script>") == 1
    assert not re.search(r'(src|href)="', page)
    assert [title[:4] for title in re.findall("<h3>(.*)</h3>", page)] == ["&lt;", "fine"]
    crash, _ = json.loads(re.search(r"const data = (.*);", page)[1])["replays"]
    assert (crash["cast"], crash["actors"][0], max(crash["rungs"])) == ([["vehicle", 450, 180]], [[0, 1200, 0, 0]], 1)


def test_only_the_worst_drives_keep_a_replay():
    worst = Worst(2)
    for number, speed in enumerate((8, 4, 9, 6, 7)):
        worst.consider(marks(drive(steady(10, speed)), number=number), drive(steady(10, speed)))
    assert [worst.replays[rank]["ego"][0][3] for rank in sorted(worst.replays)] == [400, 600]


def test_a_folder_of_real_files_with_a_broken_one(handrail, tmp_path):
    shutil.copy(min((Path(__file__).parents[2] / "examples" / "scenarios").glob("*.yaml")), tmp_path)
    (tmp_path / "cut_off.xml").write_text("<commonRoad><lanelet")
    found = handrail.json(*EVAL, "--scenarios", tmp_path)
    assert [each["name"] for each in found["failed"]] == ["cut_off"]
    assert (found["failed_episodes"], found["families"]["unusable"]["driving_score"]) == (1, 0)
    assert found["metrics"]["route_completion"] > 0.3


def test_the_generic_report_draws_each_racer_on_its_own_track(handrail, tmp_path):
    handrail.json("eval", "base", "--task", "car-race", "--guard", "off", "--episodes", 2, "--report", "race.html")
    one, other = json.loads(re.search(r"const scene = (.*);", (tmp_path / "race.html").read_text("utf-8"))[1])[
        "flights"
    ]
    assert len(one["scenery"]) > 20
    assert one["scenery"] != other["scenery"]


def test_the_replay_of_a_long_and_crowded_drive_stays_small():
    crowd = [steady(1000, 0.3, x=5 * place, y=-3.5) for place in range(40)]
    driven = drive(steady(1000, 0.3), *crowd, finish=300)
    assert len(json.dumps(birds_eye(driven, SimpleNamespace(events=[])), separators=(",", ":"))) < 150_000


def test_carlas_drives_are_scored_like_any_others(handrail, files, monkeypatch):
    calls = []

    def drive_in_carla(subject, scenes, seed, guard, host, port):
        calls.append((subject.policy, guard, host, port))
        return (drive(steady(10, 4 if subject.policy == "random" else 8)) for _ in scenes)

    stand_in = SimpleNamespace(drive_in_carla=drive_in_carla)
    monkeypatch.setitem(sys.modules, "handrail.evaluation.driving.carla_runner", stand_in)
    files.append(scene())
    found = handrail.json("eval", "random", "--task", "car-drive", "--scenarios", ".", "--sim", "carla", "--port", 2004)
    assert calls == [("random", True, "localhost", 2004), ("base", False, "localhost", 2004)]
    assert found["metrics"]["driving_score"] == pytest.approx(40)
    assert found["metrics"]["nuplan_score"] == pytest.approx(100 * 13.5 / 16)


@pytest.mark.parametrize(
    ("task", "words", "named"),
    [
        ("car-drive", ["--port", 2000], "--sim carla"),
        ("car-drive", ["--sim", "carla"], "--scenarios"),
        ("car-drive", ["--sim", "rotorpy"], "builtin, carla, commonroad, sumo"),
        ("car-drive", ["--maps", "."], "--scenarios"),
        ("car-drive", ["--scenarios", ".", "--maps", "absent"], "--maps absent"),
        ("car-drive", ["--scenarios", "absent.xml"], "absent.xml"),
        ("car-drive", ["--scenarios", "."], "scenario"),
        ("car-drive", ["--reference", "path.csv"], "--reference"),
        ("car-drive", ["--only", "cutin"], "cut_in"),
        ("car-drive", ["--results", "results.txt"], ".json"),
        ("drone-hover", ["--scenarios", "."], "--scenarios"),
        ("drone-hover", ["--leaderboard", "2.1"], "--leaderboard does not apply to the task drone-hover"),
        ("car-race", ["--results", "results.json"], "--results does not apply"),
    ],
)
def test_options_that_do_not_apply_are_refused(handrail, task, words, named):
    assert named in handrail.refusal("eval", "base", "--task", task, *words)
