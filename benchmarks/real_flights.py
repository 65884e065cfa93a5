"""`identify` on NanoBench's Crazyflie flights, under HANDRAIL_DATA: fitted on two, and checked on the third."""

from dataclasses import replace

import numpy as np
from harness import DATA, ROOT, Benchmark

from handrail.evaluation.identification.identify import identify
from handrail.formats.errors import UserError
from handrail.real.recordings.loading import read_recording
from handrail.robots.robot_file import load_robot

FLIGHTS, GROUNDED = ("B2_circle_fast", "B3_figure8_fast", "B8_star_fast"), "B6_linear_ramp"


def flight(name):
    robot = replace(load_robot("crazyflie"), control="motor_speeds")
    return read_recording(DATA / "crazyflie" / f"{name}_rep1.csv", robot, ROOT / "examples" / "nanobench_map.yaml")


def checked_on(name):
    found = identify([flight(other) for other in FLIGHTS if other != name], [flight(name)])
    recorded, simulated = found.check["vertical_acceleration"]
    return found.as_data() | {"values": found.values, "centred": 1 - np.var(recorded - simulated) / np.var(recorded)}


def refusal():
    try:
        identify([flight(GROUNDED)])
    except UserError as error:
        return str(error)
    return ""


def rows(benchmark):
    for name in FLIGHTS:
        found = benchmark.part(f"checked on {name}", checked_on, name)
        share = found["check"]["vertical_acceleration"]["explained"]
        benchmark.row(f"{name}: vertical acceleration explained", share, least=0.8)
        benchmark.row("  with a constant offset forgiven", found["centred"])
        for parameter in ("rotor_lag", "delay", "thrust", "level_drag"):
            benchmark.row(f"  {parameter}, from the other two", found["values"][parameter])
    benchmark.row(f"{GROUNDED}: refused since it never flies", "never flies" in refusal(), least=1)


if __name__ == "__main__":
    bench = Benchmark("real_flights")
    rows(bench)
    bench.finish()
