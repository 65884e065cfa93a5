# Mutants of handrail/safety that no test here kills, each with the reason. `make mutate` checks the list.

handrail/safety/arming.py:
  'self.phase, self._periods, self._granted_periods = Phase.DISARMED, 1, 0':
    &first Equivalent. The count is set anew, or capped by one that is, before anything depends on it.
  'self.phase, self._periods, self._granted_periods = Phase.DISARMED, 0, 1':
    *first

handrail/safety/backup.py:
  'unrollable: ClassVar[bool] = True':
    The default for a backup from another package. The quadrotor sets its own.

handrail/safety/conduct.py:
  "return bool((abs(sent - command) >= TRIFLE * self._span).any())": differs only exactly on the threshold
  'self._saturation += self._period / SATURATION_TIME * ((abs(share - 0.5) >= 0.5 - EDGE) - self._saturation)':
    &tie Differs only when a computed float lands exactly on the threshold, which is tested from both sides.
  '"command_oscillating": self._swing.max() >= WILD_SWING,':
    *tie
  '"command_saturated": (self._watched * self._saturation).max() >= SATURATED,':
    *tie
  '"leaning_on_guard": self._leaning >= MOSTLY,':
    *tie
  'return ["often_filtered"] if self._leaning >= OFTEN else []':
    *tie

handrail/safety/guard.py:
  'good = sane(xp.concatenate([signals[name] for name in names], 1))':
    &axis Equivalent. The array has two axes, so axis 1 is the last.
  'goal, acceptable = self.backup.admit({name: xp.where(good, signals[name], 1.0) for name in names})':
    &masked Equivalent. The stand-in only keeps the arithmetic finite, and its result is thrown away.
  'present = xp.concatenate([flags[name] for name in self.faults], 1)':
    *axis
  'own, holding = backup.command(estimate, rung, self._goal(memory)), rung > 1':
    Equivalent for the quadrotor, which has no fault on the FILTER rung.
  'clipped, blending = (abs(limited - proposed) >= self._tolerance).any(-1)[:, None], memory["blend"] > 0':
    *tie
  'clipped, blending = (abs(limited - proposed) > self._tolerance).any(1)[:, None], memory["blend"] > 0':
    *axis
  'any_short = short.any(1)[:, None]':
    *axis
  'dwell = xp.where(holding | any_short, self._dwell_periods, (memory["dwell"] - 1))':
    &sign Equivalent. The value is only ever compared with zero, or used while it is above it.
  'limit_cause = xp.where(same_cause, memory["cause"], xp.amax(short * self._limit_causes, 1)[:, None])':
    *axis
  'sent, faded = xp.where(sound, sent, self._rest), (memory["blend"] - 1)':
    *sign
  '"backup_failed": xp.where(sound, memory["backup_failed"], 2.0),':
    *sign
  'name: xp.stack([latched[:, at] for at in columns], 1).any(-1)[:, None]':
    *axis
  'name: xp.stack([latched[:, at] for at in columns], -1).any(1)[:, None]':
    *axis
  'return tuple(name for name, flag in zip(self.faults, flags[0].tolist(), strict=False) if flag)':
    Equivalent. Every caller passes one flag for each fault.

handrail/safety/ladder.py:
  'NEVER = 2e+30':
    Equivalent. No run lasts either time.
  'rung = xp.amax(rungs, 1)[:, None]':
    *axis
  'return counters, rung, xp.amax(((rungs > 0) & (rungs == rung)) * self._numbers, 1)[:, None]':
    *axis

