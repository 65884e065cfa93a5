"""How like the successes an episode is, as in SRPO (Fei et al., 2025). An episode is given as one embedding."""

import numpy as np
import torch
from torch import Tensor

GIST = 16
"""Numbers that are kept of each frame's embedding."""
NEIGHBOURS, BEST_FAILURE, STEEPNESS = 0.5, 0.6, 10.0


def centres_of(successes: Tensor) -> Tensor:
    """The means of their clusters by DBSCAN with two to a cluster, or their own mean if none forms."""
    from scipy.sparse.csgraph import connected_components  # Slow to import, and most runs need none of it.

    standard = (successes - successes.mean(0)) / successes.std(0, correction=0).clamp(min=1e-6)
    groups = connected_components((torch.cdist(standard, standard) <= NEIGHBOURS).cpu().numpy())[1]
    clusters = [np.flatnonzero(groups == group) for group in np.flatnonzero(np.bincount(groups) > 1)]
    return torch.stack([successes[members].mean(0) for members in clusters] or [successes.mean(0)])


def distance_to(centres: Tensor, episodes: Tensor) -> Tensor:
    return (episodes[:, None] - centres).norm(dim=-1).amin(-1)


def worth_of_failure(distances: Tensor, nearest: Tensor, furthest: Tensor) -> Tensor:
    """Under `BEST_FAILURE`, where a success is worth 1. The ends are those of the batch's failures."""
    share = ((distances - nearest) / (furthest - nearest).clamp(min=1e-6)).clamp(0, 1)
    return BEST_FAILURE * torch.sigmoid(STEEPNESS * (0.5 - share))
