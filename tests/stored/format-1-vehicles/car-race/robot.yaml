# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.
format: 1
kind: racer
name: "f1tenth"                         # a policy records the name of the robot that it was trained for
control: "acceleration"                 # acceleration, with a steering angle
period: 0.05                            # s between commands
frame: "map"                            # the name of the world frame in goals and markers
deadman: false                          # whether arming needs the dead-man topic to be held
sensors: []                             # optional signals that the guard watches, and then needs

timeouts:  # when the guard stops trusting the policy or the sensors
  command_periods: 3                    # a command is stale once its observation is this old
  state_periods: 3                      # a measurement is lost once it is this old
  latch: 0.5                            # s; a fault that lasts or recurs this long stays until a reset
  cut: 1.0                              # s on end without an essential measurement before power is cut
  park: 5.0                             # s of holding still before the robot parks
  deadman: 0.5                          # s without a message before the dead-man counts as released
  manual: 0.2                           # s for which a manual command holds
  goal: 0.5                             # s after which a goal's velocity and acceleration fall to zero
  hand_over: 0.2                        # s over which the backup's command fades into the policy's
drivers: {}                             # each driver's topics and settings

body:  # the nominal vehicle
  length: 0.58                          # m, bumper to bumper
  width: 0.31                           # m
  front_axle: 0.15875                   # m from the centre
  rear_axle: 0.17145                    # m from the centre
  height: 0.074                         # m of the centre of mass over the road
  mass: 3.74                            # kg
  inertia: 0.04712                      # kg m² about z
  cornering: [4.718, 5.4562]            # 1/rad, front and rear: side force over slip angle, load and friction
  steering: 0.4189                      # rad; the front wheels' largest angle
  steering_rate: 3.2                    # rad/s

limits:  # what the guard allows a policy
  speed: 8.0                            # m/s
  acceleration: 6.0                     # m/s²
  braking: 9.5                          # m/s²; the hardest stop, as far as the friction allows
  comfortable_braking: 4.0              # m/s² at which the backup stops when there is room
  allowance: 0.06                       # m kept clear, for errors in the state and the model
  battery: [0.2, 0.3]                   # shares of a full charge at which it parks, and warns
  temperature: [60.0, 70.0]             # °C at which it warns, and parks

randomisation:  # [low, high], drawn for each episode; the guard plans for the worst of each
  mass: [0.95, 1.15]                    # times body.mass and body.inertia
  friction: [0.8, 1.1]                  # between the tyres and the road
  steering_lag: [0.03, 0.08]            # s; time constant of the steering
  drive_lag: [0.03, 0.1]                # s; time constant of the drive and brakes
  delay: [0.0, 0.05]                    # s; sensors and actuators together

noise:  # standard deviation of each simulated measurement
  position: 0.01                        # m
  heading: 0.005                        # rad
  speed: 0.03                           # m/s; none at a standstill
  yaw_rate: 0.02                        # rad/s
  steering_angle: 0.003                 # rad

lidar:  # the scan that the policy and the guard see; a driver thins a denser one to it
  beams: 109                            # evenly spaced from right to left
  field_of_view: 4.7                    # rad from the first beam to the last, centred ahead
  range: 10.0                           # m
  offset: 0.10355                       # m ahead of the body's centre
  noise: 0.015                          # m; standard deviation, in simulation
  dropout: 0.01                         # the chance that a beam gives no reading, in simulation
