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
