"""For each kind of robot: its simulator, made to repeat short windows of a recording with any parameters."""
