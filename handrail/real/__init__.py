"""What runs beside the robot, without ROS: the policy runner and the two control loops."""
