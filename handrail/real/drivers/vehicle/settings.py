"""The keys that every vehicle's driver has in the robot file."""

import math
from dataclasses import dataclass

from handrail.formats.errors import UserError
from handrail.formats.settings import Settings, setting
from handrail.real.drivers.common import PrefixedSettings
from handrail.roads.scene import WIDEST_EDGE


@dataclass(frozen=True, kw_only=True)
class Topics(Settings):
    odometry: str = setting("odom", "Odometry")
    route: str = setting("route", "a car's: Path, along the middle of the lane")
    objects: str = setting("objects", "a car's: MarkerArray, a box for each road user")
    stop_lines: str = setting("", "a car's, if there are any: MarkerArray, each with its rule as its text")
    scan: str = setting("scan", "a racer's: LaserScan")


@dataclass(frozen=True, kw_only=True)
class StockTopics(Topics):
    steering: str = setting("", "JointState; without it the steering angle is estimated from what was sent")
    enabled: str = setting("", "Bool, if the vehicle says whether it obeys; the guard yields when it turns false")


@dataclass(frozen=True, kw_only=True)
class Road(Settings):
    """What a nav_msgs/Path does not say."""

    speed_limit: float = setting(5.0, "m/s, all along the route", above=0, most=70)
    lane_width: float = setting(3.5, "m", least=0.2, most=2 * WIDEST_EDGE)
    beyond_lane: tuple[float, float] = setting(
        (0.0, 0.0), "m of drivable ground to the left and to the right of the lane", least=0, most=WIDEST_EDGE
    )
    latched: bool = setting(False, "whether the route's publisher is transient local, and may have spoken already")
    objects_hold: float = setting(0.15, "s for which a list of objects is carried forward", above=0, most=1)
    stop_lines_hold: float = setting(1.0, "s for which a list of stop lines is believed", above=0, most=60)


@dataclass(frozen=True, kw_only=True)
class Mounting(Settings):
    frame: str = setting("", "the frame_id that scans must have; empty for any but the world's")
    yaw: float = setting(0.0, "rad to the left that the scan's angle zero points", least=-2 * math.pi, most=2 * math.pi)
    upside_down: bool = setting(False, "whether its angles rise to the right")


@dataclass(frozen=True, kw_only=True)
class VehicleSettings(PrefixedSettings):
    frame: str = setting("", "the frame_id of odometry, route, objects and stop lines; empty for the robot's `frame`")
    origin: str = setting("rear_axle", "what odometry locates: rear_axle or centre", choices=("rear_axle", "centre"))
    position_error: float = setting(0.5, "m; a position with a larger standard deviation is lost", above=0)
    velocity_error: float = setting(0.5, "m/s; likewise for the speed", above=0)
    wall_stamps: bool = setting(True, "false if messages are stamped with a simulator's time")
    speed_lead: float = setting(
        0.5, "s of the commanded acceleration by which the speed set-point may lead the speed", least=0.05, most=3
    )
    topics: Topics = setting(Topics(), "an empty name turns an optional one off")
    road: Road = setting(Road(), "a car's")
    lidar: Mounting = setting(Mounting(), "a racer's")

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, name in vars(self.topics).items():
            if name:
                self.full_name(name)
            elif key in ("odometry", "route", "objects", "scan", "command"):
                raise UserError(f"topics.{key} needs a name")


@dataclass(frozen=True, kw_only=True)
class StockSettings(VehicleSettings):
    topics: StockTopics = setting(StockTopics(), "an empty name turns an optional one off")
    steering_joints: tuple[str, ...] = setting((), "the front wheels' joints in `topics.steering`")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.topics.steering and not self.steering_joints:
            raise UserError("topics.steering needs steering_joints: the names of the front wheels' joints")
