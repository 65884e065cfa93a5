"""Training with a student, whatever the model does."""

from pathlib import Path

import altimeter
import helpers
import numpy as np
import pytest
import torch
import yaml
from altimeter import Altimeter, labels_of

from handrail.formats.errors import UserError
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile
from handrail.rewards import tutor
from handrail.rewards.student import Student
from handrail.rewards.watch import Tally, Watch
from handrail.tasks.drone_hover import DroneHover


@pytest.fixture
def model(monkeypatch):
    made = Altimeter()
    monkeypatch.setattr(tutor, "Labeller", lambda *_: made)
    monkeypatch.setattr(DroneHover, "seconds", 0.5)
    return made


@pytest.fixture
def untaught(monkeypatch):
    """For tests that do not ask how well the student follows: it takes its first labels without practising."""
    monkeypatch.setattr(tutor, "FIRST_UPDATES", 0)


@pytest.fixture
def training(model, untaught):
    """It has its first labels, and has asked for two batches that have not come."""
    trainer = helpers.trainer(altimeter.tiny_run())
    with trainer.prepared():
        model.prompt, model.asked = False, []
        trainer.iterate()
        yield trainer


def learned(trainer):
    return trainer.learner.collector.objective.learned


def test_a_model_that_never_answers_stalls_nothing_and_is_not_buried_in_questions(training, model):
    statistics = [training.iterate().statistics for _ in range(5)]
    assert [each["labels"] for each in statistics] == [200] * 5
    assert len(model.asked) == tutor.IN_FLIGHT


def test_labels_that_come_out_of_order_go_to_their_own_frames(training, model):
    reward, (_, (second, shots)) = learned(training), model.asked
    states = training._tutor._asked[second]
    second.set_result(labels_of(shots))
    assert training.iterate().statistics["labels"] == 208
    torch.testing.assert_close(reward.student.states[200:208], states.half())
    torch.testing.assert_close(reward.student.targets[200:208], reward.targets(torch.from_numpy(labels_of(shots))))


def test_a_missing_label_is_not_read_as_zero(training, model):
    future, shots = model.asked[0]
    labels = labels_of(shots)
    labels[:3, 0] = np.nan, np.inf, -np.inf
    future.set_result(labels)
    assert training.iterate().statistics["labels"] == 205
    reward = learned(training)
    torch.testing.assert_close(reward.student.targets[200:205], reward.targets(torch.from_numpy(labels[3:])))


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda future: future.set_exception(MemoryError("no room")), "no room"),
        (lambda future: future.set_result(np.full((8, 2), np.nan, np.float32)), "none of its labels is a number"),
        (lambda future: future.set_result(np.zeros((3, 2), np.float32)), "3 came for 8 frames"),
    ],
)
def test_a_failing_model_is_given_up_and_the_student_goes_on_unchanged(training, model, answer, said):
    before, warnings = [each.clone() for each in learned(training).student.parameters()], []
    for _ in range(6):
        for future, _ in model.asked:
            if not future.done():
                answer(future)
        warnings += training.iterate().warnings
    assert said in warnings[0] and "No more are asked for" in warnings[tutor.MOST_FAILURES - 1]
    assert len(model.asked) == len(warnings) <= tutor.MOST_FAILURES + 1
    assert all(map(torch.equal, before, learned(training).student.parameters()))


def student(outputs=1, capacity=1000):
    return Student(helpers.env().task, 3, outputs, capacity)


def test_a_student_learns_each_output_from_the_frames_that_have_it():
    made, states = student(2), torch.randn(400, 3, generator=torch.Generator().manual_seed(0))
    targets = torch.stack([states[:, 0], torch.where(torch.arange(400) % 4 == 1, 2.0, torch.nan)], -1)
    made.add(states, targets)
    made.practise(400)
    assert made(states)[:, 1].mean().item() == pytest.approx(2, abs=0.1)
    assert made.fit() > 0.95


def test_a_full_student_forgets_its_oldest_labels():
    made = student(capacity=20)
    for first in (0, 12):
        made.add(torch.ones(12, 3), torch.arange(first, first + 12.0)[:, None])
    assert sorted(made.targets[:, 0].tolist()) == list(range(4, 24))


def test_labels_are_asked_where_the_student_has_seen_nothing_and_not_twice_there():
    made, known = student(), 0.1 * torch.randn(200, 3, generator=torch.Generator().manual_seed(0))
    made.add(known, known[:, :1])
    strange = torch.tensor([[3.0, 0, 0], [3.0, 0, 0], [0, -2.0, 0]])
    assert sorted(made.least_known(torch.cat([strange, known]), 2)) in ([0, 2], [1, 2])


