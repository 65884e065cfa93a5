"""The zoo's `drone-hover` policy in RotorPy. speed.py trains the task."""

from harness import Benchmark, handrail

bench = Benchmark("hover")
result = bench.part("rotorpy", handrail, "eval", "zoo:drone-hover", "--sim", "rotorpy", "--episodes", 20)
bench.row("zoo policy in RotorPy: success_rate", result["success_rate"], least=0.95)
bench.row("zoo policy in RotorPy: median_final_error", result["metrics"]["median_final_error"])
bench.finish()
