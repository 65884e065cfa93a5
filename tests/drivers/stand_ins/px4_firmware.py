"""PX4's commander and controllers, as far as offboard mode meets them. World NED, body FRD."""

import numpy as np
from scipy.spatial.transform import Rotation

from stand_ins.craft import STEP, Craft, lift
from stand_ins.process import PATIENCE

POSITION, LAND, OFFBOARD = 2, 18, 14
YAW = 0.6
"""rad from north, at the start."""
OFFBOARD_LOSS, LAND_DETECTION, AUTO_DISARM = 1.0, 0.7, 2.0
"""s."""

ENU_FROM_NED = Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD_FROM_FLU = Rotation.from_matrix([[1, 0, 0], [0, -1, 0], [0, 0, -1]])


class Px4Firmware:
    def __init__(self):
        self.craft = Craft(up=-1.0, yaw=YAW)
        self.mode, self.armed, self.landed = POSITION, False, True
        self.steps, self.silent, self.held, self.resting = 0, 10**6, 0, 0
        self.heartbeats, self.resets = 0, 0
        self.by_attitude = False
        self.throttle, self.rates, self.attitude, self.turn = 0.0, np.zeros(3), self.craft.rotation, 0.0
        self.stray_setpoints = 0
        self.history = []

    def facts(self):
        return {name: getattr(self, name) for name in ("mode", "armed", "heartbeats", "stray_setpoints", "history")}

    def pilot_takes_over(self):
        self.mode = POSITION
        self.history.append("pilot")

    def reset_estimator(self):
        self.resets += 1

    def heartbeat(self, by_attitude):
        self.silent, self.by_attitude = 0, by_attitude
        self.heartbeats += 1

    def set_rates(self, rates, throttle):
        if self._obeys(not self.by_attitude):
            self.rates, self.throttle, self.held = np.array(rates), throttle, 0

    def set_attitude(self, attitude, turn, throttle):
        if self._obeys(self.by_attitude):
            self.attitude, self.turn, self.throttle, self.held = attitude, turn, throttle, 0

    def _obeys(self, announced):
        self.stray_setpoints += self.mode != OFFBOARD
        return self.mode == OFFBOARD and announced

    def set_mode(self, mode):
        self.history.append(f"asked for mode {mode}")
        if mode != OFFBOARD or self.silent * STEP < OFFBOARD_LOSS:
            self.mode = mode

    def arm_or_disarm(self, arm, forced=False):
        if arm and not self.armed and (self.mode != OFFBOARD or self.silent * STEP < OFFBOARD_LOSS):
            self.armed, self.resting = True, 0
            self.history.append(f"armed in mode {self.mode}")
        elif not arm and self.armed and (forced or self.landed):
            self._disarm("forced" if forced else "disarmed on request")
        return self.armed == arm

    def _disarm(self, why):
        self.armed, self.mode = False, POSITION
        self.history.append(why)

    def step(self):
        craft = self.craft
        self.steps, self.silent, self.held = self.steps + 1, self.silent + 1, self.held + 1
        if self.armed and self.mode == OFFBOARD and self.silent * STEP > OFFBOARD_LOSS:
            self.mode = LAND
            self.history.append("offboard lost")

        if not self.armed or (self.mode != OFFBOARD and craft.height == 0):
            craft.step(0.0, np.zeros(3))
        elif self.mode != OFFBOARD:
            craft.step(*craft.follow(np.array([0.0, 0.0, 0.7 * (self.mode == LAND)])))
        elif self.held <= PATIENCE or craft.height == 0:
            rates = craft.rates_towards(self.attitude, self.turn) if self.by_attitude else self.rates
            craft.step(lift(np.clip(self.throttle, 0, 1)), rates)

        self.resting = self.resting + 1 if craft.height == 0 and craft.thrust < 2 else 0
        self.landed = self.resting * STEP > LAND_DETECTION
        if self.armed and self.mode == LAND and self.resting * STEP > LAND_DETECTION + AUTO_DISARM:
            self._disarm("disarmed by itself")
