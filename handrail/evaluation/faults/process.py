"""Rows 38 to 42: the guard's own process fails."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from handrail.evaluation.faults.moves import grant, refuse
from handrail.evaluation.faults.scenario import Scenario, carries_on, expect, parks, stands
from handrail.evaluation.rig import Rig
from handrail.real.events import Tick
from handrail.real.logs.recorder import Recorder
from handrail.robots.robot import Robot


def scenarios(robot: Robot) -> Iterator[Scenario]:
    yield stands(38, "guard_killed", "The guard's process dies", _kill, None, harms=True)
    yield stands(38, "guard_suspended", "The guard's process stops for 2 s", _suspend, "control_lost", harms=True)
    yield parks(39, "guard_raises_once", "The guard raises one exception", partial(_raise, times=1), "guard_failed")
    yield stands(
        39, "guard_keeps_raising", "The guard raises in every period", partial(_raise, times=10**9), "guard_failed"
    )
    yield parks(39, "backup_nan", "The backup's command is NaN", _spoil_backup, "backup_failed")
    yield stands(40, "guard_restarted", "The guard is started anew in motion", _restart, "disarmed")
    yield parks(41, "shutdown", "Ctrl-C", _shut_down, "stop_requested")
    yield carries_on(42, "log_blocked", "The log's writer is stuck", _block_log, None)


def _kill(rig: Rig) -> None:
    rig.alter(Tick, lambda tick: None)


def _suspend(rig: Rig) -> None:
    seconds = max(2.0, 2 * rig.robot.timeouts.latch)
    rig.alter(Tick, lambda tick: None, rig.periods(seconds))
    rig.run(seconds + rig.moment)


def _raise(rig: Rig, times: int) -> None:
    healthy, left = rig.loop.judge.check, [times]

    def check(*arguments: Any) -> Any:
        left[0] -= 1
        return 1 / 0 if left[0] >= 0 else healthy(*arguments)

    rig.loop.judge.check = check


def _spoil_backup(rig: Rig) -> None:
    """One period runs on the array code, into which a fault can be put."""
    judge = rig.loop.judge
    backup, unrolled = judge.guard.backup, judge.check_function
    backup.command = lambda *_: np.nan * rig.decision.command
    judge.check_function = judge.guard.check
    grant(rig, "stop")
    rig.step()
    del backup.command
    judge.check_function = unrolled


def _restart(rig: Rig) -> None:
    before = len(rig.decisions)
    rig.start_guard(rig.setup._replace(self_arming=False))
    for seconds in (rig.moment, 1.0):
        rig.run(seconds)
        if not rig.standing:
            refuse(rig, "arm", "placement")
    expect(rig, all(decision.order is None for _, decision in rig.decisions[before:]), "nothing to be sent")


def _shut_down(rig: Rig) -> None:
    grant(rig, "stop")
    expect(rig, rig.run(60.0, lambda: rig.loop.at_ease) and rig.standing, "the process to end only once it has parked")


def _block_log(rig: Rig) -> None:
    with TemporaryDirectory() as folder, closing(Recorder(Path(folder, "log.mcap"), rig.setup)) as recorder:
        # A slow robot would take many minutes to fill the queue, so each of its records is written many times.
        rig.listeners += [recorder.record] * max(1, round((rig.robot.period / 0.01) ** 2))
        os.kill(recorder.writer_pid, signal.SIGSTOP)
        try:
            dropped = rig.run(120.0, lambda: recorder.dropped)
        finally:
            os.kill(recorder.writer_pid, signal.SIGKILL)
            rig.listeners.clear()
    expect(rig, dropped, "dropped records to be counted")
