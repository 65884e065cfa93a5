"""Learning a residual from the episodes that a robot has stored, as in SERL and HIL-SERL (Luo et al., 2024).

`python -m handrail.policies.adapt.learner DIR` is its process. All that it knows is in DIR, so it may be killed.
"""

import os
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from handrail.data_sets.episode import Episode
from handrail.formats.errors import RunError, UserError
from handrail.formats.signals import echoes, join
from handrail.formats.training import AdaptSettings, ResidualSettings
from handrail.policies.adapt.explorer import flat_weights
from handrail.policies.assembly import make_policy
from handrail.policies.checkpoint import Checkpoint, Run
from handrail.policies.demonstrations import as_steps
from handrail.policies.replay import Replay, Steps
from handrail.policies.soft_critic import SoftActorCritic
from handrail.real.adapt.ending import Ending
from handrail.real.adapt.folder import Attempt, Folder, Weights
from handrail.robots.robot import Robot
from handrail.tasks.env import Purpose, seeded_generator
from handrail.tasks.hindsight import Hindsight
from handrail.tasks.task import find_task

RECENT = 3
"""Episodes over which interventions are counted."""
ROUND, IDLE_SECONDS = 50, 0.2
"""Updates of the actor between two looks into the folder, and the wait when there is nothing to learn."""
WIDEST = ResidualSettings(bound=2)
"""With it a residual could have sent any command, so it can explain a person's and the guard's."""


def next_bound(recent: Sequence[Attempt], settings: AdaptSettings, most: float) -> float:
    """One step from the bound that last ran, as in APRL (Smith et al., 2024). So none is skipped untried."""
    rare = np.mean([attempt.intervention_rate for attempt in recent]) <= settings.rare and recent[-1].whole
    return min(most, max(settings.first_bound, recent[-1].bound * (settings.growth if rare else 1 / settings.growth)))


def as_episode(attempt: Attempt, robot: Robot) -> Episode:
    sent = join(attempt.signals, echoes(robot.commands))
    flags = {"manual": attempt.manual, "corrected": attempt.corrected}
    return Episode(signals=attempt.signals, commands=sent[1:], previous=sent[0], **flags)


class Learner(nn.Module):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run, settings = run, run.settings
        self.task = task = find_task(run.task)(run.robot, 1, seeded_generator(Purpose.TRAINING, settings.seed))
        self.policy, self.steps = make_policy(run, task), nn.Buffer(torch.zeros((), dtype=torch.int64))
        self.updates = SoftActorCritic(self.policy, self.policy.feature_size, settings.sac, task.generator)
        self.rounds = nn.Buffer(torch.zeros((), dtype=torch.int64))
        self.policy.get_buffer("bound").fill_(min(settings.adapt.first_bound, settings.residual.bound))

        # In a tuple, to stay out of the checkpoint: the episodes' own files are what is kept.
        shape = (settings.sac.capacity, 1, self.policy.feature_size, self.policy.action_size, task.generator)
        widest = make_policy(replace(run, settings=replace(settings, residual=WIDEST)), task)
        self._parts = (Replay(*shape), Replay(*shape), widest)
        self._hindsight, self._recent = Hindsight(type(task), run.robot), list[Attempt]()
        self.attempts = 0

    @classmethod
    def load(cls, folder: Folder) -> "Learner":
        checkpoint = Checkpoint.load(folder.checkpoint)
        learner = cls(checkpoint.run)
        learner.load_state_dict({**checkpoint.tensors, "steps": torch.zeros_like(learner.steps)})
        return learner

    def take(self, attempts: Sequence[Attempt]) -> None:
        """What a person commanded also goes into a second store, which fills half of each batch."""
        (everything, shown, widest), settings = self._parts, self.run.settings
        episodes = [self._judged(attempt) for attempt in attempts]
        wanted = ["success" if settings.reward == "success" else "reward"]
        columns = [
            part.split([len(one) + 1 for one in episodes]) for part in as_steps(episodes, self.task, widest, wanted)
        ]
        for episode, *rows in zip(episodes, *columns, strict=True):
            steps = Steps(*(row[:, None] for row in rows))
            helped = torch.from_numpy(episode.manual | episode.corrected)
            steps.signals[:-1, 0, 0] -= settings.sac.guard_penalty * (helped & ~torch.from_numpy(episode.manual))
            everything.add(steps)
            if episode.manual.any():
                shown.add(Steps(*(row[episode.manual.argmax() :] for row in steps)))
            self.steps.add_(len(episode))
        self.attempts, self._recent = self.attempts + len(attempts), [*self._recent, *attempts][-RECENT:]
        self.policy.get_buffer("bound").fill_(next_bound(self._recent, settings.adapt, settings.residual.bound))

    def _judged(self, attempt: Attempt) -> Episode:
        """A hold that the policy caused is charged as the task's own failure. Otherwise it would be a free way out."""
        (episode,) = self._hindsight.judge([as_episode(attempt, self.run.robot)])
        if attempt.ending != Ending.HELD:
            return episode
        failed = episode.outcomes.get("failed", np.zeros(len(episode), bool)).copy()
        failed[-1] = True
        return self._hindsight.judge([replace(episode, outcomes={"failed": failed}, success=False)])[0]

    def improve(self) -> bool:
        """One round, unless the steps so far have been used as often as they may be."""
        settings = self.run.settings
        if self.rounds * ROUND >= settings.adapt.reuse * self.steps:
            return False
        sources = [replay for replay in self._parts[:2] if replay.written]
        for _ in range(ROUND):
            self.updates.improve(sources, self.steps)
        self.rounds.add_(1)
        return True

    def publish(self, folder: Folder) -> None:
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise RunError("the learner diverged. The robot keeps its last weights")
        Checkpoint(self.run, "cpu", dict(self.state_dict()), [], 0.0).save(folder.checkpoint)
        folder.write_weights(Weights(flat_weights(self.policy).numpy(), np.array(int(self.rounds) * ROUND)))

    def work(self, folder: Folder) -> bool:
        """Whether there was anything to do."""
        if fresh := folder.attempts(self.attempts):
            self.take(fresh)
        if worked := self.improve() or bool(fresh):
            self.publish(folder)
        return worked


def main(path: Path) -> None:
    parent, folder = os.getppid(), Folder(path)
    torch.set_num_threads(1)
    learner = Learner.load(folder)
    while os.getppid() == parent:
        if not learner.work(folder):
            time.sleep(IDLE_SECONDS)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (UserError, RunError) as error:
        sys.exit(f"learner: {error}")