handrail/safety/quadrotor/backup.py:
  'self._thrust_range, self._own_rate_limit = robot.thrust_range, 2 * robot.thrust_and_rates_range.high[2]':
    &alike Equivalent. The figure is the same for x and y.
  'self._position_gain = 0.3 * robot.envelope.velocity_gains[1]':
    *alike
  'return {**goal, **rates, "goal_position": position}, ((wanted > low) & (wanted < high)).all(1)[:, None]':
    *axis
  'direction_w = xp.concatenate([level, upward.clip(GRAVITY - envelope.downward, GRAVITY + envelope.upward)], 1)':
    *axis
  'wanted = xp.concatenate([thrust, craft.oriented * shorten(rates, self._own_rate_limit)], 1)':
    *axis
  'gained = xp.where(low, self._period, self._period * STILL_TIME / RAISED_GROUND_TIME / xp.ones_like(still))':
    Equivalent. It divides by one instead of multiplying.
  'if (tilt := np.arccos(self._rotation(state["orientation"])[0, 2, 2].clip(-1.0, 1.0))) >= LEVEL:':
    *tie
  'return xp.concatenate([wanted[:, :2], climb], 1)':
    *axis

handrail/safety/quadrotor/estimator.py:
  'sample_ages = xp.concatenate([ages["linear_velocity"], ages["position"]], 1)':
    *axis
  'discord = (1 - self._period * DISCORD_TIME) * memory["discord"] + miss * (followed & ~derived)':
    &one Equivalent. Multiplying by one is dividing by it.
  '"unplaced": (memory["unplaced"] + self._period / xp.ones_like(thrust) * ~craft.jumped) * ~craft.located,':
    *one
  'age=xp.amax(xp.concatenate([ages[signal.name] for signal in STATE], 1), -1)[:, None],':
    *axis
  'age=xp.amax(xp.concatenate([ages[signal.name] for signal in STATE], -1), 1)[:, None],':
    *axis

handrail/safety/quadrotor/stopping.py:
  'limits.tilt - xp.arccos(likely_axis[:, 2:]),':
    &rounding The axis has just been normalised, so the clip guards only against rounding that no test has produced.
  'limits.tilt - xp.arccos(likely_axis[:, 2:].clip(None, 1.0)),':
    *rounding
  'limits.tilt - xp.arccos(likely_axis[:, 2:].clip(-2.0, 1.0)),':
    *rounding
  'limits.tilt - xp.arccos(likely_axis[:, 2:].clip(-1.0, 2.0)),':
    *rounding
  'limits.tilt - xp.arccos(likely_axis[:, 2:].clip(-1.0, None)),':
    *rounding
  'xp.amin(xp.minimum(upper, lower)[:, :2], 1)[:, None],':
    *axis
  'return xp.concatenate(columns, 1)':
    *axis
  'speed = xp.concatenate([level_speed, level_speed, abs(peak[:, 2:])], 1)':
    *axis
  'return vector / norm(vector).clip(2e-06, None)':
    Equivalent. The swung axis is never shorter than about one.

handrail/safety/screen.py:
  'return (abs(values) < ABSURD).all(1)[:, None]':
    *axis
  'good = good & (abs(norm(xp.where(good, signals[name], 1.0)) - 1) < UNIT_TOLERANCE)':
    *masked
  'good = good & (abs(norm(xp.where(good, signals[name], 0.0)) - 1) <= UNIT_TOLERANCE)':
    *tie
  'same = (memory[f"good_{name}"] == memory[f"before_{name}"]).all(1)[:, None] & ~lost[name]':
    *axis

handrail/safety/unroll.py:
  '@dataclass(frozen=False, eq=False)':
    Equivalent. Nothing assigns to a term.
  '@dataclass(frozen=True, eq=True)':
    Equivalent. The class defines its own __eq__ and __hash__, which dataclass leaves alone.

