"""What every scene has: the user's model with Handrail's motors in place of its own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco

from handrail.formats.errors import UserError, unknown
from handrail.robots.articulated.robot import Articulated
from handrail.sim.models.loading import load_spec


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
