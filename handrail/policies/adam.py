"""Adam with gradient clipping."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from handrail.policies import ranks

STATE = ("step", "exp_avg", "exp_avg_sq")


class Adam:
    """Torch's fused kernel without its optimiser class, whose bookkeeping takes a tenth of a small network's training.

    The state is made at once, as buffers of `owner`, so it is saved and restored with everything else.
    """

    def __init__(self, owner: nn.Module, weights: Iterable[Tensor], max_gradient: float) -> None:
        self._weights, self._max_gradient = [weight for weight in weights if weight.requires_grad], max_gradient
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self._means, self._squares = ([torch.zeros_like(weight) for weight in self._weights] for _ in range(2))
        for index, state in enumerate(zip(self._steps, self._means, self._squares, strict=True)):
            for name, value in zip(STATE, state, strict=True):
                owner.register_buffer(f"adam_{index}_{name}", value)

    def descend(self, loss: Tensor, rate: Tensor) -> None:
        self.follow(torch.autograd.grad(loss, self._weights, materialize_grads=True), rate)

    def follow(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        """One step, on the mean gradient of all ranks, cut to a length of at most `max_gradient`."""
        # The kernel scales gradients in place, and autograd may give two weights the same tensor. So it gets a copy.
        flat = ranks.mean(torch.cat([gradient.flatten() for gradient in gradients]))
        parts = flat.split([weight.numel() for weight in self._weights])
        with torch.no_grad():
            adam(
                self._weights,
                [part.view_as(weight) for part, weight in zip(parts, self._weights, strict=True)],
                self._means,
                self._squares,
                max_exp_avg_sqs=[],
                state_steps=self._steps,
                lr=rate,
                grad_scale=(flat.norm() / self._max_gradient).clamp(min=1),
                fused=True,
                capturable=rate.is_cuda,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )
