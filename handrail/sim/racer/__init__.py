"""The world of a racer: walled tracks, seen by a lidar."""
