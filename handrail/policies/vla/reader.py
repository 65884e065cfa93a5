"""From a backbone's tokens to one vector: where the things are that the sentence names."""

import torch
from torch import Tensor, nn

from handrail.policies.vla.backbones import Backbone
from handrail.tasks.networks import mlp

INTENT, WIDTH, POINTS, TRAITS = 24, 48, 8, 6


class Reader(nn.Module):
    """The sentence modulates each patch (FiLM), and attention pools the patches to keypoints.

    A keypoint is a place in its picture, with a few traits of what is there. They tell where in a patch it lies.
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
        line = torch.linspace(-2, 2, backbone.grid, device=generator.device)
        self.places = nn.Buffer(torch.cartesian_prod(line, line), persistent=False)
        self.size = cameras * POINTS * (2 + TRAITS) + INTENT + state_size

    def forward(self, patches: Tensor, sentence: Tensor, state: Tensor) -> Tensor:
        intent = self.intent(sentence).tanh()
        scale, shift = self.modulation(intent)[:, None].chunk(2, -1)
        hidden = torch.addcmul(shift, self.embed(patches), 1 + scale).relu().unflatten(1, (-1, len(self.places)))
        weights = self.attend(hidden).mT.softmax(-1)
        # Pooling first is the same as pooling each patch's traits, and far cheaper.
        traits = ((weights @ hidden)[..., None, :] * self.traits).sum(-1)
        return torch.cat([(weights @ self.places).flatten(1), traits.flatten(1), intent, state], -1)
