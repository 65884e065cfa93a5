"""Checks that each rank runs under torchrun: `on_ranks.py FOLDER CHECK...`. test_ranks.py starts them.

Every rank works in a folder of its own, as on machines that share none, and only the first has the settings file.
"""

import io
import json
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import helpers
import torch

from handrail.cli import main
from handrail.formats.errors import UserError
from handrail.formats.training import CostSettings
from handrail.policies import ranks, run_folder, shares
from handrail.policies.adam import Adam
from handrail.policies.lagrangian import Lagrangian
from handrail.policies.ppo import standardised
from handrail.policies.trainer import Trainer
from handrail.policies.training import Progress
from handrail.tasks.drone_hover import DroneHover

RANK = int(os.environ["RANK"])
PPO = ("--cost-limit", 0.1, "--steps", 1280)
SAC = ("--algo", "sac", "--guide", "base", "--cost-limit", 0.1, "--steps", 640)


def train(out, *words, device="cpu"):
    words = ["train", "drone-hover", "--out", out, "--config", "tiny.yaml", "--device", device, "--json", *words]
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as said:
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
    return SimpleNamespace(status=status, printed=printed.getvalue(), said=said.getvalue())


def during_iteration(number, act):
    """On the second rank only."""
    iterate, calls = Trainer.iterate, iter(range(1, 10**6))

    def disturbed(trainer):
        if next(calls) == number and RANK == 1:
            act()
        return iterate(trainer)

    return patch.object(Trainer, "iterate", disturbed)


def pooling():
    """Two unlike parts of a batch give what one process gives for the whole."""
    torch.manual_seed(0)
    values = torch.randn(6, 8) + torch.arange(8)
    usable = torch.rand(6, 8) < torch.linspace(0.3, 0.9, 8)

    def learn(part):
        weight = torch.zeros(6, 1, requires_grad=True)
        adam, price = Adam(torch.nn.Module(), [weight], 1.0), Lagrangian(CostSettings(limit=5), torch.device("cpu"))
        for _ in range(3):
            adam.descend((weight - values[:, part]).square().mean(), torch.tensor(0.1))
            cost = price(SimpleNamespace(idle=usable[:, part], costs=values[:, part]))
        return standardised(values[:, part], usable[:, part]), weight, cost, price.state_dict()

    half, (gains, *learned) = slice(4 * RANK, 4 * RANK + 4), learn(slice(None))
    with ranks.joined("cpu"):
        torch.testing.assert_close(learn(half), (gains[:, half], *learned))
        own = Progress({"reward": RANK, "episodes": 3 + RANK}, {"reward": [2]})
        assert shares.pooled(own, worlds=8) == Progress({"reward": 0.5, "episodes": 7}, {"reward": [2, 10]})


def interruption():
    for name, words, batch in (("ppo", PPO, 128), ("sac", SAC, 64)):
        whole = train(name, *words)
        assert whole.status == 0, whole.said
        with during_iteration(3, lambda: signal.raise_signal(signal.SIGTERM)):
            stopped = train(f"{name}-resumed", *words)
        assert stopped.status == 130
        if RANK:
            assert whole.printed == whole.said == stopped.printed == stopped.said == ""
        else:
            assert [json.loads(each.printed)["steps"] for each in (whole, stopped)] == [10 * batch, 3 * batch]
        assert train(f"{name}-resumed", "--resume").status == 0


def mistakes():
    def refused(ended, reason):
        assert (ended.status, ended.printed) == (2, "")
        assert ended.said == "" if RANK else reason in ended.said, ended.said

    def fail(*_):
        raise UserError("out of order")

    refused(train("absent", "--resume"), "holds no checkpoint")
    refused(train("tiny.yaml/below"), "cannot be used as a folder")
    with patch.object(DroneHover, "furnish", fail if RANK else DroneHover.furnish):
        refused(train("unbuilt"), "rank 1: out of order")
    with patch.object(DroneHover, "reward", fail if RANK else DroneHover.reward):
        ended = train("failing")
    assert (ended.status, "out of order" in ended.said, "lost another" in ended.said) == (1 + RANK, RANK, not RANK)


def killed_rank():
    with patch.object(run_folder, "CHECKPOINT_SECONDS", 0), during_iteration(5, lambda: os.kill(os.getpid(), 9)):
        train("killed", *PPO)


def killed_launcher():
    with during_iteration(5, lambda: os.kill(os.getppid(), signal.SIGKILL)):
        assert train("killed", *SAC[:-1], 10**6).status == 130


def captured():
    all_reduce, capturing = torch.distributed.all_reduce, []

    def watched(value, group):
        capturing.append(torch.cuda.is_current_stream_capturing())
        assert torch.distributed.get_backend(group) == "nccl"
        all_reduce(value, group=group)

    for name, words in (("ppo", PPO), ("sac", SAC)):
        with patch.object(torch.distributed, "all_reduce", watched):
            ended = train(name, *words, device="cuda")
        assert ended.status == 0 and "No CUDA graph" not in ended.said, ended.said
        assert capturing[-1]
        assert train(name, "--resume", "--steps", 2560, device="cuda").status == 0


if __name__ == "__main__":
    folder = Path(sys.argv[1], f"rank-{RANK}")
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    if not RANK:
        Path("tiny.yaml").write_text(json.dumps(helpers.TINY))
    with patch.object(Trainer, "export"), patch("handrail.cli.train._judge_cost", return_value={}):
        for check in sys.argv[2:]:
            globals()[check]()
            print(f"{check} passed on rank {RANK}", flush=True)
