"""`identify` on logs of simulated robots whose parameters it is not told. Noise, wind and pushes are the usual ones."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from harness import ROOT, Benchmark, handrail

from handrail.evaluation.identification.identify import identify
from handrail.evaluation.rehearsal import rehearse, staged
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.formats.settings import Range, unchecked
from handrail.real.recordings.loading import read_recording

LOGS, SECONDS = 50, 40.0
JOINTED = {"mass": (0.8, 1.3), "stiffness": (0.7, 1.3), "damping": (0.7, 1.3), "strength": (0.9, 1.0)}
HIDDEN = {
    "crazyflie": {
        **{"mass": (0.85, 1.2), "thrust": (0.9, 1.1), "rotor_lag": (0.02, 0.1), "rate_gain": (8, 120)},
        **{"delay": (0, 0.05), "level_drag": (0.15, 0.4), "vertical_drag": (0.1, 0.3)},
    },
    "sedan": {
        **{"mass": (0.8, 1.3), "friction": (0.6, 1.1), "steering_lag": (0.04, 0.2), "drive_lag": (0.04, 0.3)},
        "delay": (0, 0.15),
    },
    "f1tenth": {
        **{"mass": (0.8, 1.3), "friction": (0.7, 1.1), "steering_lag": (0.02, 0.1), "drive_lag": (0.02, 0.15)},
        "delay": (0, 0.07),
    },
    "panda": {**JOINTED, "friction": (0.4, 1.2), "delay": (0, 0.06)},
    "go2": {**JOINTED, "friction": (0.3, 1.2), "delay": (0, 0.04)},
}
"""Each is drawn evenly. Most reach past the ranges of the robot file, by which the guard goes."""
SURE = {
    "crazyflie": ("delay", "rotor_lag", "thrust", "rate_gain"),
    **dict.fromkeys(("sedan", "f1tenth"), ("delay", "steering_lag", "drive_lag", "mass")),
    **dict.fromkeys(("panda", "go2"), ("delay", "stiffness", "damping")),
}
"""What nearly every log must determine. A fit that determined nothing would never be wrong."""


def hide(robot, seed):
    """The robot to simulate, and the true value of each parameter as `identify` defines it."""
    rng = np.random.default_rng(seed)
    truth = {name: rng.uniform(*span) for name, span in HIDDEN[robot.name].items()}
    ranges = {name: Range(value, value) for name, value in truth.items() if hasattr(robot.randomisation, name)}
    plant = unchecked(robot, randomisation=ranges)
    if "thrust" in truth:  # It is not weighed, so its forces count for each kg of the file's mass.
        drag = tuple(robot.body.mass * truth[name] for name in ("level_drag", "level_drag", "vertical_drag"))
        plant = unchecked(plant, body={"drag": drag})
        truth |= {name: truth[name] / truth["mass"] for name in ("thrust", "level_drag", "vertical_drag")}
    if robot.kind == "quadruped":  # The same holds for its gains, since its log has no torques.
        truth |= {name: truth[name] / truth["mass"] for name in ("stiffness", "damping", "strength")}
    if "steering_lag" in truth:
        truth |= dict(
            zip(("front_cornering", "rear_cornering"), truth["friction"] * np.array(robot.body.cornering), strict=True)
        )
    return plant, truth


def recorded(subject, seed, seconds, prepare=lambda rig: None):
    """A run behind the guard, written as a log and read again. Also whether it broke a safety limit."""
    torch.set_num_threads(1)
    prepare(rig := staged(subject, seed))
    with TemporaryDirectory() as folder:
        rehearse(rig, log := Path(folder, "run.mcap"), seconds)
        return read_recording(log), rig.violated


@cache
def routine(robot):
    """The path of its excitation routine."""
    path = ROOT / "runs" / "benchmarks" / f"excite-{robot}.onnx"
    return handrail("excite", "--robot", robot, "--out", path)["policy"]


def fitted(robot, seed):
    subject = Subject.find(routine(robot))
    plant, truth = hide(subject.robot, seed)
    recording, violated = recorded(replace(subject, plant=plant), seed, SECONDS)
    try:
        found = identify([recording]).as_data()
    except UserError:
        found = {"parameters": {}, "sound": False}
    return found | {"truth": truth, "violated": violated, "period": subject.robot.period}


def rows(benchmark):
    for robot in HIDDEN:
        logs = [benchmark.part(f"{robot}, log {seed}", fitted, robot, seed) for seed in range(LOGS)]
        benchmark.row(f"{robot}: logs of {LOGS} that gave no sound fit", sum(not log["sound"] for log in logs), most=5)
        benchmark.row(f"{robot}: logs in which a limit was broken", sum(log["violated"] for log in logs))
        # A log without a sound fit counts against every parameter that is usually determined.
        for name in max((log["parameters"] for log in logs), key=len):
            known = [(log["truth"][name], log["parameters"][name]) for log in logs if log["sound"]]
            known = [(truth, each) for truth, each in known if each["determined"]]
            benchmark.row(
                f"{robot}, {name}: logs that determined it", len(known), least=45 if name in SURE[robot] else None
            )
            if known:
                _score(benchmark, f"{robot}, {name}", known, logs)
        found = [each for log in logs for name, each in log["parameters"].items() if name != "delay"]
        benchmark.row(f"{robot}: median half-width of all that is determined", _half_width(found), most=0.15)


def _half_width(estimates):
    return np.median([np.ptp(each["range"]) / 2 / each["value"] for each in estimates if each["determined"]])


def _score(benchmark, label, known, logs):
    count = len(known) + sum(not log["sound"] for log in logs) * (2 * len(known) > len(logs))
    inside = {key: sum(each[key][0] <= truth <= each[key][1] for truth, each in known) for key in ("range", "interval")}
    benchmark.row(f"{label}: truth in the range", inside["range"] / count, least=0.9)
    benchmark.row(f"{label}: truth in the 99% interval", inside["interval"] / count)
    if label.endswith("delay"):
        worst = max(abs(each["value"] - truth) for truth, each in known) / logs[0]["period"]
        benchmark.row(f"{label}: largest error, periods", worst, most=1)
    else:
        benchmark.row(f"{label}: median half-width of the range", _half_width(each for _, each in known))


if __name__ == "__main__":
    bench = Benchmark("hidden_robots")
    rows(bench)
    bench.finish()