handrail/safety/car/corridor.py:
  'xp.amin((edge - kept).clip(0.0, None) + taper, 1)[:, None] for edge in (route.left, route.right)':
    *axis
  'opens = width > xp.amin(width, 1)[:, None] + self._body.width':
    *axis
  'return xp.amin(xp.where((route.bend > TURN) & opens, self._distances, FAR), 1)[:, None]':
    *axis
  'left, right = (edge > xp.amin(edge, 1)[:, None] + self._body.width for edge in (route.left, route.right))':
    *axis
  'crossroads = xp.amin(xp.where(left & right, self._distances, FAR), 1)[:, None]':
    *axis
  'heeded = present & (beside | xp.where(traffic.along >= 0, too_near, catching_up))':
    &abreast Equivalent. One whose centre is within a metre lengthways is beside the car, and heeded either way.
  'heeded = present & (beside | xp.where(traffic.along > 1, too_near, catching_up))':
    *abreast
  'return side * xp.amin(xp.where(heeded & counts, wall, FAR), 1)[:, None]':
    *axis
  'left, right = ((drop * (soon & (abs(drop) < self._gradual))).sum(1)[:, None] for drop in drops)':
    *axis
  'return xp.where(traffic.across >= 0, left, right).clip(0.0, None) * (traffic.speed_along > ROLLING)':
    Differs only for an actor whose centre is exactly on the route, and so on neither side.
  'return xp.amax((present & beside & stays & neighbour) * depth, 1)[:, None]':
    *axis

handrail/safety/car/gaps.py:
  'xp, grip, closing = namespace(speed), self._grip, (speed - lead)':
    Equivalent. Unless the car is the faster, the speeds never match, and what `closing` gives is thrown away.
  'lacking = (safe_gap(speed, lead, grip.response_time, 0.0, grip.sure_braking, hardest) - room)':
    Outside the gap, the ceiling is above zero and so overrules the recovery, but for the last centimetres at a crawl.

handrail/safety/car/crossing.py:
  'passed = way.leave / xp.minimum(pace, (grip.sideways / bend.clip(2e-05, None)) ** 0.5)':
    &straight Equivalent. The floor only keeps a straight from dividing by zero, and allows more than a car's top speed.
  'can_yield = (last_resort >= -grip.sure_braking) & (way.touch > 0)':
    *tie
  'followed = ~can_yield & (actors.x < 0) & (xp.cos(actors.heading) >= 0)':
    Equivalent. No float has a cosine of exactly zero.
  'meets = (passed + can_yield * care * TIME_GAP * (1 + (before < 0)) >= comes) & ~followed & (comes < FORESIGHT)':
    *tie
  'meets = (passed + can_yield * care * TIME_GAP * (1 + (before < 0)) > comes) & ~followed & (comes <= FORESIGHT)':
    *tie
  'grip.ceiling(speed, room, self._comfortable), xp.where(speed * seconds <= 2 * room, late, -FAR)':
    *tie
  'per_metre = 1 / abs(swerve).clip(2e-06, None)':
    &parallel Moves the end of a segment by a micrometre. The floor only gives an exactly parallel one a direction.
  'middle, half = aside[..., :-1] * xp.where(swerve <= 0, per_metre, -per_metre), reach * per_metre':
    *parallel
  'hit = (first <= last) & (place + extent > 0)':
    *tie
  'hit = (first < last) & (place + extent >= 0)':
    *tie
  'touches = hit & (middle - half <= 1) & (middle + half > 0)':
    *tie
  'touches = hit & (middle - half < 1) & (middle + half >= 0)':
    *tie

handrail/safety/car/rules.py:
  'xp.where(stance.drift >= 0, soon - route.left[:, :1], -soon - route.right[:, :1])':
    *tie
  'cornering = (self._grip.sideways / route.bend.clip(2e-05, None)) ** 0.5':
    *straight
  'able = grip.needed_braking(speed, stop.distance - speed * grip.dead_time) <= grip.sure_braking':
    *tie
  'allowed = namespace(speed).amin(speeds**2 + 2 * slowing * room, 1)[:, None] ** 0.5':
    *axis

handrail/safety/car/path.py:
  "reach = traffic.half_width + xp.where(room <= body.length, stance.half_width, body.width / 2)":
    *tie
  "pace = xp.where(abs(along) <= 1e-3, 1e-3, along)":
    *tie
  "abreast = abs(aside) <= own_half + half_length * abs(sin) + half_width * abs(cos)":
    *tie
  "struck = (actors.valid > 0) & abreast & (room <= gone) & (gone > 0) & (room < reach)":
    *tie
  "struck = (actors.valid > 0) & abreast & (room < gone) & (gone >= 0) & (room < reach)":
    *tie
  "struck = (actors.valid > 0) & abreast & (room < gone) & (gone > 0) & (room <= reach)":
    *tie

