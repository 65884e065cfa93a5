"""Files written by released versions. They are never edited: a new format adds a folder beside them."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml
from altimeter import Altimeter

from handrail.data_sets.reader import DataSet
from handrail.data_sets.videos import read_pictures
from handrail.formats.reward_file import decode_reward
from handrail.formats.settings import parse
from handrail.policies.checkpoint import Checkpoint
from handrail.policies.trainer import Trainer
from handrail.rewards import tutor

STORED = Path(__file__).parents[1] / "stored"


def test_every_key_of_a_reward_file_is_read():
    path = STORED / "reward-1" / "every-key.yaml"
    settings, stored = decode_reward(path.read_bytes(), path), yaml.safe_load(path.read_bytes())
    del stored["format"]
    assert settings == parse(type(settings), stored)
    assert (settings.language.goals[0].weight, settings.progress.weight, settings.likeness.weight) == (4, 5, 6)


def test_a_student_still_knows_its_labels_and_trains_on(handrail, monkeypatch):
    run = shutil.copytree(STORED / "reward-1", Path("run"))
    checkpoint = Checkpoint.load(run / "checkpoint.safetensors")
    trainer = Trainer(checkpoint.run, torch.device("cpu"))
    trainer.restore(checkpoint)
    student = trainer.learner.collector.objective.learned.student
    assert (student.count, student.fit() > 0.7) == (216, True)
    monkeypatch.setattr(tutor, "Labeller", Altimeter)
    monkeypatch.setattr(Trainer, "export", lambda *_: None)
    resumed = handrail.json("train", "drone-hover", "--out", run, "--resume", "--steps", 512)
    assert (resumed["labels"], resumed["student_fit"]) == (232, pytest.approx(student.fit(), abs=0.2))


def test_each_episode_of_a_data_set_still_has_its_own_pictures():
    data = DataSet(STORED / "videos-1")
    first, second = (read_pictures(data, episode, "wrist", range(5)) for episode in data.episodes)
    assert (data.problems, len(first), len(second), first[0].shape) == ([], 5, 5, (224, 224, 3))
    assert abs(first[0].astype(int) - second[0]).mean() > 1
