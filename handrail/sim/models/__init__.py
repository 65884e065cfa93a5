"""Robot models: the built-in ones, and the reading of MJCF and URDF files. MuJoCo, but no torch."""
