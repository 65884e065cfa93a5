"""Finding the files that a model names. Only the local disk is searched."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE
from handrail.roads.xml_file import read_xml


def find_file(name: str, folders: list[Path]) -> Path | None:
    """`name` is a path from one of `folders`, or a `package://` or `file://` address."""
    name = name.strip().replace("\\", "/")
    scheme, _, rest = name.partition("://")
    if scheme in ("package", "model"):
        package, _, inside = rest.lstrip("/").partition("/")
        places = (root / inside for root in _package_roots(package, folders[0]))
    else:
        spellings = (rest, unquote(rest)) if scheme == "file" else (name,)
        places = (folder / spelling for folder in folders for spelling in spellings)
    return next((place.resolve() for place in places if os.path.isfile(place)), None)  # noqa: PTH113 (never raises)


def _package_roots(package: str, start: Path) -> Iterator[Path]:
    """The model's own package comes first, since an installed one may be of another version."""
    upwards = (start, *start.parents)
    yield from (folder for folder in upwards if folder.name == package or _package_name(folder) == package)
    yield from (folder / package for folder in upwards)
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        yield Path(prefix, "share", package)
    for entry in map(Path, filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep))):
        yield entry / package
        manifests = (found for depth in range(3) for found in sorted(entry.glob("*/" * depth + "package.xml")))
        yield from (manifest.parent for manifest in manifests if _package_name(manifest.parent) == package)
    # A description that was copied out of its package usually keeps the meshes beside it.
    yield from upwards[:2]


def _package_name(folder: Path) -> str | None:
    try:
        return read_xml(folder / "package.xml", MEGABYTE).findtext("name", "").strip()
    except UserError:
        return None
