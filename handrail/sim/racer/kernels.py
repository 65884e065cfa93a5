# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
"""A racer between two walls, as Warp kernels: one thread a car, the same source for CPU and CUDA.

Both the lidar and the test for contact walk along the walls. No piece of a wall is longer than `LONGEST_PIECE`, so
from a point that is too far away they can skip all those that must be too far as well, and need no grid.
"""

import warp as wp

from handrail.roads.track import LONGEST_PIECE
from handrail.sim.chassis import Buffers, Model, Motion, begin, drive, normal

wp.set_module_options({"enable_backward": False})

AMPLE = wp.constant(0.5)
"""m; no clearance is reported as more."""


@wp.struct
class Lidar:
    directions: wp.array(dtype=wp.vec2)
    first_angle: float
    spacing: float
    range: float
    offset: float
    noise: float
    dropout: float


@wp.struct
class Tracks:
    points: wp.array(dtype=wp.vec2)  # Every line in turn, each with its first point again at its end.
    starts: wp.array(dtype=wp.vec4i)  # Of a track's centre line, of its two walls, and of the next track.
    lengths: wp.array(dtype=float)


@wp.struct
class Lap:
    """All floats, so that torch can see it as a row."""

    track: float
    place: float  # Along the centre line, counted in its points.
    progress: float  # m since the start, over all laps.
    gained: float  # m in the last period.
    laps: float
    clearance: float  # Zero from the first contact on.


@wp.struct
class Race:
    laps: wp.array(dtype=Lap)
    scans: wp.array2d(dtype=float)


@wp.func
def cross(a: wp.vec2, b: wp.vec2) -> float:
    return a[0] * b[1] - a[1] * b[0]


@wp.func
def seen_from(origin: wp.vec2, facing: wp.vec2, point: wp.vec2) -> wp.vec2:
    return wp.vec2(wp.dot(facing, point - origin), cross(facing, point - origin))


@wp.func
def bearing(point: wp.vec2) -> float:
    """atan2 to 1e-5 rad (Abramowitz and Stegun), without branches."""
    x, y = wp.abs(point[0]), wp.abs(point[1])
    t = (y - x) / (y + x)
    t2 = t * t
    angle = 0.25 * wp.pi + t * (0.999866 + t2 * (-0.3302995 + t2 * (0.180141 + t2 * (-0.085133 + t2 * 0.0208351))))
    return wp.sign(point[1]) * wp.where(point[0] < 0.0, wp.pi - angle, angle)


@wp.func
def paint(lidar: Lidar, scan: wp.array(dtype=float), a: wp.vec2, b: wp.vec2, first: float, last: float):
    """Let the beams between the fractional indices `first` and `last` meet the line through a and b."""
    run = (b - a) / cross(a, b)
    for beam in range(wp.max(int(wp.ceil(first)), 0), wp.min(int(wp.floor(last)) + 1, scan.shape[0])):
        scan[beam] = wp.max(scan[beam], cross(lidar.directions[beam], run))


@wp.func
def sweep(
    lidar: Lidar, tracks: Tracks, first: int, last: int, origin: wp.vec2, facing: wp.vec2, scan: wp.array(dtype=float)
):
    """Draw the wall through the points `first` to `last` into `scan`, which holds one over each beam's range."""
    at, known, beam_a = int(first), int(-1), float(0.0)  # noqa: RUF046, UP018
    while at < last:
        a, b = seen_from(origin, facing, tracks.points[at]), seen_from(origin, facing, tracks.points[at + 1])
        if wp.length_sq(a) > (lidar.range + LONGEST_PIECE) * (lidar.range + LONGEST_PIECE):
            at += wp.max(int((wp.length(a) - lidar.range) / LONGEST_PIECE), 1)
            continue
        at += 1
        if cross(a, b) <= 0.0:  # Its back is turned, so another wall hides it.
            continue
        if known != at - 1:
            beam_a = (bearing(a) - lidar.first_angle) / lidar.spacing
        beam_b = (bearing(b) - lidar.first_angle) / lidar.spacing
        if a[1] >= 0.0 and b[1] < 0.0:  # It passes behind the car, where angles wrap.
            paint(lidar, scan, a, b, beam_a, float(scan.shape[0]))
            beam_a = 0.0
        paint(lidar, scan, a, b, beam_a, beam_b)
        known, beam_a = at, beam_b


@wp.func
def look(lidar: Lidar, tracks: Tracks, track: int, motion: Motion, clock: wp.vec2i, scan: wp.array(dtype=float)):
    facing = wp.vec2(wp.cos(motion.heading), wp.sin(motion.heading))
    origin, starts, beams = motion.position + lidar.offset * facing, tracks.starts[track], scan.shape[0]
    for beam in range(beams):
        scan[beam] = 0.0
    sweep(lidar, tracks, starts[1], starts[2] - 1, origin, facing, scan)
    sweep(lidar, tracks, starts[2], starts[3] - 1, origin, facing, scan)
    seed = int(wp.rand_init(clock[0], clock[1]))
    rng = wp.rand_init(seed, beams)
    for beam in range(beams):
        reading = wp.clamp(1.0 / (scan[beam] + 1.0e-9) + lidar.noise * normal(seed, beam), 0.001, lidar.range)
        scan[beam] = wp.where(wp.randf(rng) < lidar.dropout, 0.0, reading)


