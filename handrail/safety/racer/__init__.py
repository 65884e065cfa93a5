"""The backup of a racer, which knows its surroundings only by a lidar."""
