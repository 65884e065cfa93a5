"""Recording what a function asks of torch, without leaving a trace of having called it."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
Arguments = ParamSpec("Arguments")

WAYS_OUT = {"numpy", "tolist", "__array__", "__dlpack__", "data_ptr"}
"""By these, numbers leave torch unseen."""
NO_WORK = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty}
UNMARKED_VIEWS = {aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes}


class Unrepeatable(Exception):
    """The function may not do the same at every call."""


class Call(NamedTuple):
    operation: Any
    """One of torch's, or a function that is kept `whole`."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    writes: list[Tensor]

    @property
    def tensors(self) -> list[Tensor]:
        return tensors_in((self.args, self.kwargs))

    @property
    def opaque(self) -> bool:
        return not isinstance(self.operation, torch._ops.OpOverload)


def tensors_in(nest: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nest) if isinstance(leaf, Tensor)]


def home(tensor: Tensor) -> int:
    """The address of its storage, which its views share."""
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage().data_ptr()


_recording: ContextVar["Tape | None"] = ContextVar("recording", default=None)


def whole(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Marks work that torch cannot see, such as a simulator's. A tape notes the call, and makes it at each replay."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        if tape := _recording.get():
            tape.calls.append(Call(function, args, kwargs, []))
        else:
            function(*args, **kwargs)

    return call


class Tape(TorchDispatchMode):
    """The `calls` that `work` made. They keep their tensors alive, so no two have the same `home` by accident."""

    def __init__(self, work: Callable[[], Any], generator: torch.Generator) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.made: dict[int, Tensor] = {}
        """The tensors that `work` made, by their home. All others were there before: they are its state."""
        self._originals: list[tuple[Tensor, Tensor]] = []
        random_state, token = generator.get_state(), _recording.set(self)
        try:
            with _Doorman(), self:
                self.result = work()
        finally:
            _recording.reset(token)
            generator.set_state(random_state)
            for state, original in reversed(self._originals):
                state.copy_(original)

    def outline(self) -> list[Any]:
        """Equal for two tapes that do the same to the same state."""
        numbers = {address: number for number, address in enumerate(self.made)}

        def place(tensor: Tensor) -> Any:
            return numbers.get(home(tensor), home(tensor)), tensor.storage_offset(), *tensor.shape, *tensor.stride()

        calls = [call._replace(kwargs={**call.kwargs, "generator": None}) for call in self.calls]
        leaves = tree_leaves(tree_map_only(Tensor, place, (calls, self.result)))
        return ["NaN" if isinstance(leaf, float) and math.isnan(leaf) else leaf for leaf in leaves]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or torch would import its own compiler, which takes seconds.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, packet = kwargs or {}, operation.overloadpacket
        if operation._can_decompose():  # Under `inference_mode` these arrive whole, and may hide a read or a view.
            with self:
                return operation.decompose(*args, **kwargs)
        if _reads_values(operation, args):
            raise Unrepeatable(f"{packet.__name__} depends on a tensor's values")
        if packet is aten._foreach_copy_:
            for pair in zip(*args[:2], strict=True):
                self.__torch_dispatch__(aten.copy_.default, types, pair)
            return None
        if packet is aten.lift_fresh and not args[0].dim():
            return self.__torch_dispatch__(aten.scalar_tensor.default, types, (args[0].item(),), _kind(args[0]))
        if operation.is_view or packet in UNMARKED_VIEWS or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)

        given = dict(zip((each.name for each in operation._schema.arguments), args, strict=False)) | kwargs
        aliased = [each for each in operation._schema.arguments if each.alias_info]
        changed = tensors_in([given.get(each.name) for each in aliased if each.alias_info.is_write])
        self._originals += [(state.detach(), state.clone()) for state in changed if home(state) not in self.made]
        result = operation(*args, **kwargs)
        if not changed:
            self.made |= {home(tensor): tensor for tensor in tensors_in(result)}
        writes = changed or tensors_in(result)
        if packet not in NO_WORK and any(tensor.numel() for tensor in writes):
            # Detached, since a tensor's own shape may yet be changed in place.
            self.calls.append(Call(operation, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, writes))))
        return result


def _kind(tensor: Tensor) -> dict[str, Any]:
    return {"dtype": tensor.dtype, "device": tensor.device}


def _reads_values(operation: Any, args: Any) -> bool:
    if operation is aten.index.Tensor:
        return any(index.dtype in (torch.bool, torch.uint8) for index in tensors_in(args[1]))
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags))


class _Doorman(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := getattr(function, "__name__", "")) in WAYS_OUT:
            raise Unrepeatable(f"{name} takes numbers out of torch")
        if name == "tensor_split" and any(places.dim() for places in tensors_in((args[1:], kwargs))):
            raise Unrepeatable(f"{name} depends on a tensor's values")
        if name == "__setitem__" and isinstance(args[2], int | float) and not tensors_in(args[1]):
            # Torch would keep the number on the host, where a GPU's kernel cannot read it.
            args = (*args[:2], torch.scalar_tensor(args[2], **_kind(args[0])))
        return function(*args, **(kwargs or {}))
