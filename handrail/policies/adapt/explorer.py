"""A residual with its weights and its exploration noise as inputs: what `real.adapt.explorer` runs."""

import torch
from torch import Tensor, nn

from handrail.formats.metadata import MEMORY
from handrail.formats.signals import Signal, Signals
from handrail.policies.exploration import SmoothNoise
from handrail.policies.export import Exported, whole_model
from handrail.policies.onnx_file import make_portable
from handrail.policies.policy import Policy
from handrail.policies.residual import Residual
from handrail.real.adapt.explorer import DRAWS, WEIGHTS
from handrail.tasks.task import Task


def named_weights(policy: Policy) -> dict[str, Tensor]:
    return {**dict(policy.named_parameters()), "bound": policy.get_buffer("bound")}


def flat_weights(policy: Policy) -> Tensor:
    return torch.cat([weight.detach().flatten() for weight in named_weights(policy).values()])


def unflattened(policy: Policy, flat: Tensor) -> dict[str, Tensor]:
    named = named_weights(policy)
    parts = flat.split([weight.numel() for weight in named.values()])
    return {name: part.reshape(weight.shape) for (name, weight), part in zip(named.items(), parts, strict=True)}


def explorer_content(policy: Residual, task: Task) -> bytes:
    module = _Explorer(policy, task).eval()
    model = whole_model(module, task, {signal.name: torch.ones(2, *signal.shape) for signal in module.inputs})
    make_portable(model)
    return bytes(model.SerializeToString())


class _Noisy(nn.Module):
    def __init__(self, policy: Policy, task: Task) -> None:
        super().__init__()
        self.policy, self.noise = policy, SmoothNoise(1, policy.action_size, policy.feature_size, task.generator)

    def forward(self, signals: Signals) -> tuple[Tensor, Tensor]:
        policy, draws = self.policy, signals[DRAWS].reshape(-1, SmoothNoise.WIDTH, self.policy.action_size)
        features = policy.observe(signals, signals[MEMORY])
        action = policy.network(features) + policy.log_std.exp() * self.noise.at(features, draws)
        return policy.command(action, signals, features, signals[MEMORY])


class _Explorer(Exported):
    policy: Residual

    def __init__(self, policy: Residual, task: Task) -> None:
        super().__init__(policy, task)
        self.noisy, sizes = _Noisy(policy, task), (len(flat_weights(policy)), SmoothNoise.WIDTH * policy.action_size)
        self.inputs += (Signal(WEIGHTS, sizes[:1]), Signal(DRAWS, sizes[1:]))

    def decide(self, signals: Signals) -> tuple[Tensor, Tensor]:
        weights = {f"policy.{name}": value for name, value in unflattened(self.policy, signals[WEIGHTS][0]).items()}
        return torch.func.functional_call(self.noisy, weights, (signals,))
