"""The pool and its local workers, on jobs that cost nothing."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import chores
import pytest

from handrail.evaluation.pool import AHEAD, Pool, processes
from handrail.evaluation.pool.processes import Processes


@pytest.fixture(autouse=True)
def _chores_for_workers(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


class Elsewhere(Processes):
    """As with a cluster, the pool's own process leaves the work to these."""

    far = True


def ignore(share):
    pass


def is_running(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True, text=True, check=False)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_workers_begin_at_once_and_this_process_joins_in():
    shares = []
    with Pool(2, Processes()) as pool:
        first, second = (pool.submit(chores.where, shares.append) for _ in range(2))
        chores.wait_for(lambda: second.result)
        worker = pool.result(first)
        assert pool.result(second) == worker != os.getpid() and shares == [1, 1]
        os.kill(worker, signal.SIGSTOP)
        pool.submit(chores.where, ignore)
        chores.wait_for(lambda: not pool._waiting)
        assert pool.result(pool.submit(chores.where, ignore)) == os.getpid()
    assert not is_running(worker)


def test_results_come_in_order_from_few_jobs_at_a_time_and_before_those_for_later():
    made, ran, pool = [], [], Pool(2)

    def job(number):
        made.append(number)
        return lambda advance: ran.append(number) or number

    later, results = pool.submit(job(-1), ignore, later=True), pool.map((job(number), ignore) for number in range(20))
    assert (next(results), max(made)) == (0, AHEAD)
    assert [*results, pool.result(later)] == ran[1:] == [*range(1, 20), -1]


@pytest.mark.parametrize(("how", "told"), [("dies", "process ended (Killed"), ("raises", "MemoryError: too little")])
def test_what_a_worker_fails_at_is_done_here(how, told, tmp_path, capsys):
    job = partial(chores.fails_away_from, os.getpid(), how, tmp_path / "mark")
    with Pool(1, Elsewhere()) as pool:
        assert list(pool.map([(job, ignore)] * 3)) == ["done"] * 3
    assert capsys.readouterr().err.count(told) == 1


def test_so_is_what_no_worker_starts_for_or_cannot_be_sent(monkeypatch, capsys):
    monkeypatch.setattr(processes, "module_command", lambda name: ["false"])
    with Pool(1, Elsewhere()) as pool:
        assert list(pool.map([(chores.where, ignore), (lambda advance: 7, ignore)])) == [os.getpid(), 7]
    told = capsys.readouterr().err
    assert "status 1" in told and "cannot be sent" in told


def test_a_worker_leaves_no_temporary_files():
    with Pool(1, Elsewhere()) as pool:
        folder = pool.result(pool.submit(chores.keeps_a_folder, ignore))
        assert folder.exists()
    assert not folder.exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_busy_worker_does_not_outlive_its_pool(ending, tmp_path):
    program = """if True:
        import functools, signal, sys, time, types, pickle, chores
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # The real one imports torch, which these jobs can do without.
        sys.modules["handrail.evaluation.pool.packing"] = types.SimpleNamespace(pack=lambda job, far: pickle.dumps(job))
        from handrail.cli.workers import open_pool
        with open_pool(2, None) as pool:
            for _ in range(2):
                pool.submit(functools.partial(chores.lingers, sys.argv[1]), print)
            time.sleep(120)
    """
    mark = tmp_path / "worker"
    with subprocess.Popen([sys.executable, "-c", program, mark], stderr=subprocess.DEVNULL) as owner:
        try:
            chores.wait_for(lambda: mark.exists() and mark.read_text().endswith("\n"))
        finally:
            owner.send_signal(ending)
    chores.wait_for(lambda: not is_running(int(mark.read_text())), seconds=20)