@pytest.mark.parametrize(("shuffled", "least", "most"), [(False, 0.7, 1), (True, -9, 0.1)])
def test_shuffled_labels_teach_nothing(model, shuffled, least, most):
    trainer = helpers.trainer(altimeter.tiny_run(altimeter.FILE | {"labels": {"shuffled": shuffled}}))
    with trainer.prepared():
        fits = [trainer.iterate().statistics["student_fit"] for _ in range(10)]
    assert least < min(fits) <= max(fits) < most


def test_a_policy_learns_what_the_model_likes_from_its_labels_alone(model, monkeypatch):
    """This model sees how far the camera looks up, which a drone can change in a moment."""

    def looking_up(shots, sign):
        ways = np.array([shot.views["driver"].target - shot.views["driver"].eye for shot in shots])
        return np.float32([[sign * way[2] / np.linalg.norm(way), 0] for way in ways])

    def final_rise_of_the_nose(sign):
        model.sign, ppo = sign, {"worlds": 128, "horizon": 25, "learning_rate": 0.01}
        file = altimeter.FILE | {"language": {"goals": [altimeter.HIGH | {"weight": 5}]}, "failures_end": False}
        trainer = helpers.trainer(altimeter.tiny_run(file, ppo=ppo))
        with trainer.prepared():
            for _ in range(12):
                trainer.iterate()
        env, memory = helpers.env(count=32), torch.zeros(32, trainer.policy.memory_size)
        for _ in range(30):
            command, memory = (each.detach() for each in trainer.policy(env.sense(), memory))
            x, y, z, w = env.step(command).truth["orientation"].T
        return (2 * (x * z - w * y)).mean()

    monkeypatch.setattr(altimeter, "labels_of", looking_up)
    assert final_rise_of_the_nose(1) > 0.1
    assert final_rise_of_the_nose(-1) < -0.1


def test_an_episode_that_goes_on_after_a_breach_counts_as_one_violation(model, untaught, monkeypatch):
    file = altimeter.FILE | {"failures_end": False}
    trainer = helpers.trainer(altimeter.tiny_run(file))
    with trainer.prepared():
        env = trainer.learner.collector.env
        real = env.step
        monkeypatch.setattr(
            env, "step", lambda command: (step := real(command))._replace(breached=step.breached | True)
        )
        statistics = [trainer.iterate().statistics for _ in range(20)]
    violations, episodes = (sum(each[key] for each in statistics) for key in ("violations", "episodes"))
    assert 0 < episodes <= violations + env.task.count <= episodes + 2 * env.task.count
    assert violations > 0


def test_a_run_is_exported_and_resumed_with_its_labels_and_its_own_copy_of_the_file(handrail, model, monkeypatch):
    Path("high.yaml").write_text(yaml.safe_dump(altimeter.FILE))
    Path("tiny.yaml").write_text(yaml.safe_dump(helpers.TINY))
    words = ("train", "drone-hover", "--out", "run")
    first = handrail.json(*words, "--config", "tiny.yaml", "--reward", "high.yaml", "--steps", 256)
    assert (first["labels"], first["warnings"]) == (216, [])
    record = PolicyFile(first["policy"]).metadata.training
    assert (record["settings"]["reward"], len(record["reward_sha256"])) == ("high.yaml", 64)

    Path("high.yaml").unlink()
    monkeypatch.setattr(Trainer, "export", lambda *_: None)
    assert handrail.json(*words, "--resume", "--steps", 512)["labels"] == 232

    def gone(*_):
        raise UserError("the model has gone")

    monkeypatch.setattr(model, "submit", gone)
    assert "the model has gone" in handrail.refusal(*words, "--resume", "--steps", 1024)


@pytest.mark.parametrize("changes", [{"algo": "sac"}, {"base": "base", "guard": True, "cost": {"limit": 0.1}}])
def test_it_combines_with_the_other_ways_to_train(model, changes):
    trainer = helpers.trainer(altimeter.tiny_run(altimeter.FILE | {"task_reward": 1, "success": 1}, **changes))
    with trainer.prepared():
        last = [trainer.iterate() for _ in range(4)][-1]
    assert (last.faults, last.statistics["labels"]) == ({}, 248)
    assert 0 < last.statistics["learned_reward"] < 1


@pytest.mark.parametrize(
    ("level", "rate", "warned"),
    [
        (lambda t: t, lambda t: 0.3, True),
        (lambda t: t, lambda t: 1 - t, True),
        (lambda t: t, lambda t: t, False),
        (lambda t: t, lambda t: 0.95, False),
        (lambda t: min(t, 0.2), lambda t: 0.0, False),
    ],
)
def test_a_reward_that_rises_while_success_does_not_is_reported(level, rate, warned):
    watch = Watch()
    said = [watch.add(Tally(1000, 1000 * level(t), 100, 100 * rate(t))) for t in np.linspace(0, 1, 64)[15:]]
    assert sum(map(bool, said)) == warned
