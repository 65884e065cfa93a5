"""Two published Go2 policies, imported, walk the maker's model through the ROS 2 nodes, in real time.

`scripts/on-loopback python benchmarks/imported.py`, on an idle computer. HANDRAIL_DATA names the folder that holds
policies/go2/{robot_lab,himloco}, each with rl_sar's config.yaml and an ONNX file, and robots/go2/go2.xml.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import DATA, Benchmark, handrail, import_go2

MODEL = DATA / "robots" / "go2" / "go2.xml"
TOLD, SECONDS, SEEDS, TOLERANCE = 0.7, 12, range(3), 0.15
REFERENCES = {"robot_lab": 0.65, "himloco": 0.62}
"""m/s that each made in plain MuJoCo, without randomisation or a guard."""


def walk(name, seed):
    with TemporaryDirectory() as folder:
        policy, log = import_go2(name, folder), Path(folder, "walk.mcap")
        words = ["launch", policy, "--driver", "sim", "--robot", MODEL, "--velocity", TOLD, 0, 0, "--duration", SECONDS]
        result = handrail(*words, "--seed", seed, "--log", log)
    if "walk" not in result:
        sys.exit(f"{name} never walked: {result.get('problem')}")
    return {key: result[key] for key in ("walk", "violation", "problem", "parked")}


if not MODEL.is_file():
    sys.exit(f"{MODEL} is absent. HANDRAIL_DATA names the folder of public data")
bench = Benchmark("imported")
for name, reference in REFERENCES.items():
    bench.row(f"{name}: m/s in plain MuJoCo, told {TOLD}", reference)
    for seed in SEEDS:
        label, result = f"{name}, seed {seed}", bench.part(f"{name} {seed}", walk, name, seed)
        bench.row(f"{label}: true m/s forward", (result["walk"]["velocity"] or [0])[0], least=reference - TOLERANCE)
        bench.row(f"{label}: m from the start", result["walk"]["distance"])
        bench.row(f"{label}: fell", result["violation"], most=0)
        bench.row(f"{label}: {result['problem'] or 'faults'}", bool(result["problem"]), most=0)
bench.finish()
