# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.
format: 1
kind: arm
name: "panda"                           # a policy records the name of the robot that it was trained for
control: "joint_rates"                  # joint_rates
period: 0.04                            # s between commands
frame: "map"                            # the name of the world frame in goals and markers
deadman: false                          # whether arming needs the dead-man topic to be held
sensors: []                             # optional signals that the guard watches, and then needs
model: "builtin:panda"                  # the MJCF or URDF file that is simulated. The guard does not read it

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

joints:  # from the base to the tool
  # name: as in the model, and in ROS messages
  # range: rad
  # default: rad; the pose in which a policy begins
  # speed: rad/s, at most
  # torque: N m, at most
  # stiffness: N m/rad, of the joint's position loop
  # damping: N m s/rad
  # acceleration: rad/s², at most
  # origin: m, in the frame of the joint before
  # rotation: xyzw, from that frame, with this joint at zero
  # axis: in its own frame
  # slides: if so, read m for rad
  - {name: "panda_joint1", range: [-2.8973, 2.8973], default: 0.0, speed: 2.175, torque: 87.0, stiffness: 3000.0, damping: 150.0, acceleration: 15.0, origin: [0.0, 0.0, 0.333], rotation: [0.0, 0.0, 0.0, 1.0], axis: [0.0, 0.0, 1.0], slides: false}
  - {name: "panda_joint2", range: [-1.7628, 1.7628], default: -0.1, speed: 2.175, torque: 87.0, stiffness: 3000.0, damping: 150.0, acceleration: 7.5, origin: [0.0, 0.0, 0.0], rotation: [-0.70710678, 0.0, 0.0, 0.70710678], axis: [0.0, 0.0, 1.0], slides: false}
  - {name: "panda_joint3", range: [-2.8973, 2.8973], default: 0.0, speed: 2.175, torque: 87.0, stiffness: 3000.0, damping: 150.0, acceleration: 10.0, origin: [0.0, -0.316, 0.0], rotation: [0.70710678, 0.0, 0.0, 0.70710678], axis: [0.0, 0.0, 1.0], slides: false}
  - {name: "panda_joint4", range: [-3.0718, -0.0698], default: -2.3, speed: 2.175, torque: 87.0, stiffness: 2500.0, damping: 100.0, acceleration: 12.5, origin: [0.0825, 0.0, 0.0], rotation: [0.70710678, 0.0, 0.0, 0.70710678], axis: [0.0, 0.0, 1.0], slides: false}
  - {name: "panda_joint5", range: [-2.8973, 2.8973], default: 0.0, speed: 2.61, torque: 12.0, stiffness: 2500.0, damping: 40.0, acceleration: 15.0, origin: [-0.0825, 0.384, 0.0], rotation: [-0.70710678, 0.0, 0.0, 0.70710678], axis: [0.0, 0.0, 1.0], slides: false}
  - {name: "panda_joint6", range: [-0.0175, 3.7525], default: 2.2, speed: 2.61, torque: 12.0, stiffness: 2000.0, damping: 40.0, acceleration: 20.0, origin: [0.0, 0.0, 0.0], rotation: [0.70710678, 0.0, 0.0, 0.70710678], axis: [0.0, 0.0, 1.0], slides: false}
  - {name: "panda_joint7", range: [-2.8973, 2.8973], default: 0.785, speed: 2.61, torque: 12.0, stiffness: 2000.0, damping: 30.0, acceleration: 20.0, origin: [0.088, 0.0, 0.0], rotation: [0.70710678, 0.0, 0.0, 0.70710678], axis: [0.0, 0.0, 1.0], slides: false}

randomisation:  # [low, high], drawn for each episode
  mass: [0.9, 1.1]                      # times each link's mass and inertia
  centre_of_mass: 0.01                  # m by which the heaviest link's is off, on each axis
  friction: [0.4, 1.2]                  # of every contact
  stiffness: [0.9, 1.1]                 # times the position loops'
  damping: [0.9, 1.1]                   # times the position loops'
  strength: [0.9, 1.0]                  # times each joint's torque
  delay: [0.0, 0.02]                    # s; sensors and actuators together
  push: 5.0                             # N; a level force of up to this strikes for 0.2 s in every 4

noise:  # standard deviation of each simulated measurement
  joint_positions: 0.0001               # rad
  joint_velocities: 0.005               # rad/s
  joint_bias: 0.0003                    # rad; each encoder's zero is off by up to this

tool:  # the point that tasks move: between the fingers, or at the flange
  origin: [0.0, 0.0, 0.2104]            # m, in the last joint's frame
  rotation: [0.0, 0.0, -0.38268343, 0.92387953]  # xyzw; z points out of the tool, fingers open in y

