"""A slow float64 quadrotor that shares no code with the kernels.

It sums each rotor's force and torque in newtons, turns with rotation matrices, and integrates with scipy.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

LOOP_PERIOD = 0.002


class Reference:
    def __init__(self, robot, craft):
        """`craft` holds one world's state and parameters by name."""
        self.robot, self.body, self.craft = robot, robot.body, craft
        x, y = self.body.arm
        self.hubs = np.array([[x, y, 0], [x, -y, 0], [-x, -y, 0], [-x, y, 0]])
        self.spins = np.array([1, -1, 1, -1])
        rotation = Rotation.from_quat(craft["orientation"]).as_matrix().ravel()
        speeds = craft["rotors"] * self.body.rotor_speed
        self.state = np.r_[craft["position"], craft["linear_velocity"], craft["angular_velocity"], speeds, rotation]
        self.waiting = [np.array(robot.command_range.rest)] * int(craft["actuator_delay"][0])
        self.history = [self.state]

    def torque(self, forces):
        lever = sum(np.cross(hub, [0, 0, force]) for hub, force in zip(self.hubs, forces, strict=True))
        return lever + np.array([0, 0, self.body.torque_ratio * self.spins @ forces])

    def wanted_rates(self, command):
        if self.robot.control == "body_rates":
            return command[1:]
        _, pitch, roll = self.signals()["orientation"].as_euler("ZYX")
        return np.r_[self.robot.attitude_gain * (command[1:3] - [roll, pitch]), command[3]]

    def wanted_speeds(self, command, rates):
        body, full = self.body, self.body.rotor_thrust
        if self.robot.control == "motor_speeds":
            return np.clip(command, 0, body.rotor_speed)
        if command[0] <= 0:
            return np.zeros(4)
        torque = np.array(body.inertia) * self.craft["rate_gain"] * (self.wanted_rates(command) - rates)
        allocation = np.linalg.pinv(np.array([self.torque(unit) for unit in np.eye(4)]).T)
        each, tilt = min(body.mass * command[0] / 4, full), allocation[:, :2] @ torque[:2]
        room = max(min(each, full - each) - tilt.max(), 0.15 * full)
        turning = tilt + np.clip(allocation[:, 2] * torque[2], -room, room)
        each = min(each, full - min(turning.max(), 0.25 * full))
        fits = [1.0] + [(full - each if part > 0 else -each) / part for part in turning if part != 0]
        return body.rotor_speed * np.sqrt(np.clip((each + min(fits) * turning) / full, 0, 1))

    def slope(self, _, state, wanted, wind):
        body, craft = self.body, self.craft
        velocity, rates, speeds, rotation = state[3:6], state[6:9], state[9:13], state[13:].reshape(3, 3)
        mass, inertia = body.mass * craft["mass"], np.array(body.inertia) * craft["mass"]
        forces = craft["thrust"] * body.rotor_thrust * (speeds / body.rotor_speed) ** 2
        force = np.array([0, 0, forces.sum()]) - np.array(body.drag) * (rotation.T @ (velocity - wind))
        return np.r_[
            velocity,
            rotation @ force / mass - [0, 0, 9.81],
            (self.torque(forces) - np.cross(rates, inertia * rates)) / inertia,
            (wanted - speeds) / craft["rotor_lag"],
            (rotation @ np.cross(np.eye(3), rates)).ravel(),
        ]

    def step(self, command, wind):
        for _ in range(round(self.robot.period / LOOP_PERIOD)):
            self.waiting.append(command)
            wanted = self.wanted_speeds(self.waiting.pop(0), self.state[6:9])
            solution = solve_ivp(self.slope, (0, LOOP_PERIOD), self.state, args=(wanted, wind), rtol=1e-9, atol=1e-9)
            self.state = solution.y[:, -1]
            self.history.append(self.state)

    def signals(self, loop_periods_ago=0):
        state = self.history[max(0, len(self.history) - 1 - loop_periods_ago)]
        return {
            "position": state[:3],
            "linear_velocity": state[3:6],
            "angular_velocity": state[6:9],
            "orientation": Rotation.from_matrix(state[13:].reshape(3, 3)),
        }
