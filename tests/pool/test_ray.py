"""`--ray`, on a real cluster of one node."""

import os
import secrets
import socket
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import chores
import pytest

from handrail.cli.workers import open_pool
from handrail.evaluation.pool import cluster
from handrail.formats.errors import UserError

HERE = Path(__file__).parent
EVAL = ("eval", "zoo:drone-hover")


@pytest.fixture(autouse=True)
def _loopback(monkeypatch):
    # With this, Ray takes 127.0.0.1 for its own address on Linux too. It reads it when it is imported.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # Or Ray would write one into the home folder.


@pytest.fixture
def address(monkeypatch):
    if len(socket.if_nameindex()) > 1 and sys.platform == "linux":
        pytest.skip("Ray is started only where there is no network but the loopback: use scripts/on-loopback")
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    with TemporaryDirectory(dir="/tmp") as folder:  # The path of a socket must be short.
        monkeypatch.setenv("TMPDIR", folder)
        command = [sys.executable, HERE / "local_ray.py", folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as head:
            yield head.stdout.readline().strip()


def test_a_cluster_gives_the_results_of_one_process_and_may_lose_a_worker(address, handrail, capfd, monkeypatch):
    Path("path.csv").write_text("t,x,y,z\n0,0,0,1\n0.5,0.3,0,1\n")
    words = ("eval", "zoo:drone-track", "--reference", "path.csv", "--episodes", 100, "--against", "base", "--json")
    alone = handrail.run(*words)
    monkeypatch.delattr("handrail.evaluation.episodes.run_batch")
    # The cluster has one core, so the second worker never comes, and the first does both portions.
    assert handrail.run(*words, "--ray", address, "--jobs", 2)[:2] == alone[:2]

    with open_pool(None, address) as pool:
        dying = partial(chores.fails_away_from, os.getpid(), "dies", Path("mark").resolve())
        worker, *rest = pool.map((job, lambda share: None) for job in (chores.where, dying, chores.where))
        assert worker != os.getpid() and rest == ["done", os.getpid()]
    assert "a worker of the cluster was lost" in capfd.readouterr().err

    with open_pool(None, address) as pool:
        folder = pool.result(pool.submit(chores.keeps_a_folder, print))
        assert folder.exists()
    chores.wait_for(lambda: not folder.exists(), seconds=20)

    releases = cluster._releases() | {"numpy": "1.0"}
    monkeypatch.setattr(cluster, "_releases", lambda: releases)
    with pytest.raises(UserError, match=r"has numpy .* Install 1\.0"), open_pool(None, address) as pool:
        pool.result(pool.submit(chores.where, print))
    with pytest.raises(UserError, match=r"No module named 'absent'\. Install"), open_pool(None, address) as pool:
        pool._workplace.hire().prepare("absent")


def test_a_wrong_address_is_refused_at_once(handrail):
    for wrong in ("", "auto", "ray://127.0.0.1:10001", "127.0.0.1:0"):
        assert "HOST:PORT" in handrail.refusal(*EVAL, "--ray", wrong)
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{other.getsockname()[1]}"
        assert "nothing answers there" in handrail.refusal("stress", "zoo:drone-hover", "--ray", address)

        def serve():
            with other.accept()[0] as client:
                client.recv(100)
                client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        other.listen()
        threading.Thread(target=serve, daemon=True).start()
        assert "not a cluster's head" in handrail.refusal(*EVAL, "--ray", address)


def test_so_are_a_missing_ray_and_work_that_cannot_be_shared(handrail, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install 'handrail[ray]'" in handrail.refusal(*EVAL, "--ray", "127.0.0.1:6379")
    assert "one route at a time" in handrail.refusal("eval", "zoo:car-drive", "--sim", "carla", "--jobs", 2)
    assert "--jobs must be between 1 and 64" in handrail.refusal(*EVAL, "--jobs", 0)
