"""MJCF, gathered into one document whose files have absolute paths. MuJoCo then parses no XML that was not checked."""

from pathlib import Path
from xml.etree.ElementTree import Element

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE
from handrail.roads.xml_file import read_xml
from handrail.sim.models.assets import find_file
from handrail.sim.models.findings import STOPS, Findings

SIZE_LIMIT, MOST_INCLUDES = 16 * MEGABYTE, 64
FOLDERS = {"mesh": "meshdir", "skin": "meshdir", "hfield": "meshdir", "texture": "texturedir", "model": ""}
"""The compiler's setting that says where each kind of asset lies."""


def gather(root: Element, path: Path, findings: Findings) -> None:
    """A file that is not found keeps the name that it was given."""
    homes: dict[Element, Path] = {}
    _include(root, [path.parent], {path}, homes, findings)
    settings: dict[str, str] = {}
    for compiler in root.iter("compiler"):
        for key in ("assetdir", "meshdir", "texturedir", "strippath"):
            if key in compiler.attrib:
                settings[key] = compiler.attrib.pop(key)
    for asset in (asset for asset in root.findall("asset/*") if asset.tag in FOLDERS):
        folder = settings.get(FOLDERS[asset.tag], settings.get("assetdir", "")) if FOLDERS[asset.tag] else ""
        home = homes.get(asset, path.parent)
        for key, name in [item for item in asset.items() if item[0].startswith("file")]:
            name = Path(name).name if settings.get("strippath") == "true" else name
            if asset.tag == "mesh":
                asset.attrib.setdefault("name", Path(name).stem)
            asset.set(key, str(find_file(name, [path.parent / folder, home / folder, home]) or name))


def _include(
    parent: Element, folders: list[Path], seen: set[Path], homes: dict[Element, Path], findings: Findings
) -> None:
    children = []
    for child in parent:
        homes[child] = folders[-1]
        if child.tag != "include":
            _include(child, folders, seen, homes, findings)
            children.append(child)
            continue
        name = child.get("file", "")
        try:
            if not (path := find_file(name, folders)):
                raise UserError("there is no such file")
            if path in seen or len(seen) > MOST_INCLUDES:
                raise UserError("it is included twice" if path in seen else f"past the limit of {MOST_INCLUDES} files")
            seen.add(path)
            included = read_xml(path, SIZE_LIMIT)
        except UserError as error:
            findings.add(STOPS, f"include {name}", str(error))
        else:
            _include(included, [folders[0], path.parent], seen, homes, findings)
            children += included
    parent[:] = children
