"""How long `stress` takes on each zoo policy, and the delay margins of two published Go2 policies. Linux only.

Run it on an idle computer. HANDRAIL_DATA is as for imported.py. The reports stay in runs/benchmarks/stress, with the
margins files that handrail/zoo ships. `stress_margins.py NAME...` measures only these policies.
"""

import json
import math
import os
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import mujoco
import numpy as np
import yaml
from harness import DATA, ROOT, Benchmark, handrail, import_go2

from handrail import zoo
from handrail.real.policy_file import PolicyFile

FOLDER, MODEL, MOST_SECONDS = ROOT / "runs" / "benchmarks" / "stress", DATA / "robots" / "go2" / "go2.xml", 300
REFERENCES = {"robot_lab": (20, 40), "himloco": (40, 60)}
"""ms of delay with which each walked in plain MuJoCo at 0.7 m/s, and with which it fell."""
TOLD = np.array([0.7, 0, 0])
AS_THE_REFERENCE = {
    "gait": {"forward": [0.7, 0.7], "sideways": 0, "turning": 0},
    "randomisation": {
        **dict.fromkeys(("mass", "friction", "stiffness", "damping", "strength"), 1),
        **{"centre_of_mass": 0, "push": 0},
    },
}


def timed(policy):
    """The main process has the longest way to go, so on an idle computer the wall time comes close to its CPU time."""
    stem = FOLDER / policy.removeprefix(zoo.PREFIX)
    words = ["stress", policy, "--jobs", "2", "--report", f"{stem}.html", "--margins", f"{stem}.margins.json", "--json"]
    with TemporaryFile() as out:
        began, process = time.monotonic(), subprocess.Popen([sys.executable, "-m", "handrail", *words], stdout=out)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall, status = time.monotonic() - began, Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2]
        if process.wait() > 1 or not out.tell():
            sys.exit(f"handrail {' '.join(words)} failed")
        out.seek(0)
        seconds = [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in status.split()[11:15]]
        return json.load(out) | {"wall": wall, "cpu": sum(seconds), "main_cpu": sum(seconds[:2])}


def go2_delay(name, changes, *options):
    with TemporaryDirectory() as folder:
        robot = Path(folder, "go2.yaml")
        robot.write_text(yaml.safe_dump({"model": str(MODEL), **changes}))
        return handrail("stress", import_go2(name, folder), "--robot", robot, "--only", "delay", *options)


def plain_walks(name, delays):
    with TemporaryDirectory() as folder:
        policy = PolicyFile(import_go2(name, folder))
    return {str(delay): plain_walk(policy, delay / 1000) for delay in delays}


def plain_walk(policy, delay):
    """Without Handrail's simulator: the s until it falls, and its mean error in m/s."""
    spec, robot = mujoco.MjSpec.from_file(str(MODEL)), policy.trained_robot()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    data, order = mujoco.MjData(model := spec.compile()), [model.joint(name).id for name in robot.joint_names]
    angles, rates = model.jnt_qposadr[order], model.jnt_dofadr[order]
    motors = np.argsort(model.actuator_trnid[:, 0])[np.argsort(np.argsort(order))]
    data.qpos[2], data.qpos[angles] = 0.34, robot.per_joint("default")
    under_way = deque([np.array(robot.command_range.rest)] * round(delay / model.opt.timestep))
    memory, errors, upright = np.zeros((1, policy.memory_size)), [], True
    while upright and data.time < 20 - 1e-6:
        legs = {"joint_positions": data.qpos[angles], "joint_velocities": data.qvel[rates]}
        body = {"orientation": data.qpos[[4, 5, 6, 3]], "angular_velocity": data.qvel[3:6], "goal_velocity": TOLD}
        command, memory = policy.step({key: value[None] for key, value in (legs | body).items()}, memory)
        under_way.extend([command] * (substeps := round(robot.period / model.opt.timestep)))
        for _ in range(substeps):
            target, kp, kd = under_way.popleft().reshape(3, -1)
            data.ctrl[motors] = kp * (target - data.qpos[angles]) - kd * data.qvel[rates]
            mujoco.mj_step(model, data)
        errors.append(math.dist((data.qvel[:3] @ data.xmat[1].reshape(3, 3))[:2], TOLD[:2]))
        upright = data.xmat[1, 8] > 0.5 and data.qpos[2] > 0.12
    return round(data.time, 2), float(np.mean(errors))


def number(level, scale=1):
    return math.nan if level is None else round(scale * level, 6)


def zoo_rows(benchmark, policy):
    found = benchmark.part(f"stress {policy}", timed, policy)
    benchmark.row(f"stress {policy}: s", found["wall"], most=MOST_SECONDS)
    benchmark.row(f"  CPU s ({found['main_cpu']:.0f} in the main process)", found["cpu"])
    benchmark.row(f"  of {len(found['faults'])} scenarios, failed", sum(not each["passed"] for each in found["faults"]))
    benchmark.row("  judged ready", found["verdict"]["ready"])
    for name, each in found["margins"].items():
        if name != "delay_s":
            benchmark.row(f"  margin for {name}, {each['unit']}", number(each["margin"]))


def go2_rows(benchmark, name):
    """The reference does not say how well or how long they walked. So it is repeated here, for 20 s."""
    walked, fell = REFERENCES[name]
    for setting, arguments in (("as derived", [{}]), ("at 0.7 m/s, nominal", [AS_THE_REFERENCE, "--episodes", 8])):
        label = f"{name}, {setting}"
        delay = benchmark.part(f"stress {label}", go2_delay, name, *arguments)["margins"]["delay"]
        least = None if arguments[0] else walked
        benchmark.row(f"{label}: follows commands up to, ms", number(delay["margin"], 1000))
        benchmark.row(f"{label}: stays up to, ms", number(delay["survives"], 1000), least=least)
        benchmark.row(f"{label}: falls from, ms", number(delay["first_harmful"], 1000), most=fell)
    for delay, (seconds, error) in benchmark.part(f"plain {name}", plain_walks, name, (walked, fell)).items():
        benchmark.row(f"{name}, plain MuJoCo, {delay} ms: s upright ({error:.2f} m/s off)", seconds)


def rows(benchmark, names=()):
    for name in names or [*zoo.policies(), *REFERENCES]:
        (go2_rows if name in REFERENCES else zoo_rows)(benchmark, name)


if __name__ == "__main__":
    bench = Benchmark("stress_margins")
    rows(bench, sys.argv[1:])
    bench.finish()
