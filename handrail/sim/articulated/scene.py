"""What every scene has: the user's model with Handrail's motors in place of its own, a floor, and light."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco

from handrail.formats.errors import UserError, unknown
from handrail.robots.articulated.robot import Articulated
from handrail.sim.models.loading import load_spec

ANYTHING = 0x7FFFFFFF
"""The `conaffinity` of what every colliding shape collides with."""
SQUARE = 0.25
"""m along each square of the floor's pattern."""


class Motor(NamedTuple):
    joint: str
    torque: float
    stiffness: float
    damping: float


def bare_scene(robot: Articulated, motors: Sequence[Motor]) -> Any:
    """An `MjSpec` with one position loop for each of `motors`, in that order, and no sensor."""
    spec = load_spec(robot.model)
    planes = [geom for geom in spec.geoms if geom.type in (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)]
    for element in (*spec.sensors, *spec.actuators, *spec.keys, *spec.lights, *planes):
        spec.delete(element)
    known = {joint.name: joint for joint in spec.joints}
    for motor in motors:
        if motor.joint not in known:
            raise UserError(f"{robot.model}: {unknown('joint', motor.joint, known)}")
        joint = known[motor.joint]
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_TRUE, (-motor.torque, motor.torque)
        actuator = spec.add_actuator(target=motor.joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(kp=motor.stiffness, kv=motor.damping)
        # The model's defaults may hold the gear and the limits of the motors that these replace.
        actuator.gear[0], actuator.ctrllimited, actuator.forcelimited = 1.0, False, False
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET
    return spec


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


def add_position_sensor(spec: Any, site: str) -> None:
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMEPOS, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)


def compiled(spec: Any, robot: Articulated) -> Any:
    """MuJoCo would also print its warnings about single worlds, and write them to a file in the working folder."""
    logging = mujoco.MjLogConfig.get()
    logging.logto_console = logging.logto_file = False
    logging.set()
    try:
        return spec.compile()
    except ValueError as error:
        raise UserError(f"{robot.model}: MuJoCo cannot simulate it in this task: {error}") from None
