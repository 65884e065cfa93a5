"""The OpenDRIVE reader. docs/carla.md says what it takes from a file."""

from handrail.roads.opendrive.reader import OpenDriveMap, opendrive_map, read_opendrive

__all__ = ["OpenDriveMap", "opendrive_map", "read_opendrive"]
