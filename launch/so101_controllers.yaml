# A forward position controller for an SO-101 and its gripper. Its own two controllers must let go of the joints first:
#   ros2 control switch_controllers -c /follower/controller_manager --deactivate arm_controller gripper_controller
#   ros2 run controller_manager spawner forward_position_controller -c /follower/controller_manager \
#     --param-file so101_controllers.yaml
# Never run on hardware.
/**:
  forward_position_controller:
    ros__parameters:
      type: forward_command_controller/ForwardCommandController
      interface_name: position
      joints:
        - shoulder_pan
        - shoulder_lift
        - elbow_flex
        - wrist_flex
        - wrist_roll
        - gripper
