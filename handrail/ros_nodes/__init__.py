"""Thin rclpy shells round `handrail.real`. docs/ros.md lists their topics and parameters."""
