"""The foreign network: which kind of file holds it, and what the rest of the import asks of it."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

import onnx

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, read_bytes
from handrail.policies.imported.onnx_source import OnnxSource

SIZE_LIMIT = 256 * MEGABYTE
CHECKPOINT = (
    "a checkpoint or other pickle, which is never loaded. Export the policy as ONNX or TorchScript: the play.py of "
    "legged_gym and of Isaac Lab writes it to a folder named `exported`, and mjlab writes an .onnx beside the run"
)


class Source(Protocol):
    metadata: Mapping[str, str]

    def sizes(self, offered: int) -> tuple[int | None, int | None]:
        """How many numbers it takes and gives, as far as that can be told when it is `offered` so many."""

    def episode(self) -> Callable[[Array], Array]:
        """The network as its maker runs it, just reset: from an observation (width,) to the actions (joints,)."""

    def as_onnx(self) -> onnx.ModelProto:
        """For one robot, after `sizes`. Inputs: the observation, then the states. Outputs: the actions, then those."""


def load_source(path: Path) -> tuple[Source, str]:
    """The network, and the file's SHA-256. The content tells the kind, not the suffix."""
    content = read_bytes(path, SIZE_LIMIT)
    with naming(path):
        return _source(content, path.parent), hashlib.sha256(content).hexdigest()


def open_archive(content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > SIZE_LIMIT:
        raise UserError(f"unpacked, it is larger than the limit of {SIZE_LIMIT // MEGABYTE} MB")
    return archive


def _source(content: bytes, folder: Path) -> Source:
    if content.startswith(b"\x80"):
        raise UserError(CHECKPOINT)
    if content.startswith(b"version https://git-lfs"):
        raise UserError("only Git LFS's pointer to the file. `git lfs pull` fetches the file itself")
    if not content.startswith(b"PK"):
        return OnnxSource(content, folder, SIZE_LIMIT)
    try:
        members = open_archive(content).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UserError("cut off or damaged: it begins as TorchScript does, but is no whole archive") from None
    if not any(member.filename.endswith("/constants.pkl") for member in members):
        raise UserError(CHECKPOINT)

    from handrail.policies.imported.torchscript import TorchScriptSource

    return TorchScriptSource(content)
