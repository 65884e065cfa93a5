"""A ROS 2 bag as one run of messages: a folder or a lone file, split, compressed or cut off.

The files say all that is needed, so metadata.yaml is not read: a recorder that died has not written it.
"""

import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

import zstandard
from mcap.writer import MCAP0_MAGIC

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE
from handrail.real.recordings import bag_sqlite
from handrail.real.recordings.bag_mcap import McapStorage
from handrail.real.recordings.storage import Message, Storage, Topic

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAGICS = (MCAP0_MAGIC, bag_sqlite.MAGIC, ZSTD_MAGIC)
SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
UNPACKED_LIMIT = 16 * 1024 * MEGABYTE
"""A file that was compressed as a whole is unpacked into a temporary folder."""
SPARE = 256 * MEGABYTE
"""What stays free on that folder's disk."""
REPORT_EVERY = 4096


class Bag:
    """`topics` and `notes` are complete when `messages` has run to its end."""

    def __init__(self, path: Path) -> None:
        self._files = _files(path) if path.is_dir() else [path]
        self.topics: set[Topic] = set()
        self.notes: list[str] = []

    def messages(self, names: Collection[str], advance: Callable[[float], None]) -> Iterator[Message]:
        """Those of the topics `names`."""
        sizes = [path.stat().st_size for path in self._files]
        for place, path in enumerate(self._files):
            with tempfile.TemporaryDirectory(prefix="handrail-") as scratch:
                if (storage := _storage(path, names, Path(scratch))) is None:
                    self.notes.append(f"{path.name} is left out: it is empty, or neither MCAP nor SQLite.")
                    continue
                for count, message in enumerate(storage.messages()):
                    if count % REPORT_EVERY == 0:
                        advance((sum(sizes[:place]) + storage.share_read * sizes[place]) / sum(sizes))
                    if message[0].name in names:
                        yield message
            self.topics |= storage.topics
            if storage.damaged:
                self.notes.append(f"{path.name} is damaged. Reading went on at the next sound chunk.")
            if storage.cut:
                self.notes.append(f"{path.name} is cut off or damaged at its end, and was read as far as it goes.")


def _files(folder: Path) -> list[Path]:
    """In the recorder's order, in which 10 follows 9. Playing a compressed bag leaves an unpacked copy beside it."""
    names = {path.name for path in folder.iterdir() if path.name.endswith(SUFFIXES) and path.is_file()}
    names -= {name for name in names if name.startswith(".")} | {f"{name}.zstd" for name in names}
    if not names:
        raise UserError(f"a folder, but no ROS 2 bag: it has no file that ends in {', '.join(SUFFIXES)}")
    if len({re.sub(r"_\d+$", "", name.removesuffix(".zstd").rpartition(".")[0]) for name in names}) > 1:
        raise UserError(f"it holds more than one recording. Name one of {', '.join(sorted(names))[:500]}")
    return [folder / name for name in sorted(names, key=lambda name: (len(name.removesuffix(".zstd")), name))]


def _storage(path: Path, names: Collection[str], scratch: Path) -> Storage | None:
    if _head(path).startswith(ZSTD_MAGIC):
        path = _unpacked(path, scratch / "unpacked")
    if _head(path).startswith(MCAP0_MAGIC):
        return McapStorage(path)
    return bag_sqlite.SqliteStorage(path, names, scratch) if _head(path) == bag_sqlite.MAGIC else None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(bag_sqlite.MAGIC))


def _unpacked(path: Path, target: Path) -> Path:
    """As far as it goes. Whoever reads the result finds that its end is missing."""
    room = min(UNPACKED_LIMIT, shutil.disk_usage(target.parent).free - SPARE)
    with path.open("rb") as source, target.open("wb") as file, suppress(zstandard.ZstdError):
        reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
        while block := reader.read(MEGABYTE // 8):
            if file.tell() + len(block) > room:
                raise UserError(
                    f"{path.name} unpacks to more than {max(room, 0) // MEGABYTE:,} MB, which is the limit or all the "
                    "room in the temporary folder. Unpack it with `zstd -d`"
                )
            file.write(block)
    return target
