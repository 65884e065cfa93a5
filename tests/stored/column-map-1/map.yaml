# For f1tenth and drive.csv.
format: 1

time:
  column: millis
  unit: ms
stamps: auto

signals:
  position: {columns: [east, north], unit: mm}
  orientation: {columns: heading, order: yaw, unit: deg}
  speed: {columns: speed, unit: km/h, topic: /odom, field: twist.twist.linear.x}
  yaw_rate: {columns: gyro, scale: -1, unit: deg/s}
  acceleration:
    columns: [ax, ay, az]
    frame: frd
    unit: g
    scale: [0.5, 1, 1]

commands:
  acceleration: {columns: target_speed, differentiate: true}
  steering: {columns: servo, scale: 0.0008, offset: -1.2, latched: true}
