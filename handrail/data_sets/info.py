"""What a LeRobot data set says of itself in `meta/info.json`, and what Handrail adds in `meta/handrail.json`."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from handrail.data_sets import keys
from handrail.data_sets.episode import Layout
from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, read_text, require_format
from handrail.formats.settings import known_keys, parse
from handrail.formats.signals import Signal

VERSIONS = ("v2.1", "v3.0")
TEXT_LIMIT = 64 * MEGABYTE


class Feature(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...]
    """One for each number, or none at all."""

    @property
    def is_vector(self) -> bool:
        """As opposed to a picture, a text or a matrix."""
        return len(self.shape) == 1 and self.dtype.startswith(("float", "int", "uint", "bool"))


class Info(NamedTuple):
    version: str
    robot: str
    fps: float
    episodes: int
    features: dict[str, Feature]
    layout: Layout | None
    """If Handrail wrote it."""
    chunk: int = 1000
    """Episodes in each folder of v2.1."""


def is_data_set(path: Path) -> bool:
    """Whether it is meant to be one, however broken."""
    try:
        return any((path / name).exists() for name in (keys.INFO, keys.HANDRAIL, keys.EPISODES, keys.OLD_EPISODES))
    except OSError:
        return False


def read_info(folder: Path) -> Info:
    path = folder / keys.INFO
    info = parse_object(read_text(path, TEXT_LIMIT), str(path))
    if (version := info.get("codebase_version")) not in VERSIONS:
        raise UserError(f"{path}: codebase_version is {str(version)[:20]!r}. Valid: {', '.join(VERSIONS)}")
    fps, total, features = info.get("fps"), info.get("total_episodes", 0), info.get("features")
    if not isinstance(fps, int | float) or not 0 < fps < 1e6:
        raise UserError(f"{path}: fps must be a number above 0, not {str(fps)[:20]!r}")
    if not is_count(total):
        raise UserError(f"{path}: total_episodes must be a whole number, not {str(total)[:20]!r}")
    if not isinstance(features, dict):
        raise UserError(f"{path}: it lists no features")
    described = {key: _feature(entry, f"{path}: the feature {key[:80]!r}") for key, entry in features.items()}
    robot = str(info.get("robot_type") or "")
    chunk = int(size) if is_count(size := info.get("chunks_size", 0)) and size else 1000
    return Info(version, robot, fps, int(total), described, _layout(folder / keys.HANDRAIL), chunk)


def parse_object(text: str, where: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{where}: not JSON: {error}") from None
    if not isinstance(data, dict):
        raise UserError(f"{where}: not a JSON object")
    return data


def is_count(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < 2**53 and value == math.floor(value)


def _feature(entry: Any, where: str) -> Feature:
    shape = entry.get("shape") if isinstance(entry, dict) else None
    if not isinstance(shape, list) or not all(map(is_count, shape)) or not isinstance(entry.get("dtype"), str):
        raise UserError(f"{where} needs a dtype, and a shape of whole numbers")
    names = entry.get("names")
    # Older data sets put them in a group, such as {"motors": [...]}.
    if isinstance(names, dict) and len(names) == 1:
        (names,) = names.values()
    named = isinstance(names, list) and [len(names)] == shape and all(isinstance(name, str) for name in names)
    return Feature(entry["dtype"], tuple(map(int, shape)), tuple(names) if named else ())


def _layout(path: Path) -> Layout | None:
    if not path.exists():
        return None
    data = parse_object(read_text(path, TEXT_LIMIT), str(path))
    known, of_signal = known_keys(Layout, data), ("signals", "goals", "commands")
    known |= {
        key: [known_keys(Signal, each) for each in data[key]] for key in of_signal if isinstance(data.get(key), list)
    }
    with naming(path):
        require_format(data.get("format"), keys.FORMAT)
        return parse(Layout, known)
