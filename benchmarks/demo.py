"""Time and memory of `handrail demo`, with an empty kernel cache as on a first run."""

import os
import resource
import sys
import time
from tempfile import TemporaryDirectory

from harness import Benchmark, handrail


def measure():
    with TemporaryDirectory() as folder:
        os.environ["WARP_CACHE_PATH"] = f"{folder}/kernels"
        started = time.perf_counter()
        handrail("demo", "--out", f"{folder}/demo")
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": seconds, "gigabytes": peak / 1e9}


bench = Benchmark("demo")
result = bench.part("demo", measure)
bench.row("wall-clock seconds", result["seconds"], most=120)
bench.row("peak resident memory, GB", result["gigabytes"], most=2)
bench.finish()
