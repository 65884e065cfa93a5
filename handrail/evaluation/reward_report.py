"""The page of `handrail reward check`: its figures, and the frames that each term likes most and least."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.image import imsave

from handrail.evaluation.report import write_page
from handrail.evaluation.reward_check import Scored
from handrail.sim.cameras.renderer import PICTURE_SIZE, rendering
from handrail.sim.cameras.shot import Shot

SHOWN = 10


def write_reward_report(
    path: Path, summary: dict[str, Any], scored_terms: Sequence[Scored], shots: Sequence[Shot], model: Any
) -> None:
    with rendering(model, PICTURE_SIZE) as render:

        def frame(scored: Scored, at: int) -> dict[str, Any]:
            imsave(content := io.BytesIO(), render(shots[at])[scored.camera], format="jpeg")
            good = None if scored.good is None else bool(scored.good[at])
            picture = base64.b64encode(content.getvalue()).decode()
            return {"picture": picture, "score": scored.scores[at], "truth": scored.truth[at], "good": good}

        galleries = []
        for scored in scored_terms:
            order = np.argsort(scored.scores)[: np.isfinite(scored.scores).sum()]
            ends = {"Best": order[::-1][:SHOWN], "Worst": order[:SHOWN]}
            galleries.append({title: [frame(scored, at) for at in places] for title, places in ends.items()})
    write_page(path, "reward.html", summary=summary, terms=list(zip(summary["terms"], galleries, strict=True)))
