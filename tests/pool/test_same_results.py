"""`eval` and `stress` give the same results, to the last bit, however the work is shared out."""

import pickle
import shutil
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch
from torch import nn

from handrail.evaluation import episodes
from handrail.evaluation.driving import runner
from handrail.evaluation.faults import quadrotor
from handrail.evaluation.margins import trials
from handrail.evaluation.margins.hardship import hardships
from handrail.evaluation.pool import JobError, Pool, packing, processes
from handrail.evaluation.pool.worker import UnfitError, answer, result_in
from handrail.evaluation.portion import portions
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.task import Task
from handrail.zoo import locate


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr(Task, "episode_steps", 30)


def numbers(run):
    flown = {f"{at} {name}": each for at, flight in enumerate(run.flights) for name, each in flight.truth.items()}
    metrics = {name: metric.values for name, metric in run.metrics.items()}
    arrays = {name: each for name, each in vars(run).items() if isinstance(each, np.ndarray)}
    return {name: each.tobytes() for name, each in (arrays | metrics | flown).items()}, run.causes


def test_portions_cover_a_batch():
    assert [(rows.start, rows.stop) for rows in portions(1000, 3)] == [(0, 320), (320, 640), (640, 1000)]
    assert (portions(129, 8)[-1], portions(99, 4), portions(100, 0)) == (
        slice(96, 129),
        [slice(0, 99)],
        [slice(0, 100)],
    )


@pytest.mark.parametrize(
    ("policy", "task"),
    [
        *(("zoo:drone-track", None), ("zoo:quadruped-walk", None), ("base", "drone-track")),
        *(("reckless", "drone-hover"), helpers.long("base", "quadruped-walk"), helpers.long("base", "arm-pick")),
        *(helpers.long(f"zoo:{task}", None) for task in ("drone-avoid", "car-race", "arm-pick", "arm-insert")),
        helpers.long("random", "arm-reach"),
    ],
)
def test_a_batch_in_portions_is_the_same_batch(policy, task, short, monkeypatch):
    subject, done = Subject.find(policy, task), []
    whole = episodes.run_episodes(subject, 101, seed=2)
    monkeypatch.delattr(episodes, "_run_whole")
    assert numbers(episodes.run_episodes(subject, 101, seed=2, advance=done.append, pool=Pool(2))) == numbers(whole)
    assert sum(done) == pytest.approx(101)


@pytest.mark.parametrize("stray", [lambda task: task.uniform(3), lambda task: task.target.new_ones(100, 3)])
def test_a_task_that_cannot_be_cut_is_run_whole(stray, short, monkeypatch):
    monkeypatch.setattr(DroneHover, "goal", lambda task, step: {"goal_position": task.target + 0.1 * stray(task)})
    subject = Subject.find("zoo:drone-hover")
    whole, cut = (episodes.run_episodes(subject, 100, 0, guard=False, pool=Pool(size)) for size in (1, 2))
    assert numbers(cut) == numbers(whole)


class OutsideItsBuffers(DroneHover):
    def reset(self, mask, difficulty):
        self.detours = self.uniform(2, 3)
        return super().reset(mask, difficulty)

    def goal(self, step):
        return {"goal_position": self.target + 0.3 * self.detours[torch.arange(self.count), step % 2]}


class WithATableAsLongAsTheBatch(DroneHover):
    fusable = True

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.way = nn.Buffer(torch.linspace(0, 1, 100)[:, None])

    def goal(self, step):
        return {"goal_position": self.target + self.way[step]}


class ReplacingABuffer(DroneHover):
    fusable = True

    def measure(self, truth):
        self.target = self.target + 0.01
        return super().measure(truth)

    def score(self, measures):
        return super().score(measures)._replace(success=self.target[:, 0].numpy() > 0)


@pytest.mark.parametrize("task", [OutsideItsBuffers, WithATableAsLongAsTheBatch, ReplacingABuffer])
def test_so_is_one_whose_shares_would_raise_no_error(task, short, monkeypatch):
    subject = Subject.find("zoo:drone-hover")
    monkeypatch.setattr("handrail.evaluation.subject.find_task", lambda name: task)
    whole, cut = (episodes.run_episodes(subject, 100, 0, guard=False, pool=Pool(size)) for size in (1, 2))
    assert numbers(cut) == numbers(whole)


def test_so_is_one_with_cameras(monkeypatch):
    monkeypatch.setattr(Task, "episode_steps", 1)
    monkeypatch.setattr("handrail.tasks.arm_instruct.ArmInstruct.fusable", True)
    monkeypatch.delattr(episodes, "has_a_row_a_world")
    subject = Subject.find("base", "arm-instruct")
    assert len(episodes.run_episodes(subject, 100, 0, guard=False, pool=Pool(2)).success) == 100


