"""Training `drone-hover` with the defaults on three seeds, and the zoo policy in RotorPy."""

from tempfile import TemporaryDirectory

from harness import Benchmark, handrail


def train_and_score(seed):
    with TemporaryDirectory() as folder:
        trained = handrail("train", "drone-hover", "--out", folder, "--seed", seed, "--device", "cpu")
        return trained | handrail("eval", trained["policy"])


bench = Benchmark("hover")
for seed in range(3):
    result = bench.part(f"seed {seed}", train_and_score, seed)
    bench.row(f"seed {seed}: train_seconds", result["train_seconds"], most=45)
    bench.row(f"seed {seed}: success_rate", result["success_rate"], least=0.95)
    bench.row(f"seed {seed}: median_final_error", result["metrics"]["median_final_error"], most=0.06)
    bench.row(f"seed {seed}: intervention_rate", result["intervention_rate"], most=0.01)

result = bench.part("rotorpy", handrail, "eval", "zoo:drone-hover", "--sim", "rotorpy", "--episodes", 20)
bench.row("zoo policy in RotorPy: success_rate", result["success_rate"], least=0.95)
bench.row("zoo policy in RotorPy: median_final_error", result["metrics"]["median_final_error"])
bench.finish()
