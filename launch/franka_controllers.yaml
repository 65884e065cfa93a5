# A forward position controller for a Franka FR3, which franka_bringup does not configure. With the arm's own launch up:
#   ros2 run controller_manager spawner forward_position_controller --param-file franka_controllers.yaml
# The arm stops itself if a set-point jumps, and one that misses its millisecond is such a jump. Never run on hardware.
/**:
  forward_position_controller:
    ros__parameters:
      type: forward_command_controller/ForwardCommandController
      interface_name: position
      joints:
        - fr3_joint1
        - fr3_joint2
        - fr3_joint3
        - fr3_joint4
        - fr3_joint5
        - fr3_joint6
        - fr3_joint7
