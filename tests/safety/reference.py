"""The estimator and the stopping model again, for one craft, with plain floats, loops and branches.

The fitted factors are repeated here. So these show that the array code computes the model; only flight in a
simulator shows that the model is a good one.
"""

from math import acos, hypot
from types import SimpleNamespace

G, XYZ = 9.81, range(3)


def clip(value, low, high):
    return min(max(value, low), high)


def matrix(x, y, z, w):
    return [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]


def turned(rotation, vector):
    return [sum(a * b for a, b in zip(line, vector, strict=True)) for line in rotation]


def moved(start, rate, seconds):
    return [a + seconds * b for a, b in zip(start, rate, strict=True)]


def estimate(robot, memory, state, ages):
    period, lifts = robot.period, robot.randomisation.lift
    time_out = (robot.timeouts.state_periods - 0.51) * period
    usable = {name for name, age in ages.items() if age < time_out}
    were = dict(zip(("linear_velocity", "position"), memory["sample_ages"], strict=True))
    fresh = {name for name in usable & set(were) if ages[name] < max(1.5 * period, were[name] + period / 2)}
    c = SimpleNamespace(rotation=matrix(*state["orientation"]), age=max(ages.values()), jumped=False, located=False)
    c.oriented, c.thrust, c.sent_rates = "orientation" in usable, G + memory["extra_thrust"], memory["sent_rates"]
    c.rates_b = state["angular_velocity"] if "angular_velocity" in usable else c.sent_rates
    c.position, c.paced = memory["position"], "linear_velocity" in fresh
    c.velocity = state["linear_velocity"] if c.paced else memory["velocity"]

    c.discord = [(1 - period) * part for part in memory["discord"]]
    c.sample_ages, gap = [ages[name] for name in were], memory["unplaced"]

    if "position" in fresh:
        measured = moved(state["position"], c.velocity, ages["position"])
        miss = moved(measured, memory["position"], -1)
        if memory["known"] and hypot(*miss) > 0.3 + 7 * robot.noise.position + 0.5 * gap + 15 * gap**2 / 2:
            c.jumped = True
        else:
            c.position, c.located = measured, True
            if memory["known"] and gap < time_out:
                if "linear_velocity" in usable:
                    c.discord = moved(c.discord, miss, 1)
                else:
                    c.velocity, c.paced = moved(c.velocity, miss, 8), True
    c.tracked = c.paced or "linear_velocity" in usable

    slip = moved(c.velocity, memory["velocity"], -1)
    bearable = 0.5 + 7 * robot.noise.linear_velocity + 15 * memory["unseen"]
    c.struck = "linear_velocity" in fresh and memory["tracking"] == 1 and hypot(*slip) > bearable
    gain = 0 if c.struck else 3 * memory["tracking"] / (1 + (hypot(*c.rates_b) / 2) ** 2)
    change = 0.2 * period if c.position[2] < 0 and not c.paced else gain * slip[2] / G
    c.learned_lift = clip(1 + memory["extra_lift"] + change, 0.85 * lifts.low, 1.4 * lifts.high)
    c.lift = c.learned_lift if c.paced else c.learned_lift * (1.02 - 0.02 * memory["tracking"])
    # What the change of lift explains of a level surprise is not wind.
    c.push = [clip(memory["push"][i] + gain * (slip[i] - slip[2] * c.rotation[i][2]), -3, 3) for i in (0, 1)]
    air_b = turned(zip(*c.rotation, strict=True), c.velocity)
    c.drag = turned(c.rotation, [-robot.body.drag[i] / robot.body.mass * air_b[i] for i in XYZ])
    return c


def acceleration(c, thrust, axis):
    return [c.lift * thrust * axis[i] + c.drag[i] + (*c.push, -G)[i] for i in XYZ]


def follow(robot, c, command):
    """The thrust trails by the middle of the ranges, and the rates by half of the turn time."""
    lag = sum(robot.randomisation.rotor_lag) / 2 + sum(robot.randomisation.delay) / 2
    rates = moved(c.sent_rates, moved(command[1:], c.sent_rates, -1), robot.period / (robot.envelope.turn_time / 2))
    return (lag * c.thrust + robot.period * command[0]) / (lag + robot.period), rates


