"""`car-drive`: follow a route through traffic. The reward is CaRL's (Jaeger et al., 2025)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.roads.generators import FAMILIES, generate
from handrail.roads.scene import Scene
from handrail.robots.car.frenet import Frenet, offset
from handrail.robots.car.pursuit import Pursuit
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import MOST_ACTORS, STOP_ZONE, actors_near, next_stop, route_ahead
from handrail.safety.car.gaps import Gaps
from handrail.safety.vehicle.grip import Grip
from handrail.sim.traffic.world import TrafficWorld
from handrail.sim.world import World
from handrail.tasks.car_view import ACTOR_FEATURES, CarView
from handrail.tasks.task import Members, Metric, Score, Task

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

SCENES_PER_WORLD, MOST_SCENES = 8, 5200
HARD_WEIGHT, HARDNESS_RATE = 5.0, 0.3
"""A scene that always fails is drawn this much more often than one that never does. Each try moves its record so."""

ROUTE_REWARD, INFRACTION = 2.0, 1.5
"""For a whole route, and for a collision, leaving the road or running a light or sign. CaRL's penalty is a hundredth
of this share, at which a policy takes a large risk to save a few seconds."""
SPEEDING, LEAST_TIME_TO_COLLISION = 2.23, 1.1
"""m/s over the limit at which progress earns nothing, and s under which it earns less."""
COMFORT_BRAKING, COMFORT_ACCELERATION, COMFORT_SIDEWAYS = 3.8, 2.25, 3.9
"""m/s², each a little inside nuPlan's bound."""
TAILGATING, LATE, SHY = 0.006, 0.1, 0.015
"""Costs that CaRL lacks. For each m/s² more than the guard allows behind somebody, or the guard would steer a third of
the time; for crossing on yellow; for stopping short of a stop sign, where a policy would wait for ever."""
GENTLE_BRAKING, PEDAL_TIME, LANE = 2.5, 0.3, 3.5
"""m/s², s and m."""
WARY = 3.0