@wp.func
def gap(half: wp.vec2, a: wp.vec2, b: wp.vec2) -> float:
    """The distance between the box ±`half` and the segment from a to b; zero if they meet."""
    run = b - a
    low, high = wp.min(a, b), wp.max(a, b)
    beside = low[0] > half[0] or low[1] > half[1] or high[0] < -half[0] or high[1] < -half[1]
    if not beside and wp.abs(cross(a, b)) <= half[0] * wp.abs(run[1]) + half[1] * wp.abs(run[0]):
        return 0.0
    least = wp.min(wp.length_sq(wp.max(wp.abs(a) - half, wp.vec2())), wp.length_sq(wp.max(wp.abs(b) - half, wp.vec2())))
    for corner in range(4):
        to_corner = wp.cw_mul(half, wp.vec2(float(2 * (corner % 2) - 1), float(2 * (corner // 2) - 1))) - a
        share = wp.clamp(wp.dot(to_corner, run) / (wp.length_sq(run) + 1.0e-12), 0.0, 1.0)
        least = wp.min(least, wp.length_sq(to_corner - share * run))
    return wp.sqrt(least)


@wp.func
def clearance(model: Model, tracks: Tracks, track: int, motion: Motion, came_from: wp.vec2) -> float:
    """m from the body to the nearest wall. Zero too if the car has passed right through one since `came_from`."""
    facing, half = wp.vec2(wp.cos(motion.heading), wp.sin(motion.heading)), 0.5 * wp.vec2(model.length, model.width)
    trail, starts = seen_from(motion.position, facing, came_from), tracks.starts[track]
    reach = wp.max(wp.length(half) + AMPLE, wp.length(trail))
    least = float(AMPLE)
    for wall in range(2):
        at = starts[1 + wall]
        while at < starts[2 + wall] - 1:
            a = seen_from(motion.position, facing, tracks.points[at])
            skipped = int((wp.length(a) - reach) / LONGEST_PIECE)
            if skipped < 1:
                b = seen_from(motion.position, facing, tracks.points[at + 1])
                least = wp.min(least, gap(half, a, b))
                if cross(trail, a) * cross(trail, b) <= 0.0 and cross(a, b) * cross(a - trail, b - trail) < 0.0:
                    least = 0.0
            at += wp.max(skipped, 1)
    return least


@wp.func
def locate(tracks: Tracks, track: int, position: wp.vec2, near: float) -> float:
    """The place of `position` along the centre line, found downhill from the place `near`. It is not wrapped."""
    first = tracks.starts[track][0]
    count = tracks.starts[track][1] - first - 1
    at = int(wp.round(near)) + count
    for way in range(2):
        ahead = 1 - 2 * way
        while wp.length_sq(tracks.points[first + (at + ahead + count) % count] - position) < wp.length_sq(
            tracks.points[first + at % count] - position
        ):
            at += ahead
    chord = tracks.points[first + (at + 1) % count] - tracks.points[first + (at - 1 + count) % count]
    beyond = 2.0 * wp.dot(position - tracks.points[first + at % count], chord) / (wp.length_sq(chord) + 1.0e-12)
    return float(at - count) + wp.clamp(beyond, -1.0, 1.0)


@wp.kernel
def reset(
    model: Model,
    fleet: Buffers,
    lidar: Lidar,
    tracks: Tracks,
    race: Race,
    mask: wp.array(dtype=wp.bool),
    starts: wp.array2d(dtype=float),
    draws: wp.array2d(dtype=float),
    seeds: wp.array(dtype=int),
):
    index = wp.tid()
    if not mask[index]:
        return
    start = starts[index]
    track = int(start[0])
    car = begin(model, fleet, index, wp.vec3(start[2], start[3], start[4]), start[5], draws[index], seeds[index])
    lap = Lap()
    lap.track = start[0]
    lap.place = locate(tracks, track, car.motion.position, start[1])
    lap.clearance = clearance(model, tracks, track, car.motion, car.motion.position)
    race.laps[index] = lap
    look(lidar, tracks, track, car.motion, fleet.clock[index], race.scans[index])


@wp.kernel
def step(model: Model, fleet: Buffers, lidar: Lidar, tracks: Tracks, race: Race, commands: wp.array(dtype=wp.vec2)):
    index = wp.tid()
    lap = race.laps[index]
    car = fleet.cars[index]
    command = commands[index]
    track = int(lap.track)
    came_from = car.motion.position
    if lap.clearance <= 0.0:  # The wall stops the car dead, and keeps it.
        car.motion = Motion(came_from, car.motion.heading, 0.0, 0.0, 0.0, car.motion.steering_angle)
        car.effort = 100.0 * model.low[0]
        fleet.cars[index] = car
        command = wp.vec2(model.low[0], command[1])
    car = drive(model, fleet, index, command)

    count = float(tracks.starts[track][1] - tracks.starts[track][0] - 1)
    place = locate(tracks, track, car.motion.position, lap.place)
    lap.gained = (place - lap.place) * tracks.lengths[track] / count
    lap.place = place - count * wp.floor(place / count)
    lap.progress += lap.gained
    lap.laps = lap.progress / tracks.lengths[track]
    if lap.clearance > 0.0:
        lap.clearance = clearance(model, tracks, track, car.motion, came_from)
    race.laps[index] = lap
    look(lidar, tracks, track, fleet.sensed[index], fleet.clock[index], race.scans[index])
