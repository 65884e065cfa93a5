"""Cutting a log into episodes: the stretches in which the policy or a person drove the robot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handrail.data_sets.episode import Episode, Layout, Recording
from handrail.formats.errors import UserError
from handrail.formats.metadata import PolicyMetadata
from handrail.formats.signals import Signals, echoes, join
from handrail.real import events
from handrail.real.events import SECOND, Decision
from handrail.real.logs.reader import Log
from handrail.real.recordings.from_log import breaks_time, open_obeyed
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung
from handrail.safety.phases import Order, Phase

LONGEST_PERIOD = 2.5
"""Periods between two observations, past which the guard has stalled and the second is no outcome of the first."""
DRIVEN = (Phase.ACTIVE, Phase.MANUAL)


class _Period(NamedTuple):
    signals: Signals
    decision: Decision | None

    @property
    def driven(self) -> bool:
        if (decision := self.decision) is None:
            return False
        return decision.order is Order.SEND and decision.rung < Rung.HOLD and decision.phase in DRIVEN


class LogEpisodes(NamedTuple):
    recording: Recording
    """It has no outcomes, and so no task."""
    robot: Robot
    task: str
    """That of the policy that ran, if any did."""


def read_logs(paths: Sequence[Path]) -> LogEpisodes:
    """They must all be of one robot, with the same goals."""
    logs = [read_log(path) for path in paths]
    (layout, _, _), robot, _ = logs[0]
    episodes, problems = [], []
    for path, (recording, _, _) in zip(paths, logs, strict=True):
        if recording.layout != layout:
            why = "; ".join(recording.layout.misfits(layout)) or "it has other goals or signals"
            raise UserError(f"{path} cannot share a data set with {paths[0]}: {why}")
        episodes += recording.episodes
        problems += [f"{path}: {problem}" for problem in recording.problems]
    tasks = {log.task for log in logs} - {""}
    return LogEpisodes(Recording(layout, episodes, problems), robot, min(tasks) if len(tasks) == 1 else "")


def read_log(path: Path) -> LogEpisodes:
    log = open_obeyed(path)
    layout, policies = Layout.of(log.setup.robot, log.setup.goals), dict[str, PolicyMetadata]()
    episodes = [_episode(periods, layout) for periods in _stretches(_periods(log, policies)) if len(periods) > 1]
    if not episodes:
        raise UserError(f"{path}: neither the policy nor a person drove the robot in it. `handrail replay` says why")
    # The guard's node knows a goal only by its name and size. The policy's file has its unit and frame.
    known = {(each.name, each.shape): each for policy in policies.values() for each in policy.inputs}
    layout = replace(layout, goals=tuple(known.get((goal.name, goal.shape), goal) for goal in layout.goals))
    task = min(policies) if len(policies) == 1 else ""
    return LogEpisodes(Recording(layout, episodes, log.problems), log.setup.robot, task)


def _periods(log: Log, policies: dict[str, PolicyMetadata]) -> Iterator[_Period | None]:
    """Each observation with the decision that followed it, and None at a break in time. It adds `policies`, by task."""
    robot, seen_at = log.setup.robot, 0
    shapes = {signal.name: (1, signal.size) for signal in (*robot.signals, *log.setup.goals, *echoes(robot.commands))}
    pending: _Period | None = None
    for record in log.records():
        event, (observation, decision, *_) = record.event, record.output
        if isinstance(event, events.PolicyInfo):
            policies |= _described(event)
        if breaks_time(record):
            yield from (pending, None)
            pending = None
        # When a tick has both, its decision is the late one for the period before.
        if decision and pending:
            pending = pending._replace(decision=decision)
        if observation:
            yield pending
            if not 0 < event.now - seen_at <= LONGEST_PERIOD * robot.period * SECOND:
                yield None
            signals, seen_at = observation.signals, event.now
            whole = all(np.shape(signals.get(name, ())) == shape for name, shape in shapes.items())
            sound = whole and all(np.isfinite(signals[name]).all() for name in shapes)
            pending = _Period({name: signals[name] for name in shapes}, None) if sound else None
    yield from (pending, None)


def _stretches(periods: Iterator[_Period | None]) -> Iterator[list[_Period]]:
    """Of the last period in each, only the observation counts."""
    stretch: list[_Period] = []
    for period in periods:
        stretch += [period] if period else []
        if not period or not period.driven:
            yield stretch
            stretch = []


def _episode(periods: Sequence[_Period], layout: Layout) -> Episode:
    decisions = [period.decision for period in periods[:-1] if period.decision]
    return Episode(
        signals={
            signal.name: np.concatenate([period.signals[signal.name] for period in periods], dtype=np.float32)
            for signal in (*layout.signals, *layout.goals)
        },
        commands=np.concatenate([decision.command for decision in decisions], dtype=np.float32),
        previous=join(periods[0].signals, echoes(layout.commands))[0].astype(np.float32),
        manual=np.array([decision.phase is Phase.MANUAL for decision in decisions]),
        corrected=np.array([decision.rung != Rung.POLICY for decision in decisions]),
    )


def _described(event: events.PolicyInfo) -> dict[str, PolicyMetadata]:
    try:
        metadata = PolicyMetadata.from_json(event.metadata)
    except UserError:
        return {}
    return {metadata.task: metadata}
