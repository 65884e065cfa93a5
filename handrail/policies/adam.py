"""Adam with gradient clipping."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

STATE = ("step", "exp_avg", "exp_avg_sq")


class Adam:
    """Torch's fused kernel without its optimiser class, whose bookkeeping takes a tenth of a small network's training.

    The state is made at once, as buffers of `owner`, so it is saved and restored with everything else.
    """

    def __init__(self, owner: nn.Module, weights: Iterable[Tensor], max_gradient: float) -> None:
        self._weights, self._max_gradient = list(weights), max_gradient
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self._means, self._squares = ([torch.zeros_like(weight) for weight in self._weights] for _ in range(2))
        for index, state in enumerate(zip(self._steps, self._means, self._squares, strict=True)):
            for name, value in zip(STATE, state, strict=True):
                owner.register_buffer(f"adam_{index}_{name}", value)

    def descend(self, loss: Tensor, rate: Tensor) -> None:
        """One step, on a gradient cut to a length of at most `max_gradient`."""
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._weights)]
        length = torch.cat([gradient.view(-1) for gradient in gradients]).norm()
        with torch.no_grad():
            adam(
                self._weights,
                gradients,
                self._means,
                self._squares,
                max_exp_avg_sqs=[],
                state_steps=self._steps,
                lr=rate,
                grad_scale=(length / self._max_gradient).clamp(min=1),
                fused=True,
                capturable=rate.is_cuda,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )
