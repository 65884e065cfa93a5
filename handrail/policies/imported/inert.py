"""Reading the numbers in a pickle without running it.

A pickle runs code by naming functions and calling them. Here no name is looked up: each stands for a record of what it
would have been called with. Arrays and tensors are then put together from the bytes in those records.
"""

import io
import pickle
import zipfile
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array

MALFORMED = (
    *(pickle.UnpicklingError, zipfile.BadZipFile, EOFError, LookupError, AttributeError, TypeError, ValueError),
    *(RuntimeError, MemoryError, OverflowError, zlib.error),
)
"""What a file that is damaged, or of another kind, may raise."""


class Record(dict[Any, Any]):
    """In place of an object. It is a dictionary since some objects are."""

    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Record]:
        return type("Record", (Record,), {"name": name})

    def persistent_load(self, key: Any) -> Any:
        return key


def read(content: bytes) -> Any:
    return _Reader(io.BytesIO(content)).load()


def array(record: Record) -> Array:
    """Of numpy's floats, in either of the ways that numpy pickles them."""
    if record.name == "_frombuffer":
        content, kind, shape = record.arguments[:3]
    else:
        _, shape, kind, _, content = record.state
    return np.frombuffer(content, {"f4": "<f4", "f8": "<f8"}[kind.arguments[0]]).reshape(shape)


def tensors(archive: zipfile.ZipFile) -> dict[str, Tensor]:
    """A state dictionary that `torch.save` wrote, in float32."""
    (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
    found = {}
    for name, record in read(archive.read(index)).items():
        (_, kind, key, *_), offset, shape, strides = record.arguments[:4]
        content = archive.read(f"{index.removesuffix('.pkl')}/{key}")
        values = np.frombuffer(content, {"FloatStorage": "<f4", "DoubleStorage": "<f8"}[kind.name]).astype(np.float32)
        found[str(name)] = torch.from_numpy(values).as_strided(shape, strides, offset)
        if found[name].numel() > len(values):
            raise ValueError(f"{name} is larger than its storage")
    return found
