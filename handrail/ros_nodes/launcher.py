"""Starts the nodes as processes, watches the run through their topics, and ends it in order."""

import fcntl
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote

import numpy as np

from handrail.formats.errors import UserError
from handrail.real.interrupts import deferred_interrupts
from handrail.robots.robot import Robot
from handrail.ros_nodes.graph import Launch, NodeSpec, absolute, nodes
from handrail.ros_nodes.parameters import LAUNCHER_VARIABLE
from handrail.ros_nodes.shell import ECHO_SECONDS
from handrail.ros_nodes.watcher import Event, Watcher, catch_up, watching
from handrail.safety.faults import HOLDS, PARKED
from handrail.safety.ladder import Rung

Processes: TypeAlias = dict[str, "subprocess.Popen[bytes]"]

START_SECONDS, EXIT_SECONDS = 180.0, 5.0
MISTAKE = 2
"""A node's exit status after a `UserError`."""
FALL_SECONDS = 2.0
"""How long a simulation is watched on after the guard has let go of a robot that had not parked."""
NO_FAULTS = {*HOLDS, PARKED, "stop_requested", "engaging", "disarmed"}


class Plan(NamedTuple):
    duration: float | None = None
    """s from arming, or from the guard's start if it is never armed."""
    kill_policy_after: float | None = None
    finished: Callable[[], bool] = lambda: False
    """It is asked again and again whether to park."""


def start(node: NodeSpec) -> "subprocess.Popen[bytes]":
    environment = {**os.environ, **node.environment, LAUNCHER_VARIABLE: str(os.getpid())}
    # In a session of its own, Ctrl-C reaches only the launcher, which can then park before anything exits.
    return subprocess.Popen(node.command, env=environment, stdout=2, start_new_session=True)


@contextmanager
def running(specs: Sequence[NodeSpec]) -> Iterator[Processes]:
    """The nodes' processes by name. None outlives the block, but however that ends, the guard may park first."""
    processes: Processes = {}
    try:
        for node in specs:
            processes[node.name] = start(node)
        yield processes
    finally:
        try:
            if guard := processes.get("guard"):
                guard.terminate()
                guard.wait()
        finally:
            _end(list(processes.values()))


@contextmanager
def _reserved(namespace: str) -> Iterator[None]:
    """A second launch would hand the first one's robot its goals, and count as a second publisher."""
    name = f"{os.getuid()}-{os.environ.get('ROS_DOMAIN_ID', '0')}{absolute(namespace)}"
    with Path(gettempdir(), f"handrail-{quote(name, safe='')}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another launch is using the namespace {namespace}. Choose one with --namespace") from None
        yield


def _end(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def fly(launch: Launch, robot: Robot, plan: Plan, show: Callable[[Watcher], None]) -> dict[str, Any]:
    """Run until Ctrl-C or the end of the plan, and then until the robot has parked. A second Ctrl-C ends all at once.

    A simulation that armed itself also ends when the guard lets go of it.
    """
    simulated = launch.driver == "sim"
    one_flight = simulated and not launch.disarmed
    problem = killed_at = up_since = None
    ending = False

    with (
        deferred_interrupts(2, ECHO_SECONDS) as interrupts,
        _reserved(launch.namespace),
        running(nodes(launch)) as processes,
        watching(robot, launch.namespace, local=simulated) as (watcher, executor),
    ):
        began, guard = time.monotonic(), processes["guard"]
        while not problem and not (one_flight and watcher.events and not watcher.armed):
            executor.spin_once(timeout_sec=0.05)
            show(watcher)
            now, flown = time.monotonic(), bool(watcher.events)
            up_since = up_since or (now if watcher.status else None)
            if flown and killed_at is None and _passed(watcher.seconds, plan.kill_policy_after):
                processes["policy"].kill()
                killed_at = round(watcher.seconds, 3)
            waited = now - up_since if up_since and not one_flight else -1.0
            if not ending and (
                plan.finished() or interrupts or _passed(watcher.seconds if flown else waited, plan.duration)
            ):
                guard.terminate()  # Unlike SIGINT, this ends a guard that is still importing without a traceback.
                ending = True

            if ending and guard.poll() is not None and (guard.returncode == 0 or not up_since):
                break
            # The guard deals with a policy that dies once it has been armed. Any other death ends the run.
            if death := _death(processes, excused={"policy"} if flown else set()):
                problem = death
            elif len(interrupts) >= 2:
                problem = "interrupted"
            elif not (flown if one_flight else up_since) and now > began + START_SECONDS:
                problem = "the robot did not start in time"

        dropped = simulated and not launch.shadow and bool(watcher.events) and not _parked(watcher.events)
        deadline = time.monotonic() + (FALL_SECONDS if dropped and problem != "interrupted" else 0.1)
        while time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.02)
            show(watcher)
        catch_up(executor)
        if killed_at is None:
            problem = problem or _death(processes, excused={"guard"})

    if not watcher.status and any(process.returncode == MISTAKE for process in processes.values()):
        raise UserError("a node could not start, for the reason above")
    if not problem and not watcher.events:
        problem = "it was never armed" if not launch.shadow else "the guard never heard both the robot and the policy"
    if not launch.shadow:
        asked_for = NO_FAULTS | (set() if killed_at is None else {"command_stale", "held_too_long"})
        problem = problem or _lasting_fault(watcher.events, asked_for, robot.timeouts.latch)
    return {
        "seconds": round(watcher.events[-1].time_s, 3) if watcher.events else 0.0,
        "parked": _parked(watcher.events),
        "violation": watcher.violated if simulated else None,
        "problem": problem,
        "policy_killed_at": killed_at,
        "events": [event._asdict() for event in watcher.events],
        "final_state": {name: value[0].tolist() for name, value in watcher.truth.items() if np.isfinite(value).all()},
        "preflight": watcher.status.get("preflight", "").splitlines() if launch.shadow or not watcher.events else [],
        "log": watcher.status.get("log"),
        "log_dropped": int(watcher.status.get("log_dropped", 0)),
        **({} if watcher.walk.velocity is None else {"walk": watcher.walk.as_data()}),
        **({"shadow": watcher.shadow.as_data()} if launch.shadow else {}),
    }


def _passed(seconds: float, limit: float | None) -> bool:
    return limit is not None and seconds >= limit


def _parked(events: Sequence[Event]) -> bool:
    """A reset afterwards changes the cause to `disarmed`."""
    return [event.cause for event in events if event.cause != "disarmed"][-1:] == [PARKED]


def _death(processes: Mapping[str, "subprocess.Popen[bytes]"], excused: set[str]) -> str | None:
    for name, process in processes.items():
        if name not in excused and process.poll() is not None:
            return f"the {name} node exited with status {process.returncode}"
    return None


def _lasting_fault(events: Sequence[Event], asked_for: set[str], latch: float) -> str | None:
    """The last fault that nobody asked for, unless it cleared by itself."""
    end = math.inf
    for event in reversed(events):
        if Rung[event.rung] >= Rung.HOLD and event.cause not in asked_for and end - event.time_s >= latch:
            return f"the guard went to {event.rung} at {event.time_s:.2f} s, for {event.cause}"
        end = event.time_s
    return None
