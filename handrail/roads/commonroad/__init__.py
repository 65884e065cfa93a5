"""The CommonRoad reader, for versions 2018b and 2020a. docs/roads.md says what it takes from a file."""

from handrail.roads.commonroad.reader import CommonRoadFile, read_commonroad

__all__ = ["CommonRoadFile", "read_commonroad"]
