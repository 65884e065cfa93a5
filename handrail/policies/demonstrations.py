"""Recorded episodes as the steps of an off-policy learner, as if its own policy had driven them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from handrail.data_sets.episode import Episode
from handrail.data_sets.loading import load
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals, echoes, split
from handrail.policies.inverse import Explanation, explain, unlimited
from handrail.policies.objective import SUCCESS_PAY
from handrail.policies.policy import Policy
from handrail.policies.replay import Steps
from handrail.policies.residual import Residual
from handrail.tasks.hindsight import Hindsight
from handrail.tasks.task import Task, find_task

MOST_STEPS = 2_000_000
CHUNK = 2048
"""Commands that are explained at once. Each is tried with up to twice as many actions as an action has numbers."""


def demonstrations(
    paths: Sequence[str | Path],
    task: Task,
    policy: Policy,
    reward: str,
    constrained: bool = False,
    report: Callable[[str], None] = print,
) -> Steps:
    """(steps, 1, ...) from data sets and logs. As in `Objective`, the cost is zero unless it is `constrained`.

    The views are the policy's features. A step whose command no action explains is unusable, and `report` is told.
    """
    wanted = ["success" if reward == "success" else "reward", *["cost"] * constrained]
    parts: list[Steps] = []
    for path in map(Path, paths):
        episodes = _episodes(path, task, policy, wanted, report)
        total = sum(map(len, episodes))
        if total + sum(len(part.usable) for part in parts) > MOST_STEPS:
            raise UserError(f"{path}: the demonstrations have more steps than the limit of {MOST_STEPS:,}")
        parts.append(as_steps(episodes, task, policy, wanted))
        usable = int(parts[-1].usable.sum())
        why = "have commands that no action of this policy gives, follow a failure, or are not finite"
        why += ". A larger residual.bound reaches more commands" * isinstance(policy, Residual)
        if not usable:
            raise UserError(f"{path}: none of its steps can be used: they {why}")
        rest = f" The other {total - usable:,} {why}." * (usable < total)
        report(f"{path}: {usable:,} steps of {len(episodes):,} episodes are demonstrations.{rest}")
    return Steps(*(torch.cat(values)[:, None] for values in zip(*parts, strict=True)))


def _episodes(
    path: Path, task: Task, policy: Policy, wanted: Sequence[str], report: Callable[[str], None]
) -> list[Episode]:
    """Each knows the `wanted` outcomes."""
    layout, episodes, problems = load(path, task.robot, task.goals, [signal.name for signal in policy.inputs])
    for problem in problems:
        report(f"{path}: {problem}")
    if layout.task and not _is_named(task, layout.task):
        report(f"{path}: it was recorded for the task {layout.task}, so its rewards are worked out anew.")
        episodes = [replace(episode, outcomes={}) for episode in episodes]
    if not {*wanted, "failed"} <= episodes[0].outcomes.keys():
        hindsight = Hindsight(type(task), task.robot)
        episodes = hindsight.judge(episodes)
        for name in wanted:
            if name in hindsight.unknown:
                other = " Try --reward success" * (name == "reward" and "success" not in hindsight.unknown)
                raise UserError(
                    f"{path}: it holds no {name} for this task, and none can be worked out: "
                    f"{hindsight.unknown[name]}.{other}"
                )
    return episodes


def _is_named(task: Task, name: str) -> bool:
    try:
        return isinstance(task, find_task(name))
    except UserError:
        return False


@torch.no_grad()
def as_steps(episodes: Sequence[Episode], task: Task, policy: Policy, wanted: Sequence[str]) -> Steps:
    """(steps, ...): a row for each frame, and one for each episode's last observation."""

    def rows(arrays: Iterator[Array]) -> Tensor:
        return torch.from_numpy(np.concatenate(list(arrays))).to(task.device)

    def padded(values: Array) -> Array:
        return np.concatenate([values, np.zeros_like(values[:1])])

    def outcome(name: str) -> Tensor:
        return rows(padded(each.outcomes.get(name, np.zeros(len(each), bool))) for each in episodes)

    commands = rows(np.concatenate([each.commands, each.commands[-1:]]) for each in episodes)
    before = rows(np.concatenate([each.previous[None], each.commands]) for each in episodes)
    signals = split(before, echoes(task.robot.commands))
    for name in {signal.name for signal in policy.inputs} - signals.keys():
        signals[name] = rows(each.signals[name] for each in episodes)
    views, (actions, miss) = _replay(policy, task, signals, commands, [len(each) + 1 for each in episodes])

    rewards = SUCCESS_PAY * outcome("success") if "success" in wanted else outcome("reward")
    paid = torch.stack([rewards, outcome("cost") if "cost" in wanted else torch.zeros_like(rewards)], -1)
    # A log goes on after a failure, and a training episode does not.
    alive = rows(padded(_until_failure(each)) for each in episodes)
    seen = views.isfinite().all(-1) & torch.stack([each.isfinite().all(-1) for each in signals.values()]).all(0)
    usable = alive & Explanation(actions, miss).explained & seen & seen.roll(-1) & paid.isfinite().all(-1)
    taken = policy.limit(unlimited(policy, actions))
    return Steps(views.nan_to_num(0.0), taken, paid.nan_to_num(0.0, 0.0, 0.0), outcome("failed"), usable)


def _until_failure(episode: Episode) -> Array:
    failed = episode.outcomes.get("failed", np.zeros(len(episode), bool))
    return failed.cumsum() - failed == 0


def _replay(
    policy: Policy, task: Task, signals: Signals, commands: Tensor, lengths: Sequence[int]
) -> tuple[Tensor, Explanation]:
    """The features and the action of each row.

    Earlier actions change a policy's features, but not what an action commands. So a first pass with no actions
    yields all that is needed to explain every command at once, and a second pass with the true ones the features.
    """
    sizes = torch.tensor(lengths, device=task.device)
    starts = (sizes.cumsum(0) - sizes)[sizes.argsort(descending=True)]
    running = (np.sort(lengths)[::-1] > time for time in range(max(lengths)))
    moments = [starts[: int(mask.sum())] + time for time, mask in enumerate(running)]
    memories, views = (commands.new_zeros(len(commands), size) for size in (policy.memory_size, policy.feature_size))
    consulted = dict(signals)

    def walk(actions: Tensor, consult: bool) -> None:
        memory = commands.new_zeros(len(lengths), policy.memory_size)
        for at in moments:
            memory, now = memory[: len(at)], {name: values[at] for name, values in consulted.items()}
            if consult:
                now = policy.consult({name: now[name] for name in signals}, memory)
                for name in now.keys() - signals.keys():
                    if name not in consulted:
                        consulted[name] = commands.new_zeros(len(commands), *now[name].shape[1:])
                    consulted[name][at] = now[name]
            memories[at], views[at] = memory, policy.observe(now, memory)
            memory = policy.command(actions[at], now, views[at], memory)[1]

    walk(commands.new_zeros(len(commands), policy.action_size), consult=True)
    parts = [
        explain(policy, task.robot, commands[at], {name: each[at] for name, each in consulted.items()}, memories[at])
        for at in torch.arange(len(commands), device=task.device).split(CHUNK)
    ]
    found = Explanation(*map(torch.cat, zip(*parts, strict=True)))
    walk(unlimited(policy, found.actions), consult=False)
    return views, found
