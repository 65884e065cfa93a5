"""Behaviour cloning."""

import torch
from torch import Tensor, nn

from handrail.formats.vla import CloningSettings
from handrail.policies.adam import Adam
from handrail.policies.vla.heads import Flow, Tokens
from handrail.policies.vla.lessons import Lessons
from handrail.policies.vla.policy import VlaPolicy

PATCH_NOISE, SENTENCE_NOISE, STATE_NOISE = 0.6, 2.5, 0.1
"""They keep a few demonstrations from being learned by heart, and let a sentence stand for those near it."""
LATE = 0.75
"""The share of a demonstration after which things are about where they end."""
TEST_BATCHES = 4


class Cloning(nn.Module):
    lessons: Lessons

    def __init__(self, policy: VlaPolicy, settings: CloningSettings, generator: torch.Generator) -> None:
        super().__init__()
        self.policy, self._settings, self._generator = policy, settings, generator
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.int64, device=generator.device))
        self._adam = Adam(self, policy.parameters(), max_gradient=1.0)

    def iterate(self) -> dict[str, float]:
        settings, generator, device = self._settings, self._generator, self._generator.device
        shown, losses = (~self.lessons.held_out).nonzero()[:, 0], []
        before = {} if self.steps else self._unseen("first_unseen_loss")
        for _ in range(settings.updates):
            rows = shown[torch.randint(len(shown), (settings.batch,), generator=generator, device=device)]
            loss, side_losses = self._losses(rows, generator, noise=1.0)
            self._adam.descend(loss + side_losses, settings.learning_rate / (1 + self.steps / settings.decay_steps))
            self.steps.add_(settings.batch)
            losses.append(loss.detach())
        return {"loss": float(torch.stack(losses).mean()), **before, **self._unseen("unseen_loss")}

    @torch.no_grad()
    def _unseen(self, name: str) -> dict[str, float]:
        """On the same frames of the held-out episodes each time, with the same draws."""
        rows, most = self.lessons.held_out.nonzero()[:, 0], TEST_BATCHES * self._settings.batch
        if not len(rows):
            return {}
        generator = torch.Generator(self._generator.device).manual_seed(0)
        batches = rows[:: -(-len(rows) // most)].split(self._settings.batch)
        total = sum(len(batch) * self._losses(batch, generator, noise=0.0)[0] for batch in batches)
        return {name: float(total / sum(map(len, batches)))}

    def _losses(self, rows: Tensor, generator: torch.Generator, noise: float) -> tuple[Tensor, Tensor]:
        policy, features = self.policy, self.lessons.features.rows(rows)
        assert isinstance(policy.head, Tokens | Flow)
        inputs = zip(
            (*policy.tokens(features), features.state), (PATCH_NOISE, SENTENCE_NOISE, STATE_NOISE), strict=True
        )
        patches, sentence, state = (_shaken(part, noise * spread, generator) for part, spread in inputs)
        context = policy.reader(patches, sentence, features.blobs, state)
        progress = self.lessons.progress[rows]
        progress_loss = (policy.progress(context)[:, 0] - progress).square().mean()
        side_losses = progress_loss + policy.reader.naming_loss(sentence, features.blobs, progress > LATE)
        return policy.head.loss(context, self.lessons.actions[rows], generator), side_losses


def _shaken(values: Tensor, spread: float, generator: torch.Generator) -> Tensor:
    """Even noise, which is quicker to draw than normal noise."""
    return values + torch.empty_like(values).uniform_(-(3**0.5) * spread, 3**0.5 * spread, generator=generator)