class CarDrive(Task):
    summary = "Follow a route through traffic, lights and sudden hazards"
    default_robot = "sedan"
    fusable = True
    train_settings = TrainSettings(
        steps=16_000_000,
        policy=PolicySettings(hidden=(96, 64), initial_std=0.4),
        ppo=PPOSettings(
            worlds=512,
            horizon=32,
            epochs=2,
            minibatches=16,
            critic_hidden=(96, 64),
            learning_rate=2e-3,
            decay_steps=3_000_000,
            entropy=0.003,
            smoothness=0.0005,
        ),
    )
    inputs = ("speed", "yaw_rate", "steering_angle", "route", "actors", "next_stop", "last_acceleration")
    members = Members(MOST_ACTORS, ACTOR_FEATURES, hidden=(32, 32))
    seconds = 75.0
    robot: Car

    def __init__(self, robot: Car, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self.scenes: Sequence[Scene] = ()
        self._view, self._pursuit = CarView(robot, self._rest), Pursuit(robot.body, self._rest)
        self._frenet, self._gaps = Frenet(self._rest), Gaps(robot, Grip(robot))
        self._in_turn = False
        self.scene = nn.Buffer(torch.zeros(count, dtype=torch.int64, device=self.device))
        self.lost = nn.Buffer(torch.zeros(count, dtype=torch.bool, device=self.device))

    def use(self, scenes: Sequence[Scene]) -> None:
        """Let each world drive one of these, in turn, in place of drawing generated ones. Call it before `Env`."""
        self.scenes, self._in_turn = scenes, True
        self.seconds = max(scene.duration for scene in scenes)

    def furnish(self, world: World) -> None:
        assert isinstance(world, TrafficWorld)
        if not self.scenes:
            each = -(-min(SCENES_PER_WORLD * self.count, MOST_SCENES) // len(FAMILIES))
            self.scenes = generate(each * len(FAMILIES), self.generator.initial_seed())
        world.load(self.scenes)
        self._start_speeds = self._rest.new_tensor([scene.start.speed for scene in self.scenes])
        self._lengths = self._rest.new_tensor([max(scene.finish - scene.start.progress, 1) for scene in self.scenes])
        self.hardness = nn.Buffer(torch.zeros_like(self._lengths))
        self.scene.copy_(torch.arange(self.count) % len(self.scenes))

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.street import Street

        return Street(self.robot, self.scenes)

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        if not self._in_turn:
            change = mask * HARDNESS_RATE * (self.lost.float() - self.hardness[self.scene])
            ends = (1 + (HARD_WEIGHT - 1) * self.hardness.index_add_(0, self.scene, change).clamp_(0, 1)).cumsum(0)
            drawn = torch.searchsorted(ends, (self.uniform() + 1) / 2 * ends[-1]).clamp(max=len(self.scenes) - 1)
            self.scene.copy_(torch.where(mask, drawn, self.scene))
        self.lost.masked_fill_(mask, False)
        return {"scene": self.scene[:, None].float(), "speed": self._start_speeds[self.scene, None]}

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        """Any contact counts, as in CARLA's score: braking so that the car behind cannot is no way to be safe."""
        failed = breached | ((truth["collided"] + truth["ran_red"] + truth["ran_stop"])[:, 0] > 0)
        self.lost.logical_or_(failed)
        return failed

    def over(self, truth: Signals, timed_out: Tensor) -> Tensor:
        return timed_out | (truth["ended"][:, 0] > 0)

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        return self._view(signals)

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        """The network chooses the acceleration, and a line up to a lane from the route, which pure pursuit follows.

        Both are fine near zero. The ends are the hardest stop, a comfortable acceleration, and a whole lane.
        """
        pedal, line, limits = action[:, :1], action[:, 1:], self.robot.limits
        gentle = min(GENTLE_BRAKING, limits.braking)
        braking = gentle * pedal + (limits.braking - gentle) * pedal**3
        wanted = torch.where(pedal > 0, min(COMFORT_ACCELERATION, limits.acceleration) * pedal, braking)
        # The pedals move smoothly, but for a hard stop. A car that stands has no braking to let off first.
        last = torch.maximum(signals["last_acceleration"], -2 * signals["speed"].abs())
        urgency = (-wanted / gentle - 1).clamp(0, 1)
        acceleration = torch.lerp(last, wanted, urgency.clamp(min=min(1, self.robot.period / PEDAL_TIME)))
        shift = LANE * (0.1 * line + 0.9 * line**3)
        return torch.cat([acceleration, self._pursuit(route_ahead(signals), signals["speed"], shift)], -1)

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        pay = 5 * truth["speed_limit"] / self._lengths[self.scene, None]
        return torch.cat([truth["hidden"], pay, truth["time_to_collision"] / 3, truth["completion"]], -1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        """The share of the route gained, times a factor for each soft fault, less a penalty for an infraction."""
        centred = (1 - (truth["offset"] / truth["lane_half_width"]).abs()).clamp(min=0.1)
        forward, sideways = truth["forward_acceleration"], truth["lateral_acceleration"].abs()
        factors = [
            1 - truth["outside_lanes"],
            torch.maximum(centred, 0.5 * (centred + truth["in_junction"])),
            (1 - (truth["speed"] - truth["speed_limit"]) / SPEEDING).clamp(0, 1),
            1 - 0.75 * (truth["time_to_collision"] < LEAST_TIME_TO_COLLISION),
            1 - 0.5 * (forward < -COMFORT_BRAKING),
            (1 + COMFORT_SIDEWAYS - sideways).clamp(0.25, 1),
        ]
        gained = truth["gained"][:, 0] / self._lengths[self.scene]
        line, speed = next_stop(truth), truth["speed"]
        late = line.yellow * (line.distance < speed * self.robot.period)
        shy = (
            line.stop
            * (line.distance - self.robot.body.length / 2 - STOP_ZONE + 2).clamp(0, 1)
            * (1 - speed / 2).relu()
        )
        earned = ROUTE_REWARD * gained * torch.cat(factors, -1).prod(-1)
        return earned - INFRACTION * breached - TAILGATING * self._tailgating(truth) - (LATE * late + SHY * shy)[:, 0]

    def succeeding(self, truth: Signals) -> Tensor:
        return truth["finished"][:, 0] > 0

    def risk(self, truth: Signals) -> Tensor:
        """Going on like this would end in a collision within `WARY` s."""
        return (1 - truth["time_to_collision"][:, 0] / WARY).clamp(0, 1)

    def _tailgating(self, truth: Signals) -> Tensor:
        route, actors = route_ahead(truth), actors_near(truth)
        traffic = self._frenet.traffic(route, actors)
        in_path = (traffic.across - offset(route)).abs() < traffic.half_width + self.robot.body.width / 2 + 0.3
        leads = actors.valid * (in_path & (traffic.along > 0) & (traffic.alignment > -0.7))
        excess = truth["forward_acceleration"] - self._gaps.behind(truth["speed"], traffic, actors.acceleration)
        return (leads * excess.clamp(0, 5)).amax(-1)

    def measure(self, truth: Signals) -> Tensor:
        return torch.cat([truth["finished"], truth["completion"]], -1)

    def score(self, measures: Array) -> Score:
        """For `stress`. `eval` has every drive judged by a referee, in handrail/evaluation/driving."""
        return Score(measures[-1, :, 0] > 0, {"route_completion": Metric(measures[-1, :, 1])})
