"""`arm-instruct`: push, pick up or place the object that a sentence names, as seen from the wrist."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.robots.arm.goals import CUBE, GRASP_HEIGHT
from handrail.robots.arm.kinematics import Pose
from handrail.robots.arm.robot import Arm
from handrail.robots.robot import Controller
from handrail.sim.articulated.props import Clutter
from handrail.sim.world import World
from handrail.tasks.arm import TableTask, require_gripper
from handrail.tasks.arm_demonstrator import ArmDemonstrator
from handrail.tasks.instructed import Chunking, InstructedTask, Wish, Wordings

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

VERBS, OBJECTS, MATS = ("push", "pick", "place"), tuple(Clutter.objects), tuple(Clutter.mats)
PHRASES = {
    "push": Wordings(
        (
            *("push {} away", "push {} forward", "slide {} away from you", "shove {} forward", "nudge {} ahead"),
            *("give {} a push", "please slide {} forward", "push {} along the table"),
        ),
        ("can you push {} further away", "shove {} away from the robot", "{} should be pushed forward"),
    ),
    "pick": Wordings(
        (
            *("pick up {}", "lift {}", "grab {} and lift it", "raise {} off the table", "take {} and hold it up"),
            *("hold up {}", "please pick {} up", "grasp {}"),
        ),
        ("can you lift {} into the air", "grab {} and raise it", "{} should be picked up"),
    ),
    "place": Wordings(
        (
            *("put {} on {}", "place {} on {}", "move {} to {}", "pick up {} and put it on {}", "set {} down on {}"),
            *("bring {} to {}", "please carry {} onto {}", "take {} and leave it on {}"),
        ),
        ("can you drop {} onto {}", "transfer {} over to {}", "{} should be placed on {}"),
    ),
    "cube": Wordings(("the red cube", "the red block", "the red object"), ("the red box", "that little red cube")),
    "can": Wordings(("the blue can", "the blue cylinder", "the blue object"), ("the blue tin", "that round blue can")),
    "brick": Wordings(
        ("the yellow brick", "the yellow block", "the yellow object"), ("the yellow bar", "that long yellow brick")
    ),
    "green": Wordings(("the green mat", "the green circle"), ("the green spot", "the mat that is green")),
    "black": Wordings(("the black mat", "the black circle"), ("the black spot", "the mat that is black")),
}
UNSEEN = (("push", ("brick",)), ("place", ("can", "black")))
MEANINGS: list[tuple[str, tuple[str, ...]]] = [(verb, (name,)) for verb in VERBS[:2] for name in OBJECTS]
MEANINGS += [("place", (name, mat)) for name in OBJECTS for mat in MATS]

SLOTS, MAT_SLOTS = ((-0.05, -0.11, 0), (-0.05, 0, 0), (-0.05, 0.11, 0)), ((0.1, -0.08, 0), (0.1, 0.08, 0))
SCATTER, MAT_SCATTER, TURN = (0.03, 0.012, 0), (0.02, 0.03, 0), 0.3
"""m ahead of and to the left of the table's middle; the most m by which each is off; and the most rad."""
SPEED, YAW_GAIN, HIGHEST = 0.25, 3.0, 0.45
"""m/s along each axis at a full action; 1/s at which the tool turns square; m above the table."""
PUSHED, RAISED, LIFTED, OPEN, DISTURBED = 0.06, 0.05, 0.02, 0.65, 0.03
"""An object is pushed so many m ahead, with the tool behind it; or held so many m up; or has been so many m up and
lies on its mat between fingers that are open by this share. No other object may move by the last figure."""


