"""The learner: its arithmetic, its robustness, and that it learns."""

import os
import signal

import helpers
import numpy as np
import pytest
import torch

from handrail.formats.errors import RunError, UserError
from handrail.formats.training import PolicySettings, TrainSettings
from handrail.policies import run_folder
from handrail.policies.adam import Adam
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.policies.policy import Policy
from handrail.policies.ppo import advantages
from handrail.policies.rollout import Collector
from handrail.policies.trainer import Trainer
from handrail.tasks.networks import mlp


def column(*values):
    return torch.tensor(values)[:, None]


@pytest.mark.parametrize("max_gradient", [0.01, 100.0])
def test_adam_equals_torchs_optimiser_after_torchs_clipping(max_gradient):
    ours, theirs = (mlp([3, 5, 2], 1.0, torch.Generator()) for _ in range(2))
    adam = Adam(torch.nn.Module(), ours.parameters(), max_gradient)
    reference = torch.optim.Adam(theirs.parameters(), 0.01)
    for size, batch in enumerate(torch.randn(20, 8, 3, generator=torch.Generator()), 1):
        adam.descend(size * ours(batch).square().mean(), torch.tensor(0.01))
        reference.zero_grad()
        (size * theirs(batch).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), max_gradient)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_adam_treats_weights_that_share_a_gradient_alike_and_leaves_unused_and_frozen_ones():
    owner, (first, second, unused) = torch.nn.Module(), (torch.ones(2, requires_grad=True) for _ in range(3))
    frozen = torch.ones(2)
    Adam(owner, [first, second, unused, frozen], 0.1).descend(
        (frozen * (first + second)).square().sum(), torch.tensor(0.5)
    )
    assert owner.adam_0_exp_avg.tolist() == owner.adam_1_exp_avg.tolist() == pytest.approx([0.005, 0.005])
    assert unused.tolist() == frozen.tolist() == [1, 1]


def test_advantages_match_numbers_worked_by_hand():
    # Surprises: 1 + 0.5·2 - 1 = 1, 0 + 0.5·4 - 2 = 0, 3 + 0.5·6 - 4 = 2. Each step passes on a quarter.
    no, yes = column(False, False, False), column(True, True, True)
    found = advantages(column(1.0, 0.0, 3.0), column(1.0, 2.0, 4.0, 6.0), no, yes, gamma=0.5, lam=0.5)
    assert found[:, 0].tolist() == [1.125, 0.5, 2.0]


@pytest.mark.parametrize(("failed", "target"), [(False, 2 + 0.5 * 7), (True, 2.0)], ids=["time-out", "failure"])
def test_an_episodes_end_is_worth_its_last_observation_only_on_a_time_out(failed, target):
    values = column(1.0, 7.0, 100.0, 100.0)  # Before the last action, after it, and after the reset.
    found = advantages(column(2.0, 9.0, 9.0), values, column(failed, False, False), column(True, False, True), 0.5, 0.9)
    assert (found[0] + values[0]).item() == target


def test_the_step_after_a_time_out_holds_the_true_last_observation():
    def rollout(last_step):
        env = helpers.env()
        collector = Collector(env, Policy(env.task, PolicySettings()))
        env.last_step.fill_(last_step)
        return collector.collect(8)

    ended, unbroken = rollout(4), rollout(100)
    assert ended.idle[:, 0].tolist() == [False] * 4 + [True] + [False] * 3
    assert torch.equal(ended.features[:5], unbroken.features[:5])
    assert not torch.equal(ended.features[5], unbroken.features[5])
    assert ended.features[5, 0, -4:].tolist() == [0] * 4, "the memory is cleared with the world"


