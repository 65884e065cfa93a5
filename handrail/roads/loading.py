"""Scenes from the files and folders that a user names. A file's content says which reader it goes to."""

import os
import stat
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from handrail.formats.errors import UserError
from handrail.roads.carla_routes import read_routes
from handrail.roads.commonroad import read_commonroad
from handrail.roads.opendrive import read_opendrive
from handrail.roads.scenario_file import is_scenario_file, read_scenarios
from handrail.roads.scene import Scene
from handrail.roads.town import scene_on
from handrail.roads.xml_file import inside, read_xml, root_tag

Format = Literal["commonroad", "opendrive", "carla_routes", "scenario"]
ROOT_TAGS: dict[str | None, Format] = {"commonRoad": "commonroad", "OpenDRIVE": "opendrive", "routes": "carla_routes"}
XML_SUFFIXES, YAML_SUFFIXES = (".xml", ".xodr"), (".yaml", ".yml")
VALID = "CommonRoad (.xml), OpenDRIVE (.xodr), CARLA routes (.xml), a scenario of your own (.yaml)"


class Refused(NamedTuple):
    """A file, or one drive in it, that cannot be driven. It counts as failed."""

    name: str
    reason: str


def load_scenes(paths: Sequence[Path], maps: Path | None = None, seed: int = 0) -> list[Scene | Refused]:
    """In the order of `paths`, and by name within a folder and the folders under it.

    `maps` holds the maps that route and scenario files name. `seed` places the traffic where a file has none.
    """
    require_maps(maps)
    files = {os.path.realpath(file): file for path in paths for file in _files(Path(path))}.values()
    stems = Counter(file.stem for file in files)
    found: list[Scene | Refused] = []
    for file in files:
        try:
            scenes = read_scenes(file, maps, seed)
        except UserError as error:
            scenes = [Refused(file.stem, str(error))]
        except Exception as error:  # A fault of ours must not cost the user the rest of a long run.
            scenes = [Refused(file.stem, f"{file}: Handrail's reader failed, please report it: {error!r}")]
        found += [_in_folder(scene, file.parent) for scene in scenes] if stems[file.stem] > 1 else scenes
    return found


def read_scenes(path: Path, maps: Path | None = None, seed: int = 0) -> list[Scene | Refused]:
    """The drives of one file. If the file as a whole is broken, a `UserError`."""
    found: Sequence[Scene | tuple[str, str]]
    match known_format(path):
        case "commonroad":
            if not (found := read_commonroad(path).scenes):
                raise UserError(f"{path}: <commonRoad> has no <planningProblem>, so there is no drive to make")
        case "opendrive":
            road_map = read_opendrive(path)
            with inside(path):
                found = [scene_on(road_map, seed)]
        case "carla_routes":
            found = read_routes(path, maps, seed)
        case "scenario":
            found = read_scenarios(path, maps)
    return [scene if isinstance(scene, Scene) else Refused(*scene) for scene in found]


def format_of(path: Path) -> Format | None:
    """None for anything else. Only the file's beginning is read, or a small YAML file."""
    if _kind(path) != stat.S_IFREG:
        return None
    if path.suffix.lower() in YAML_SUFFIXES and is_scenario_file(path):
        return "scenario"
    return ROOT_TAGS.get(root_tag(path))


def looks_like_roads(path: Path) -> bool:
    """Whether it is a scenario or a map, however broken, or a folder that holds one."""
    if _kind(path) != stat.S_IFDIR:
        return _is_meant(path)
    return any(_is_meant(Path(folder, name)) for folder, _, names in os.walk(path) for name in names)


def known_format(path: Path) -> Format:
    if found := format_of(path):
        return found
    if path.suffix.lower() in XML_SUFFIXES or root_tag(path):
        tag = read_xml(path).tag
        if tag in ROOT_TAGS:
            return ROOT_TAGS[tag]
        raise UserError(f"{path}: the root element <{tag[:40]}> is not that of a scenario or map. Valid: {VALID}")
    if path.suffix.lower() in YAML_SUFFIXES or is_scenario_file(path):
        return "scenario"
    raise UserError(f"{path}: not a scenario or map. Valid: {VALID}")


def require_maps(maps: Path | None) -> None:
    if maps is not None and _kind(maps) != stat.S_IFDIR:
        raise UserError(f"--maps {maps}: not a folder. Give the folder that holds the maps, such as Town01.xodr")


def _files(path: Path) -> list[Path]:
    if _kind(path) == stat.S_IFREG:
        return [path]
    if _kind(path) != stat.S_IFDIR:
        raise UserError(f"{path}: no such file or folder")

    def unreadable(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read: {error.strerror}")

    found = []
    for folder, folders, names in os.walk(path, onerror=unreadable):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [file for name in names if not name.startswith(".") and _is_meant(file := Path(folder, name))]
    if not found:
        raise UserError(f"{path}: this folder holds no scenario or map. Valid: {VALID}")
    return sorted(found)


def _is_meant(path: Path) -> bool:
    """Every XML file is, so that one which is damaged past recognition still counts as failed."""
    return _kind(path) in (stat.S_IFREG, None) and (path.suffix.lower() in XML_SUFFIXES or format_of(path) is not None)


def _kind(path: Path) -> int | None:
    """Such as `stat.S_IFDIR`, or None if nothing is there. `Path.is_dir` would raise for a name that is too long."""
    try:
        return stat.S_IFMT(path.stat().st_mode)
    except (OSError, ValueError):
        return None


def _in_folder(scene: Scene | Refused, folder: Path) -> Scene | Refused:
    name = (folder / scene.name).as_posix()
    return replace(scene, name=name) if isinstance(scene, Scene) else scene._replace(name=name)