handrail/safety/car/backup.py:
  "too_near = (following <= self._limits.acceleration) | who.oncoming | who.crossing":
    *tie
  "leads = (traffic.alignment >= JOINING) & (self._gaps.room(traffic) > 0)":
    *tie
  "leads = (traffic.alignment > JOINING) & (self._gaps.room(traffic) >= 0)":
    *tie
  "firm = self._firm(xp.concatenate([ceilings[name] for name in CEILINGS], 1))":
    *axis
  "return xp.concatenate([*margins, bounds.ceilings - command[:, :1]], 1)":
    *axis
  "return self.limit(estimate, xp.concatenate([acceleration, bounds.window.hold(command[:, 1:])], 1))":
    *axis
  "angles = self._pursuit(route, motion.speed, namespace(line).concatenate(lines, 1))":
    *axis
  "return namespace(values).amin(values, 1)[:, None]":
    *axis

handrail/safety/racer/free_space.py:
  'beam = xp.where(beam >= 0, beam, 0.0)':
    Equivalent. At zero both choices are zero.
  'squared = run_x * run_x + run_y * run_y + 2e-09':
    It only keeps a step of no length from being divided by. The room moves by under 0.1 mm.
  'forms = xp.stack([xx, 2 * xy, yy, -2 * pull_x, -2 * pull_y], -1).reshape(len(scan), -2, 5)':
    Equivalent in numpy, which infers any negative size.

handrail/safety/racer/stops.py:
  'braking = np.minimum(circle, (1 - abs(shares) / USABLE) / (self._unloading + 2e-09)) * sum(ranges.mass) / 2':
    It only keeps a height of zero from being divided by. The braking moves by under a millionth of itself.
  'moving = xp.minimum(seconds, car.speed / (-push).clip(2e-06, None) + seconds * (push > 0))':
    It only keeps a push of zero from being divided by, and matters only below micrometres a second.
  'cars = [Car(*(part - xp.zeros_like(duration) for part in car))]':
    Equivalent. The zeros only give the result its shape.
  'reached = xp.log(((value - target) / (floor - target)).clip(1.0, None))':
    &unused The result is used only where the target is below the floor. The clip keeps the rest from dividing by zero.
  'reached = xp.log(((value - target) / (floor - target).clip(2e-06, None)).clip(1.0, None))':
    *unused
  'falling = xp.where(target <= floor, xp.minimum(reached, time_constants), time_constants)':
    *tie

handrail/safety/car/tracking.py:
  '"tracks": xp.reshape(tracks, (len(tracks), -2)),':
    &any_size Equivalent in numpy, which works out any negative size as it does -1.
  'table = xp.reshape(flat, (len(flat), len(LOOK_AHEAD), -2))':
    *any_size
  'listed = xp.reshape(heard, (count, MOST_ACTORS, -2))':
    *any_size
  'known = xp.reshape(motion.memory["tracks"], (count, -2, COLUMNS))':
    *any_size
  'restlessness = xp.amax((actors.valid * (passing - SURE_SPEED))[:, :MOST_ACTORS], 1)[:, None].clip(0.0, None)':
    *axis
  'kept = {"route": flat, "route_shift": xp.concatenate(list(shift), 1)}':
    *axis
  'crowd = (valid & (distance < CROWD_RANGE) & (unlisted == 0)).sum(1)[:, None]':
    *axis
  'vanished = ~present.any(1)[:, None] & (crowd >= CROWD)':
    *axis
  'chosen = xp.where(missed, distance, FAR).argsort(1)[:, :GHOSTS, None] == self._places':
    *axis
  'return Surroundings(route, actors, stop, vanished, restlessness * SAME * ~vanished, kept)':
    &by_one Equivalent. To multiply by one is to divide by it.
  'ghosts = (chosen / xp.ones_like(x)[:, None] * missed[:, None]) @ aged':
    *by_one
  'missed = valid & (xp.amin(apart, -1) > SAME) & (unlisted + self._period <= GHOST_TIME)':
    *tie

