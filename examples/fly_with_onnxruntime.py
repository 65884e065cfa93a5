"""Flies a hover policy on a toy quadrotor with numpy and onnxruntime alone: no Handrail, and so no guard.

python examples/fly_with_onnxruntime.py handrail/zoo/drone-hover.onnx
"""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
metadata = json.loads(session.get_modelmeta().custom_metadata_map["handrail"])
dt = metadata["period_s"]

state = {port["name"]: np.zeros(port["shape"]) for port in metadata["inputs"]}  # Zero memory means "just reset".
state["position"][:] = 0.6, -0.5, 1.5
state["orientation"][:] = 0, 0, 0, 1
state["goal_position"][:] = 0, 0, 2

for _ in range(round(5 / dt)):
    inputs = {name: value[None].astype(np.float32) for name, value in state.items()}
    thrust, body_rates, memory = session.run(["thrust", "body_rates", "next_memory"], inputs)
    state["memory"] = memory[0]

    # The rates follow their command with a lag of 30 ms; the thrust acts at once.
    rates = state["angular_velocity"] = state["angular_velocity"] + dt / 0.03 * (
        body_rates[0] - state["angular_velocity"]
    )
    vector, scalar = state["orientation"][:3], state["orientation"][3]
    turned = state["orientation"] + dt / 2 * np.append(scalar * rates + np.cross(vector, rates), -vector @ rates)
    x, y, z, w = state["orientation"] = turned / np.linalg.norm(turned)
    up = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
    state["linear_velocity"] += dt * (thrust[0] * up - [0, 0, 9.81])
    state["position"] += dt * state["linear_velocity"]

print(f"After 5 s the craft is {np.linalg.norm(state['position'] - state['goal_position']):.3f} m from its goal")
