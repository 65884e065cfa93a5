"""A function of tensors, recorded once and then replayed as a few kernels."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
import warp as wp
from torch import Tensor

from handrail.sim.fusion import rules
from handrail.sim.fusion.kernel import Clash, Kernel, Unfit
from handrail.sim.fusion.tape import Call, Tape, Unrepeatable, home, tensors_in
from handrail.sim.warp_launch import BoundKernel, start_warp

Result = TypeVar("Result")

FEWEST_CALLS = 3
"""For fewer operations, a kernel is no faster than torch."""
LONGEST_KERNEL = 3000
"""Lines of C. The time to compile grows faster than the length."""


class Fused(Generic[Result]):
    """Does what `work` does, for `count` worlds along the first axis of its tensors.

    `work` must keep its state in tensors that it changes in place, draw only from `generator`, and do the same at every
    call. It is recorded twice to see that it does, and `Unrepeatable` is raised if not. Its state is left as it was.
    Every call returns the same tensors, overwritten. A CUDA graph can capture a call.
    """

    def __init__(self, work: Callable[[], Result], count: int, generator: torch.Generator) -> None:
        tape, again = Tape(work, generator), Tape(work, generator)
        if tape.outline() != again.outline():
            tape = Tape(work, generator)  # The first call may have made constants that the others reuse.
            if tape.outline() != again.outline():
                raise Unrepeatable("it did not do the same twice")
        self._result: Result = tape.result
        device = generator.device
        stages = _stages(tape.calls, count, device)
        sources, addresses = _sources(stages, tape)

        self._table = torch.tensor(addresses, dtype=torch.int64, device=device)
        known = {home(tensor): tensor for call in tape.calls for tensor in (*call.tensors, *call.writes)}
        self._kept_alive = [known[address] for address in addresses]
        self._steps: list[Callable[[], Any]] = []
        for stage in stages:
            if isinstance(stage, Call):
                self._steps.append(_replay(stage))
            else:
                kernel = _compiled(tuple(sources.values()))
                arguments = [wp.from_torch(self._table), list(sources).index(stage)]
                self._steps.append(BoundKernel(kernel, count, arguments, device))

    def __len__(self) -> int:
        """Kernels and operations in one call."""
        return len(self._steps)

    def __call__(self) -> Result:
        with torch.inference_mode():
            for step in self._steps:
                step()
        return self._result


def _stages(calls: Sequence[Call], count: int, device: torch.device) -> list[Kernel | Call]:
    """What torch must do goes ahead of the growing kernel, unless one of the two depends on the other."""
    stages: list[Kernel | Call] = []
    kernel, taken = Kernel(count, device), list[Call]()

    def close() -> None:
        nonlocal kernel, taken
        stages.extend([kernel] if len(taken) >= FEWEST_CALLS else taken)
        kernel, taken = Kernel(count, device), []

    for call in calls:
        if call.opaque or len(kernel) > LONGEST_KERNEL:
            close()
        try:
            if call.opaque:
                raise Unfit
            try:
                rules.add_to(kernel, call)
            except Clash:
                close()
                rules.add_to(kernel, call)
            taken.append(call)
        except (Unfit, Clash):
            if any(map(kernel.writes, call.tensors)) or any(map(kernel.reads, call.writes)):
                close()
            stages.append(call)
    close()
    return stages


def _sources(stages: Sequence[Kernel | Call], tape: Tape) -> tuple[dict[Kernel, str], list[int]]:
    """From the last stage back, so that no kernel stores a passing tensor that nothing reads later."""
    unread = tape.made.keys() - map(home, tensors_in(tape.result))
    sources: dict[Kernel, str] = {}
    addresses: list[int] = []
    for stage in reversed(stages):
        if isinstance(stage, Call):
            unread -= set(map(home, stage.tensors))
        else:
            sources[stage] = stage.source(unread, addresses)
            unread -= set(addresses)
    return sources, addresses


@cache
def _compiled(sources: tuple[str, ...]) -> Any:
    """All in one module, since each costs a second to compile. Warp keeps it on disk."""
    start_warp()
    cases = "\n".join(f"case {number}: {{\n{source}\nbreak;\n}}" for number, source in enumerate(sources))
    snippet = f"switch (stage) {{\n{cases}\n}}"
    name = f"fused_{hashlib.sha256(snippet.encode()).hexdigest()[:12]}"
    if not any(Path(wp.config.kernel_cache_dir).glob(f"*{name}*")):
        print("Compiling the task. This takes a few seconds, once.", file=sys.stderr)

    @wp.func_native(snippet)  # type: ignore[untyped-decorator]
    def run_stage(addresses: wp.array(dtype=wp.int64), stage: int, row: int):  # type: ignore[no-untyped-def, valid-type]
        ...

    def launch(addresses: wp.array(dtype=wp.int64), stage: int):  # type: ignore[no-untyped-def, valid-type]
        run_stage(addresses, stage, wp.tid())

    return wp.kernel(launch, module=wp.Module(name), enable_backward=False)


def _replay(call: Call) -> Callable[[], Any]:
    """Its results must land in the tensors that were recorded, where the next stages look for them."""
    run = partial(call.operation, *call.args, **call.kwargs)
    if call.opaque or call.operation._schema.is_mutable:
        return run
    if into := _with_out(call.operation):
        return partial(into, *call.args, **call.kwargs, out=call.writes[0])

    def run_and_copy() -> None:
        results: list[Tensor] = tensors_in(run())
        for recorded, result in zip(call.writes, results, strict=True):
            recorded.copy_(result)

    return run_and_copy


@cache
def _with_out(operation: Any) -> Any:
    """The form of `operation` that writes into a given tensor, if it has one."""
    packet, wanted = operation.overloadpacket, [(each.name, each.type) for each in operation._schema.arguments]
    for form in (getattr(packet, name) for name in packet.overloads()):
        found = [(each.name, each.type) for each in form._schema.arguments]
        if found[:-1] == wanted and found[-1] == ("out", torch.TensorType.get()):
            return form
    return None
