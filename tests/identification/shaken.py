"""Recordings of simulated robots that run their excitation routines, with parameters that the tests know."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from helpers import robot

from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.subject import Subject
from handrail.evaluation.twins.twin import twin_class
from handrail.formats.arrays import NUMPY
from handrail.formats.settings import Range, unchecked
from handrail.real.recordings.recording import Recording, Stretch
from handrail.tasks.env import Env

SECONDS = {"crazyflie": 16, "sedan": 36, "f1tenth": 24, "panda": 12, "go2": 10}


@cache
def shaken(name, control=None, torques=False, **hidden):
    body = robot(name, **({"control": control} if control else {}))
    plant = unchecked(body, randomisation={key: Range(value, value) for key, value in hidden.items()})
    habits_of(body).stage(task := Subject("base", None, twin_class(body).task, body).make_task(1, 0))
    env, routine, rows, commands = Env(task, plant=plant), body.excitation(NUMPY), [], []
    env.reset()
    memory = np.zeros((1, routine.memory_size), np.float32)
    for _ in range(round(SECONDS[name] / body.period)):
        command, memory = routine.step({key: value.numpy() for key, value in env.sense().items()}, memory)
        measured = dict(env.world.measured) | ({"joint_torques": env.truth()["joint_torques"]} if torques else {})
        rows.append({key: value[0].numpy().copy() for key, value in measured.items() if value.shape[1] < 20})
        commands.append(command[0])
        env.move(torch.from_numpy(command.astype(np.float32)))
        env.steps += 1
    signals = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    return Recording(name, body, [Stretch(0.0, signals, np.array(commands, np.float32))], SECONDS[name], [])


def altered(recording, commands=lambda rows: rows, rows=slice(None), **changes):
    """Each change is from a signal's rows to others."""
    (stretch,) = recording.stretches
    signals = stretch.signals | {name: change(stretch.signals[name].copy()) for name, change in changes.items()}
    signals = {name: value[rows] for name, value in signals.items()}
    return replace(recording, stretches=[Stretch(0.0, signals, commands(stretch.commands.copy())[rows])])
