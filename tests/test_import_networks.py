"""The kinds of network that `handrail import` takes, and those that it refuses."""

import pickle
import warnings
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from foreign import OURS, POSE, assert_alike, imported, listed, own_config, save_graph, save_network, words
from foreign import short_trial as short_trial
from helpers import long
from onnx.helper import make_node
from torch import nn

from handrail.policies.imported import source
from handrail.policies.onnx_file import graphs_in

RNG = np.random.default_rng(0)
WEIGHTS = {"w": RNG.normal(0, 0.2, (18, 12)).astype(np.float32)}


def following(start_network):
    """`own_config`, round a network."""

    def start():
        network, action = start_network(), np.zeros(12)

        def step(signals):
            action[:] = network(np.concatenate([signals["angular_velocity"], signals["goal_velocity"], action]))
            return listed(POSE, OURS) + 0.25 * action

        return step

    return start


def operators():
    return {node.op_type for node in onnx.load("policy.onnx").graph.node}


@pytest.mark.parametrize(("shape", "opset"), [([1, 18], 11), long(["n", 18], 20), long(["n", "width"], 9)])
def test_a_plain_network_needs_no_loop(handrail, shape, opset):
    network = save_network(18, shape=shape, opset=opset)
    assert_alike(imported(handrail, own_config()), following(lambda: network))
    model = onnx.load("policy.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(each.domain, each.version) for each in model.opset_import]) == (9, [("", 18)])
    assert "Scan" not in operators()


@pytest.mark.parametrize(
    ("node", "shape", "change"),
    [
        (make_node("Reshape", ["obs", "one_row"], ["x"]), [1, 18], lambda x: x),
        # It runs on any batch, and mixes the robots up.
        (make_node("ReduceMax", ["obs"], ["x"], axes=[0]), [1, 18], lambda x: x),
        long(make_node("Abs", ["obs"], ["x"]), [18], abs),
    ],
)
def test_a_network_that_assumes_one_robot_takes_a_batch(handrail, node, shape, change):
    nodes, constants = [node, make_node("MatMul", ["x", "w"], ["y"])], WEIGHTS | {"one_row": np.array([1, 18])}
    save_graph(nodes, {"obs": shape}, {"y": [*shape[:-1], 12]}, constants)
    assert_alike(imported(handrail, own_config()), following(lambda: lambda x: change(x) @ WEIGHTS["w"]))


def test_an_operator_that_opset_18_lacks_and_weights_in_a_second_file(handrail):
    nodes = [make_node("MatMul", ["obs", "w"], ["x"]), make_node("Gelu", ["x"], ["y"])]
    save_graph(nodes, {"obs": [1, 18]}, {"x": [1, 12], "actions": [1, 12]}, WEIGHTS, opset=20)
    model = onnx.load("net.onnx")
    model.graph.node[1].output[0] = "actions"
    onnx.save(model, "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    policy = imported(handrail, own_config())
    assert_alike(policy, following(lambda: lambda x: nn.functional.gelu(torch.tensor(x @ WEIGHTS["w"])).numpy()))
    Path("net.data").unlink()
    assert "its weights are in net.data, which must lie beside it" in handrail.refusal(*words(own_config()))


class Plain(nn.Module):
    """With a normaliser, whose buffers are no state."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.linspace(-1, 1, 18))
        self.actor = nn.Sequential(nn.Linear(18, 8), nn.ELU(), nn.Linear(8, 12))

    def forward(self, x):
        return self.actor((x - self.mean) / 2)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.actor = nn.GRU(18, 8), nn.Linear(8, 12)
        self.register_buffer("hidden", torch.zeros(1, 1, 8))

    def forward(self, x):
        out, self.hidden = self.rnn(x[None], self.hidden)
        return self.actor(out[0])


class LongShort(nn.Module):
    """It was saved in the middle of an episode."""

    def __init__(self):
        super().__init__()
        self.rnn, self.actor = nn.LSTM(18, 8, 2), nn.Linear(8, 12)
        self.register_buffer("hidden", torch.ones(2, 1, 8))
        self.register_buffer("cell", torch.ones(2, 1, 8))

    def forward(self, x):
        out, state = self.rnn(x[None], (self.hidden, self.cell))
        self.hidden[:] = state[0]
        self.cell[:] = state[1]
        return self.actor(out[0])

    @torch.jit.export
    def reset_memory(self):
        self.hidden.zero_()
        self.cell.zero_()


def save_script(module):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.script(module).save("net.pt")


def in_torch(module):
    def start():
        for name, value in module.named_buffers():
            if name != "mean":
                value.zero_()
        return torch.no_grad()(lambda x: module(torch.tensor(x[None], dtype=torch.float32))[0].numpy())

    return following(start)


@pytest.mark.parametrize("kind", [LongShort, long(Plain), long(Gated)])
def test_torchscript(handrail, kind):
    torch.manual_seed(0)
    save_script(module := kind())
    assert_alike(imported(handrail, own_config(), "net.pt"), in_torch(module), steps=200)
    assert Path(__file__).stem.encode() not in Path("policy.onnx").read_bytes()


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_traced_network_with_a_convolution(handrail):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Unflatten(1, (6, 3)), nn.Conv1d(6, 4, 2), nn.Flatten(), nn.Linear(8, 12))
    torch.jit.trace(module, torch.zeros(1, 18)).save("net.pt")
    assert_alike(imported(handrail, own_config(), "net.pt"), in_torch(module))


def test_a_recurrent_network_in_onnx(handrail):
    """As Isaac Lab writes it: opset 11, and states of (layers, 1, size)."""
    torch.manual_seed(0)
    module = LongShort()
    module.rnn, module.hidden, module.cell = nn.LSTM(18, 8, bias=False), torch.zeros(1, 1, 8), torch.zeros(1, 1, 8)
    # Torch orders the gates input, forget, cell, output; ONNX has input, output, forget, cell.
    w, r = (
        each.detach().numpy().reshape(4, 8, -1)[[0, 3, 1, 2]].reshape(1, 32, -1) for each in module.rnn.parameters()
    )
    nodes = [
        make_node("Unsqueeze", ["obs"], ["x"], axes=[0]),
        make_node("LSTM", ["x", "w", "r", "", "", "h_in", "c_in"], ["all", "h_out", "c_out"], hidden_size=8),
        make_node("Squeeze", ["h_out"], ["h"], axes=[0]),
        make_node("Gemm", ["h", "a", "b"], ["actions"], transB=1),
    ]
    constants = {"w": w, "r": r, "a": module.actor.weight.detach().numpy(), "b": module.actor.bias.detach().numpy()}
    inputs = {"obs": [1, 18], "h_in": [1, 1, 8], "c_in": [1, 1, 8]}
    save_graph(nodes, inputs, {"actions": [1, 12], "c_out": [1, 1, 8], "h_out": [1, 1, 8]}, constants, opset=11)
    assert_alike(imported(handrail, own_config()), in_torch(module), steps=200)
    # onnxruntime 1.18 refuses this file if two of its nodes have one name, or none.
    names = [node.name for graph in graphs_in(onnx.load("policy.onnx").graph) for node in graph.node]
    assert len(set(names)) == len(names)


class TwoInputs(Plain):
    def forward(self, x, depth):
        return self.actor(x + depth)


class Counting(Plain):
    def forward(self, x):
        self.mean += 1
        return self.actor(x - self.mean)


class Secretive(Plain):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return self.actor(x) * self.calls


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (TwoInputs, "its forward takes x, depth"),
        (Counting, "it keeps a state in mean, which must be float32 and zero after a reset"),
        (lambda: nn.Linear(48, 10), "takes 48 numbers, and the config gives it 18"),
    ],
)
def test_torchscript_that_is_refused(handrail, module, message):
    save_script(module())
    assert message in handrail.refusal(*words(own_config(), "net.pt"))


@pytest.mark.parametrize("network", ["net.onnx", long("net.pt")])
def test_nothing_is_written_unless_the_trial_agrees(handrail, network):
    nodes = [make_node("MatMul", ["obs", "w"], ["x"]), make_node("RandomNormalLike", ["x"], ["y"], seed=1.0)]
    save_graph(nodes, {"obs": [1, 18]}, {"y": [1, 12]}, WEIGHTS)
    if network == "net.pt":
        save_script(Secretive())
    Path("policy.onnx").write_text("the one before")
    status, _, message = handrail.run(*words(own_config(), network))
    assert (status, "off the original" in message, Path("policy.onnx").read_text()) == (1, True, "the one before")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def two_observations():
    save_graph([make_node("Add", ["obs", "depth"], ["y"])], {"obs": [1, 12], "depth": [1, 12]}, {"y": [1, 12]}, {})


def not_finite():
    save_graph(
        [make_node("MatMul", ["obs", "w"], ["y"])], {"obs": [1, 18]}, {"y": [1, 12]}, {"w": np.nan * WEIGHTS["w"]}
    )


def cut_off():
    save_network(18)
    Path("net.onnx").write_bytes(Path("net.onnx").read_bytes()[:900])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.save({"model": Trap()}, "net.onnx"), "Export the policy as ONNX or TorchScript"),
        (lambda: Path("net.onnx").write_bytes(pickle.dumps(Trap())), "a checkpoint or other pickle"),
        (lambda: Path("net.onnx").write_bytes(b"PK\3\4"), "no whole archive"),
        (lambda: Path("net.onnx").write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda: Path("net.onnx").touch(), "neither ONNX nor TorchScript"),
        (lambda: None, "net.onnx: cannot be read"),
        (lambda: save_network(18, metadata={"handrail": "{}"}), "already a Handrail policy"),
        (cut_off, "cut off"),
        (two_observations, "its inputs are obs, depth"),
        (not_finite, "actions that are not finite"),
    ],
)
def test_files_that_are_refused(handrail, make, message):
    make()
    assert message in handrail.refusal(*words(own_config()))
    assert {path.name for path in Path().iterdir()} <= {"net.onnx", "config.yaml"}


def test_an_archive_is_measured_before_it_is_unpacked(handrail, monkeypatch):
    monkeypatch.setattr(source, "SIZE_LIMIT", 1 << 20)
    with zipfile.ZipFile("net.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("net/constants.pkl", bytes(2 << 20))
    assert "unpacked, it is larger than the limit of 1 MB" in handrail.refusal(*words(own_config(), "net.pt"))
