"""From shots to pixels, with MuJoCo's renderer. It needs no display and no GPU, and knows nothing of robots."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import numpy as np

from handrail.formats.arrays import Array
from handrail.sim.cameras.graphics import graphics
from handrail.sim.cameras.shapes import COLOUR, POSITION, ROTATION, SIZE, TYPE
from handrail.sim.cameras.shot import Look, Shot, View

PICTURE_SIZE = 224
"""Pixels each way. Most pretrained models take this, and zero-shot rewards fail on much less."""
MOST_SHAPES = 6000
"""Of a shot. Any more are left out."""
SUNLIGHT, SKYLIGHT, FILL = 0.45, 0.4, 0.3
NEAREST, FURTHEST = 0.02, 200.0
"""What is drawn, in units of the way from the camera to its target."""


def reveal(model: Any, options: Any) -> None:
    """Set an `MjvOption` to show the collision shapes, which are usually hidden, of a model that has no others."""
    moving = model.body_weldid[model.geom_bodyid] > 0
    options.geomgroup[3] = not (model.geom_group[moving] < 3).any()


@contextmanager
def rendering(model: Any, size: int) -> Iterator["Renderer"]:
    """For square pictures of `size` pixels."""
    with graphics() as context:
        renderer = Renderer(model, size, context)
        try:
            yield renderer
        finally:
            renderer.free()


class Renderer:
    def __init__(self, model: Any, size: int, context: Any) -> None:
        self._model = model = copy.copy(model)
        model.vis.global_.offwidth = model.vis.global_.offheight = size
        # Shadows and smooth edges would take ten times as long without a GPU.
        model.vis.quality.shadowsize, model.vis.quality.offsamples = 0, 0
        model.vis.quality.numslices, model.vis.quality.numstacks, model.vis.quality.numquads = 14, 8, 1
        self._data = mujoco.MjData(model)
        self._scene, self._options = mujoco.MjvScene(model, model.ngeom + MOST_SHAPES), mujoco.MjvOption()
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[flag] = False
        self._options.sitegroup[:] = False
        reveal(model, self._options)
        self._gl, self._context = context, mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._frame, self._pixels = mujoco.MjrRect(0, 0, size, size), np.empty((size, size, 3), np.uint8)

    def free(self) -> None:
        self._gl.make_current()
        self._context.free()

    def __call__(self, shot: Shot) -> dict[str, Array]:
        """A picture (size, size, 3) in RGB from each of its cameras."""
        self._gl.make_current()
        self._arrange(shot)
        pictures = {}
        for name, view in shot.views.items():
            self._aim(shot.look.shake(view), shot.look)
            mujoco.mjr_render(self._frame, self._scene, self._context)
            mujoco.mjr_readPixels(self._pixels, None, self._frame, self._context)
            pictures[name] = self._pixels[::-1].copy()
        return pictures

    def _arrange(self, shot: Shot) -> None:
        model, data, scene = self._model, self._data, self._scene
        data.qpos[:], data.mocap_pos[:] = shot.positions, shot.fixtures.reshape(-1, 3)
        mujoco.mj_kinematics(model, data)
        # An endless floor is drawn round the scene's camera, which would otherwise be that of the shot before.
        camera, first = mujoco.MjvCamera(), next(iter(shot.views.values()))
        camera.lookat[:] = first.eye
        mujoco.mjv_updateCamera(model, data, camera, scene)
        mujoco.mjv_updateScene(model, data, self._options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene)
        geoms, own = scene.geoms, scene.ngeom
        for geom, tint in zip(geoms, shot.look.tints(own), strict=False):
            geom.rgba[:3] = (geom.rgba[:3] + tint).clip(0, 1)
        shapes = shot.shapes[np.isfinite(shot.shapes).all(-1)][:MOST_SHAPES]
        for geom, shape, colour in zip(geoms[own:], shapes, shapes[:, COLOUR].astype(np.float32), strict=False):
            mujoco.mjv_initGeom(geom, int(shape[TYPE]), shape[SIZE], shape[POSITION], shape[ROTATION], colour)
            geom.size[:] = shape[SIZE]  # It reads them as a model's, where a cylinder has two.
        scene.ngeom += len(shapes)

    def _aim(self, view: View, look: Look) -> None:
        scene, way = self._scene, np.subtract(view.target, view.eye)
        distance = np.linalg.norm(way)
        forward = way / distance
        up = view.up - forward * (forward @ view.up)
        for camera in scene.camera:
            camera.pos[:], camera.forward[:], camera.up[:] = view.eye, forward, up / np.linalg.norm(up)
            camera.frustum_near, camera.frustum_far = NEAREST * distance, FURTHEST * distance
            camera.frustum_top = camera.frustum_near * math.tan(math.radians(view.degrees) / 2)
            camera.frustum_bottom, camera.frustum_center = -camera.frustum_top, 0.0
        sunbeam, colour = look.sun()
        lights = ((sunbeam, SUNLIGHT, SKYLIGHT), (forward, FILL, 0.0))
        for light, (direction, diffuse, ambient) in zip(scene.lights, lights, strict=False):
            light.type, light.headlight, light.castshadow = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, False, False
            light.dir[:], light.diffuse[:], light.ambient[:] = direction, diffuse * colour, ambient * colour
            light.specular[:] = 0.05
        scene.nlight = len(lights)
