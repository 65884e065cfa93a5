"""Recorded episodes, as what a policy would have seen and the actions that it should have taken."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from handrail.data_sets.episode import Episode
from handrail.data_sets.filmed import Filmed, load_filmed
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.vla import CloningSettings
from handrail.policies.vla.policy import Features, VlaPolicy
from handrail.tasks.instructed import InstructedTask

CALIBRATION_EPISODES, CALIBRATION_FRAMES, AT_ONCE = 48, 8, 32
MOST_BYTES = 8_000_000_000
"""Of features, which are all kept in memory."""


class Lessons(NamedTuple):
    """A row for each frame."""

    features: Features
    actions: Tensor
    progress: Tensor
    held_out: Tensor


def demonstrations(
    folders: Sequence[str], task: InstructedTask, cameras: Sequence[str]
) -> tuple[list[Filmed], list[str]]:
    """With the problems that were found. Episodes that are known to have failed are left out."""
    every, problems = list[Filmed](), list[str]()
    for folder in folders:
        own, found = load_filmed(Path(folder), task.robot, task.inputs, cameras)
        every, problems = every + own, problems + [f"{folder}: {problem}" for problem in found]
    episodes = [each for each in every if each.episode.success is not False and _finite(each.episode, task)]
    if not episodes:
        raise UserError(f"--data: all {len(every):,} episodes failed, or hold numbers that are not finite")
    if lost := len(every) - len(episodes):
        problems.append(f"{lost:,} episodes failed or hold numbers that are not finite, and are left out.")
    return episodes, problems


@torch.no_grad()
def read_lessons(
    episodes: Sequence[Filmed],
    task: InstructedTask,
    policy: VlaPolicy,
    settings: CloningSettings,
    calibrate: bool,
    advance: Callable[[float], None],
) -> Lessons:
    sentences = list(dict.fromkeys(each.episode.instruction for each in episodes))
    tokens = torch.as_tensor(policy.backbone.tokenizer(sentences), device=task.device)
    if calibrate:
        policy.calibrate(_samples(episodes, policy), tokens)
    read = dict(zip(sentences, torch.cat([policy.backbone.read(some) for some in tokens.split(AT_ONCE)]), strict=True))

    rows, size = list[list[Tensor]](), 0
    for number, filmed in enumerate(episodes):
        frames = np.arange(min(number % settings.every, len(filmed.episode) - 1), len(filmed.episode), settings.every)
        sights = [_sight(filmed, some, policy) for some in np.array_split(frames, -(-len(frames) // AT_ONCE))]
        seen, blobs = (torch.cat(parts) for parts in zip(*sights, strict=True))
        held_out = int((number + 1) * settings.held_out) > int(number * settings.held_out)
        sentence, flag = read[filmed.episode.instruction], torch.full((len(frames),), held_out, device=task.device)
        taught = _taught(filmed.episode, frames, task, policy)
        rows.append([seen, blobs, sentence.expand(len(frames), -1), *taught, flag])
        if (size := size + seen.nbytes) > MOST_BYTES:
            raise UserError(f"--data: its features are past the limit of {MOST_BYTES / 1e9:g} GB. Raise cloning.every")
        advance(1 / len(episodes))
    columns = [torch.cat(column) for column in zip(*rows, strict=True)]
    return Lessons(Features(*columns[:4]), *columns[4:])


def _finite(episode: Episode, task: InstructedTask) -> bool:
    return all(
        np.isfinite(values).all() for values in (episode.commands, *(episode.signals[name] for name in task.inputs))
    )


def _samples(episodes: Sequence[Filmed], policy: VlaPolicy) -> Tensor:
    """Pixels from all over the data."""
    pixels = []
    for filmed in episodes[:: -(-len(episodes) // CALIBRATION_EPISODES)]:
        frames = np.unique(np.linspace(0, len(filmed.episode) - 1, CALIBRATION_FRAMES).astype(int))
        pictures = filmed.pictures(frames)
        each = (torch.as_tensor(pictures[camera], device=policy.rest.device) for camera in policy.cameras)
        pixels.append(torch.stack([policy.backbone.pixels(some) for some in each], 1))
    return torch.cat(pixels)


def _sight(filmed: Filmed, frames: Array, policy: VlaPolicy) -> tuple[Tensor, Tensor]:
    pictures = filmed.pictures(frames)
    return policy.look({name: torch.as_tensor(each, device=policy.rest.device) for name, each in pictures.items()})


def _taught(episode: Episode, frames: Array, task: InstructedTask, policy: VlaPolicy) -> list[Tensor]:
    """The state, the actions and the progress. After its end, an episode is taken to repeat its last command."""
    due = (frames[:, None] + np.arange(task.chunking.horizon)).clip(None, len(episode) - 1)
    under_way, own = task.tensor(episode.commands[due]).split([task.chunking.delay, task.chunking.stride], 1)
    signals = {name: task.tensor(episode.signals[name][frames]) for name in task.inputs}
    # A policy's first chunk begins with rest, which no demonstration shows.
    if frames[0] < task.chunking.delay:
        first = task.tensor(episode.commands[np.arange(task.chunking.stride).clip(None, len(episode) - 1)])
        under_way[0], own[0] = policy.rest, first
    state = policy.state(signals, policy.chunking.memory_for(under_way, policy.rest))
    return [state, task.actions_of(own, signals, under_way).flatten(1), task.tensor(frames / len(episode))]
