<?xml version="1.0"?>
<package format="3">
  <name>handrail</name>
  <version>0.1.0</version>
  <description>Learned control from simulation to robots: train in seconds, ship one file, never run without a backup.</description>
  <maintainer email="maintainers@handrail.example">The Handrail maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- The Python libraries come from pip, by requirements-robot.txt. A driver also needs its maker's messages. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
