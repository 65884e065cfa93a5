"""RotorPy as a world: someone else's physics, to check that a policy has not learned ours."""

from collections import deque
from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal, Signals, join, split
from handrail.robots.quadrotor.builtin import CRAZYFLIE
from handrail.robots.quadrotor.description import GRAVITY, ROTOR_SIGNS
from handrail.robots.quadrotor.robot import STATE, Quadrotor
from handrail.sim.quadrotor.world import substeps
from handrail.sim.world import World

_KEYS = ("x", "q", "v", "w")
"""RotorPy's names for `STATE`. Its frames, quaternion order and rotor order are ours."""
_ABSTRACTIONS = {"body_rates": "cmd_ctbr", "motor_speeds": "cmd_motor_speeds", "attitude": "cmd_ctatt"}


class RotorPyWorld(World):
    """One craft at a time on the CPU, without wind or noise. Every episode has the same craft: see `_parameters`."""

    draws = 0

    def __init__(self, robot: Quadrotor, count: int, device: torch.device) -> None:
        super().__init__()
        try:
            from rotorpy.vehicles.crazyflie_params import quad_params
            from rotorpy.vehicles.multirotor import Multirotor
        except ImportError:
            raise UserError("--sim rotorpy needs RotorPy: pip install 'rotorpy>=3,<4'") from None
        self._control, self._period, self._rest = robot.control, robot.period, np.array(robot.command_range.rest)
        parameters, thrust = _parameters(robot, quad_params)
        self._vehicle = Multirotor(parameters, control_abstraction=_ABSTRACTIONS[robot.control], enable_ground=True)
        # The autopilot reckons with the nominal craft, so a heavier or weaker one gets less than it asks for.
        self._newtons = robot.body.mass * thrust
        # RotorPy closes its rate loop once a call, and diverges if that is only every 10 ms.
        self._substeps = substeps(robot.period)
        self._dt = robot.period / self._substeps
        self._states: list[dict[str, np.ndarray]] = [{} for _ in range(count)]
        self._headings = np.zeros(count)
        self._delay = round(robot.randomisation.delay.low / self._dt)
        self._under_way: list[deque[dict[str, np.ndarray]]] = [deque() for _ in range(count)]

        layout = (*STATE, Signal("touchdown_speed", (1,)))
        self.rows = nn.Buffer(torch.zeros(count, sum(signal.size for signal in layout), device=device))
        self.truth = split(self.rows, layout)
        self.measured = split(self.rows, STATE)

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        hover = np.sqrt(self._vehicle.mass * self._vehicle.g / (4 * self._vehicle.k_eta))
        for index in mask.nonzero()[:, 0].tolist():
            motion = {key: start[s.name][index].double().numpy() for key, s in zip(_KEYS, STATE, strict=True)}
            self._states[index] = {**motion, "wind": np.zeros(3), "rotor_speeds": np.full(4, hover)}
            self._headings[index] = Rotation.from_quat(motion["q"]).as_euler("ZYX")[0]
            self._under_way[index] = deque([self._control_for(index, self._rest)] * self._delay)
        self.rows[mask] = nn.functional.pad(join(start, STATE), (0, 1))[mask]

    def step(self, command: Tensor) -> None:
        rows = self.rows.numpy()
        for index, numbers in enumerate(command.double().numpy()):
            if not np.isfinite(numbers).all() or not np.isfinite(rows[index]).all():
                rows[index] = np.nan  # RotorPy's integrator would not return.
                continue
            state, under_way = self._states[index], self._under_way[index]
            under_way.extend([self._control_for(index, numbers)] * self._substeps)
            for _ in range(self._substeps):
                before, state = state, self._vehicle.step(state, under_way.popleft(), self._dt)
                if state["x"][2] <= 0 < before["x"][2]:
                    rows[index, -1] = max(rows[index, -1], np.linalg.norm(before["v"]))
            self._states[index] = state
            rows[index, :-1] = np.concatenate([state[key] for key in _KEYS])

    def _control_for(self, index: int, command: np.ndarray) -> dict[str, np.ndarray]:
        if self._control == "motor_speeds":
            return {"cmd_motor_speeds": command}
        newtons = self._newtons * command[0]
        if self._control == "body_rates":
            return {"cmd_thrust": newtons, "cmd_w": command[1:]}
        # RotorPy takes a whole attitude, so the yaw rate moves a wanted heading, as in the Crazyflie's firmware.
        self._headings[index] += self._period * command[3]
        wanted = Rotation.from_euler("ZYX", [self._headings[index], command[2], command[1]])
        return {"cmd_thrust": newtons, "cmd_q": wanted.as_quat()}


def _parameters(robot: Quadrotor, stock: dict[str, Any]) -> tuple[dict[str, Any], float]:
    """RotorPy's Crazyflie or the file's own body, and the factor on its thrust.

    Whatever is randomised has RotorPy's stock value, or the nearest that the file's range allows.
    """
    body, ranges, found = robot.body, robot.randomisation, dict(stock)
    if body != CRAZYFLIE.body:
        force = body.rotor_thrust / body.rotor_speed**2
        hover_speeds = 4 * np.sqrt(body.mass * GRAVITY / (4 * force))
        places = {f"r{at}": np.array([x, y, 0]) * [*body.arm, 0] for at, (x, y, _) in enumerate(ROTOR_SIGNS, 1)}
        found |= dict(zip(("Ixx", "Iyy", "Izz"), body.inertia, strict=True))
        found |= {"mass": body.mass, "rotor_pos": places, "rotor_speed_max": body.rotor_speed}
        found |= {"k_eta": force, "k_m": force * body.torque_ratio}
        found |= {"k_d": np.mean(body.drag[:2]) / hover_speeds, "k_z": body.drag[2] / hover_speeds}
    mass, thrust = (float(np.clip(1.0, *span)) for span in (ranges.mass, ranges.thrust))
    found |= {name: mass * found[name] for name in ("mass", "Ixx", "Iyy", "Izz")}
    found |= {name: thrust * found[name] for name in ("k_eta", "k_m")}
    found["tau_m"] = np.clip(stock["tau_m"], *ranges.rotor_lag)
    found["k_w"] = np.clip(stock["k_w"], *ranges.rate_gain) * thrust / mass
    return found, thrust
