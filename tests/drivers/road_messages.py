"""The stock messages that a vehicle's driver reads, for the fake link and for the stand-ins."""

import math

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from sensor_msgs.msg import LaserScan
from visualization_msgs.msg import Marker


def stamped(message, stamp, frame):
    message.header.stamp, message.header.frame_id = Time(sec=stamp // 10**9, nanosec=stamp % 10**9), frame
    return message


def place(pose, x, y, heading=0.0):
    pose.position.x, pose.position.y = float(x), float(y)
    pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)


def odometry(stamp, x=0.0, y=0.0, heading=0.0, speed=0.0, yaw_rate=0.0, frame="map"):
    message = stamped(Odometry(child_frame_id="base_link"), stamp, frame)
    place(message.pose.pose, x, y, heading)
    message.twist.twist.linear.x, message.twist.twist.angular.z = float(speed), float(yaw_rate)
    return message


def path(points, frame="map"):
    message = stamped(Path(poses=[PoseStamped() for _ in points]), 0, frame)
    for pose, point in zip(message.poses, points, strict=True):
        place(pose.pose, *point)
    return message


def marker(stamp, x, y, heading=0.0, size=(4.5, 1.8), frame="map", **fields):
    message = stamped(Marker(**{"type": Marker.CUBE} | fields), stamp, frame)
    place(message.pose, x, y, heading)
    message.scale.x, message.scale.y = size
    return message


def scan(stamp, ranges, first=-2.35, last=2.35, frame="laser", range_max=30.0):
    step = (last - first) / max(len(ranges) - 1, 1)
    fields = {"angle_min": first, "angle_max": last, "angle_increment": step, "range_min": 0.06, "range_max": range_max}
    return stamped(LaserScan(ranges=list(map(float, ranges)), **fields), stamp, frame)