gripper:
  joint: "panda_finger_joint1"          # the joint that drives it; empty for an arm that has none
  closed: 0.0                           # m or rad of that joint
  open: 0.04                            # m or rad
  speed: 1.25                           # full strokes a second
  force: 70.0                           # N or N m at that joint

spheres:  # what the guard keeps off the table and out of boxes
  # joint: the joint in whose frame it lies
  # centre: m
  # radius: m
  - {joint: "panda_joint2", centre: [0.0, 0.0, 0.0], radius: 0.078}
  - {joint: "panda_joint2", centre: [0.0, -0.095, 0.0], radius: 0.078}
  - {joint: "panda_joint2", centre: [0.0, -0.19, 0.0], radius: 0.078}
  - {joint: "panda_joint3", centre: [0.0, 0.0, -0.1], radius: 0.078}
  - {joint: "panda_joint3", centre: [0.0413, 0.0, -0.05], radius: 0.078}
  - {joint: "panda_joint3", centre: [0.0825, 0.0, 0.0], radius: 0.078}
  - {joint: "panda_joint4", centre: [0.0, 0.0, 0.0], radius: 0.072}
  - {joint: "panda_joint4", centre: [-0.0413, 0.05, 0.0], radius: 0.072}
  - {joint: "panda_joint4", centre: [-0.0825, 0.1, 0.0], radius: 0.072}
  - {joint: "panda_joint5", centre: [0.0, 0.0, -0.21], radius: 0.068}
  - {joint: "panda_joint5", centre: [0.0, 0.0, -0.14], radius: 0.068}
  - {joint: "panda_joint5", centre: [0.0, 0.0, -0.07], radius: 0.068}
  - {joint: "panda_joint5", centre: [0.0, 0.0, 0.0], radius: 0.068}
  - {joint: "panda_joint6", centre: [0.044, 0.0, 0.0], radius: 0.056}
  - {joint: "panda_joint6", centre: [0.088, 0.0, 0.0], radius: 0.056}
  - {joint: "panda_joint7", centre: [0.0, 0.0, 0.04], radius: 0.056}
  - {joint: "panda_joint7", centre: [0.0, 0.0, 0.09], radius: 0.056}
  - {joint: "panda_joint7", centre: [-0.0495, -0.0495, 0.137], radius: 0.043}
  - {joint: "panda_joint7", centre: [-0.0248, -0.0248, 0.137], radius: 0.043}
  - {joint: "panda_joint7", centre: [0.0, 0.0, 0.137], radius: 0.043}
  - {joint: "panda_joint7", centre: [0.0248, 0.0248, 0.137], radius: 0.043}
  - {joint: "panda_joint7", centre: [0.0495, 0.0495, 0.137], radius: 0.043}
  - {joint: "panda_joint7", centre: [-0.0318, -0.0318, 0.185], radius: 0.025}
  - {joint: "panda_joint7", centre: [-0.0106, -0.0106, 0.185], radius: 0.025}
  - {joint: "panda_joint7", centre: [0.0106, 0.0106, 0.185], radius: 0.025}
  - {joint: "panda_joint7", centre: [0.0318, 0.0318, 0.185], radius: 0.025}
  - {joint: "panda_joint7", centre: [-0.0332, -0.0332, 0.2094], radius: 0.016}
  - {joint: "panda_joint7", centre: [-0.0221, -0.0221, 0.2094], radius: 0.016}
  - {joint: "panda_joint7", centre: [-0.0111, -0.0111, 0.2094], radius: 0.016}
  - {joint: "panda_joint7", centre: [0.0, 0.0, 0.2094], radius: 0.016}
  - {joint: "panda_joint7", centre: [0.0111, 0.0111, 0.2094], radius: 0.016}
  - {joint: "panda_joint7", centre: [0.0221, 0.0221, 0.2094], radius: 0.016}
  - {joint: "panda_joint7", centre: [0.0332, 0.0332, 0.2094], radius: 0.016}

site:  # what stands round the arm
  table: 0.0                            # m; the height of a level plane that the arm stays above

  keep_out:  # boxes that it stays out of, each {x: [low, high], y: [..], z: [..]}
    # x: m, in the world frame
    # y: m
    # z: m
    - {x: [0.1, 0.5], y: [0.45, 0.75], z: [0.0, 0.4]}

limits:  # what the guard allows a policy
  allowance: 0.005                      # m kept from the table and from boxes
  joint_allowance: 0.02                 # rad kept from the ends of each joint's range
  braking: 0.5                          # the share of each joint's acceleration that a stop counts on
  lag: 0.01                             # s by which the joints may trail or lead their set-points
  following_error: 0.05                 # rad by which a slow joint may miss its set-point before the arm is held
  start_within: 0.1                     # rad; with a joint further from `default`, arming first moves the arm there
  temperature: [60.0, 70.0]             # °C at which it warns, and parks
