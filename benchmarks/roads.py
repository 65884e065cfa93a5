"""Every public scenario, map and route file loads, and agrees with commonroad-io's table and with `carla.Map`.

`python benchmarks/roads.py`. HANDRAIL_DATA names the folder of public data.
"""

import csv
import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np
from harness import DATA, ROOT, Benchmark

from handrail.roads.area import DrivableArea, area_of
from handrail.roads.commonroad import read_commonroad
from handrail.roads.loading import Refused, load_scenes
from handrail.roads.opendrive import read_opendrive
from handrail.roads.routing import lanes_between, route_along

MAPS = DATA / "opendrive"


def load(folder):
    """A route whose town is not among the public maps is counted apart."""
    began, found = time.process_time(), load_scenes([DATA / folder], MAPS)
    reasons = [scene.reason for scene in found if isinstance(scene, Refused)]
    refused = [reason for reason in reasons if "its town is absent" not in reason]
    counts = {"loaded": len(found) - len(reasons), "without_town": len(reasons) - len(refused)}
    return {**counts, "refused": refused, "seconds": time.process_time() - began}


def disagreements():
    with (DATA / "commonroad" / "expected.csv").open() as table:
        rows = list(csv.DictReader(table))
    return [row["file"] for row in rows if not agrees(read_commonroad(DATA / "commonroad" / row["file"]), row)]


def agrees(file, row):
    obstacles = int(row["dynamic_obstacles"]) + int(row["static_obstacles"])
    pairs = [
        (file.period, row["dt"]),
        (len(file.road_map.lanes), row["lanelets"]),
        (len(file.actors), obstacles),
        (file.traffic_lights > 0, row["has_traffic_lights"]),
        (len(file.scenes), row["planning_problems"]),
        (file.recording, row["duration_s"]),
        (file.scenes[0].start.speed, row["ego_speed"]),
    ]
    # The table rounds to hundredths.
    return file.version == row["version"] and all(abs(ours - float(theirs)) < 0.0051 for ours, theirs in pairs)


def centre_errors():
    sys.path.append(str(ROOT / "tests" / "driving"))
    from carla_oracle import both_maps, centre_error

    return {path.stem: centre_error(*both_maps(path)) for path in sorted(MAPS.glob("*.xodr"))}


def quickest(work, repeats=5):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def costs(copies):
    """Of Town04, laid down `copies` times side by side. The routes lie on the first."""
    town, rng = read_opendrive(MAPS / "Town04.xodr"), np.random.default_rng(0)
    lanes = [
        replace(lane, centre=lane.centre + shift, left=lane.left + shift, right=lane.right + shift)
        for shift in np.outer(range(copies), (2000.0, 0.0))
        for lane in town.lanes
    ]
    road_map = replace(town, lanes=tuple(lanes))
    driving = [place for place, lane in enumerate(town.lanes) if lane.use == "driving"]
    ways = [way for ends in rng.choice(driving, (30, 2)).tolist() if (way := lanes_between(town, *ends))]
    tracemalloc.start()
    area_of(road_map)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    metres = sum(route_along(road_map, way).length for way in ways)
    return {
        "ms to build the drivable area": 1000 * quickest(lambda: DrivableArea(lanes)),
        "MB at the peak of that": peak / 1e6,
        "ms for 300 m of route": 3e5 * quickest(lambda: [route_along(road_map, way) for way in ways]) / metres,
    }


def main():
    if not DATA.is_dir():
        sys.exit(f"{DATA} is absent. HANDRAIL_DATA names the folder of public data")
    benchmark = Benchmark("roads")
    for folder in ("commonroad", "opendrive", "carla_routes"):
        found = benchmark.part(folder, load, folder)
        benchmark.row(f"{folder}: scenes loaded", found["loaded"], least=1)
        benchmark.row(f"{folder}: refused", len(found["refused"]), most=0)
        if found["without_town"]:
            benchmark.row(f"{folder}: in towns that are not among the maps", found["without_town"])
        benchmark.row(f"{folder}: CPU seconds", found["seconds"])
        for reason in found["refused"]:
            print(f"    {reason}")
    differing = benchmark.part("expected", disagreements)
    benchmark.row(f"CommonRoad files that differ from expected.csv {' '.join(differing)}", len(differing), most=0)
    errors = benchmark.part("centres", centre_errors)
    worst = max(errors, key=errors.get)
    benchmark.row(f"cm from carla.Map's lane centres, at most ({worst})", 100 * errors[worst], most=5)
    one, ten = (benchmark.part(f"costs_{copies}", costs, copies) for copies in (1, 10))
    for label, value in one.items():
        benchmark.row(f"Town04: {label}", value)
        benchmark.row("  times as much on a map of ten times the size", ten[label] / value)
    benchmark.finish()


if __name__ == "__main__":
    main()