def test_history_is_newest_first_and_zero_after_a_reset():
    env = helpers.env()
    policy = Policy(env.task, PolicySettings(history=2))
    memory, frames = torch.zeros(1, policy.memory_size), []
    for step in range(4):
        signals = {**env.sense(), "angular_velocity": torch.full((1, 3), step + 1.0)}
        frames.append(policy.observe(signals, memory).view(3, -1))
        _, memory = policy(signals, memory)
    assert frames[0][1:].abs().max() == 0
    assert torch.equal(frames[3], torch.stack([frames[3][0], frames[2][0], frames[1][0]]))


def test_it_learns_to_hover():
    trainer = Trainer(Run("drone-hover", helpers.robot(), TrainSettings()), torch.device("cpu"))

    assert helpers.scored(trainer).violated.mean() > 0.9
    while trainer.steps < 1_300_000:
        trainer.iterate()
    episodes = helpers.scored(trainer)
    assert episodes.violated.mean() < 0.03
    assert np.median(episodes.metrics["median_final_error"].values) < 0.15


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("drone-hover", {}),
        ("drone-track", {"guard": True}),
        ("drone-avoid", {"base": "base", "cost": {"limit": 0.1}}),
        ("drone-hover", {"algo": "sac", "guide": "base", "cost": {"limit": 0.1}}),
    ],
)
def test_interrupt_and_resume_equals_an_unbroken_run_bit_for_bit(task, changes, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "export", lambda *_: None)
    run = helpers.tiny_run(task, iterations=30, policy={"history": 1}, ppo={"curriculum_steps": 3000}, **changes)
    run_folder.train(run, tmp_path / "unbroken", torch.device("cpu"))

    def press_ctrl_c(trainer, progress):
        if trainer.steps == 13 * run.settings.learner.batch:
            os.kill(os.getpid(), signal.SIGINT)

    stopped = run_folder.train(run, tmp_path / "broken", torch.device("cpu"), watch=press_ctrl_c)
    assert (stopped.steps, stopped.policy) == (13 * run.settings.learner.batch, None)
    run_folder.train(run, tmp_path / "broken", torch.device("cpu"), run_folder.saved_run(tmp_path / "broken"))

    first, second = (run_folder.saved_run(tmp_path / name) for name in ("unbroken", "broken"))
    assert first.curve == second.curve
    assert first.tensors.keys() == second.tensors.keys()
    assert [name for name, tensor in first.tensors.items() if not torch.equal(tensor, second.tensors[name])] == []


def test_a_failed_save_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    trainer, path = Trainer(helpers.tiny_run(), torch.device("cpu")), tmp_path / "checkpoint.safetensors"
    trainer.checkpoint().save(path)
    trainer.iterate()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(UserError, match="No space left"):
        trainer.checkpoint().save(path)
    assert Checkpoint.load(path).tensors["steps"] == 0
    assert list(tmp_path.iterdir()) == [path]


def test_a_checkpoint_whose_worlds_are_kept_differently_still_gives_its_weights():
    trained, resumed = (Trainer(helpers.tiny_run(), torch.device("cpu")) for _ in range(2))
    trained.iterate()
    checkpoint = trained.checkpoint()
    checkpoint.tensors["collector.env.from_another_release"] = checkpoint.tensors.pop("collector.env.sent")
    resumed.restore(checkpoint)
    assert resumed.steps == trained.steps
    assert all(map(torch.equal, resumed.learner.parameters(), trained.learner.parameters()))
    assert resumed.iterate().faults == {}

    del checkpoint.tensors["critic.0.bias"]
    with pytest.raises(UserError, match="does not fit"):
        resumed.restore(checkpoint)


def test_a_run_that_diverges_stops_and_keeps_its_last_checkpoint(tmp_path):
    def poison(trainer, progress):
        trainer.learner.critic[0].bias.data.fill_(np.nan)

    with pytest.raises(RunError, match="diverged at step 256"):
        run_folder.train(helpers.tiny_run(), tmp_path, torch.device("cpu"), watch=poison)
    assert all(tensor.isfinite().all() for tensor in run_folder.saved_run(tmp_path).tensors.values())


