"""The graph round a foreign network: from the robot's signals to its observation, and from its actions to commands."""

import math

import numpy as np
import onnx

from handrail.formats.arrays import NUMPY
from handrail.formats.metadata import MEMORY, NEXT_MEMORY
from handrail.formats.signals import Signal
from handrail.policies.imported.batching import INPUT, OUTPUT, Batched, model_of
from handrail.policies.imported.builder import Builder, port
from handrail.policies.imported.recipe import CLOCK, Bounds, Recipe, Term
from handrail.robots.quadruped.robot import VELOCITY, Quadruped
from handrail.robots.rotations import RotationMatrix


class Wrapper:
    """Memory is [last action | 1 once started | the clocks' turns | past steps, newest first | the network's state]."""

    def __init__(self, recipe: Recipe, robot: Quadruped, network: Batched) -> None:
        self._recipe, self._robot, self._network, self._build = recipe, robot, network, Builder("handrail")
        self._frame_size = sum(len(term.scale) for term in recipe.observations)
        self._cycles = list(dict.fromkeys(cycle for term in recipe.observations for cycle in term.cycles))
        sizes = {
            "action": len(recipe.joints),
            "started": 1,
            "turns": len(self._cycles),
            "past": recipe.oldest * self._frame_size,
            "state": network.state_size,
        }
        self._sizes = {name: size for name, size in sizes.items() if size}
        shape = (sum(sizes.values()),)
        self.inputs = (*robot.signals, VELOCITY, Signal(MEMORY, shape))
        self.outputs = (*robot.commands, Signal(NEXT_MEMORY, shape))
        self._memory, start = {}, 0
        for name, size in self._sizes.items():
            self._memory[name], start = self._build.span(MEMORY, start, size), start + size
        self.model = self._model()

    def _model(self) -> onnx.ModelProto:
        build, recipe, memory = self._build, self._recipe, self._memory
        steps = self._steps(build.join([self._term(term) for term in recipe.observations]))
        state = [memory["state"]] if "state" in memory else []
        build.name(build.join([build.columns(steps, self._places()), *state]), INPUT)
        build.nodes += self._network.graph.node
        build.constants += self._network.graph.initializer

        action = self._clip(build.span(OUTPUT, 0, len(recipe.joints)), recipe.action.clip)
        targets = build("Add", build("Mul", action, recipe.action.scale), recipe.action.offset)
        order = [recipe.joints.index(name) for name in self._robot.joint_names]
        build.name(build.columns(self._clip(targets, recipe.action.target_clip), order), "joint_targets")
        for name, gains in (("joint_stiffness", recipe.stiffness), ("joint_damping", recipe.damping)):
            build.name(build("Expand", [gains[at] for at in order], build("Shape", "joint_positions")), name)

        after = [action, build("Expand", 1.0, build("Shape", memory["started"]))]
        if "turns" in memory:
            turns = build("Add", memory["turns"], [recipe.period / cycle for cycle in self._cycles])
            after.append(build("Sub", turns, build("Floor", turns)))
        for name, holder, start in (("past", steps, 0), ("state", OUTPUT, len(recipe.joints))):
            if name in memory:
                after.append(build.span(holder, start, self._sizes[name]))
        joined = build.join(after)
        # One NaN would otherwise stay in the memory for good.
        build.name(build("Where", build("Less", build("Abs", joined), math.inf), joined, 0.0), NEXT_MEMORY)
        inputs, outputs = ([port(s.name, ["batch", *s.shape]) for s in side] for side in (self.inputs, self.outputs))
        return model_of(build.graph(inputs, outputs), self._network.opset)

    def _steps(self, frame: str) -> str:
        """The present step's terms, and after them those of each step before."""
        build = self._build
        if "past" not in self._memory:
            return frame
        past = self._memory["past"]
        if self._recipe.history.fill == "first":
            started = build("Greater", self._memory["started"], 0.5)
            past = build("Where", started, past, build.join([frame] * self._recipe.oldest))
        return build.join([frame, past])

    def _places(self) -> list[int]:
        """Where in `_steps` each of the network's inputs is."""
        blocks, start = [], 0
        for term in self._recipe.observations:
            columns = start + np.arange(len(term.scale))
            blocks.append(self._frame_size * np.array(term.ages)[:, None] + columns)
            start += len(term.scale)
        if self._recipe.history.layout == "by_time":
            blocks = [np.hstack(blocks)]
        return [place for block in blocks for place in block.ravel().tolist()]

    def _term(self, term: Term) -> str:
        scaled = self._build("Mul", self._clip(self._measure(term), term.clip), term.scale)
        return self._clip(scaled, term.clip_scaled)

    def _measure(self, term: Term) -> str:
        build, recipe = self._build, self._recipe
        driven = [recipe.joints.index(name) for name in term.joints]
        sensed = [self._robot.joint_names.index(name) for name in term.joints]
        if term.term == "last_action":
            return build.columns(self._memory["action"], driven)
        if term.term == "joint_offsets":
            return build("Sub", build.columns("joint_positions", sensed), [recipe.default_pose[at] for at in driven])
        if term.term == "gravity":
            # The rotation's last row is the world's up in the body frame, and is linear in these products.
            factors = (build.columns("orientation", places) for places in np.divmod(np.arange(16), 4))
            return build("MatMul", build("Mul", *factors), -RotationMatrix(NUMPY).table[:, 6:])
        if term.term == CLOCK:
            return self._clock(term)
        return build.columns(term.term, sensed) if sensed else term.term

    def _clock(self, term: Term) -> str:
        build = self._build
        turns = build.columns(self._memory["turns"], np.repeat([self._cycles.index(c) for c in term.cycles], 2))
        # A cosine is the sine a quarter of a turn later.
        ahead = [term.start / cycle % 1 + quarter for cycle in term.cycles for quarter in (0, 0.25)]
        waves = build("Sin", build("Mul", build("Add", turns, ahead), 2 * math.pi))
        if not term.still:
            return waves
        length = build("Sqrt", build("MatMul", build("Mul", VELOCITY.name, VELOCITY.name), np.ones((3, 1))))
        return build("Where", build("Less", length, term.still), 0.0, waves)

    def _clip(self, value: str, bounds: Bounds) -> str:
        if not bounds:
            return value
        low, high = zip(*bounds, strict=True)
        return self._build("Min", self._build("Max", value, low), high)
