"""Residuals on three bases: a drone's classical controller, an arm's script, and a published Go2 policy.

Arguments choose among drone, insert and legs. HANDRAIL_DATA names the folder that holds policies/go2/robot_lab.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from harness import ROOT, Benchmark, handrail, import_go2, train
from track import rms_errors, tune

from handrail.evaluation.subject import Subject
from handrail.formats.settings import parse
from handrail.robots.robot_file import load_robot, robot_file_text

LOADED, SETTINGS = ROOT / "examples" / "loaded_crazyflie.yaml", ROOT / "examples" / "settings"
DELAY, TRAINED_DELAY = 0.04, 0.045
SPARSE = ("--reward", "success", "--steps", 1_000_000)


def timed(name, task, *options, minutes=None):
    trained = bench.part(f"training {name}", train, task, name, *options)
    bench.row(f"{name}: minutes, start to file", trained["total_seconds"] / 60, most=minutes)
    bench.row(f"{name}: steps", trained["steps"])
    return trained["policy"]


def retuned():
    """The error of the base when its ten gains are searched on the loaded craft, which it is not meant to know."""
    subject = Subject.find("base", "drone-track", str(LOADED))
    return float(rms_errors(subject, np.array([tune([subject])]), 1000, 0, 0)[0])


def drone():
    for seed in range(3):
        name, options = f"drone-{seed}", ("--robot", LOADED, "--config", SETTINGS / "drone_residual.yaml")
        policy = timed(name, "drone-track", "--base", "base", "--seed", seed, *options, minutes=2)
        new = bench.part(name, handrail, "eval", policy, "--against", "base")
        old = new["against"]
        bench.row(f"{name}: rms_error of base", old["metrics"]["rms_error"])
        bench.row(f"{name}: rms_error", new["metrics"]["rms_error"], most=old["metrics"]["rms_error"] / 2)
        bench.row(f"{name}: success_rate of base", old["success_rate"])
        bench.row(f"{name}: success_rate", new["success_rate"])
        bench.row(f"{name}: violation_rate", new["violation_rate"], most=old["violation_rate"])
    bench.row("rms_error of base, tuned for this very load", bench.part("retuned", retuned))


def insert():
    policy = timed("insert-sac", "arm-insert", "--base", "base", "--algo", "sac", *SPARSE, minutes=15)
    new = bench.part("insert-sac", handrail, "eval", policy, "--against", "base", "--episodes", 500)
    bench.row("insert: success_rate of base", new["against"]["success_rate"], least=0.3, most=0.7)
    bench.row("insert-sac: success_rate", new["success_rate"], least=0.9)
    policy = timed("insert-ppo", "arm-insert", *SPARSE)
    scratch = bench.part("insert-ppo", handrail, "eval", policy, "--episodes", 500)
    bench.row("insert-ppo, from scratch: success_rate", scratch["success_rate"])


def late_go2(folder, least, most):
    go2, path = load_robot("go2"), Path(folder, f"go2-{least}-{most}.yaml")
    path.write_text(robot_file_text(parse(type(go2), {"randomisation": {"delay": [least, most]}}, go2)))
    return path


def legs():
    with TemporaryDirectory() as folder:
        base, options = import_go2("robot_lab", folder), ("--config", SETTINGS / "legs_residual.yaml")
        policy = timed(
            "legs", "quadruped-walk", "--base", base, "--robot", late_go2(folder, 0, TRAINED_DELAY), *options
        )
        for delay in (DELAY, 0):
            name, test = f"legs at {1000 * delay:g} ms", ("--robot", late_go2(folder, delay, delay), "--episodes", 200)
            new = bench.part(name, handrail, "eval", policy, "--against", base, *test)
            old = new["against"]
            bench.row(f"{name}: success_rate", new["success_rate"], least=0.9 if delay else old["success_rate"])
            bench.row(f"{name}: success_rate of base", old["success_rate"])
            for label, result in (("", new), (" of base", old)):
                bench.row(f"{name}: violation_rate{label}", result["violation_rate"])
                bench.row(f"{name}: velocity_error{label}", result["metrics"]["velocity_error"])


torch.set_num_threads(1)
bench, parts = Benchmark("residual"), {"drone": drone, "insert": insert, "legs": legs}
for chosen in sys.argv[1:] or parts:
    parts[chosen]()
bench.finish()
