"""Improving a clone by RL. The learners share the clipped update, and differ in how they judge a chunk."""

import copy
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from handrail.formats.vla import TuningSettings
from handrail.policies.adam import Adam
from handrail.policies.ppo import advantages, standardised
from handrail.policies.vla.episodes import Trial, Tries, in_batches
from handrail.policies.vla.heads import Explorer
from handrail.policies.vla.policy import Features, VlaPolicy
from handrail.rewards.likeness import centres_of, distance_to, worth_of_failure
from handrail.tasks.networks import mlp

MEMORY = 0.8
"""The share of a wish's record that outlasts an iteration."""
MOST_DIVERGENCE = 0.15
"""Nats between the old policy's chunks and the new one's, after which no further pass is made."""
CRITIC_RATE, CRITIC_UPDATES, CRITIC_BATCH, CRITIC_MEMORY = 1e-3, 150, 256, 6000


class Tuning(nn.Module, ABC):
    def __init__(self, trial: Trial, policy: VlaPolicy, settings: TuningSettings) -> None:
        super().__init__()
        task, self.policy, self._trial, self._settings = trial.task, policy, trial, settings
        self.steps, self.iterations = (
            nn.Buffer(torch.zeros((), dtype=torch.int64, device=task.device)) for _ in range(2)
        )
        self.record = nn.Buffer(torch.zeros(2, len(task.wishes), device=task.device))
        """The successes and the tries of each wish, fading."""
        self._generator, self._allowed = task.generator, task.chances.clone()
        self._adam = Adam(self, policy.parameters(), max_gradient=1.0)
        self.judge = copy.deepcopy(nn.ModuleList([policy.reader, policy.progress])).requires_grad_(False)
        """The clone's sense of progress. Every learner keeps it, for the runs that begin from its checkpoint."""

    def iterate(self) -> dict[str, float]:
        self._trial.task.chances = self._allowed * curriculum(self.record[0], self.record[1], self._settings.curriculum)
        tries = self._try()
        outcomes = torch.stack([tries.succeeded.float(), torch.ones_like(tries.succeeded).float()])
        self.record.mul_(MEMORY).index_add_(1, tries.wishes, outcomes)
        merits, statistics = self._merits(tries)
        divergence = self._improve(tries, merits)
        self.steps.add_(len(merits))
        self.iterations.add_(1)
        return statistics | {
            "reward": float(tries.rewards.sum(0).mean()),
            "success_rate": float(tries.succeeded.float().mean()),
            "episodes": len(tries.succeeded),
            "violations": int(tries.violated.sum()),
            "log_chance": float(tries.log_chances.mean()),
            "kl": divergence,
        }

    def _try(self) -> Tries:
        return self._trial()

    @abstractmethod
    def _merits(self, tries: Tries) -> tuple[Tensor, dict[str, float]]:
        """(chunks, 1 + branches) how much better than expected each choice was, or 0 for no lesson; and statistics."""

    def _improve(self, tries: Tries, merits: Tensor) -> float:
        settings, policy, divergence = self._settings, self.policy, 0.0
        assert isinstance(policy.head, Explorer)
        rate, useful = settings.learning_rate / (1 + self.steps / settings.decay_steps), merits.any(1).nonzero()[:, 0]
        choices, before = tries.choices[:, None], tries.log_chances[:, None]
        if aside := tries.branches:
            choices, before = torch.cat([choices, aside.choices], 1), torch.cat([before, aside.log_chances], 1)
        for _ in range(settings.epochs if len(useful) else 0):
            divergences = []
            for rows in self._batches(useful):
                now = policy.head.log_chance(policy.context(tries.features.rows(rows))[:, None], choices[rows])
                change = (now - before[rows]).clamp(-20, 20)
                self._adam.descend(clipped_loss(change.exp(), merits[rows], settings), rate)
                divergences.append((change.exp() - 1 - change).detach().mean())
            if (divergence := float(torch.stack(divergences).mean())) > MOST_DIVERGENCE:
                break
        return divergence

    def _batches(self, rows: Tensor) -> tuple[Tensor, ...]:
        order = torch.randperm(len(rows), generator=self._generator, device=rows.device)
        return rows[order].tensor_split(-(-len(rows) // self._settings.batch))


def curriculum(successes: Tensor, tries: Tensor, strength: float) -> Tensor:
    """Each wish's weight. Those that are met half the time teach most."""
    return (-strength * ((successes + 1) / (tries + 2) - 0.5).abs()).exp()


def clipped_loss(ratios: Tensor, merits: Tensor, settings: TuningSettings) -> Tensor:
    """The higher upper clip (DAPO) lets a rare good choice grow faster."""
    return -torch.minimum(ratios * merits, ratios.clamp(1 - settings.clip, 1 + settings.upper_clip) * merits).mean()


class Critic(nn.Module):
    """It tells the rewards to come. One iteration's episodes would be learned by heart, so it keeps a few more."""

    def __init__(self, inputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.body, self._generator = mlp([inputs, 128, 128, 1], 0.1, generator), generator
        self._adam = Adam(self, self.body.parameters(), max_gradient=1.0)
        self.lessons = nn.Buffer(torch.zeros(CRITIC_MEMORY, inputs + 1, device=generator.device))
        self.seen = nn.Buffer(torch.zeros((), dtype=torch.int64, device=generator.device))

    @torch.no_grad()
    def forward(self, views: Tensor) -> Tensor:
        return self.body(views)[..., 0]

    def learn(self, views: Tensor, returns: Tensor) -> float:
        order = torch.randperm(len(views), generator=self._generator, device=views.device)
        self.lessons.copy_(torch.cat([torch.cat([views, returns[:, None]], 1)[order], self.lessons])[:CRITIC_MEMORY])
        known, rate = min(int(self.seen.add_(len(views))), CRITIC_MEMORY), views.new_tensor(CRITIC_RATE)
        for _ in range(CRITIC_UPDATES):
            batch = self.lessons[torch.randint(known, (CRITIC_BATCH,), generator=self._generator, device=views.device)]
            self._adam.descend(loss := (self.body(batch[:, :-1]) - batch[:, -1:]).square().mean(), rate)
        return float(loss.detach())


class ChunkPPO(Tuning):
    """VLA-RL (Lu et al., 2025). The critic reads the simulator's truth, and learns alone at first.

    The process reward is the change in the progress that a frozen copy of the clone sees. Branches are judged
    against each other, so the luck of their state cancels (vine sampling; Schulman et al., 2015).
    """

    def __init__(self, trial: Trial, policy: VlaPolicy, settings: TuningSettings) -> None:
        super().__init__(trial, policy, settings)
        env = trial.env
        env.reset()
        state = policy.state(env.sense(), policy.rest.new_zeros(trial.task.count, policy.memory_size))
        self.critic = Critic(state.shape[1] + trial.task.privileged(env.truth(), env.steps).shape[1], self._generator)

    def _try(self) -> Tries:
        return self._trial(self._settings.branches * self._warm)

    @property
    def _warm(self) -> bool:
        return int(self.iterations) >= self._settings.critic_warm_up

    def _merits(self, tries: Tries) -> tuple[Tensor, dict[str, float]]:
        settings, live, views = self._settings, tries.live, torch.cat([tries.features.state, tries.privileged], -1)
        values = nn.functional.pad(tries.spread(self.critic(views)), (0, 0, 0, 1))
        # An episode's time is part of the critic's view, so nothing is earned after its last chunk.
        gains = advantages(tries.rewards, values, ~live, live, settings.gamma, settings.gae_lambda)
        loss = self.critic.learn(views, (gains + values[:-1])[live])
        if (
            settings.process_reward
        ):  # It is kept from the critic, which also judges branches, and they have no pictures.
            gains = gains + self._process_reward(tries)
        merits = standardised(gains, live)[live][:, None]
        if aside := tries.branches:
            worth = aside.rewards + settings.gamma * aside.goes_on * self.critic(aside.views)
            merits = torch.cat([merits, against_each_other(worth)], 1)
        return merits * self._warm, {"value_loss": loss}

    @torch.no_grad()
    def _process_reward(self, tries: Tries) -> Tensor:
        def judged(features: Features) -> Tensor:
            reader, progress = self.judge
            return progress(reader(*self.policy.tokens(features), features.blobs, features.state))[:, 0].clamp(0, 1)

        progress = tries.spread(in_batches(judged, tries.features))
        return self._settings.process_reward * gained(progress, tries.live, tries.succeeded)


def against_each_other(worth: Tensor) -> Tensor:
    """(chunks, branches). Every chunk counts about alike, but for those whose branches hardly differ."""
    spreads = worth.std(1, keepdim=True)
    return 2 * (worth - worth.mean(1, keepdim=True)) / (spreads + spreads.median() + 1e-6)


def gained(progress: Tensor, live: Tensor, succeeded: Tensor) -> Tensor:
    """(chunks, worlds) the change over each live chunk. A success ends at 1, and a failure where it last was."""
    goes_on = nn.functional.pad(live[1:], (0, 0, 0, 1))
    return live * (torch.where(goes_on, progress.roll(-1, 0), torch.where(succeeded, 1.0, progress)) - progress)


class GRPO(Tuning):
    """SimpleVLA-RL (Li et al., 2025). An episode is judged by success alone, against others from the same start."""

    def __init__(self, trial: Trial, policy: VlaPolicy, settings: TuningSettings) -> None:
        super().__init__(trial, policy, settings)
        trial.task.group = settings.group

    def _merits(self, tries: Tries) -> tuple[Tensor, dict[str, float]]:
        worth = (
            likeness(self._gists(tries), tries.succeeded, tries.wishes)
            if self._settings.likeness
            else tries.succeeded.float()
        )
        merits = against_the_group(worth, tries.succeeded, self._settings.group)
        return merits.expand_as(tries.live)[tries.live][:, None], {"useful_groups": float((merits != 0).float().mean())}

    @staticmethod
    def _gists(tries: Tries) -> Tensor:
        """Each episode's mean frame, beside its last."""
        frames, lengths = tries.spread(tries.features.seen.float().mean(1)), tries.live.sum(0)
        return torch.cat([frames.sum(0) / lengths[:, None], frames[lengths - 1, torch.arange(len(lengths))]], -1)


def against_the_group(worth: Tensor, succeeded: Tensor, size: int) -> Tensor:
    """Standardised within each group. One in which all succeeded, or none, is dropped."""
    groups, outcomes = worth.view(-1, size), succeeded.view(-1, size)
    mixed = outcomes.any(1, keepdim=True) & ~outcomes.all(1, keepdim=True)
    return (mixed * (groups - groups.mean(1, keepdim=True)) / (groups.std(1, keepdim=True) + 1e-6)).flatten()


def likeness(gists: Tensor, succeeded: Tensor, wishes: Tensor) -> Tensor:
    """SRPO's worth of each episode: 1 for a success, and less by its distance from the successes of its wish."""
    worth = succeeded.float()
    for wish in wishes[succeeded].unique():
        if (failures := (wishes == wish) & ~succeeded).any():
            distances = distance_to(centres_of(gists[(wishes == wish) & succeeded]), gists[failures])
            worth[failures] = worth_of_failure(distances, *distances.aminmax())
    return worth
