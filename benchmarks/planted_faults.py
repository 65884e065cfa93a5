"""`replay --compare` on simulated logs with one fault each, and on clean ones. Robots are drawn from their ranges.

A fault in a command acts on the simulated robot, and the guard answers as it will. A fault in a signal is put into
the finished log, as by a wrong column map. It is also tried in the loop, where the guard may end the run at once.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from harness import Benchmark
from hidden_robots import recorded, routine

from handrail.evaluation.diagnosis.diagnose import diagnose
from handrail.evaluation.faults.moves import change_signals
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.formats.signals import split
from handrail.real.recordings.contents import recordable
from handrail.real.recordings.recording import Stretch

SECONDS, CLEAN_SEEDS = 30.0, 3
UNSWEPT = ("orientation", "gripper_opening", "gripper_rate", "joint_stiffness", "joint_damping")
"""A quaternion has no sign or size, the routine leaves the gripper alone, and it holds the gains still."""
ZOO = {
    "crazyflie": "zoo:drone-track",
    "sedan": "zoo:car-drive",
    "f1tenth": "zoo:car-race",
    "panda": "zoo:arm-reach",
    "go2": "zoo:quadruped-walk",
}


class Fault(NamedTuple):
    robot: str
    pilot: str
    """zoo or routine."""
    channels: str
    cause: str
    columns: tuple[int, ...] = ()
    amount: float = 0.0
    """A gain, or periods of delay."""

    def change(self):
        """From each row (1, size) to the faulty one."""
        past, columns = deque(maxlen=round(self.amount) + 1), list(self.columns) or slice(None)

        def changed(row):
            past.append(row)
            row = row.copy()
            factor = {"flipped_sign": -1.0, "degrees": np.degrees(1.0), "gain": self.amount}.get(self.cause, 1.0)
            row[:, columns] = factor * row[:, columns[::-1] if self.cause == "swapped" else columns]
            return {"delay": past[0], "quaternion_order": np.roll(row, 1, -1)}.get(self.cause, row)

        return changed


FAULTS = (
    Fault("crazyflie", "zoo", "angular_velocity", "flipped_sign", (1,)),
    Fault("crazyflie", "routine", "angular_velocity", "degrees"),
    Fault("crazyflie", "zoo", "orientation", "quaternion_order"),
    Fault("crazyflie", "routine", "body_rates", "flipped_sign", (2,)),
    Fault("crazyflie", "zoo", "position", "delay", amount=10),
    Fault("crazyflie", "routine", "thrust", "gain", amount=1.5),
    Fault("sedan", "routine", "steering_angle", "degrees"),
    Fault("sedan", "zoo", "speed", "gain", amount=3.6),
    Fault("sedan", "routine", "yaw_rate", "flipped_sign"),
    Fault("f1tenth", "zoo", "orientation", "quaternion_order"),
    Fault("f1tenth", "routine", "steering", "gain", amount=0.6),
    Fault("f1tenth", "routine", "acceleration steering", "delay", amount=2),
    Fault("panda", "routine", "joint_rates", "swapped", (4, 6)),
    Fault("panda", "zoo", "joint_positions", "degrees"),
    Fault("panda", "routine", "joint_velocities", "flipped_sign", (3,)),
    Fault("panda", "zoo", "joint_rates", "delay", amount=3),
    Fault("go2", "zoo", "joint_positions joint_velocities", "swapped", (1, 4)),
    Fault("go2", "routine", "joint_targets", "flipped_sign", (0,)),
    Fault("go2", "zoo", "orientation", "quaternion_order"),
    Fault("go2", "routine", "joint_stiffness", "gain", amount=1.6),
)


def subject_for(robot, pilot):
    return Subject.find(ZOO[robot] if pilot == "zoo" else routine(robot))


def in_the_loop(fault, rig):
    changes, move = {name: fault.change() for name in fault.channels.split()}, rig.env.move

    def moved(command):
        parts = split(command.numpy(), rig.robot.commands)
        parts = [changes[name](part) if name in changes else part for name, part in parts.items()]
        return move(torch.from_numpy(np.concatenate(parts, 1)))

    rig.env.move = moved
    change_signals(rig, changes, lambda name, row: changes[name](row))


def in_the_log(fault, recording):
    def changed(rows):
        change = fault.change()
        return np.concatenate([change(row[None]) for row in rows])

    names, stretches = fault.channels.split(), []
    for start, signals, commands in recording.stretches:
        parts = [changed(rows) if n in names else rows for n, rows in split(commands, recording.robot.commands).items()]
        faulty = {name: changed(rows) if name in names else rows for name, rows in signals.items()}
        stretches.append(Stretch(start, faulty, np.concatenate(parts, 1)))
    return replace(recording, stretches=stretches)


def commanded(fault, robot):
    return fault.channels.split()[0] in [part.name for part in robot.commands]


def found(make):
    try:
        return [each.as_data() for each in diagnose(make()).findings]
    except UserError:
        return None


def planted(fault, seed, looped):
    """The findings, or None if the log is refused."""
    subject = subject_for(fault.robot, fault.pilot)
    if looped or commanded(fault, subject.robot):
        return found(lambda: recorded(subject, seed, SECONDS, lambda rig: in_the_loop(fault, rig))[0])
    return found(lambda: in_the_log(fault, recorded(subject, seed, SECONDS)[0]))


def clean(robot, pilot, seed):
    return diagnose(recorded(subject_for(robot, pilot), seed, SECONDS)[0]).verdict


def swept(robot):
    """Every signal and every part of the command in turn, flipped, in degrees and scaled as a whole, in one log."""
    recording, verdicts = recorded(subject_for(robot, "routine"), 200, SECONDS)[0], {}
    for signal in (*recording.robot.commands, *recordable(recording.robot)):
        logged = signal in recording.robot.commands or signal.name in recording.stretches[0].signals
        if logged and signal.name not in UNSWEPT:
            for cause in ("flipped_sign", "gain", "degrees")[: 2 + ("rad" in signal.unit)]:
                fault = Fault(robot, "routine", signal.name, cause, amount=1.6)
                findings = found(lambda fault=fault: in_the_log(fault, recording))
                verdicts[f"{signal.name}, {cause}"] = (bool(findings), *named(fault, findings))
    return verdicts


def named(fault, findings):
    """The first finding must have the cause, and have the faulty channel as its own or as its suspect."""
    first = findings[0] if findings else {"cause": "", "channel": "", "suspects": []}
    channels = set(fault.channels.split())
    right = first["cause"] == fault.cause
    return right and bool(channels & {first["channel"], *first["suspects"]}), right and first["channel"] in channels


def rows(benchmark):
    verdicts, looped = [], []
    for seed, fault in enumerate(FAULTS):
        verdicts.append(named(fault, benchmark.part(f"fault {seed}", planted, fault, seed, False)))
        benchmark.row(f"{fault.robot}, {fault.channels}, {fault.cause}: named first", verdicts[-1][1])
        if not commanded(fault, Subject.find(ZOO[fault.robot]).robot):
            looped.append(named(fault, benchmark.part(f"fault {seed}, in the loop", planted, fault, seed, True))[1])
    benchmark.row(f"faults of {len(FAULTS)} with the right cause and channel", sum(b for _, b in verdicts), least=18)
    benchmark.row("  or with the channel as a further suspect", sum(a for a, _ in verdicts))
    benchmark.row(f"faults in signals, of {len(looped)}, named when in the loop", sum(looped))
    sweep = [verdict for robot in ZOO for verdict in benchmark.part(f"sweep, {robot}", swept, robot).values()]
    for label, count in zip(("noticed", "named, or as a suspect", "named"), np.sum(sweep, 0), strict=True):
        benchmark.row(f"faults in whole channels, of {len(sweep)}, {label}", count)
    cases = [(robot, pilot, 100 + seed) for robot in ZOO for pilot in ("zoo", "routine") for seed in range(CLEAN_SEEDS)]
    results = [benchmark.part(f"clean {case}", clean, *case) for case in cases]
    benchmark.row(f"clean logs, of {len(cases)}, with a finding", results.count("faulty"), most=0)
    benchmark.row("  that are called inconclusive", results.count("inconclusive"))


if __name__ == "__main__":
    bench = Benchmark("planted_faults")
    rows(bench)
    bench.finish()
