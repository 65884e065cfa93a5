"""`handrail adapt` through ROS 2, in real time: the zoo's hover policy on a loaded Crazyflie in a strong wind.

`scripts/on-loopback python benchmarks/adapt.py`, on an idle computer.
"""

import shutil

from harness import ROOT, Benchmark, handrail

LOADED, FOLDER = ROOT / "examples" / "loaded_crazyflie.yaml", ROOT / "runs" / "benchmarks" / "adapt"


def adapt():
    shutil.rmtree(FOLDER, ignore_errors=True)
    return handrail("adapt", "zoo:drone-hover", "--driver", "sim", "--robot", LOADED, "--out", FOLDER)


bench = Benchmark("adapt")
result = bench.part("adapt", adapt)
bench.row("minutes of robot time, tests and returns included", result["launch"]["seconds"] / 60, most=15)
bench.row("violation", result["launch"]["violation"], most=0)
for key in ("episodes", "cut_short", "updates", "bound"):
    bench.row(key, result[key])
bench.row("finished", bool(result["policy"]), least=1)
if result["policy"]:
    before, after = (result[stage]["metrics"]["median_final_error"] for stage in ("before", "after"))
    bench.row("median_final_error before, m", before)
    bench.row("median_final_error after, m", after, most=2 / 3 * before)
bench.finish()
