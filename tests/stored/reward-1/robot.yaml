# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.
format: 1
kind: quadrotor
name: "crazyflie"                       # a policy records the name of the robot that it was trained for
control: "body_rates"                   # body_rates or attitude (each with thrust), or motor_speeds
period: 0.01                            # s between commands
frame: "map"                            # the name of the world frame in goals and markers
deadman: false                          # whether arming needs the dead-man topic to be held
sensors: []                             # optional signals that the guard watches, and then needs
attitude_gain: 6.0                      # 1/s, of the autopilot's attitude loop; for attitude control

timeouts:  # when the guard stops trusting the policy or the sensors
  command_periods: 3                    # a command is stale once its observation is this old
  state_periods: 5                      # a measurement is lost once it is this old
  latch: 0.25                           # s; a fault that lasts or recurs this long stays until a reset
  cut: 1.0                              # s on end without an essential measurement before power is cut
  park: 5.0                             # s of holding still before the robot parks
  deadman: 0.5                          # s without a message before the dead-man counts as released
  manual: 0.2                           # s for which a manual command holds
  goal: 0.5                             # s after which a goal's velocity and acceleration fall to zero
  hand_over: 0.5                        # s over which the backup's command fades into the policy's
drivers: {}                             # each driver's topics and settings

body:  # the nominal craft
  mass: 0.03                            # kg, ready to fly
  inertia: [1.43e-05, 1.43e-05, 2.89e-05]  # kg m² about x, y, z
  arm: [0.0304, 0.0304]                 # m from the centre to a rotor, along x and y
  rotor_thrust: 0.14375                 # N from one rotor at full speed
  rotor_speed: 2500.0                   # rad/s at full speed
  torque_ratio: 0.0339                  # m; a rotor's yaw torque over its thrust
  drag: [0.0073, 0.0073, 0.0054]        # N per m/s of airspeed along x, y, z

fence:  # where the craft's centre may go; leave room for its rotors
  x: [-3.0, 3.0]                        # m
  y: [-3.0, 3.0]                        # m
  z: [0.0, 4.0]                         # m; floor and ceiling. The ground is at 0

limits:  # what the guard allows a policy
  tilt: 0.873                           # rad (50°)
  speed: 3.0                            # m/s
  thrust: [5.0, 16.8]                   # m/s²; 9.81 hovers. Also held to 90% of full thrust
  tilt_rate: 2.0                        # rad/s about x and y; less for a body too sluggish to stop it
  yaw_rate: 1.0                         # rad/s
  allowance: 0.15                       # m kept from the fence, for errors in the state and the model
  landing_speed: 0.5                    # m/s
  takeoff_height: 1.0                   # m at which the policy takes over; kept inside the fence
  battery: [0.2, 0.3]                   # it lands below the first share, and warns below the second
  temperature: [60.0, 70.0]             # °C; it warns above the first, and lands above the second

randomisation:  # [low, high], drawn for each episode; the guard plans for the worst of each
  mass: [0.85, 1.15]                    # times body.mass and body.inertia
  thrust: [0.9, 1.1]                    # times body.rotor_thrust
  rotor_lag: [0.02, 0.08]               # s; time constant of the rotors' speed
  delay: [0.0, 0.03]                    # s; sensors and actuators together
  rate_gain: [10.0, 200.0]              # 1/s, of the autopilot's rate loop; log-uniform
  wind: [0.0, 2.0]                      # m/s, level, from any side
  gusts: 0.25                           # standard deviation on each axis, as a share of the wind

noise:  # standard deviation of each simulated measurement
  position: 0.003                       # m
  orientation: 0.005                    # rad
  linear_velocity: 0.02                 # m/s
  angular_velocity: 0.02                # rad/s