class ArmInstruct(InstructedTask, TableTask):
    summary = "Push, pick up or place one of three objects, from a sentence and a wrist camera"
    inputs = ("joint_positions", "gripper_opening")
    cameras, chunking = ("wrist",), Chunking(delay=2, actions=2, hold=5)
    wishes, phrases = tuple(Wish(*each, seen=each not in UNSEEN) for each in MEANINGS), PHRASES
    props, seconds, settle = Clutter, 8.0, 0.4
    robot: Arm

    def __init__(self, robot: Arm, count: int, generator: torch.Generator) -> None:
        require_gripper(robot)
        super().__init__(robot, count, generator)
        x, y = self.home.position[0, :2] / np.linalg.norm(self.home.position[0, :2])
        self.axes = self.tensor([[x, y, 0], [-y, x, 0], [0, 0, 1]])
        """Rows: away from the base, to the left, and up."""
        self._square, self._bearing = self.tensor(self.home.rotation[0, :, 1]), float(np.arctan2(y, x))
        rows = [(VERBS.index(w.verb), OBJECTS.index(w.things[0]), w.things[-1] == MATS[1]) for w in self.wishes]
        self._verbs, self._objects, self._mats = self.tensor(rows).long().T
        self.origins = nn.Buffer(torch.zeros(count, len(OBJECTS), 3, device=self.device))
        self.lifted = nn.Buffer(torch.zeros(count, dtype=torch.bool, device=self.device))
        self._worlds = torch.arange(count, device=self.device)

    @property
    def action_size(self) -> int:
        """The tool's velocity, and the gripper's rate."""
        return 4

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.sets import Workbench

        return Workbench(self.robot, world.shown_model, (self.middle + 0.06 * self.up).cpu().numpy(), 0.4, wide=True)

    def demonstrator(self) -> Controller:
        return ArmDemonstrator(self)

    def arrange(self, mask: Tensor) -> Signals:
        def scattered(slots: object, most: object) -> Tensor:
            places = self.tensor(slots)
            places = places[self.uniform(len(places)).argsort(-1)] + self.tensor(most) * self.uniform(len(places), 3)
            return self.middle + places @ self.axes

        objects = scattered(SLOTS, SCATTER) + CUBE / 2 * self.up
        self.origins.copy_(torch.where(mask[:, None, None], objects, self.origins))
        self.lifted.masked_fill_(mask, False)
        return self.resting(self._starts[self.below(len(self._starts))]) | {
            "object_positions": objects.flatten(1),
            "object_yaws": self._bearing + TURN * self.uniform(len(OBJECTS)),
            "mat_positions": scattered(MAT_SLOTS, MAT_SCATTER).flatten(1),
        }

    def observe(self, signals: Signals, under_way: Tensor) -> Tensor:
        """Not the tool's velocity: a clone would learn to keep it, and not to look."""
        pose = self.kinematics.pose(signals["joint_positions"])
        parts = [10 * (pose.position - self.middle) - self.up, 4 * signals["gripper_opening"] - 2]
        return torch.cat([*parts, under_way[..., -1:].mean(1) / self.robot.gripper.speed], -1)

    def plan(self, actions: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        """The tool points down and stays square. It slows as it nears the height of a grasp, and goes no lower."""
        period, commands = self.robot.period, []
        positions, rates = signals["joint_positions"] + period * under_way[..., :-1].sum(1), under_way[:, -1, :-1]
        for action in actions.unbind(1):
            pose = self.kinematics.pose(positions)
            height = pose.position[:, 2:] - self.middle[2]
            rising = torch.maximum(SPEED * action[:, 2:3], 4 * (CUBE / 2 + GRASP_HEIGHT - 0.004 - height))
            velocity = torch.cat([SPEED * action[:, :2], torch.minimum(rising, 4 * (HIGHEST - height))], -1)
            wanted = self.servo.pointing_down(positions, pose, velocity, self.squaring(pose))
            for _ in range(self.chunking.hold):
                rates = self.servo.feasible(wanted, positions, rates)
                positions = positions + period * rates
                commands.append(torch.cat([rates, self.robot.gripper.speed * action[:, 3:]], -1))
        return torch.stack(commands, 1)

    def actions_of(self, commands: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        period, actions = self.robot.period, []
        positions = signals["joint_positions"] + period * under_way[..., :-1].sum(1)
        for held in commands.split(self.chunking.hold, 1):
            before, positions = positions, positions + period * held[..., :-1].sum(1)
            way = self.kinematics.pose(positions).position - self.kinematics.pose(before).position
            grip = held[..., -1:].mean(1) / self.robot.gripper.speed
            actions.append(torch.cat([way / (SPEED * period * self.chunking.hold), grip], -1))
        return torch.stack(actions, 1).clamp(-1, 1)

    def squaring(self, pose: Pose) -> Tensor:
        """(batch, 1) the yaw rate back to the default pose's heading. The tool's z points down."""
        return YAW_GAIN * (pose.rotation[:, :, 0] * self._square).sum(-1, keepdim=True)

    def wanted(self, truth: Signals) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each world: a place in `VERBS`, where the named object is and was, and where the named mat is."""
        named = self._worlds, self._objects[self.wish]
        objects, mats = (truth[name].unflatten(-1, (-1, 3)) for name in ("object_positions", "mat_positions"))
        return self._verbs[self.wish], objects[named], self.origins[named], mats[self._worlds, self._mats[self.wish]]

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        verb, thing, origin, mat = self.wanted(truth)
        to_thing, to_mat = thing - truth["position"], (verb == 2)[:, None] * (mat - thing)
        ways = [10 * to_thing, (40 * to_thing).tanh(), 10 * to_mat, (20 * (thing - origin)).tanh()]
        flags = [verb == 0, verb == 1, verb == 2, self.lifted, 3 * self.progress(truth), step / self.episode_steps]
        return torch.cat([*ways, torch.stack(flags, -1)], -1)

    def progress(self, truth: Signals) -> Tensor:
        verb, thing, origin, mat = self.wanted(truth)
        moved, opening = (thing - origin) @ self.axes.T, truth["gripper_opening"][:, 0]
        handle = thing + GRASP_HEIGHT * self.up - (verb == 0)[:, None] * 0.035 * self.axes[0]
        gap = (handle - truth["position"]).norm(dim=-1)
        near = 1 - (gap / 0.1).tanh() / 2 - (gap / 0.03).tanh() / 2
        raised, aside = (moved[:, 2] / RAISED).clamp(0, 1), (mat - thing)[:, :2].norm(dim=-1)
        there = self.lifted & (aside < Clutter.mat_radius)
        carried = self.lifted * (gap < CUBE) * (0.3 + 0.4 * (1 - (aside / 0.15).tanh()))
        placed = torch.where(there, 0.7 + 0.15 * (1 - raised) * (1 + opening), carried)
        rest = torch.stack([(moved[:, 0] / PUSHED).clamp(0, 1), raised, placed], -1)[self._worlds, verb]
        return 0.4 * torch.where(there & (verb == 2), 1.0, near) + 0.6 * rest

    def succeeding(self, truth: Signals) -> Tensor:
        verb, thing, origin, mat = self.wanted(truth)
        moved, behind = (thing - origin) @ self.axes.T, (thing - truth["position"]) @ self.axes[0] > CUBE / 2
        self.lifted.logical_or_(moved[:, 2] > LIFTED)
        lying = ((mat - thing)[:, :2].norm(dim=-1) < Clutter.mat_radius) & (moved[:, 2] < 0.007)
        pushed = (moved[:, 0] > PUSHED) & behind & ~self.lifted
        placed = self.lifted & lying & (truth["gripper_opening"][:, 0] > OPEN)
        return torch.stack([pushed, moved[:, 2] > RAISED, placed], -1)[self._worlds, verb] & ~self._disturbed(truth)

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        return breached | self._disturbed(truth)

    def _disturbed(self, truth: Signals) -> Tensor:
        moved = (truth["object_positions"].unflatten(-1, (-1, 3)) - self.origins).norm(dim=-1) > DISTURBED
        return moved.sum(-1) > moved[self._worlds, self._objects[self.wish]]