handrail/safety/vehicle/estimator.py:
  'seen = new["position"] & ~(known & (sample == memory["sample"]).all(1)[:, None] & (memory["speed"] > 0))':
    *axis
  'measured = sample + ages["position"] * speed * xp.concatenate([cos, sin], 1)':
    *axis
  '"position": xp.concatenate([x, y], 1),':
    *axis
  'discord=(1 - self._period * DISCORD_TIME) * memory["discord"] + ahead * (followed & ~derived),':
    *by_one
  '"unplaced": (memory["unplaced"] + period / xp.ones_like(speed) * ~motion.jumped) * ~motion.located,':
    *by_one

handrail/safety/vehicle/grip.py:
  'most = xp.where(reached <= 0, steady, xp.maximum((reached - speed) / hold, steady))':
    *tie
  'return xp.where(room <= 2 * CREEP, most.clip(None, -HOLDING), most)':
    *tie
  'spare = xp.where(abs(turning) >= self.sideways, spare, max(limits.braking, limits.acceleration))':
    *tie
  'return xp.concatenate([acceleration.clip(-limits.braking, limits.acceleration), steering], 1)':
    *axis

handrail/safety/vehicle/symptoms.py:
  '"brakes_weak": motion.memory["shortfall"] >= WEAK_SHARE * self._grip.sure_braking,':
    *tie
  '"skidding": abs(motion.memory["slide"]) >= SLIDE_SHARE * self._grip.most,':
    *tie
  '"contact": abs(motion.surprise) >= self._blow,':
    *tie
  '"speed_inconsistent": abs(motion.discord) >= jump + (JITTER * robot.period + 0.1) * motion.speed,':
    *tie
  'found["position_drifted"] = (age < LIFETIMES["second_position"]) & (gap >= jump + age * motion.speed)':
    *tie

handrail/safety/vehicle/backup.py:
  'return self.limit(estimate, xp.concatenate([braking, steering], 1))':
    *axis
  'return estimate.motion.memory["still"] >= STILL_TIME - self._period / 2':
    *tie
  'gained = self._period * xp.where(motion.timed, 1.0, STILL_TIME / RECKONED_TIME / xp.ones_like(motion.speed))':
    Equivalent. Dividing by one is multiplying by one.
  'if (tilt := np.arccos(RotationMatrix(NUMPY)(state["orientation"])[0, 2, 2].clip(-1.0, 1.0))) >= LEVEL:':
    *tie
  'return bool(memory["holding"] >= START_TIME - self._period / 2)':
    *tie

handrail/safety/racer/backup.py:
  'empty = (state["scan"] > 0).sum(1)[:, None] < FEWEST_READINGS * robot.lidar.beams':
    *axis
  'new = ~empty & (scan != memory["scan"]).any(1)[:, None]':
    *axis
  'pose = xp.concatenate([x, y, heading], 1)':
    *axis
  'skidding = estimate.motion.memory["lacking"] >= SKID_SHARE * self.grip.most':
    *tie
  'return namespace(room).amax(room, 1)[:, None]':
    *axis
  'best = worth.argmax(1)[:, None] == self._order':
    *axis
  '(best * steering).sum(1)[:, None],':
    *axis
  'return (best * acceleration).sum(1)[:, None], wheel':
    *axis
  'close = (abs(ahead) <= body.length / 2 + allowance) & (abs(aside) < body.width / 2 + allowance)':
    *tie
  'close = (abs(ahead) < body.length / 2 + allowance) & (abs(aside) <= body.width / 2 + allowance)':
    *tie
  'return self._stops.advance(car, command[:, :1], command[:, 1:], seconds / namespace(command).ones_like(car.x))':
    Equivalent. Dividing by one is multiplying by one.
