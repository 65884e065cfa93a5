"""The labeller's process. It is sent its settings and a MuJoCo model, and then answers lists of shots with labels."""

import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import torch

from handrail.formats.errors import RunError, UserError
from handrail.rewards.cache import Cache, cache_folder
from handrail.rewards.raters import make_rater
from handrail.sim.cameras.renderer import PICTURE_SIZE, rendering
from handrail.tasks.devices import choose_device

NICENESS = 10
"""Beside a training, the model gives way. MuJoCo uses every core, and all its threads would wait for the slowest."""


def serve(parent: Connection) -> None:
    settings, model = parent.recv()
    try:
        with rendering(model, PICTURE_SIZE) as render:
            rate = make_rater(settings, choose_device(settings.labels.device, "labels.device"), Cache(cache_folder()))
            parent.send(None)
            while True:
                shots, threads = parent.recv()
                torch.set_num_threads(threads)
                if threads == 1:  # It is given more only while nothing trains.
                    os.nice(max(0, NICENESS - os.nice(0)))
                frames = [render(shot) for shot in shots]
                parent.send(rate({camera: [frame[camera] for frame in frames] for camera in settings.cameras}))
    except UserError as error:
        parent.send(error)
    except Exception as error:  # The model's library fails in ways of its own, as when memory runs out.
        parent.send(RunError(f"the model failed with {type(error).__name__}: {' '.join(str(error).split())[:300]}"))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # The parent has ended.
        serve(Connection(int(sys.argv[1])))
