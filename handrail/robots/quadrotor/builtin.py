"""The built-in quadrotors, with the sources of their figures."""

from handrail.robots.quadrotor.description import Body
from handrail.robots.quadrotor.robot import Quadrotor

# Bitcraze Crazyflie 2. Figures from RotorPy 3.0's crazyflie_params.py, which credits Bitcraze's thrust
# measurements and Förster (2015): arms of 43 mm at 45°, 2.3e-8 N and 7.8e-10 N m per (rad/s)².
# The drag is its rotor drag, 1.03e-6 and 7.6e-7 kg/rad, for four rotors at hover speed (1,789 rad/s).
CRAZYFLIE = Quadrotor(
    name="crazyflie",
    body=Body(
        mass=0.03,
        inertia=(1.43e-5, 1.43e-5, 2.89e-5),
        arm=(0.0304, 0.0304),
        rotor_thrust=0.14375,
        rotor_speed=2500.0,
        torque_ratio=0.0339,
        drag=(0.0073, 0.0073, 0.0054),
    ),
)

# 3DR Iris, a 1.5 kg PX4 frame. Figures from PX4-SITL_gazebo-classic, models/iris/iris.sdf.jinja: 5.84e-6 N per
# (rad/s)², and rotors 0.22 m (front) and 0.20 m (rear) to the side, averaged here.
# The drag is its rotor drag, 1.75e-4 kg/rad, for four rotors at hover speed (794 rad/s).
IRIS = Quadrotor(
    name="iris",
    body=Body(
        mass=1.5,
        inertia=(0.029125, 0.029125, 0.055225),
        arm=(0.13, 0.21),
        rotor_thrust=7.0664,
        rotor_speed=1100.0,
        torque_ratio=0.06,
        drag=(0.556, 0.556, 0.0),
    ),
)
