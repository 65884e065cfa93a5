"""A foreign network in a TorchScript file. Loading and running one runs the code that is in it."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.policies.imported.onnx_source import cause_of
from handrail.policies.onnx_file import OPSET

RESETS = ("reset", "reset_memory")
"""What Isaac Lab and legged_gym call the method that clears a recurrent state."""
PUBLIC_FORMS = {torch.ops.aten._convolution.default: lambda *operands: torch.convolution(*operands[:9])}
"""A traced module holds a private form of the convolution, which the exporter does not know."""


class TorchScriptSource:
    """A recurrent state is whatever buffers a call changes. That is where legged_gym and Isaac Lab keep theirs."""

    def __init__(self, content: bytes) -> None:
        self.metadata: Mapping[str, str] = {}
        self._content, self._width = content, 0
        arguments = self._fresh().forward.schema.arguments[1:]
        if len(names := [argument.name for argument in arguments if not argument.has_default_value()]) != 1:
            raise UserError(f"its forward takes {', '.join(names) or 'nothing'}. It must take the observation alone")

    def sizes(self, offered: int) -> tuple[int | None, int | None]:
        """The file states no width, so the one offered is tried, and then those of its layers."""
        layers = [weight.shape[1] for weight in self._fresh().parameters() if weight.dim() == 2]
        causes = []
        for width in dict.fromkeys([offered, *layers]):
            try:
                self._width = width
                return width, len(self.episode()(np.zeros(width)))
            except UserError as error:
                causes.append(error)
        if not layers or offered == layers[0]:
            raise causes[0]
        return None, None

    def episode(self) -> Callable[[Array], Array]:
        module = self._fresh()

        def step(observation: Array) -> Array:
            with _plainly("torch cannot run the network"):
                return _actions(module(torch.tensor(observation[None], dtype=torch.float32))).numpy().ravel().copy()

        return step

    def as_onnx(self) -> onnx.ModelProto:
        """The operations of one call are recorded, with the states passed in and out, and that record is exported."""
        from torch.fx.experimental.proxy_tensor import make_fx

        module, states = self._fresh(), self._states()
        holders = [
            (dict(module.named_modules())[at], name) for at, _, name in (each.rpartition(".") for each in states)
        ]

        def call(observation: Tensor, *before: Tensor) -> tuple[Tensor, ...]:
            for (holder, name), value in zip(holders, before, strict=True):
                setattr(holder, name, value.clone())
            actions = _actions(module(observation))
            return actions, *(getattr(holder, name).clone() for holder, name in holders)

        example = (torch.zeros(1, self._width), *states.values())
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with _plainly("torch cannot write the network as ONNX, so export it as ONNX where it was trained"):
            record = make_fx(call, decomposition_table=PUBLIC_FORMS)(*example)
            program = torch.onnx.export(record.eval(), example, opset_version=OPSET, verbose=False)
            if program is None:
                raise RuntimeError("it produced no model")
        return program.model_proto

    def _states(self) -> dict[str, Tensor]:
        """By name, as they are after a reset."""
        module = self._fresh()
        before = {name: value.clone() for name, value in module.named_buffers()}
        with _plainly("torch cannot run the network"):
            for observation in torch.randn(3, 1, self._width, generator=torch.Generator().manual_seed(0)):
                module(observation)
        states = {name: before[name] for name, value in module.named_buffers() if not value.equal(before[name])}
        if odd := [name for name, value in states.items() if value.dtype != torch.float32 or value.any()]:
            raise UserError(f"it keeps a state in {', '.join(odd)}, which must be float32 and zero after a reset")
        return states

    def _fresh(self) -> Any:
        with _plainly("torch cannot load it as TorchScript with a forward method"):
            module = torch.jit.load(io.BytesIO(self._content), map_location="cpu").eval()
            for weight in module.parameters():
                weight.requires_grad_(False)
            for name in RESETS:
                if hasattr(module, name) and len(getattr(module, name).schema.arguments) == 1:
                    getattr(module, name)()
            if not hasattr(module.forward, "schema"):
                raise RuntimeError("it has none")
        return module


def _actions(result: Any) -> Tensor:
    """Of several results, the first."""
    actions = result[0] if isinstance(result, tuple | list) else result
    if not isinstance(actions, Tensor):
        raise TypeError(f"it returns a {type(actions).__name__}, not a tensor of actions")
    return actions


@contextmanager
def _plainly(failure: str) -> Iterator[None]:
    """With no fused kernels, which ONNX lacks, and none of torch's warnings that TorchScript is old."""
    mkldnn: Any = torch.backends.mkldnn
    enabled, mkldnn.enabled = mkldnn.enabled, False
    unfused = torch.jit.optimized_execution(False)  # type: ignore[attr-defined]
    try:
        with warnings.catch_warnings(), torch.no_grad(), unfused:
            warnings.simplefilter("ignore")
            yield
    except Exception as error:  # The file's own code can raise anything.
        raise UserError(f"{failure} ({cause_of(error.__cause__ or error)})") from None
    finally:
        mkldnn.enabled = enabled