def predict(robot, memory, c, command):
    thrust, sent_rates = follow(robot, c, command)
    velocity = moved(c.velocity, acceleration(c, thrust, turned(c.rotation, (0, 0, 1))), robot.period)
    return {
        "position": moved(c.position, velocity, robot.period),
        "velocity": velocity,
        "tracking": 1 if c.tracked else memory["tracking"] / 2,
        "known": 1 if c.located else memory["known"],
        "unplaced": 0 if c.located else memory["unplaced"] + (0 if c.jumped else robot.period),
        "discord": c.discord,
        "sample_ages": c.sample_ages,
        "unseen": 0 if c.paced else memory["unseen"] + robot.period,
        "extra_lift": c.learned_lift - 1,
        "push": c.push,
        "extra_thrust": thrust - G,
        "sent_rates": sent_rates,
    }


def margins(robot, c, ringing, command):
    """The room to each limit by name."""
    e, (most_thrust, most_rate) = robot.envelope, robot.thrust_and_rates_range.high[:2]
    spin_up, (thrust, sent_rates) = most_rate / robot.body.agility, follow(robot, c, command)

    def axis_after(seconds):
        roll, pitch = ((c.rates_b[i] + sent_rates[i]) / 2 * (seconds + c.age) for i in (0, 1))
        return turned(c.rotation, [part / hypot(pitch, roll, 1) for part in (pitch, -roll, 1)])

    likely, worst = axis_after(e.turn_time + 6 * spin_up), axis_after(1.6 * e.turn_time + 10 * spin_up)
    level_time, vertical_time = (
        1.1 * (e.dead_time + 1 / e.attitude_gain) + 7 * spin_up,
        1.2 * e.thrust_time + 3 * spin_up,
    )
    caution = e.caution * (1 + 0.6 * clip(ringing - 1.4, 0, 1))
    reaction = [caution * seconds + c.age for seconds in (level_time, level_time, vertical_time)]
    peak = [c.velocity[i] + reaction[i] * acceleration(c, thrust, worst)[i] for i in XYZ]
    rescue = min((G + e.velocity_gains[2] * max(-peak[2], 0)) / max(worst[2], 0.5), c.lift * most_thrust)
    boost = [1.5 * max(rescue - c.lift * thrust, 0) * part for part in (*worst[:2], 0)]
    level_speed = hypot(*moved(peak, boost, reaction[0])[:2])
    agitation = (hypot(*c.rates_b[:2], *sent_rates[:2]) / most_rate) ** 2 / 2

    def room(i, side):
        unturned = c.lift * thrust * (c.rotation[i][2] - worst[i])
        extra = max(side * boost[i], 0) + max(side * unturned, 0)
        if i < 2:
            speed, braking = level_speed, e.sideways - e.wind_push
        elif side > 0:
            speed, braking, extra = abs(peak[2]), e.downward, extra + 2.5
        else:
            speed, braking, extra = abs(peak[2]), e.upward, extra + 2.5 + 5 * agitation
        approach = side * peak[i] + reaction[i] * extra
        travel = reaction[i] * (side * c.velocity[i] + approach) / 2
        if approach > 0:
            travel += approach * speed / braking / 2 + approach / e.velocity_gains[i] / 4
        face = robot.fence.high[i] if side > 0 else robot.fence.low[i]
        return side * (face - c.position[i]) - max(travel, 0) - e.allowance

    return {
        "spin": 1 - hypot(*c.rates_b[:2]) / most_rate / 2.5,
        "speed": robot.limits.speed - hypot(*moved(c.velocity, acceleration(c, thrust, likely), e.turn_time)),
        "tilt": robot.limits.tilt - acos(likely[2]),
        "ceiling": room(2, 1),
        "floor": room(2, -1),
        "fence": min(room(i, side) for i in (0, 1) for side in (1, -1)),
    }
