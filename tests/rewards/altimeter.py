"""A stand-in for a model, which "sees" how high a drone's camera is. It tests the machinery, and is never a result."""

from concurrent.futures import Future

import helpers
import numpy as np
import yaml

from handrail.formats.reward_file import RewardSettings
from handrail.formats.settings import parse

HIGH = {"name": "high", "positive": ["high"], "negative": ["low"], "camera": "driver", "quantiles": [0, 1]}
FILE = {"language": {"goals": [HIGH | {"truth": "position[z] > 1.5"}]}, "labels": {"first": 200}}


def labels_of(shots, sign=1):
    return np.float32([[sign * shot.views["driver"].eye[2], 0] for shot in shots])


def settings(**changes):
    return parse(RewardSettings, changes, parse(RewardSettings, FILE))


def tiny_run(file=FILE, **changes):
    return helpers.tiny_run(reward="high.yaml", files={"reward": yaml.safe_dump(file).encode()}, **changes)


class Altimeter:
    """In a `Labeller`'s place. While it is not `prompt`, the test answers what has been `asked`."""

    prompt, sign = True, 1

    def __init__(self, *details):
        self.asked = []

    def __enter__(self):
        return self

    def __exit__(self, *details):
        pass

    def submit(self, shots, threads=1):
        self.asked.append((future := Future(), shots))
        if self.prompt:
            future.set_result(labels_of(shots, self.sign))
        return future
