"""Reading users' files within a size limit, and writing files that are either whole or absent."""

import codecs
import os
import re
from pathlib import Path

from handrail.formats.errors import UserError

MEGABYTE = 1 << 20


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so the read is bounded as well.
            too_large = os.fstat(file.fileno()).st_size > limit
            data = b"" if too_large else file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    if too_large or len(data) > limit:
        raise UserError(f"{path}: larger than the limit of {limit // MEGABYTE} MB")
    return data


def read_text(path: Path, limit: int) -> str:
    return decode_text(read_bytes(path, limit), str(path))


def decode_text(data: bytes, source: str) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with plain spaces and line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise UserError(f"{source}: not a text file. Save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves the old file whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None


def require_format(found: object, newest: int) -> None:
    """Refuse a stored format that this release does not know."""
    plain = isinstance(found, int | float | str)
    # Other programs write 1 back as 1.0, which our YAML and spec readers hand over as text.
    if not plain or re.sub(r"\.0+$", "", str(found)) not in {str(known) for known in range(1, newest + 1)}:
        shown = repr(found)[:20] if plain else "of another kind"
        raise UserError(f"format {shown} is unknown; this Handrail reads up to format {newest}. Upgrade Handrail")
