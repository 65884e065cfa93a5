"""What each rank takes of a run. The settings describe the whole run, so they mean the same for any number of ranks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from handrail.formats.training import TrainSettings
from handrail.policies import ranks
from handrail.policies.rollout import EPISODE_STATE
from handrail.policies.training import Progress

COUNTS = ("episodes", "violations")
"""The statistics that are summed over ranks. The others are averaged."""
OF_WORLDS = (
    *EPISODE_STATE,
    "collector.objective.",
    "collector.noise.",
    "collector.guide.memory",
    "collector.guide.hand_over",
)
"""The state that belongs to a rank's own worlds."""


def own_settings(settings: TrainSettings) -> TrainSettings:
    """All ranks get equal shares, rounded up, since their gradients count equally."""
    if ranks.count() == 1:
        return settings
    ppo, sac, residual, jump_start = settings.ppo, settings.sac, settings.residual, settings.jump_start
    return replace(
        settings,
        ppo=replace(ppo, worlds=_share(ppo.worlds, ppo.minibatches // math.gcd(ppo.minibatches, ppo.horizon))),
        sac=replace(
            sac,
            worlds=_share(sac.worlds),
            batch_size=max(_share(sac.batch_size), 2),
            capacity=max(sac.capacity // sac.worlds, 1) * _share(sac.worlds),
        ),
        residual=replace(residual, trials=_share(residual.trials)),
        jump_start=replace(jump_start, steps=_share(jump_start.steps)),
    )


def pooled(own: Progress, worlds: int) -> Progress:
    """Of all ranks, each with this many `worlds`. These are numbered through."""
    if ranks.count() == 1:
        return own
    every, faults = ranks.exchange(own), dict[str, list[int]]()
    for rank, each in enumerate(every):
        for term, where in each.faults.items():
            faults.setdefault(term, []).extend(rank * worlds + world for world in where)
    sums = {name: sum(each.statistics[name] for each in every) for name in own.statistics}
    return Progress({name: value if name in COUNTS else value / len(every) for name, value in sums.items()}, faults)


def regrouped(saved: Sequence[dict[str, Tensor]], fresh: dict[str, Tensor]) -> dict[str, Tensor]:
    """This rank's state, from those of another number of ranks: what they had learned, in its own `fresh` worlds."""
    state = {name: tensor for name, tensor in saved[0].items() if not name.startswith(OF_WORLDS)}
    state |= {name: tensor for name, tensor in fresh.items() if name.startswith(OF_WORLDS)}
    if "replay.rows" in state:
        rows, worlds = torch.cat([each["replay.rows"] for each in saved], 1), fresh["replay.rows"].shape[1]
        # The newest steps do not lead on to the new episodes, so they lose their mark as usable.
        rows[(state["replay.written"] - 1) % len(rows), :, -1] = 0
        state["replay.rows"] = rows[:, (ranks.index() * worlds + torch.arange(worlds)) % rows.shape[1]]
    return state


def _share(whole: int, multiple: int = 1) -> int:
    return math.ceil(whole / (ranks.count() * multiple)) * multiple
