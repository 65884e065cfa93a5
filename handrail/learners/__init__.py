"""Handrail's PPO and SAC, for environments that are not Handrail's. docs/ecosystem.md describes it."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from handrail.formats.errors import UserError, unknown
from handrail.formats.settings import parse
from handrail.formats.training import STATE_ALGOS, PolicySettings, PPOSettings, SACSettings, TrainSettings
from handrail.learners.actor import MANY_WORLDS
from handrail.learners.collector import ForeignCollector
from handrail.learners.worlds import worlds_of
from handrail.policies.ppo import PPO
from handrail.policies.sac import SAC

__all__ = ["Learner"]

_SURVEY = 1000
"""Steps, at least, that only show the sizes of observations and rewards."""
_FOR_OUR_TASKS = ("worlds", "history", "smoothness", "guard_penalty", "curriculum_steps")


class Learner:
    """`settings` holds the section `policy` of a training's settings, and `ppo` or `sac`."""

    def __init__(
        self, env: Any, algo: str = "ppo", *, seed: int = 0, settings: Mapping[str, Mapping[str, Any]] | None = None
    ) -> None:
        if algo not in STATE_ALGOS:
            raise unknown("algo", algo, STATE_ALGOS)
        self._worlds = worlds = worlds_of(env)
        chosen, off_policy = _settings(algo, seed, worlds.count, settings or {}), algo == "sac"
        self._collector = collector = ForeignCollector(worlds, chosen.policy, off_policy, chosen.seed)
        self._learner = SAC(collector, chosen.sac, chosen.cost) if off_policy else PPO(collector, chosen.ppo)
        self._warned: set[str] = set()

    @property
    def actor(self) -> nn.Module:
        """From observations (batch, numbers) to actions (batch, numbers), with its scales inside."""
        return self._collector.policy

    @property
    def steps(self) -> int:
        """So far, summed over all worlds."""
        return self._collector.steps

    @property
    def returns(self) -> list[float]:
        """The summed reward of every episode so far, with exploration noise, in the order in which they ended."""
        return self._collector.returns

    def learn(self, steps: int) -> None:
        """So many more, rounded up to whole iterations."""
        end = self.steps + steps
        if not self.steps:
            self._collector.collect(max(32, _SURVEY // self._worlds.count))
        while self.steps < end:
            for term, worlds in self._learner.iterate().faults.items():
                if term not in self._warned and worlds.any():
                    self._warned.add(term)
                    fault = f"the {term} of world {worlds.nonzero()[0, 0]} is not finite, or absurdly large"
                    warnings.warn(f"{fault}. Nothing is learned from such steps", RuntimeWarning, stacklevel=2)

    @torch.no_grad()
    def act(self, observation: Any) -> Any:
        """For an observation as the environment gives it, the action as it takes it, without exploration noise."""
        return self._worlds.taken(self.actor(self._worlds.seen(observation)))


def _settings(algo: str, seed: int, worlds: int, given: Mapping[str, Mapping[str, Any]]) -> TrainSettings:
    for section, keys in given.items():
        if section not in ("policy", algo):
            raise unknown("section", section, ("policy", algo))
        if isinstance(keys, Mapping) and (idle := [key for key in keys if key in _FOR_OUR_TASKS]):
            raise UserError(f"{section}.{idle[0]} applies only to Handrail's own tasks")
    many = worlds >= MANY_WORLDS
    defaults = TrainSettings(
        policy=PolicySettings(hidden=(128, 128) if many or algo == "sac" else (64, 64), initial_std=0.6),
        ppo=PPOSettings(
            worlds=worlds,
            horizon=32 * -(-64 // worlds),
            epochs=5 if many else 10,
            minibatches=4 if many else 16,
            critic_hidden=(128, 128) if many else (64, 64),
            learning_rate=1e-3,
            decay_steps=50_000 * worlds if many else 100_000,
            smoothness=0.0,
        ),
        sac=SACSettings(
            worlds=worlds,
            capacity=1_000_000,
            warm_up=256,
            critics=2,
            critic_hidden=(128, 128),
            gamma=0.99,
            n_step=3,
            entropy=-0.5,
        ),
    )
    return parse(TrainSettings, {"algo": algo, "seed": seed, **given}, defaults)
