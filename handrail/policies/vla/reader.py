"""From a backbone's tokens to one vector: where the things are that the sentence names."""

import torch
from torch import Tensor, nn

from handrail.policies.vla.backbones import Backbone
from handrail.policies.vla.blobs import HUES
from handrail.tasks.networks import mlp

INTENT, WIDTH, POINTS, TRAITS, POINTERS = 24, 48, 4, 2, 2


class Reader(nn.Module):
    """The sentence modulates each patch (FiLM), and attention pools the patches to keypoints.

    A keypoint is a place in its picture, with a few traits of what is there. They tell where in a patch it lies.
    The sentence also points at blobs, which are placed more finely.
    """

    def __init__(self, backbone: Backbone, cameras: int, state_size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.intent = mlp([backbone.sentence_size, INTENT], 0.5, generator)
        self.modulation = mlp([INTENT, 2 * WIDTH], 0.5, generator)
        self.embed = mlp([backbone.patch_size, WIDTH], 1.0, generator)
        self.attend = mlp([WIDTH, POINTS], 1.0, generator)
        self.traits = nn.Parameter(
            torch.randn(POINTS, TRAITS, WIDTH, generator=generator, device=generator.device) / WIDTH**0.5
        )
        self.point = mlp([INTENT, POINTERS * HUES], 0.1, generator)
        line = torch.linspace(-2, 2, backbone.grid, device=generator.device)
        self.places = nn.Buffer(torch.cartesian_prod(line, line), persistent=False)
        self.size = cameras * (POINTS * (2 + TRAITS) + POINTERS * 3) + INTENT + state_size

    def forward(self, patches: Tensor, sentence: Tensor, blobs: Tensor, state: Tensor) -> Tensor:
        intent = self._intent(sentence)
        scale, shift = self.modulation(intent)[:, None].chunk(2, -1)
        hidden = torch.addcmul(shift, self.embed(patches), 1 + scale).relu().unflatten(1, (-1, len(self.places)))
        weights = self.attend(hidden).mT.softmax(-1)
        # Pooling first is the same as pooling each patch's traits, and far cheaper.
        traits = ((weights @ hidden)[..., None, :] * self.traits).sum(-1)
        found = weights @ self.places, traits, self._pointers(intent)[:, None] @ blobs
        return torch.cat([*(part.flatten(1) for part in found), intent, state], -1)

    def naming_loss(self, sentence: Tensor, blobs: Tensor) -> Tensor:
        """What a demonstration is about comes near. So the first pointer must tell by size which frame is whose.

        From actions alone, the head learns to go for what is nearest, and the few frames of the choice by heart.
        """
        sizes = blobs[..., 2].mean(1)
        matches = 2 * self._pointers(self._intent(sentence))[:, 0] @ (sizes - sizes.mean(0)).T
        return -(matches.log_softmax(0) + matches.log_softmax(1)).diagonal().mean() / 2

    def _intent(self, sentence: Tensor) -> Tensor:
        """A tenth, since a few steps on so many inputs would saturate it."""
        return self.intent(0.1 * sentence).tanh()

    def _pointers(self, intent: Tensor) -> Tensor:
        return (2 * self.point(intent)).unflatten(1, (POINTERS, HUES)).softmax(-1)
