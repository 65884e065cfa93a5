"""What a robot measured and was told, from a log, a ROS 2 bag or a CSV file, on the grid of its control period."""
