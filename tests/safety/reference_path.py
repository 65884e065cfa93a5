"""Who is in a car's way, for one car and one actor at a time."""

import itertools
import math

import numpy as np

from handrail.robots.car.frenet import FAR
from handrail.safety.vehicle.grip import Grip

from .street import car

LENGTH, WIDTH, FRONT, REAR, ALLOWANCE, COMFORTABLE = 5.2, 1.9, 1.3, 1.55, 0.3, 3.2
VAN = car(
    body={"length": LENGTH, "width": WIDTH, "front_axle": FRONT, "rear_axle": REAR},
    limits={"allowance": ALLOWANCE, "comfortable_braking": COMFORTABLE, "acceleration": 2.7, "braking": 7.4},
)
GRIP = Grip(VAN)


def ceiling(speed, room, braking):
    return GRIP.ceiling(np.array([speed], float), np.array([room], float), braking).item()


def along_the_route(own, other):
    if not other.present or other.along <= 0:
        return FAR
    room = other.along - other.half_length - LENGTH / 2
    meeting = max(room, 0) / max(own.speed - other.speed_along, 0.1)
    lines = [own.line, own.offset + own.drift] if meeting < 2 else [own.line]
    reach = other.half_width + ALLOWANCE + (own.own_half_width if room < LENGTH else WIDTH / 2)

    def inside(since, until):
        places = [other.across + other.speed_across * time for time in (since, until)]
        return min(places) - max(lines) < reach and min(lines) - max(places) < reach

    stands_on_the_route = other.walking and not other.crossing and abs(other.across) < reach
    if other.crossing or other.oncoming:
        halfway = min(meeting / 2, 1.5)
        return other.following if stands_on_the_route or (inside(0, 0) and inside(halfway, halfway)) else FAR
    if stands_on_the_route or inside(0, 0):
        leaving = other.speed_across if other.across > 0 else -other.speed_across
        if leaving > 0.6:
            return min(other.following, max(ceiling(own.speed, room, GRIP.sure_braking), -1.5))
        return other.following
    if room > 0 and inside(0, 0.8):
        return other.following
    if inside(0, 1.5) or (other.converging > 0 and abs(other.across) < reach + other.converging):
        return max(other.following, -COMFORTABLE)
    return FAR


def along_the_arc(speed, steering, other):
    """Cuts the actor's outline down to the strip that the bumper sweeps. Places are complex numbers."""
    reach, curvature = 1 + 0.6 * speed, math.tan(steering) / (FRONT + REAR)
    # The car turns about a point abreast of its rear axle, and a chord leaves its arc at half the angle that it spans.
    slant = math.atan2(curvature * (REAR + LENGTH / 2), 1) + min(max(curvature * reach / 2, -0.5), 0.5)
    centre, forward = complex(other.x - LENGTH / 2, other.y), _unit(other.heading)
    corners = [
        (centre + forward * complex(along * other.length, across * other.width) / 2) / _unit(slant)
        for along, across in [(1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1)]
    ]
    half = (WIDTH + ALLOWANCE) / 2
    swept = [corner.real for corner in corners if abs(corner.imag) < half]
    for (start, end), side in itertools.product(itertools.pairwise(corners), (-half, half)):
        if (start.imag < side) != (end.imag < side):
            swept.append(start.real + (end - start).real * (side - start.imag) / (end - start).imag)
    if not other.valid or not swept or max(swept) < 0 or min(swept) > reach:
        return FAR
    fleeing = max(other.speed * math.cos(other.heading - slant), 0)
    return ceiling(max(speed - fleeing, 0), min(swept) - ALLOWANCE, COMFORTABLE)


def _unit(angle):
    return complex(math.cos(angle), math.sin(angle))
