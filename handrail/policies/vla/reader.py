"""From a backbone's tokens to one vector: where the things are that the sentence names."""

import torch
from torch import Tensor, nn

from handrail.policies.vla.backbones import Backbone
from handrail.policies.vla.blobs import COLOURS
from handrail.tasks.networks import mlp

INTENT, WIDTH, TRAITS, POINTERS = 24, 48, 2, 2


class Reader(nn.Module):
    """The sentence modulates each patch (FiLM), and attention pools the patches to keypoints.

    A keypoint is a place in its picture, with a few traits of what is there. They tell where in a patch it lies.
    The sentence also points at blobs, which are placed more finely.
    """

    def __init__(
        self, backbone: Backbone, cameras: int, points: int, state_size: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.intent = mlp([backbone.sentence_size, INTENT], 0.5, generator)
        self.modulation = mlp([INTENT, 2 * WIDTH], 0.5, generator)
        self.embed = mlp([backbone.patch_size, WIDTH], 1.0, generator)
        self.attend = mlp([WIDTH, points], 1.0, generator)
        self.traits = nn.Parameter(
            torch.randn(points, TRAITS, WIDTH, generator=generator, device=generator.device) / WIDTH**0.5
        )
        self.point = mlp([INTENT, POINTERS * COLOURS], 0.1, generator)
        line = torch.linspace(-2, 2, backbone.grid, device=generator.device)
        self.places = nn.Buffer(torch.cartesian_prod(line, line), persistent=False)
        self.size = cameras * (points * (2 + TRAITS) + POINTERS * 3) + INTENT + state_size

    def forward(self, patches: Tensor, sentence: Tensor, blobs: Tensor, state: Tensor) -> Tensor:
        intent = self._intent(sentence)
        scale, shift = self.modulation(intent)[:, None].chunk(2, -1)
        hidden = torch.addcmul(shift, self.embed(patches), 1 + scale).relu().unflatten(1, (-1, len(self.places)))
        weights = self.attend(hidden).mT.softmax(-1)
        # Pooling first is the same as pooling each patch's traits, and far cheaper.
        traits = ((weights @ hidden)[..., None, :] * self.traits).sum(-1)
        found = weights @ self.places, traits, self._pointers(intent)[:, None] @ blobs
        return torch.cat([*(part.flatten(1) for part in found), intent, state], -1)

    def naming_loss(self, sentence: Tensor, blobs: Tensor, late: Tensor) -> Tensor:
        """The pointers must tell which frame is whose. What a demonstration is about comes near, so the first goes by
        size. In the frames that are `late`, it lies by the second thing that was named.

        From actions alone, the head learns to go for what is nearest, and the few frames of the choice by heart.
        """
        first, second = self._pointers(self._intent(sentence)).unbind(1)
        places, sizes = blobs[..., :2], blobs[..., 2]
        gaps = (places - first.detach()[:, None, None] @ places).norm(dim=-1)
        beside = (sizes + 1).clamp(0, 1) * (2 - gaps).relu()
        return _mismatch(first, sizes.mean(1)) + _mismatch(second[late], beside.mean(1)[late])

    def _intent(self, sentence: Tensor) -> Tensor:
        """A tenth, since a few steps on so many inputs would saturate it."""
        return self.intent(0.1 * sentence).tanh()

    def _pointers(self, intent: Tensor) -> Tensor:
        """(batch, POINTERS, COLOURS). The second keeps off the first one's blob."""
        first, second = (2 * self.point(intent)).chunk(POINTERS, -1)
        first = first.softmax(-1)
        return torch.stack([first, (second - 20 * first.detach()).softmax(-1)], 1)


def _mismatch(pointers: Tensor, marks: Tensor) -> Tensor:
    """Both are (frames, COLOURS). It is low if each frame's own pointer finds the highest marks in it."""
    matches = pointers @ (marks - marks.mean(0)).T
    return -(matches.log_softmax(0) + matches.log_softmax(1)).trace() / (2 * len(marks) + 1e-6)
