# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.
format: 1
kind: quadruped
name: "go2"                             # a policy records the name of the robot that it was trained for
control: "joint_targets"                # joint_targets, with their gains
period: 0.02                            # s between commands
frame: "map"                            # the name of the world frame in goals and markers
deadman: false                          # whether arming needs the dead-man topic to be held
sensors: []                             # optional signals that the guard watches, and then needs
model: "builtin:go2"                    # the MJCF or URDF file that is simulated. The guard does not read it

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

joints:  # hip, thigh and calf of each leg: front left, front right, rear left, rear right
  # name: as in the model, and in ROS messages
  # range: rad
  # default: rad; the pose in which a policy begins
  # speed: rad/s, at most
  # torque: N m, at most
  # stiffness: N m/rad, of the joint's position loop
  # damping: N m s/rad
  - {name: "FL_hip_joint", range: [-1.0472, 1.0472], default: 0.0, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "FL_thigh_joint", range: [-1.5708, 3.4907], default: 0.8, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "FL_calf_joint", range: [-2.7227, -0.83776], default: -1.5, speed: 20.07, torque: 35.55, stiffness: 25.0, damping: 0.6}
  - {name: "FR_hip_joint", range: [-1.0472, 1.0472], default: 0.0, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "FR_thigh_joint", range: [-1.5708, 3.4907], default: 0.8, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "FR_calf_joint", range: [-2.7227, -0.83776], default: -1.5, speed: 20.07, torque: 35.55, stiffness: 25.0, damping: 0.6}
  - {name: "RL_hip_joint", range: [-1.0472, 1.0472], default: 0.0, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "RL_thigh_joint", range: [-0.5236, 4.5379], default: 0.8, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "RL_calf_joint", range: [-2.7227, -0.83776], default: -1.5, speed: 20.07, torque: 35.55, stiffness: 25.0, damping: 0.6}
  - {name: "RR_hip_joint", range: [-1.0472, 1.0472], default: 0.0, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "RR_thigh_joint", range: [-0.5236, 4.5379], default: 0.8, speed: 30.1, torque: 23.7, stiffness: 25.0, damping: 0.6}
  - {name: "RR_calf_joint", range: [-2.7227, -0.83776], default: -1.5, speed: 20.07, torque: 35.55, stiffness: 25.0, damping: 0.6}

randomisation:  # [low, high], drawn for each episode
  mass: [0.9, 1.2]                      # times each link's mass and inertia
  centre_of_mass: 0.03                  # m by which the heaviest link's is off, on each axis
  friction: [0.4, 1.2]                  # of every contact
  stiffness: [0.9, 1.1]                 # times the position loops'
  damping: [0.9, 1.1]                   # times the position loops'
  strength: [0.9, 1.0]                  # times each joint's torque
  delay: [0.0, 0.02]                    # s; sensors and actuators together
  push: 40.0                            # N; a level force of up to this strikes for 0.2 s in every 4

noise:  # standard deviation of each simulated measurement
  joint_positions: 0.005                # rad
  joint_velocities: 0.3                 # rad/s
  joint_bias: 0.02                      # rad; each encoder's zero is off by up to this
  orientation: 0.01                     # rad
  angular_velocity: 0.05                # rad/s
  orientation_bias: 0.02                # rad; the IMU is mounted askew by up to this
  gyro_bias: 0.02                       # rad/s; each axis is off by up to this

body:  # the nominal robot
  height: 0.333                         # m from the ground to the trunk's origin, in the default pose
  length: 0.3868                        # m between the front and the rear hips
  width: 0.284                          # m between the left and the right feet
  thigh: 0.213                          # m from hip to knee
  calf: 0.213                           # m from knee to foot
  feet: ["FL_calf", "FR_calf", "RL_calf", "RR_calf"]  # the links that touch the ground: front left, front right, rear left, rear right
  crouch: [0.0, 1.3, -2.68, 0.0, 1.3, -2.68, 0.0, 1.3, -2.68, 0.0, 1.3, -2.68]  # rad for each joint, with the trunk resting on the ground

gait:  # the velocities that it may be told, and the stride that training asks for
  forward: [-0.6, 1.0]                  # m/s
  sideways: 0.4                         # m/s
  turning: 1.0                          # rad/s
  frequency: 2.5                        # strides a second
  lift: 0.07                            # m that a swinging foot rises

ground:
  roughness: 0.0                        # m from trough to crest of the roughest simulated ground; 0 is flat

limits:  # what the guard allows a policy
  tilt: 1.0                             # rad from upright at which it has fallen
  stiffness: 100.0                      # N m/rad; the most that a policy may ask of a joint
  damping: 6.0                          # N m s/rad; the most that a policy may ask of a joint
  limp_damping: 3.0                     # N m s/rad with the power off, so that it sinks softly
  torque: 1.0                           # times each joint's torque; the most that a command may imply
  effort: 1.5                           # times their torque, averaged over the joints, past which a command is refused
  sag: 0.8                              # it parks if a joint stays this share of a crouch from its default
  stand_speed: 0.35                     # times √(g × body.height); a faster robot that loses its policy is only damped
  stand_stiffness: 2.4                  # times each joint's own, when the backup stands
  stand_damping: 5.0                    # times each joint's own, when the backup stands
  rise_time: 1.5                        # s from the crouch to the default pose, and back
  ramp_time: 0.25                       # s in which the velocity may go from zero to the gait's most
  stop_time: 1.0                        # s that a policy is given to halt, before the backup stands
  battery: [0.1, 0.2]                   # it lies down below the first share, and warns below the second
  temperature: [70.0, 80.0]             # °C; it warns above the first, and lies down above the second

fence:  # where the trunk must stay. It is off unless `sensors` names position
  x: [-3.0, 3.0]                        # m
  y: [-3.0, 3.0]                        # m
  allowance: 0.4                        # m inside the fence at which it is told to stop
  lookahead: 0.8                        # s; it is taken to need this times its speed to stop
