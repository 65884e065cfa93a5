"""`car-instruct`: turn, change lane or stop at a named landmark, from a sentence and the driver's camera."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.formats.training import TrainSettings
from handrail.formats.vla import VlaSettings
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
"""The most m/s² and rad."""
MIDDLE_SPEED, SPEED_SPAN, SPEED_GAIN = 3.0, 4.0, 2.0
"""m/s at an action of 0, and more at one of 1; and the 1/s at which that is reached. Below zero holds the brake."""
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
    train_settings = TrainSettings(algo="bc", vla=VlaSettings(keypoints=12))  # Lanes have no colour to find them by.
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
        """The speed only faintly, and not the wheel's angle: a clone would learn to keep them, and not to look."""
        return signals["speed"] / 40

    def plan(self, actions: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        """An action is a speed to go for, and a steering that is finest near zero."""
        low, _, high = (self._rest.new_tensor(end) for end in self.robot.command_range)
        speed, commands = self._speed_after(under_way, signals["speed"]), []
        for pace, wheel in (action.split(1, -1) for action in actions.unbind(1)):
            pedal = (SPEED_GAIN * (MIDDLE_SPEED + SPEED_SPAN * pace - speed)).clamp(-PEDAL, PEDAL)
            command = torch.cat([pedal, WHEEL * wheel * (0.2 + 0.8 * wheel.abs())], -1).clamp(low, high)
            commands.append(torch.stack([command] * self.chunking.hold, 1))
            speed = self._speed_after(commands[-1], speed)
        return torch.cat(commands, 1)

    def actions_of(self, commands: Tensor, signals: Signals, under_way: Tensor) -> Tensor:
        speed, actions = self._speed_after(under_way, signals["speed"]), []
        for held in commands.split(self.chunking.hold, 1):
            pedal, wheel = held.mean(1).split(1, -1)
            unbent = wheel.sign() * ((0.04 + 3.2 * wheel.abs() / WHEEL).sqrt() - 0.2) / 1.6
            actions.append(torch.cat([(speed + pedal / SPEED_GAIN - MIDDLE_SPEED) / SPEED_SPAN, unbent], -1))
            speed = self._speed_after(held, speed)
        return torch.stack(actions, 1).clamp(-1, 1)

    def _speed_after(self, commands: Tensor, speed: Tensor) -> Tensor:
        return (speed + self.robot.period * commands[..., :1].sum(1)).relu()

    def to_go(self, truth: Signals) -> tuple[Tensor, Tensor]:
        """(count,) the m to the goal, and whether the car is to stop there."""
        return self._goals[self.scene] - truth["progress"][:, 0], self._stops[self.wish]

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        left, stops = self.to_go(truth)
        own = torch.stack([left / 30, stops * (left / 8).tanh(), stops, step / self.episode_steps], -1)
        return torch.cat(
            [
                own,
                truth["speed"] / 3 - 1,
                truth["offset"],
                truth["in_junction"],
                3 * route_ahead(truth).heading[:, :8:3],
            ],
            -1,
        )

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
