"""The first episodes of an evaluation as an MP4 file. It renders without a display."""

import io
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import mujoco
import numpy as np

from handrail.evaluation.episodes import Episodes
from handrail.evaluation.stage import MOST_LINES, Stage
from handrail.formats.arrays import Array
from handrail.formats.files import write_atomically
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung
from handrail.sim.cameras.graphics import graphics
from handrail.sim.cameras.renderer import reveal

WIDTH, HEIGHT, FRAME_SECONDS, LONGEST = 640, 480, 0.04, 20.0
"""Pixels, s between frames, and the s after which the video ends."""


def write_video(path: Path, robot: Robot, episodes: Episodes) -> None:
    stride, content = max(1, round(FRAME_SECONDS / robot.period)), io.BytesIO()
    with graphics(), av.open(content, "w", format="mp4") as file:
        rate = 1 / Fraction(stride * robot.period).limit_denominator(1000)
        stream: Any = file.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for picture, _ in zip(_pictures(robot, episodes, stride), range(round(LONGEST * rate)), strict=False):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        file.mux(stream.encode())
    write_atomically(path, content.getvalue())


def _pictures(robot: Robot, episodes: Episodes, stride: int) -> Iterator[Array]:
    stage = Stage(robot, episodes.model, {name: values[0] for name, values in episodes.flights[0].truth.items()})
    model, view, pixels = stage.model, mujoco.MjrRect(0, 0, WIDTH, HEIGHT), np.empty((HEIGHT, WIDTH, 3), np.uint8)
    model.vis.global_.offwidth, model.vis.global_.offheight = WIDTH, HEIGHT
    # A light's shadows cover only the middle of the floor, and are speckled when drawn without a GPU.
    model.vis.quality.shadowsize, model.vis.quality.offsamples, model.light_castshadow[:] = 0, 0, False
    scene, options = mujoco.MjvScene(model, model.ngeom + 2 * MOST_LINES), mujoco.MjvOption()
    reveal(model, options)
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    for flight, scenery in zip(episodes.flights, episodes.sceneries, strict=True):
        for step in range(0, len(flight.rungs), stride):
            truth = {name: values[step] for name, values in flight.truth.items()}
            stage.pose(truth, stage.camera)
            mujoco.mjv_updateScene(model, stage.data, options, None, stage.camera, mujoco.mjtCatBit.mjCAT_ALL, scene)
            stage.decorate(scene, truth, scenery)
            mujoco.mjr_render(view, scene, context)
            guard = f"\n{Rung(flight.rungs[step]).name}: {flight.causes[step]}" * bool(flight.rungs[step])
            caption = f"{flight.title}, {step * flight.period:.1f} s{guard}"
            mujoco.mjr_overlay(
                mujoco.mjtFont.mjFONT_NORMAL, mujoco.mjtGridPos.mjGRID_TOPLEFT, view, caption, "", context
            )
            mujoco.mjr_readPixels(pixels, None, view, context)
            yield np.ascontiguousarray(pixels[::-1])
