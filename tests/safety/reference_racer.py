"""The racer's stops and its room again, for one car and one path, with plain floats, loops and branches.

The fitted factors are repeated here. So these show that the array code computes the model; only a race in a
simulator shows that the model is a good one.
"""

from cmath import phase, rect
from itertools import pairwise
from math import atan, exp, hypot, inf, log, sqrt, tan
from types import SimpleNamespace

from handrail.formats.settings import parse
from handrail.robots.racer.builtin import F1TENTH
from handrail.robots.racer.robot import Racer

G, SHARES = 9.81, (0, -0.25, 0.25, -0.5, 0.5, -0.75, 0.75)


def racer(**changes):
    return parse(Racer, changes, F1TENTH)


def clip(value, low, high):
    return min(max(value, low), high)


def lagged(value, target, seconds, lag):
    """Where a first-order lag ends, and its mean on the way."""
    spans = max(seconds / lag, 0.001)
    end = target + (value - target) * exp(-spans)
    return end, target + (value - end) / spans


def braking(robot, share):
    if share == 0:
        return robot.limits.braking
    body, ranges = robot.body, robot.randomisation
    most = 0.95 * G * ranges.friction.low * sqrt(1 - share**2)
    if body.height:
        rear_load_needed = abs(share) / 0.95
        most = min(most, (1 - rear_load_needed) * G * body.front_axle / body.height)
    return clip(most * (ranges.mass.low + ranges.mass.high) / 2, robot.limits.comfortable_braking, robot.limits.braking)


def command(robot, share, speed):
    body, sideways = robot.body, share * G * robot.randomisation.friction.low
    angle = atan(body.wheelbase * sideways / max(speed, 0.1) ** 2 + body.understeer * sideways)
    return -braking(robot, share), clip(angle, -body.steering, body.steering)


def advance(robot, car, acceleration, steering, seconds):
    body, ranges = robot.body, robot.randomisation
    grip, usual_grip = G * ranges.friction.low, G * (ranges.friction.low + ranges.friction.high) / 2
    front, rear = body.cornering[0] * usual_grip, body.cornering[1] * usual_grip
    effort, mean_effort = lagged(car.effort, acceleration, seconds, ranges.drive_lag.high)
    wheel, mean_wheel = lagged(car.steering, steering, seconds, ranges.steering_lag.high)
    swing = body.steering_rate * seconds
    wheel = car.steering + clip(wheel - car.steering, -swing, swing)
    mean_wheel = car.steering + clip(mean_wheel - car.steering, -swing / 2, swing / 2)

    spare = grip * sqrt(max(1 - (rear * car.slip / grip) ** 2, 0.25))
    locking, lag = -spare * ranges.mass.high, ranges.drive_lag.high
    if effort < locking < car.effort:
        rolling = lag * log((car.effort - acceleration) / (locking - acceleration))
        mean_effort = locking + (lagged(car.effort, acceleration, rolling, lag)[1] - locking) * rolling / seconds
    push = mean_effort / ranges.mass.low if mean_effort > 0 else -min(-mean_effort / ranges.mass.high, spare)
    speed, moving = car.speed + push * seconds, seconds
    if speed <= 0:
        speed, moving = 0.0, car.speed and car.speed / -push
    mean_speed = (car.speed + speed) / 2
    pace = max(mean_speed, 0.1)

    yaw_damping = body.mass * body.front_axle * body.rear_axle * (front + rear) / 2 / pace
    steady = pace * tan(mean_wheel) / (body.wheelbase + body.understeer * pace**2)
    yaw_rate, mean_rate = lagged(car.yaw_rate, steady, seconds, body.inertia / yaw_damping)
    slip = car.slip + (pace * mean_rate / rear - car.slip) * (1 - exp(-moving * rear / pace))
    heading, course, most = car.heading + moving * mean_rate, car.heading - car.slip, moving * grip / pace
    new_course = clip(heading - slip, course - most, course + most)
    place = complex(car.x, car.y) + rect(moving * mean_speed, (course + new_course) / 2)
    pose = {"x": place.real, "y": place.imag, "heading": heading, "slip": heading - new_course}
    return SimpleNamespace(**pose, speed=speed, yaw_rate=yaw_rate, steering=wheel, effort=effort)


def stop(robot, car, share):
    """The car now, and after each of nine steps."""
    ranges, lag, cars = robot.randomisation, robot.randomisation.drive_lag.high, [car]
    slowing = min(braking(robot, share) / ranges.mass.high, G * ranges.friction.low)
    duration = 2 * lag + 1.1 * (car.speed + lag * max(car.effort, 0) / ranges.mass.low) / slowing
    for step in range(9):
        seconds = duration * (16 + 3 * step) / 252 if step < 8 else lag + 2 * car.speed / slowing
        car = advance(robot, car, *command(robot, share, car.speed), seconds)
        cars.append(car)
    return cars


def cross(a, b):
    return a.real * b.imag - a.imag * b.real


def in_sight(lidar, returns, point):
    """m from the point, along its ray, to the line through the two nearest beams' returns."""
    beam = int((phase(point) + lidar.field_of_view / 2) / lidar.spacing)
    right, left = returns[beam : beam + 2]
    return cross(right, left) / cross(point / abs(point), left - right) - abs(point)


def clear_of_returns(returns, start, end, radius):
    """In a frame along the step, squeezed so that the step's ellipse is a circle."""
    length, along, nearest = abs(end - start), rect(1, phase(end - start)), inf
    squeeze = radius / (radius + 0.75 * length)
    for point in returns:
        offset = (point - (start + end) / 2) / along
        nearest = min(nearest, hypot(squeeze * offset.real, offset.imag))
    return nearest - hypot(radius, squeeze * length / 2)


def rooms(robot, scan, poses):
    """What the lines of sight leave, and what the returns leave. Each pose is x, y and heading."""
    body, lidar = robot.body, robot.lidar
    returns = [rect(reading, beam * lidar.spacing - lidar.field_of_view / 2) for beam, reading in enumerate(scan)]
    centres = [complex(x, y) + rect(body.rear_axle + body.length / 2 - body.width / 2, turn) for x, y, turn in poses]
    corner = hypot(body.width / 2, body.width / 2)
    radii = [corner + robot.limits.allowance + 0.03 * abs(centre - centres[0]) for centre in centres]
    sides = [
        centre + side * rect(radius, turn)
        for centre, radius, (_, _, turn) in zip(centres, radii, poses, strict=True)
        for side in (1j, -1j)
    ]
    steps = zip(pairwise(centres), radii[1:], strict=True)
    return (
        min(in_sight(lidar, returns, side) for side in sides),
        min(clear_of_returns(returns, *step, radius) for step, radius in steps),
    )
