"""Training under torchrun, with ranks on this computer's loopback. on_ranks.py holds the checks that run in them."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import helpers
import pytest
import torch

from handrail.formats.errors import UserError
from handrail.policies import ranks, run_folder, shares
from handrail.policies.run_folder import saved_run
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile

TESTS = Path(__file__).parents[1]
CHECKS = TESTS / "learning" / "on_ranks.py"


def torchrun(*words, each=2, machines=1):
    """It returns once every rank has closed its output, also one that outlives its launcher."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", port]
    start += ["--nproc-per-node", each, "--nnodes", machines, "--node-rank"]
    lines = [shlex.join(map(str, [*start, machine, *words])) for machine in reversed(range(machines))]
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        ["sh", TESTS.parent / "scripts" / "on-loopback", "sh", "-c", " & ".join(lines)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )


def states(folder):
    saved = saved_run(folder)
    return [saved.tensors, *saved.further_ranks]


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def learned(state):
    return {name: state[name] for name in state if not name.startswith((*shares.OF_WORLDS, "replay.", "generator"))}


def test_two_ranks_learn_as_one_and_resume_exactly_after_a_signal_or_a_kill(tmp_path):
    done, runs = torchrun(CHECKS, tmp_path, "pooling", "interruption", "mistakes", "killed_rank"), tmp_path / "rank-0"
    assert done.stdout.count("mistakes passed") == 2, done.stderr
    assert not list((tmp_path / "rank-1").iterdir())
    for name in ("ppo", "sac"):
        first, second = states(runs / name)
        assert_same(learned(first), learned(second))
        assert first["steps"] == saved_run(runs / name).run.settings.steps
        assert len(first["collector.env.task.target"]) == 8
        assert not torch.equal(first["collector.env.world.crafts"], second["collector.env.world.crafts"])
        assert_same(states(runs / f"{name}-resumed"), [first, second])

    assert saved_run(runs / "killed").steps == 4 * 128
    done = torchrun("-m", "handrail", "train", "drone-hover", "--out", runs / "killed", "--resume", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["steps"], result["ranks"]) == (1280, 2)
    assert PolicyFile(result["policy"]).metadata.training["ranks"] == 2
    assert_same(states(runs / "killed"), states(runs / "ppo"))


def test_one_process_goes_on_with_what_two_ranks_have_learned(handrail, monkeypatch):
    run = Path(shutil.copytree(TESTS / "stored" / "two-ranks-2", "run"))
    saved, (first, second) = saved_run(run), states(run)
    trainer = helpers.trainer(saved.run)
    trainer.restore(saved)
    state = trainer.learner.state_dict()
    assert_same(learned(state), learned(first))
    rows, newest = torch.cat([first["replay.rows"], second["replay.rows"]], 1), first["replay.written"] - 1
    assert_same(state["replay.rows"][:newest], rows[:newest])
    assert rows[newest, :, -1].any() and not state["replay.rows"][newest, :, -1].any()
    assert state["collector.env.revisit.cases"].any()

    monkeypatch.setattr(Trainer, "export", lambda *_: None)
    assert handrail.json("train", "drone-hover", "--out", run, "--resume", "--steps", 512)["steps"] == 512
    assert len(states(run)) == 1


@pytest.mark.parametrize(("count", "worlds"), [(2, 18), (5, 9), (64, 3)])
def test_a_share_is_rounded_up_until_its_minibatches_are_whole(count, worlds, monkeypatch):
    monkeypatch.setattr(ranks, "count", lambda: count)
    assert shares.own_settings(helpers.tiny_run(ppo={"worlds": 36, "minibatches": 6}).settings).ppo.worlds == worlds


@pytest.mark.parametrize(("task", "reward"), [("drone-hover", "learned.yaml"), ("car-instruct", "task")])
def test_what_cannot_be_spread_is_refused(task, reward, monkeypatch, tmp_path):
    monkeypatch.setattr(ranks, "count", lambda: 2)
    with pytest.raises(UserError, match="trains in one process only"):
        run_folder.train(helpers.tiny_run(task, reward=reward), tmp_path, torch.device("cpu"))


def test_each_rank_takes_the_gpu_of_its_local_rank(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert [str(ranks.own_device(name)) for name in ("auto", "cuda", "cpu")] == ["cuda:1", "cuda:1", "cpu"]
    with pytest.raises(UserError, match="CUDA_VISIBLE_DEVICES"):
        ranks.own_device("cuda:0")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
    with pytest.raises(UserError, match="there are 2"):
        ranks.own_device("auto")


@pytest.mark.long
def test_ranks_whose_torchrun_was_killed_save_and_leave_and_three_launchers_go_on(tmp_path):
    done, run = torchrun(CHECKS, tmp_path, "killed_launcher"), tmp_path / "rank-0" / "killed"
    assert done.stdout.count("killed_launcher passed") == 2, done.stderr
    steps = saved_run(run).steps
    assert steps >= 5 * 64

    words = ["-m", "handrail", "train", "drone-hover", "--out", run, "--resume", "--steps", steps + 100, "--json"]
    done = torchrun(*words, each=1, machines=3)
    assert json.loads(done.stdout)["steps"] == steps + 2 * 3 * 6 * 4, done.stderr
    first, *others = states(run)
    assert_same([learned(state) for state in others], 2 * [learned(first)])


@pytest.mark.cuda
def test_on_cuda_the_pooling_is_part_of_the_captured_iteration(tmp_path):
    done = torchrun(CHECKS, tmp_path, "captured", each=1)
    assert done.returncode == 0, done.stderr
