# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.
format: 1
kind: car
name: "sedan"                           # a policy records the name of the robot that it was trained for
control: "acceleration"                 # acceleration, with a steering angle
period: 0.1                             # s between commands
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
  hand_over: 0.5                        # s over which the backup's command fades into the policy's
drivers: {}                             # each driver's topics and settings

body:  # the nominal vehicle
  length: 4.508                         # m, bumper to bumper
  width: 1.61                           # m
  front_axle: 1.156                     # m from the centre
  rear_axle: 1.423                      # m from the centre
  height: 0.575                         # m of the centre of mass over the road
  mass: 1093.3                          # kg
  inertia: 1791.6                       # kg m² about z
  cornering: [20.9, 20.9]               # 1/rad, front and rear: side force over slip angle, load and friction
  steering: 1.066                       # rad; the front wheels' largest angle
  steering_rate: 0.4                    # rad/s

limits:  # what the guard allows a policy
  speed: 40.0                           # m/s
  acceleration: 3.0                     # m/s²
  braking: 8.0                          # m/s²; the hardest stop, as far as the friction allows
  comfortable_braking: 3.5              # m/s² at which the backup stops when there is room
  allowance: 0.2                        # m kept clear, for errors in the state and the model
  battery: [0.2, 0.3]                   # shares of a full charge at which it parks, and warns
  temperature: [60.0, 70.0]             # °C at which it warns, and parks

randomisation:  # [low, high], drawn for each episode; the guard plans for the worst of each
  mass: [0.95, 1.15]                    # times body.mass and body.inertia
  friction: [0.8, 1.1]                  # between the tyres and the road
  steering_lag: [0.05, 0.15]            # s; time constant of the steering
  drive_lag: [0.05, 0.2]                # s; time constant of the drive and brakes
  delay: [0.0, 0.1]                     # s; sensors and actuators together

noise:  # standard deviation of each simulated measurement
  position: 0.03                        # m
  heading: 0.002                        # rad
  speed: 0.03                           # m/s; none at a standstill
  yaw_rate: 0.005                       # rad/s
  steering_angle: 0.001                 # rad

perception:  # how well other road users are seen
  range: 120.0                          # m within which actors are seen
  position_noise: 0.05                  # m; standard deviation, in simulation
  heading_noise: 0.005                  # rad
  speed_noise: 0.1                      # m/s
  acceleration_noise: 0.3               # m/s²
  dropout: 0.01                         # the chance that an actor is missed in one period

caution:  # what the guard assumes of traffic, and which rules it enforces
  others_braking: 8.0                   # m/s²; the hardest stop that the guard expects of others
  standing_gap: 0.6                     # m that it leaves to whoever stands ahead, besides the allowance
  speeding: 0.5                         # m/s that it allows over the road's speed limit
  lane_room: 0.5                        # m from its route that it always lets the car steer for
  passing_room: 3.5                     # m more, to pass something slowly and away from junctions
  passing_speed: 10.0                   # m/s up to which it allows that
  stop_lines: true                      # whether it stops the car at red lights and stop signs
