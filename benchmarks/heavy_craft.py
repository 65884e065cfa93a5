"""The whole loop in RotorPy, on a craft that is heavier and slower than its robot file says: log, identify, train.

The rival is `zoo:drone-track`, which the same command trained on the file's default ranges.
"""

import shutil

from harness import ROOT, Benchmark, handrail, train

from handrail.formats.settings import parse
from handrail.robots.robot_file import load_robot, robot_file_text

CRAFT, EPISODES = {"mass": 1.3, "thrust": 1.0, "rotor_lag": 0.12, "rate_gain": 30.0, "delay": 0.04}, 40
FOLDER = ROOT / "runs" / "benchmarks" / "heavy-craft"
PLANT, FITTED = FOLDER / "plant.yaml", FOLDER / "fitted.yaml"


def identified():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    stock, log = load_robot("crazyflie"), FOLDER / "excite.mcap"
    PLANT.write_text(robot_file_text(parse(type(stock), {"name": "heavy", "randomisation": CRAFT}, stock)))
    rehearsal = ("--rehearse", log, "--sim", "rotorpy", "--plant", PLANT)
    handrail("excite", "--robot", "crazyflie", "--out", FOLDER / "excite.onnx", *rehearsal)
    return handrail("identify", log, "--out", FITTED, "--report", FOLDER / "identify.html")


def flown(policy, guard):
    """Behind the guard, both have the fitted robot file, so that only the policies differ."""
    craft = ("--sim", "rotorpy", "--plant", PLANT, "--robot", FITTED)
    return handrail("eval", policy, *craft, "--guard", guard, "--episodes", EPISODES)


def rows(benchmark):
    fit = benchmark.part("heavy craft, identified", identified)["parameters"]
    for name, truth in (CRAFT | {"thrust": CRAFT["thrust"] / CRAFT["mass"]}).items():
        if fit[name]["determined"]:
            benchmark.row(f"heavy craft: {name}, which is {truth:.3g}", fit[name]["value"])
    trained = benchmark.part("heavy craft, trained", train, "drone-track", "heavy-craft-policy", "--robot", FITTED)
    for guard in ("on", "off"):
        errors = []
        for name, policy in (("defaults", "zoo:drone-track"), ("identified", trained["policy"])):
            result = benchmark.part(f"heavy craft, {name}, guard {guard}", flown, policy, guard)
            errors.append(result["metrics"]["rms_error"])
            benchmark.row(f"heavy craft, guard {guard}, trained on {name}: rms error, m", errors[-1])
            benchmark.row("  violation_rate", result["violation_rate"])
            benchmark.row("  intervention_rate", result["intervention_rate"])
        benchmark.row(f"heavy craft, guard {guard}: share less error", 1 - errors[1] / errors[0], least=0.4)


if __name__ == "__main__":
    bench = Benchmark("heavy_craft")
    rows(bench)
    bench.finish()
