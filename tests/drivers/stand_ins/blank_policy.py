"""A policy file that names a robot's goals and commands, for `base_policy` to answer in its place."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from handrail.formats.metadata import MEMORY, NEXT_MEMORY, PolicyMetadata, Probes
from handrail.formats.signals import Signal
from handrail.policies.onnx_file import OPSET, sealed
from handrail.robots.robot_file import robot_as_data


def write_blank_policy(path, robot, task, goals):
    inputs, outputs = (*goals, Signal(MEMORY, (1,))), (*robot.commands, Signal(NEXT_MEMORY, (1,)))
    nodes = [helper.make_node("MatMul", [MEMORY, f"no_{port.name}"], [port.name]) for port in outputs]
    zeros = [numpy_helper.from_array(np.zeros((1, port.size), np.float32), f"no_{port.name}") for port in outputs]
    ports = [
        [helper.make_tensor_value_info(port.name, TensorProto.FLOAT, ["batch", port.size]) for port in side]
        for side in (inputs, outputs)
    ]
    graph = helper.make_graph(nodes, "blank", *ports, zeros)
    probes = [{port.name: [[0.0] * port.size] for port in side} for side in (inputs, outputs)]
    described = PolicyMetadata(
        robot=robot.name,
        task=task,
        period_s=robot.period,
        inputs=inputs,
        outputs=outputs,
        probes=Probes(inputs=probes[0], outputs=probes[1]),
        trained_on=robot_as_data(robot),
    )
    path.write_bytes(
        sealed(helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)]), described, path)[0]
    )
    return str(path)
