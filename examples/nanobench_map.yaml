# A column map for the Crazyflie flights of the NanoBench data set, for a robot file with `control: motor_speeds`.
format: 1
time: {column: t, unit: s}
signals:
  position: [px, py, pz]
  orientation: [qx, qy, qz, qw]
  linear_velocity: [vx, vy, vz]
  angular_velocity: [imu_gyro_x, imu_gyro_y, imu_gyro_z]
  acceleration: {columns: [imu_acc_x, imu_acc_y, imu_acc_z], unit: g}
  voltage: pwr_pm_vbat
commands:
  # Handrail counts from the front left rotor, the firmware from the front right. A PWM of 65,535 is 2,500 rad/s.
  motor_speeds: {columns: [motor_motor_m4, motor_motor_m1, motor_motor_m2, motor_motor_m3], scale: 0.038148}
