"""From an OpenDRIVE file to SUMO's net, by netconvert.

Shapes, links and right of way are netconvert's. It reads other limits, signs and lights from a file than we do, and
SUMO's drivers must keep the rules by which the ego is judged, so a second run puts ours in their place.
"""

import shutil
import subprocess
import tempfile
import weakref
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from handrail.formats.errors import UserError
from handrail.roads.opendrive import OpenDriveMap
from handrail.roads.opendrive.road import keeps_left
from handrail.roads.road_map import Rule, StopLine
from handrail.sim.sumo.matching import NOWHERE
from handrail.sim.sumo.net import Net
from handrail.sim.sumo.package import package
from handrail.sim.sumo.plain_roads import is_left_handed, plain_roads

NO_LIMIT = 70.0
"""m/s on every lane, so that netconvert writes a lower speed only for a turn. `limits.py` has the real ones."""
AT_THE_END = 15.0
"""m from its edge's end within which a stop line belongs to the junction there. Any other gets a node of its own."""
LEAST_SHARE = 0.9
"""Of our lanes' length that the net must have too."""
LONGEST_RUN = 300
"""s"""
OPTIONS = (
    *("--opendrive-files", "map.xodr", "--type-files", "types.xml", "--output-file", "net.xml"),
    # It draws its own ways through junctions. With --opendrive.internal-shapes, a quarter of Town03's leave the road.
    *("--opendrive.curve-resolution", "1", "--junctions.internal-link-detail", "12"),
    *("--offset.disable-normalization", "--no-turnarounds", "--tls.discard-loaded"),
    *("--xml-validation", "never", "--no-warnings"),
)


@lru_cache(maxsize=16)
def net_of(road_map: OpenDriveMap) -> Net:
    """Its file lasts as long as the result does."""
    folder = Path(tempfile.mkdtemp(prefix="handrail-sumo-"))
    try:
        net = _convert(road_map, folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(net, shutil.rmtree, folder, ignore_errors=True)
    return net


def _convert(road_map: OpenDriveMap, folder: Path) -> Net:
    assert road_map.source is not None
    # A copy, also because netconvert would take a comma in the user's path for the end of one file's name.
    root = plain_roads(road_map.source)
    _write(folder / "map.xodr", root)
    types = Element("types")
    SubElement(types, "type", id="driving", priority="1", speed=str(NO_LIMIT), width="3.65")
    SubElement(types, "type", id="restricted", priority="1", speed=str(NO_LIMIT), width="3.65", disallow="all")
    _write(folder / "types.xml", types)
    side = ["--lefthand"] * is_left_handed(root)
    net = _netconvert(road_map, folder, side)
    _require_agreement(net, mixed=not side and any(map(keeps_left, root.iterfind("road"))))
    if not road_map.stop_lines:
        return net
    for name, patch in zip(("nodes.xml", "edges.xml"), _controls(net), strict=True):
        _write(folder / name, patch)
    return _netconvert(road_map, folder, [*side, "--node-files", "nodes.xml", "--edge-files", "edges.xml"])


def _netconvert(road_map: OpenDriveMap, folder: Path, options: list[str]) -> Net:
    command = [str(package().netconvert), *OPTIONS, *options]
    try:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=LONGEST_RUN, check=False
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{road_map.source}: SUMO's netconvert did not finish in {LONGEST_RUN:g} s") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
        cause = errors[0] if errors else f"it ended with status {done.returncode}"
        raise UserError(f"{road_map.source}: SUMO's netconvert cannot read it: {cause}")
    return Net(folder / "net.xml", road_map)


def _require_agreement(net: Net, mixed: bool) -> None:
    driven = [place for place, lane in enumerate(net.road_map.lanes) if lane.use == "driving"]
    share = np.mean(net.index.under(net.poses_along(driven)) != NOWHERE)
    if not share >= LEAST_SHARE:
        cause = ", since traffic keeps left on some roads and right on others" * mixed
        raise UserError(f"SUMO's netconvert puts only {share:.0%} of the map's lanes where they belong{cause}")


def _controls(net: Net) -> tuple[Element, Element]:
    """The changes to nodes and to edges that give the net our stop lines."""
    nodes, edges = Element("nodes"), Element("edges")
    at_nodes: dict[Any, dict[Any, StopLine]] = defaultdict(dict)
    on_edges = defaultdict(list)
    for line, place in net.stop_lines():
        on_edges[place.lane.getEdge()].append((place.position, line))
    for edge, lines in on_edges.items():
        patch, last = SubElement(edges, "edge", id=edge.getID()), -np.inf
        for position, line in sorted(lines, key=lambda each: each[0]):
            if position - last < AT_THE_END:
                continue  # The same line, on the lane beside.
            last, left = position, edge.getLength() - position
            if left > AT_THE_END:
                SubElement(patch, "split", pos=f"{max(position, 1.0):.2f}", type=_node_type([line], 1))
                continue
            at_nodes[edge.getToNode()][edge] = line
            SubElement(patch, "stopOffset", value=f"{max(left, 0.0):.2f}")
            if line.light is None:
                patch.set("priority", "0")
    for node, approaches in at_nodes.items():
        kind = _node_type(list(approaches.values()), sum(not edge.isSpecial() for edge in node.getIncoming()))
        SubElement(nodes, "node", id=node.getID(), type=kind)
    return nodes, edges


def _node_type(lines: list[StopLine], approaches: int) -> str:
    if any(line.light is not None for line in lines):
        return "traffic_light"
    stops = sum(line.rule == Rule.STOP for line in lines)
    return "allway_stop" if stops == approaches else "priority_stop" if stops else "priority"


def _write(path: Path, root: Element) -> None:
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
