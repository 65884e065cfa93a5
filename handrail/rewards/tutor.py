"""Between iterations: asking for labels where the policy now goes, and teaching the student those that have come."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.errors import RunError
from handrail.rewards.labeller import Labeller, Labelling, label_all
from handrail.rewards.learned import LearnedReward
from handrail.rewards.samples import Samples, take_samples
from handrail.rewards.student import POOR_FIT, poor_fit, state_of
from handrail.rewards.watch import Tally, Watch
from handrail.sim.cameras.shot import Look
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.env import Env

IN_FLIGHT = 2
"""Batches. The model has the next at hand when it finishes one."""
FIRST_UPDATES, UPDATES = 3, 2
"""Of the student, for each label."""
MOST_FAILURES, CANDIDATES = 5, 1024
"""Batches in a row after which the model is given up, and the worlds among which frames are chosen."""


@contextmanager
def tutoring(env: Env, reward: LearnedReward, seed: int, advance: Callable[[float], None]) -> Iterator["Tutor"]:
    """Its start is the only wait for the model. Training never runs on a student that has seen no label."""
    settings, crew = reward.settings, CameraCrew(env, reward.settings.cameras)
    with Labeller(settings, crew.set.model) as labeller:
        if not reward.student.count:
            samples, _ = take_samples(type(env.task), env.task.robot, settings, settings.labels.first, seed)
            first_lesson(reward, samples, label_all(labeller, samples.shots, settings.labels.batch, advance))
        else:  # A resumed run finds out now if the model or the data sets have gone.
            label_all(labeller, [crew.shoot(crew.states([0])[0], Look(seed, 0.0))], 1, advance)
        yield Tutor(env, reward, labeller, crew, seed)


def first_lesson(reward: LearnedReward, samples: Samples, labels: Array) -> None:
    """Calibrate the reward on the samples' labels, and fit the student to them."""
    own = torch.as_tensor(labels, device=reward.tally.device)
    if not own.isfinite().any(0).all():
        raise RunError("the model gave no finite labels for the sample frames")
    reward.calibrate(own)
    targets = reward.targets(own)
    if reward.settings.labels.shuffled:
        targets = targets.roll(1, 0)  # The samples are in random order.
    reward.student.practise(FIRST_UPDATES * reward.student.add(samples.states.to(own.device), targets))


class Tutor:
    """`tend` never waits, and nothing that the model does ends the training."""

    def __init__(self, env: Env, reward: LearnedReward, labeller: Labelling, crew: CameraCrew, seed: int) -> None:
        self._env, self._reward, self._labeller, self._crew = env, reward, labeller, crew
        self._settings, self._watch = reward.settings.labels, Watch()
        self._rng = np.random.default_rng([seed, int(reward.student.seen)])
        self._asked: dict[Future[Array], Tensor] = {}
        self._failures, self._fit, self._doubted = 0, reward.student.fit(), False

    def tend(self) -> tuple[dict[str, float], list[str]]:
        """Statistics, and warnings."""
        reward, states, warnings = self._reward, state_of(self._env), self._learn()
        reward.refresh(states)
        while len(self._asked) < IN_FLIGHT and self._failures < MOST_FAILURES:
            self._ask(states)
        *sums, violations = reward.tally.tolist()
        tally = Tally(*sums)
        reward.tally.zero_()
        statistics = {"learned_reward": tally.level / max(tally.steps, 1), "student_fit": self._fit}
        if not reward.settings.failures_end:  # Then the learner sees none.
            statistics["violations"] = violations
        if reward.knows_success and tally.episodes:
            statistics["success_rate"] = tally.successes / tally.episodes
        if reward.knows_success and (warning := self._watch.add(tally)):
            warnings.append(warning)
        return statistics | {"labels": int(reward.student.seen)}, warnings

    def _ask(self, states: Tensor) -> None:
        """Half of a batch is where the policy is, and half where the student is least sure."""
        worlds, batch = self._rng.permutation(len(states))[:CANDIDATES], self._settings.batch
        typical, others = worlds[: (batch + 1) // 2], worlds[(batch + 1) // 2 :]
        chosen = [*typical, *others[self._reward.student.least_known(states[others], batch // 2)]]
        looks = [Look(int(seed), self._settings.variety) for seed in self._rng.integers(2**31, size=len(chosen))]
        shots = list(map(self._crew.shoot, self._crew.states(chosen), looks))
        self._asked[self._labeller.submit(shots)] = states[chosen]

    def _learn(self) -> list[str]:
        student, warnings, added = self._reward.student, [], 0
        for future in [future for future in self._asked if future.done()]:
            states = self._asked.pop(future)
            try:
                new = student.add(states, self._targets(future.result(), len(states)))
                if not new:
                    raise RunError("none of its labels is a number")
                added, self._failures = added + new, 0
            except Exception as error:  # Whatever the model's library raises.
                self._failures += 1
                last = " No more are asked for; the student goes on." * (self._failures == MOST_FAILURES)
                warnings.append(f"A batch of labels is lost: {error}.{last}")
        if added:
            student.practise(UPDATES * added)
            self._fit = student.fit()
            if self._fit < POOR_FIT and student.count >= 2 * self._settings.first and not self._doubted:
                self._doubted = True
                warnings.append(poor_fit("The student", self._fit))
        return warnings

    def _targets(self, labels: Array, count: int) -> Tensor:
        student = self._reward.student
        if len(labels) != count:
            raise RunError(f"{len(labels)} came for {count} frames")
        targets = self._reward.targets(torch.as_tensor(labels, device=student.targets.device))
        if not self._settings.shuffled:
            return targets
        # The frames of one batch are of one policy, so their labels change places with earlier ones.
        places = torch.as_tensor(self._rng.permutation(student.count)[:count], device=targets.device)
        earlier = student.targets[places]
        student.targets[places] = targets[: len(places)]
        return torch.cat([earlier, targets[len(places) :]])
