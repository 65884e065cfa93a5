# A Crazyflie that carries 4.5 to 7.5 g in a strong, gusty wind. Its classical controller knows of neither.
format: 1
kind: quadrotor
name: crazyflie
body:
  mass: 0.03
  inertia: [1.43e-05, 1.43e-05, 2.89e-05]
  arm: [0.0304, 0.0304]
  rotor_thrust: 0.14375
  rotor_speed: 2500
  torque_ratio: 0.0339
  drag: [0.0073, 0.0073, 0.0054]
randomisation:
  mass: [1.15, 1.25]
  wind: [7, 9]
