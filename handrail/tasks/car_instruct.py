"""`car-instruct`: turn, change lane or stop at a named landmark, from a sentence and the driver's camera."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.roads.generators.errands import LANDMARKS, errand
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import route_ahead
from handrail.robots.robot import Controller
from handrail.sim.traffic.world import TrafficWorld
from handrail.sim.world import World
from handrail.tasks.instructed import Chunking, InstructedTask, Wish, Wordings

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

PHRASES = {
    "turn": Wordings(
        (
            *("turn {}", "turn {} at the junction", "take the next {}", "make a {} turn"),
            *("go {} at the crossroads", "please turn {} ahead"),
        ),
        ("at the intersection, turn {}", "take the road on the {}"),
    ),
    "straight": Wordings(
        ("go straight", "go straight at the junction", "keep straight on", "drive on", "carry on ahead"),
        ("continue straight through the intersection", "drive straight ahead"),
    ),
    "change": Wordings(
        (
            *("change to the {} lane", "move into the {} lane", "switch lanes to the {}", "get in the {} lane"),
            *("please use the {} lane", "make a lane change to the {}"),
        ),
        ("merge into the lane on your {}", "can you go over to the {} lane"),
    ),
    "stop": Wordings(
        (
            "stop at {}",
            "stop by {}",
            "pull up at {}",
            "halt before {}",
            "please stop next to {}",
            "drive to {} and stop",
        ),
        ("come to a standstill at {}", "can you stop in front of {}"),
    ),
    "left": Wordings(("left",), ("left",)),
    "right": Wordings(("right",), ("right",)),
    "hut": Wordings(("the red hut", "the red house", "the hut"), ("the red cabin", "that small red building")),
    "sign": Wordings(("the blue sign", "the blue board", "the sign"), ("the blue billboard", "that big blue sign")),
    "tree": Wordings(("the yellow tree", "the yellow bush", "the tree"), ("the yellow shrub", "that autumn tree")),
}
SCENES_PER_WORLD, MOST_SCENES = 2, 200
"""For each wish."""
PEDAL, WHEEL = 3.0, 0.6
"""m/s² and rad at a full action."""
IN_LANE, STOP_ZONE, STANDING = 1.0, 3.0, 0.2
"""A drive ends within so many m of its lane's middle; or within so many m of the place to stop, under this m/s."""
BRAKING = 1.5
"""m/s² with which the demonstrator stops."""


class CarInstruct(InstructedTask):
    summary = "Turn, change lane or stop at a landmark, from a sentence and a camera"
    default_robot, inputs = "sedan", ("speed",)
    cameras, chunking = ("driver",), Chunking(delay=1, actions=2, hold=2)
    wishes = (
        *(Wish(verb, (side,)) for verb in ("turn", "change") for side in ("left", "right")),
        Wish("straight"),
        *(Wish("stop", (name,)) for name in LANDMARKS),
    )
    phrases, seconds, settle = PHRASES, 22.0, 0.1
    robot: Car

    def __init__(self, robot: Car, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self.scene = nn.Buffer(torch.zeros(count, dtype=torch.int64, device=self.device))
        self._stops = self.tensor([wish.verb == "stop" for wish in self.wishes]).bool()
        self.notes.append(
            "The guard knows the instructed route, and steers for it. --guard off scores the policy alone."
        )

    def furnish(self, world: World) -> None:
        assert isinstance(world, TrafficWorld)
        rng = np.random.default_rng(self.generator.initial_seed())
        self._each = min(SCENES_PER_WORLD * self.count, MOST_SCENES)
        asked = [(wish.verb, "".join(wish.things)) for wish in self.wishes for _ in range(self._each)]
        self.scenes, goals = zip(*(errand(*each, self.seconds, rng) for each in asked), strict=True)
        world.load(self.scenes)
        self._goals, self._speeds = self.tensor(goals), self.tensor([scene.start.speed for scene in self.scenes])
        self.world_truth = world.truth

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.street import Street

        return Street(self.robot, self.scenes, wide=True)

    def demonstrator(self) -> Controller:
        return _Chauffeur(self)

    def arrange(self, mask: Tensor) -> Signals:
        self.scene.copy_(torch.where(mask, self.wish * self._each + self.below(self._each), self.scene))
        return {"scene": self.scene[:, None].float(), "speed": self._speeds[self.scene, None]}

    def observe(self, signals: Signals, under_way: Tensor) -> Tensor:
        """Not the wheel's angle: a clone would learn to hold it, and not to look."""
        return torch.cat([signals["speed"] / 3 - 1, signals["speed"].tanh()], -1)

    def plan(self, actions: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        """The steering is finest near zero."""
        pedal, wheel = actions[..., :1], actions[..., 1:]
        low, _, high = (self._rest.new_tensor(end) for end in self.robot.command_range)
        commands = torch.cat([PEDAL * pedal, WHEEL * wheel * (0.2 + 0.8 * wheel.abs())], -1).clamp(low, high)
        return torch.stack([commands] * self.chunking.hold, 2).flatten(1, 2)

    def actions_of(self, commands: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        pedal, wheel = commands.unflatten(1, (-1, self.chunking.hold)).mean(2).unbind(-1)
        unbent = wheel.sign() * ((0.04 + 3.2 * wheel.abs() / WHEEL).sqrt() - 0.2) / 1.6
        return torch.stack([pedal / PEDAL, unbent], -1).clamp(-1, 1)

    def to_go(self, truth: Signals) -> tuple[Tensor, Tensor]:
        """(count,) the m to the goal, and whether the car is to stop there."""
        return self._goals[self.scene] - truth["progress"][:, 0], self._stops[self.wish]

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        left, stops = self.to_go(truth)
        own = torch.stack([left / 30, stops * (left / 8).tanh(), stops, step / self.episode_steps], -1)
        return torch.cat([own, truth["offset"], truth["in_junction"], 3 * route_ahead(truth).heading[:, :8:3]], -1)

    def progress(self, truth: Signals) -> Tensor:
        nearness = 1 - (self.to_go(truth)[0].abs() / self._goals[self.scene]).clamp(max=1)
        return (1 + nearness) / 2 * (1 - (truth["offset"][:, 0].abs() / 3).clamp(max=1))

    def succeeding(self, truth: Signals) -> Tensor:
        left, stops = self.to_go(truth)
        stopped = (left.abs() < STOP_ZONE) & (truth["speed"][:, 0].abs() < STANDING)
        return torch.where(stops, stopped, truth["finished"][:, 0] > 0) & (truth["offset"][:, 0].abs() < IN_LANE)

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        left, stops = self.to_go(truth)
        return breached | (stops & (left < -STOP_ZONE)) | ((truth["finished"][:, 0] > 0) & ~self.succeeding(truth))

    def over(self, truth: Signals, timed_out: Tensor) -> Tensor:
        return super().over(truth, timed_out) | (truth["ended"][:, 0] > 0)


class _Chauffeur:
    """The car's classical driver, which follows the route, with a foot on the brake."""

    memory_size = 0

    def __init__(self, task: CarInstruct) -> None:
        self._task, self._driver = task, task.robot.base(NUMPY)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        command, (left, stops) = self._driver.step(signals, memory)[0], self._task.to_go(self._task.world_truth)
        allowed = np.sqrt(2 * BRAKING * (left.numpy() - 1).clip(0))
        braking = (2 * (allowed - signals["speed"][:, 0]) - BRAKING).clip(-PEDAL)
        command[:, 0] = np.where(stops.numpy(), np.minimum(command[:, 0], braking), command[:, 0])
        return command, memory
