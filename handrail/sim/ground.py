"""The floor, the sky and other fixed shapes of a MuJoCo scene."""

from typing import Any

import mujoco

ANYTHING = 0x7FFFFFFF
"""The `conaffinity` of what every colliding shape collides with."""
SQUARE = 0.25
"""m along each square of the floor's pattern."""


def add_sky(spec: Any) -> None:
    look = {"builtin": mujoco.mjtBuiltin.mjBUILTIN_GRADIENT, "rgb1": (0.3, 0.55, 0.95), "rgb2": (1, 1, 1)}
    spec.add_texture(name="handrail_sky", type=mujoco.mjtTexture.mjTEXTURE_SKYBOX, width=32, height=32, **look)


def add_floor(spec: Any, **shape: Any) -> Any:
    """With a sky and a light. Returns its geom, a plane unless `shape` says otherwise."""
    add_sky(spec)
    kinds, shades = mujoco.mjtTexture, {"rgb1": (0.78, 0.8, 0.82), "rgb2": (0.66, 0.69, 0.72)}
    checker = mujoco.mjtBuiltin.mjBUILTIN_CHECKER
    spec.add_texture(name="handrail_floor", type=kinds.mjTEXTURE_2D, builtin=checker, width=64, height=64, **shades)
    material = spec.add_material(name="handrail_floor", texuniform=True, texrepeat=(1 / SQUARE,) * 2)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "handrail_floor"
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, pos=(0, 0, 4), dir=(-0.3, 0.3, -1))
    plane = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": (0, 0, 5)}
    return add_shape(spec.worldbody, material="handrail_floor", rgba=(1, 1, 1, 1), **(plane | shape))


def add_shape(body: Any, **shape: Any) -> Any:
    """A geom that the robot collides with, whatever the model's own defaults are."""
    solid = {"contype": 0, "conaffinity": ANYTHING, "condim": 3, "group": 0, "margin": 0.0, "priority": 0}
    return body.add_geom(**(solid | shape))
