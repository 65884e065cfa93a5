"""One training run in the several processes, or ranks, that `torchrun` starts.

Inside an iteration the ranks pool tensors where they are, with no read back to the host. Between iterations they
exchange messages, on the CPU. Outside `joined` there is one rank, and each function hands back what it was given.
"""

import gc
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed import PrefixStore  # type: ignore[attr-defined, unused-ignore]
from torch.distributed.rendezvous import rendezvous

from handrail.formats.errors import RunError, UserError
from handrail.tasks.devices import choose_device

Value = TypeVar("Value")


class Lost(RunError):
    """Another rank has died, or cannot be reached."""


@dataclass
class _Team:
    launcher: int
    """The process id of torchrun."""
    gpus: Any = None
    """The NCCL group, on CUDA."""
    in_step: bool = True
    """Whether every rank will come to the next exchange of messages."""
    failure: Exception | None = None
    """The error that all have been told of."""


_team: _Team | None = None
_meetings = itertools.count()


def index() -> int:
    return dist.get_rank() if _team else 0


def count() -> int:
    return dist.get_world_size() if _team else 1


def total(value: Tensor) -> Tensor:
    """The sum over all ranks."""
    if not _team:
        return value
    value = value.clone()
    if value.is_cuda:
        dist.all_reduce(value, group=_team.gpus)
    else:
        _send(dist.all_reduce, value)
    return value


def mean(value: Tensor) -> Tensor:
    return total(value) / count() if _team else value


@contextmanager
def pooling() -> Iterator[None]:
    """Around the calls of `total` and `mean`. The others wait in those, so a rank that fails here can only leave."""
    try:
        yield
    except BaseException:
        if _team:
            _team.in_step = False
        raise


def exchange(message: Value) -> list[Value]:
    """Every rank's small `message`, in order. A rank that has failed sends its error instead, and all raise that."""
    if not _team:
        return [message]
    messages: list[Any] = [None] * count()
    _send(dist.all_gather_object, messages, message)
    for rank, found in enumerate(messages):
        if isinstance(found, Exception):
            _team.failure = type(found)(f"rank {rank}: {found}") if rank else found
            raise _team.failure
    return messages


def meet() -> None:
    """Go on only once every rank has come this far without an error."""
    exchange(None)


def from_first(make: Callable[[], Value]) -> Value:
    """What `make` gives on the first rank. The others do not call it."""
    parcel: list[Any] = [None if index() else make()]
    if _team:
        meet()
        _send(dist.broadcast_object_list, parcel, 0)
    return parcel[0]


def to_first(value: Value) -> list[Value]:
    """Every rank's `value` on the first rank, and nothing on the others."""
    if not _team:
        return [value]
    values: list[Any] = [] if index() else [None] * count()
    meet()
    _send(dist.gather_object, value, values or None, 0)
    return values


@torch.no_grad()
def equalise(weights: Sequence[Tensor]) -> None:
    """Give every rank the first one's `weights`."""
    if count() > 1:
        for own, first in zip(weights, from_first(lambda: [weight.cpu() for weight in weights]), strict=True):
            own.copy_(first)


def orphaned() -> bool:
    """Whether torchrun was killed. Its ranks outlive it, and would keep the run's folder locked."""
    return _team is not None and os.getppid() != _team.launcher


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """This rank's device. An error of one rank ends the block for all, and is raised once on each machine."""
    global _team
    if "TORCHELASTIC_RUN_ID" not in os.environ or dist.is_initialized():
        yield choose_device(device_name)
        return
    team = _Team(os.getppid())
    _connect()
    _team = team
    try:
        device = own_device(device_name)
        if len(set(exchange(device.type))) > 1:
            raise UserError(f"--device {device_name}: some ranks have a GPU and some have none. Use --device cpu")
        if device.type == "cuda":
            torch.cuda.set_device(device)
            team.gpus = dist.new_group(backend="nccl")
        yield device
        with suppress(Lost):  # The work is done.
            meet()
    except (UserError, RunError) as error:
        if team.in_step and not team.failure:
            with suppress(UserError, RunError):
                exchange((UserError if isinstance(error, UserError) else RunError)(str(error)))
        team.in_step = False
        if team.failure and int(os.environ["LOCAL_RANK"]):
            raise SystemExit(2 if isinstance(team.failure, UserError) else 1) from None
        raise team.failure or error from None
    except BaseException:
        team.in_step = False
        raise
    finally:
        _team = None
        # NCCL does not close while a peer is missing or a CUDA graph holds it, as an error's traceback may.
        if team.gpus:
            gc.collect()
        if team.in_step or not team.gpus:
            dist.destroy_process_group()


def _connect() -> None:
    try:
        store, rank, size = next(rendezvous("env://"))
        # The store is torchrun's, and still holds the addresses from before a restart.
        meeting = f"handrail/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_meetings)}"
        dist.init_process_group("gloo", store=PrefixStore(meeting, store), rank=rank, world_size=size)
    except (RuntimeError, ValueError) as error:
        raise RunError(f"the ranks cannot reach each other: {str(error).splitlines()[0]}") from None


def own_device(name: str) -> torch.device:
    device, here, gpus = choose_device(name), int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
    if device.type == "cpu" or here == 1:
        return device
    if ":" in name:
        raise UserError(f"--device {name}: each rank needs a GPU of its own. Choose them with CUDA_VISIBLE_DEVICES")
    if here > gpus:
        raise UserError(f"--nproc-per-node {here}: each rank needs a GPU, and there are {gpus}. Or use --device cpu")
    return torch.device("cuda", int(os.environ["LOCAL_RANK"]))


def _send(collective: Callable[..., object], *arguments: object) -> None:
    assert _team
    try:
        collective(*arguments)
    except RuntimeError:
        _team.in_step = False
        raise Lost(f"rank {index()} has lost another rank. --resume goes on from the last checkpoint") from None
