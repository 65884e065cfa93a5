"""What an arm can be told. All of it is in the world frame, and comes from the user's planner or perception."""

from handrail.formats.signals import Signal

TARGET = Signal("goal_position", (3,), "m", "world")
"""Where the tool is to go; with an object, where that is to be put."""
OBJECT = (Signal("goal_object_position", (3,), "m", "world"), Signal("goal_object_yaw", (1,), "rad", "world"))
"""The centre and heading of a cube, as tracked now."""
HOLE = Signal("goal_hole_position", (3,), "m", "world")
"""Where the middle of the hole's mouth is believed to be."""

CUBE = 0.04
"""m along each edge."""
GRASP_HEIGHT = 0.007
"""m above the cube's centre at which the tool takes it, which keeps the fingers off the table."""
PEG_LENGTH, PEG_WIDTH, HOLE_WIDTH, HOLE_DEPTH = 0.045, 0.016, 0.017, 0.03
"""m. The peg has a round end, and stands out from the tool by its length."""