class Mirror:
    """A far worker that has only a job's bytes to go by, but lives in this process, and so costs nothing to start."""

    turn = threading.Lock()

    def __init__(self, jobs):
        self.jobs, self.prepare, self.dismiss = jobs, lambda module: None, lambda: None

    def do(self, packed):
        with self.turn:
            self.jobs.append(pickle.loads(packed).func.__name__)
            return result_in(answer(packed))


@pytest.fixture
def sent(monkeypatch, capfd):
    """The names of the jobs that went to a worker. With `--jobs 2`, all do."""
    jobs = []
    monkeypatch.setattr(processes.Processes, "far", True)
    monkeypatch.setattr(processes, "Process", partial(Mirror, jobs))
    monkeypatch.setattr(Pool, "_tell", lambda pool, trouble: jobs.extend([trouble] * bool(trouble)))
    return jobs


def test_stress_sends_out_its_faults_its_levels_its_other_pilots_and_its_search(handrail, sent, short, monkeypatch):
    kind = hardships(helpers.robot())
    fewer = [each._replace(levels=each.levels[:2]) for each in kind.each]
    monkeypatch.setattr(quadrotor, "hardships", lambda robot: kind._replace(each=fewer))
    monkeypatch.setattr(trials, "BATCH", 6)
    words = ("stress", "zoo:drone-hover", "--only", "qos_mismatch", "delay", "mass", "combination", "--episodes", 2)
    assert handrail.json(*words, "--jobs", 2) == handrail.json(*words, "--jobs", 1)
    assert set(sent) == {"outcome_of", "_run", "_compare", "_search"}


def test_drives_and_their_replays_are_sent_out_by_the_batch(handrail, sent, monkeypatch):
    monkeypatch.setattr(runner, "MOST_WORLDS", 1)
    words = ("eval", "reckless", "--task", "car-drive", "--episodes", 2, "--guard", "off", "--report")
    assert handrail.json(*words, "two.html", "--jobs", 2) == handrail.json(*words, "one.html")
    assert sent == ["_mark"] * 2 and Path("two.html").read_bytes() == Path("one.html").read_bytes()


def arrived(subject, monkeypatch, meanwhile=lambda: None):
    """As a worker with a folder of its own finds it."""
    packed = packing.pack(partial(print, subject), far=True)
    meanwhile()
    Path("far").mkdir(exist_ok=True)
    monkeypatch.chdir("far")
    return pickle.loads(packed).args[0]


def test_a_far_worker_is_sent_the_policy_and_the_users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (home := tmp_path / "home").joinpath("tracks/oval").mkdir(parents=True)
    for name in ("path.csv", "tracks/oval/line.csv", "line.csv"):
        (home / name).write_text(name)
    subject = Subject.find(str(shutil.copy(locate("zoo:drone-track"), home)))
    subject = replace(subject, reference=str(home / "path.csv"), scenarios=(home / "tracks", home / "line.csv"))
    there = arrived(subject, monkeypatch, lambda: shutil.rmtree(home))
    assert (there.file.sha256, there.robot) == (subject.file.sha256, subject.robot)
    files = (Path(there.reference), there.scenarios[0] / "oval/line.csv", there.scenarios[1])
    assert [file.read_text() for file in files] == ["path.csv", "tracks/oval/line.csv", "line.csv"]


def test_what_cannot_be_sent_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (model := tmp_path / "arm.xml").write_text("<mujoco/>")
    arm = Subject.find("base", "arm-reach")
    with pytest.raises(UnfitError, match=r"lacks the model .*arm\.xml"):
        arrived(replace(arm, robot=replace(arm.robot, model=str(model))), monkeypatch, lambda: model.write_text("<a/>"))
    with pytest.raises(UnfitError, match="lacks the task arm-wave"):
        arrived(replace(arm, task="arm-wave"), monkeypatch)
    monkeypatch.setattr(packing, "LUGGAGE_LIMIT", 7)
    with pytest.raises(UserError, match="too much to send"):
        arrived(replace(arm, scenarios=(model, model)), monkeypatch)

    subject = Subject.find(str(shutil.copy(locate("zoo:drone-hover"), "policy.onnx")))
    shutil.copy(locate("zoo:drone-track"), "policy.onnx")
    with pytest.raises(JobError, match="has been replaced"):
        arrived(subject, monkeypatch)


@pytest.mark.long
def test_local_processes(handrail):
    for line in ("eval zoo:drone-hover --against base --episodes 4100", "stress zoo:drone-hover --only goal_* mass"):
        status, out, err = handrail.run(*line.split(), "--jobs", 2, "--json")
        assert (status, out) == handrail.run(*line.split(), "--jobs", 1, "--json")[:2] and "instead" not in err
