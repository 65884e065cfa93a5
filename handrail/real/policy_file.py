"""Loading, checking and running a policy file, with numpy and onnxruntime alone."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from handrail.formats import metadata
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, naming, unknown
from handrail.formats.files import MEGABYTE, read_bytes
from handrail.formats.margins import Margins, beside, read_margins
from handrail.formats.metadata import MEMORY, NEXT_MEMORY, PolicyMetadata
from handrail.formats.signals import Signal, Signals, join
from handrail.real.fit import misfits
from handrail.real.instructions import Tokenizer
from handrail.robots.robot import Robot
from handrail.robots.robot_file import load_robot, robot_from_data
from handrail.zoo import locate

SIZE_LIMIT = 1024 * MEGABYTE
TOLERANCE = 1e-3
"""How far a runtime may be from training, as a share of each output's size (or of 1, if that is more).

A policy that feels for tenths of a millimetre makes a third of this out of float32's rounding.
"""
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
TYPES = {"tensor(uint8)": np.uint8, "tensor(int64)": np.int64}
EXACT = {"cuda": {"use_tf32": "0"}}
"""TF32 keeps three digits, and the stored outputs would not be reproduced."""


class PolicyFile:
    """A policy file that has reproduced the outputs stored in it. `source` is a path or `zoo:TASK`."""

    def __init__(self, source: str | Path, content: bytes | None = None, provider: str = "cpu") -> None:
        self.source = str(source)
        content = read_bytes(locate(source), SIZE_LIMIT) if content is None else content
        self.sha256, chosen = hashlib.sha256(content).hexdigest(), _available(provider)
        try:
            self._session = onnxruntime.InferenceSession(
                content, one_thread(), providers=[(chosen, EXACT.get(provider, {}))]
            )
            stored = self._session.get_modelmeta().custom_metadata_map
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            detail = str(error).split(" : ")[-1].strip()[:200]
            raise UserError(f"{source}: cut off, damaged or not an ONNX file ({detail})") from None
        if self._session.get_providers()[0] != chosen:  # onnxruntime falls back on the CPU with only a warning.
            raise UserError(f"--provider {provider}: onnxruntime could not start it. Are its libraries installed?")
        if metadata.KEY not in stored:
            raise UserError(
                f"{source}: an ONNX file, but no Handrail policy: it lacks the metadata {metadata.KEY!r}. "
                "`handrail import` wraps a network that was trained elsewhere"
            )
        with naming(source):
            self.metadata = PolicyMetadata.from_json(stored[metadata.KEY])
            self._output_names = [signal.name for signal in self.metadata.outputs]
            self._signals, self._commands = self.metadata.signals, self.metadata.commands
            self._types = {port.name: TYPES.get(port.type, np.float32) for port in self._session.get_inputs()}
            self._verify()
            if self.metadata.horizon:
                self.tokenizer = Tokenizer(stored.get(metadata.TOKENIZER_KEY, ""))
        self.memory_size = next(signal.size for signal in self.metadata.inputs if signal.name == MEMORY)

    def run(self, inputs: Signals) -> Signals:
        """Every output by name, from every input by name. Each has a leading batch axis; extra names are ignored."""
        feed = {name: np.asarray(inputs[name], kind) for name, kind in self._types.items()}
        return dict(zip(self._output_names, self._session.run(self._output_names, feed), strict=True))

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        """The command, its parts side by side, and the next memory."""
        self.require_steps()
        return self.plan(signals, memory)

    def require_steps(self) -> None:
        if self.metadata.horizon:
            raise UserError(
                f"{self.source} plans in chunks from pictures, and this needs a policy that gives single commands"
            )

    def plan(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        """As `step`, but the command may be a chunk (batch, horizon, size)."""
        outputs = self.run({**signals, MEMORY: memory})
        return join(outputs, self._commands), outputs[NEXT_MEMORY]

    def trained_robot(self) -> Robot:
        try:
            return robot_from_data(self.metadata.trained_on)
        except UserError as error:
            raise UserError(f"{self.source}: its record of the robot is unusable ({error}). Give --robot") from None

    def margins(self, choice: str = "") -> Margins | None:
        """What `stress` found: in the user's `choice` of file, or else beside this one. Those may be out of date."""
        if not choice:
            return read_margins(path) if (path := beside(locate(self.source))).exists() else None
        if (chosen := read_margins(Path(choice))).policy_sha256 != self.sha256:
            raise UserError(f"{choice}: these are the margins of another policy than {self.source}. Run `stress` again")
        return chosen

    def simulated_robot(self, choice: str | None) -> Robot:
        """The robot for a simulation: the user's `choice`, or else the one from training."""
        return load_robot(choice) if choice else self.trained_robot()

    def require_fit(self, robot: Robot, goals: Sequence[Signal] | None = None) -> None:
        """Refuse, with every reason, a robot that this policy cannot drive. Without `goals`, any goal is granted."""
        if problems := misfits(self.metadata, robot, self.goals if goals is None else goals):
            raise UserError(f"{self.source} does not fit the robot {robot.name!r}: {'; '.join(problems)}")

    @property
    def goals(self) -> tuple[Signal, ...]:
        return tuple(signal for signal in self._signals if signal.name.startswith("goal_"))

    def _verify(self) -> None:
        described, session = self.metadata, self._session
        for signals, ports, memory in (
            (described.inputs, session.get_inputs(), MEMORY),
            (described.outputs, session.get_outputs(), NEXT_MEMORY),
        ):
            shapes = {signal.name: signal.shape for signal in signals}
            found = {port.name: _sides(port.shape[1:], shapes.get(port.name, ())) for port in ports}
            if memory not in shapes or shapes != found or described.stride >= (described.horizon or 2):
                raise UserError("its metadata does not describe its inputs and outputs")
        try:
            given = self.run(described.probes.inputs)
            wrong = [name for name in given if not agrees(given[name], np.array(described.probes.outputs[name]))]
        except Exception as error:
            raise UserError(f"damaged: its stored test inputs cannot be run ({str(error)[:200]})") from None
        if wrong:
            raise UserError(f"damaged: it no longer gives the {', '.join(wrong)} that it gave when it was exported")


def _sides(own: Sequence[object], described: Sequence[int]) -> tuple[object, ...]:
    """A side that the graph leaves free, and so gives a name, is as long as the metadata says."""
    if len(own) != len(described):
        return tuple(own)
    return tuple(side if isinstance(side, int) else said for side, said in zip(own, described, strict=True))


def one_thread() -> onnxruntime.SessionOptions:
    """A second thread only spins, and takes time from the guard."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return options


def _available(provider: str) -> str:
    if provider not in PROVIDERS:
        raise unknown("provider", provider, PROVIDERS)
    here = [name for name, full in PROVIDERS.items() if full in onnxruntime.get_available_providers()]
    if provider not in here:
        raise UserError(f"--provider {provider}: this onnxruntime has only {', '.join(here)}. Install onnxruntime-gpu")
    return PROVIDERS[provider]


def agrees(found: Array, expected: Array) -> bool:
    scale = max(1.0, float(abs(expected).max()))
    return found.shape == expected.shape and bool((abs(found - expected) <= TOLERANCE * scale).all())
