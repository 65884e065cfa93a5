"""From pictures to labels. Each rater gives the columns that its term in `terms` reads, in the same order."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch

from handrail.data_sets import keys
from handrail.data_sets.reader import DataSet, Stored
from handrail.data_sets.videos import read_pictures
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.reward_file import Language, Progress, RewardSettings, Sight
from handrail.formats.text import printable
from handrail.rewards.cache import Cache
from handrail.rewards.likeness import GIST
from handrail.rewards.models import Pretrained
from handrail.rewards.progress_head import Lesson, ProgressHead, targets_of

Pictures: TypeAlias = dict[str, Sequence[Array]]
"""Of the same frames, by camera."""
Rater: TypeAlias = Callable[[Pictures], Array]

MOST_EPISODES = 100
GRIPPER = re.compile(r"(?!.*(vel|rate|speed|effort|force|torque|current)).*gripper", re.IGNORECASE)


def make_rater(settings: RewardSettings, device: torch.device, store: Cache) -> Rater:
    model, raters = cache(lambda name, layers=None: Pretrained(name, device, store, layers)), list[Rater]()
    if settings.language.goals:
        raters.append(partial(_agreement, settings.language, model(settings.language.model)))
    if settings.progress.episodes:
        embed = partial(_features, settings.progress, model(settings.progress.model, settings.progress.layers))
        head = ProgressHead(list(_lessons(settings.progress, embed)))
        raters.append(lambda pictures: head(embed(pictures)))
    if settings.likeness.weight:
        raters.append(partial(_gist, settings.likeness, model(settings.likeness.model, settings.likeness.layers)))
    return lambda pictures: np.concatenate([rater(pictures) for rater in raters], -1).astype(np.float32)


def _agreement(settings: Language, model: Pretrained, pictures: Pictures) -> Array:
    """Every sentence of every goal. Goals that share a camera share its embeddings."""
    goals, answers = settings.goals, dict[tuple[str, str], Array]()
    for camera in dict.fromkeys(goal.camera for goal in goals):
        sentences = [sentence for goal in goals if goal.camera == camera for sentence in goal.sentences]
        columns = model.agreement(pictures[camera], sentences).T
        answers |= {(camera, sentence): column for sentence, column in zip(sentences, columns, strict=True)}
    return np.column_stack([answers[goal.camera, sentence] for goal in goals for sentence in goal.sentences])


def _features(settings: Sight, model: Pretrained, pictures: Pictures) -> Array:
    return np.hstack([model.features(pictures[camera], settings.size, settings.grid) for camera in settings.cameras])


def _gist(settings: Sight, model: Pretrained, pictures: Pictures) -> Array:
    """A fixed random projection, which roughly keeps distances."""
    features = _features(settings, model, pictures)
    return features @ np.random.default_rng(0).normal(size=(features.shape[1], GIST))


def _lessons(settings: Progress, embed: Rater) -> Iterator[Lesson]:
    episodes = [(data, each) for data in map(_opened, settings.episodes) for each in data.episodes]
    if len(episodes) > MOST_EPISODES:
        raise UserError(f"progress.episodes: they hold {len(episodes):,}, and the limit is {MOST_EPISODES}")
    if sum(_done_at(episode) is not None for _, episode in episodes) < 2:
        raise UserError("progress.episodes: at least two of them must be successes")
    for data, episode in episodes:
        frames, targets = targets_of(int(episode.entry["length"]), _done_at(episode), _gripper(data, episode))
        yield Lesson(embed({name: read_pictures(data, episode, name, frames) for name in settings.cameras}), targets)


def _gripper(data: DataSet, episode: Stored) -> Array | None:
    """The numbers of the robot's state that have the word in their names, but for rates and forces."""
    names = data.info.features[keys.STATE].names if keys.STATE in episode.columns else ()
    places = [at for at, name in enumerate(names) if GRIPPER.match(name)]
    return episode.columns[keys.STATE][:, places] if places else None


def _opened(folder: str) -> DataSet:
    data = DataSet(Path(folder))
    if not data.episodes:
        raise UserError(" ".join([f"{folder}: it has no whole episode.", *data.problems[:3]]))
    for problem in data.problems:
        print(printable(f"{folder}: {problem}"), file=sys.stderr)
    return data


def _done_at(episode: Stored) -> int | None:
    """A data set that says nothing of success is taken to hold demonstrations, each done at its end."""
    flags, verdict = episode.columns.get(keys.OUTCOMES["success"]), episode.entry.get(keys.SUCCESS)
    marked = np.flatnonzero(flags[:, 0] > 0) if flags is not None else np.zeros(0, int)
    if verdict is False or (verdict is None and flags is not None and not marked.size):
        return None
    return int(marked[0]) if marked.size else int(episode.entry["length"]) - 1
