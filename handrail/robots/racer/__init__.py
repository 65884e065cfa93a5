"""A small racing car that knows the track only by a planar lidar."""
