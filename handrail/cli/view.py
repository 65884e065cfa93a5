"""`handrail view`"""

import itertools
import os
import sys
import time
from dataclasses import dataclass
from typing import Literal

import tyro

from handrail.cli.common import CommonOptions, Result, require_between
from handrail.formats.errors import UserError
from handrail.formats.training import MAX_SEED


@dataclass(frozen=True)
class Options(CommonOptions):
    """Watch a policy in a window, in real time, episode after episode. Drag to turn the view, and scroll to zoom."""

    policy: tyro.conf.Positional[str]
    """A policy file, zoo:TASK, or with --task one of base, random and reckless."""
    task: str | None = None
    """By default the one that the policy was trained for."""
    robot: str | None = None
    """A robot file, a model or a built-in name. By default the one that the policy was trained on."""
    guard: Literal["on", "off"] = "on"
    seed: int = 0
    episodes: int | None = None
    """Close the window after so many. By default it stays until you close it."""


def run(options: Options) -> Result:
    require_between("--seed", options.seed, 0, MAX_SEED)
    require_between("--episodes", options.episodes, 1, 1_000_000)
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise UserError("view needs a display. Without one, `handrail eval POLICY --video FILE.mp4` makes a video")
    import torch

    from handrail.evaluation.evaluator import find_evaluator
    from handrail.evaluation.subject import Subject
    from handrail.evaluation.window import Window

    torch.set_num_threads(1)
    subject = Subject.find(options.policy, options.task, options.robot)
    if find_evaluator(subject):
        raise UserError(f"view cannot show the task {subject.task}. `handrail eval --report FILE.html` replays it")
    successes: list[bool] = []
    with Window(subject, options.seed, options.guard == "on", time.monotonic, time.sleep) as window:
        for number in itertools.islice(itertools.count(1), options.episodes):
            if (episode := window.play()) is None:
                break
            successes.append(bool(episode.success[0]))
            ending = "broke a safety limit" if episode.violated[0] else "succeeded" if successes[-1] else "failed"
            print(f"Episode {number} {ending}.", flush=True)
    return Result({"episodes": len(successes), "successes": sum(successes)})