def test_a_failed_export_keeps_the_training(tmp_path, monkeypatch):
    def refuse(*_):
        raise RunError("no such operator")

    monkeypatch.setattr(Trainer, "export", refuse)
    with pytest.raises(RunError, match=r"no such operator\n.*--resume tries the export again"):
        run_folder.train(helpers.tiny_run(), tmp_path, torch.device("cpu"))
    assert run_folder.saved_run(tmp_path).tensors["steps"] == 512


def test_two_runs_cannot_share_a_folder(tmp_path):
    run = helpers.tiny_run()

    def intrude(trainer, progress):
        run_folder.train(run, tmp_path, torch.device("cpu"), run_folder.saved_run(tmp_path))

    with pytest.raises(UserError, match="another run is training there"):
        run_folder.train(run, tmp_path, torch.device("cpu"), watch=intrude)


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize("part", ["position", "rotors", "mass"])
def test_a_world_that_turns_nan_is_named_and_reset_and_never_reaches_the_weights(part, guard):
    trainer = Trainer(helpers.tiny_run(guard=guard), torch.device("cpu"))
    assert trainer.iterate().faults == {}
    trainer.learner.collector.env.world.truth[part][5] = np.nan
    progress = trainer.iterate()
    assert set(map(tuple, progress.faults.values())) == {(5,)}
    assert np.isfinite(list(progress.statistics.values())).all()
    assert trainer.iterate().faults == {}
    assert all(tensor.isfinite().all() for tensor in trainer.learner.state_dict().values())


def test_an_absurd_reward_is_named_and_teaches_nothing():
    def weights_after(poison):
        trainer = Trainer(helpers.tiny_run(), torch.device("cpu"))
        task = trainer.learner.collector.env.task
        reward = task.reward
        task.reward = lambda *arguments: reward(*arguments).index_fill(0, torch.tensor([2]), poison)
        assert trainer.iterate().faults == {"reward": [2]}
        return torch.cat([weight.flatten() for weight in trainer.learner.parameters()])

    assert torch.equal(weights_after(1e30), weights_after(np.nan))


def test_the_curriculum_widens_starts_and_randomisation_to_the_full():
    trainer = Trainer(helpers.tiny_run(ppo={"curriculum_steps": 256}), torch.device("cpu"))
    env = trainer.learner.collector.env
    assert env.task.measure(env.truth()).max() <= 0.2
    assert (env.world.truth["mass"] - 1).abs().max() <= 0.03
    assert [trainer.iterate().statistics["difficulty"] for _ in range(4)] == pytest.approx([0.2, 0.6, 1, 1])


def test_training_behind_the_guard_breaks_no_limit():
    def totals(guard):
        trainer = Trainer(helpers.tiny_run(guard=guard, ppo={"horizon": 64}), torch.device("cpu"))
        rows = [trainer.iterate().statistics for _ in range(8)]
        return sum(row["violations"] for row in rows), sum(row["intervention_rate"] for row in rows)

    (guarded, corrected), (free, untouched) = totals(True), totals(False)
    assert guarded == 0 < corrected
    assert untouched == 0 < free


def test_the_critics_target_is_the_reward_less_both_penalties():
    run = helpers.tiny_run(guard=True, ppo={"smoothness": 2, "guard_penalty": 3, "gamma": 0, "horizon": 128})
    learner = Trainer(run, torch.device("cpu")).learner
    rollout = learner.collector.collect(128)
    usable = ~rollout.idle
    *_, returns, _ = learner._samples(rollout, *rollout.screened())
    expected = rollout.rewards - 2 * rollout.change - 3 * rollout.correction
    assert min(rollout.change[usable].mean(), rollout.correction[usable].mean()) > 0.01
    torch.testing.assert_close(returns[usable.flatten()], expected[usable])
    clipped = rollout.actions.clamp(-1, 1)
    torch.testing.assert_close(rollout.change[1, usable[0]], (clipped[1] - clipped[0]).square().sum(-1)[usable[0]])
