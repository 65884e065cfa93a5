"""A task's verdict on episodes from a real robot, where measurements must stand in for the simulator's truth."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from handrail.data_sets.episode import Episode
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.robots.robot import Robot
from handrail.safety.guard import Guard
from handrail.tasks.task import Score, Task


class Hindsight:
    """It gives an outcome only if the task can work it out from each frame's signals alone."""

    def __init__(self, kind: type[Task], robot: Robot) -> None:
        self._task, self._places = kind(robot, 1, torch.Generator()), Guard(robot).backup.places
        # They describe the task's own episode, not the recorded one. An outcome that reads them must not be believed.
        for name, _ in list(self._task.named_buffers(recurse=False)):
            delattr(self._task, name)
        self.unknown: dict[str, str] = {}
        """Why not, for each outcome that it could not give."""

    def judge(self, episodes: Sequence[Episode]) -> list[Episode]:
        """With the outcomes that they lacked. An episode is a success if it ends in one, and never failed."""
        return [self._judge(episode) for episode in episodes]

    def score(self, episodes: Sequence[Episode]) -> Score:
        """For episodes of the task's full length."""
        return self._task.score(torch.stack([self._task.measure(self._truth(each)) for each in episodes], 1).numpy())

    def _truth(self, episode: Episode) -> Signals:
        after = {name: values[1:] for name, values in episode.signals.items()}
        try:
            places = self._places(after)
        except KeyError:
            places = {}
        return {name: torch.tensor(np.asarray(values, np.float32)) for name, values in (places | after).items()}

    @torch.no_grad()
    def _judge(self, episode: Episode) -> Episode:
        task, found = self._task, {name: torch.tensor(values) for name, values in episode.outcomes.items()}
        truth = self._truth(episode)

        def attempt(into: dict[str, Tensor], name: str, compute: Callable[[], Tensor]) -> None:
            try:
                into[name] = into[name] if name in into else compute()
            except KeyError as error:
                self.unknown[name] = f"it needs {error.args[0]}, which was not measured"
            except AttributeError:
                self.unknown[name] = "it needs what the task keeps during an episode in the simulator"
            except UserError:
                self.unknown[name] = "the task does not define it"

        def failed() -> Tensor:
            # A robot may be driven in from outside its limits, as a drone is from the ground.
            inside = task.robot.clearance(truth) > 0
            return task.failed(truth, ~inside & (inside.cumsum(0) > 0))

        attempt(found, "failed", failed)
        fails = found.get("failed", torch.zeros(len(episode), dtype=torch.bool))
        attempt(found, "success", lambda: task.succeeding(truth) & ~fails)
        attempt(found, "reward", lambda: task.reward(truth, fails))
        attempt(found, "cost", lambda: task.cost(truth, fails))
        success = episode.success
        if success is None and "success" in found:
            success = bool(found["success"][-1] & ~fails.any())
        return replace(episode, outcomes={name: values.numpy() for name, values in found.items()}, success=success)
