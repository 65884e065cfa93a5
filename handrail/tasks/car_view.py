"""What the `car-drive` policy is shown. All is measured along the route, so that every road looks straight."""

import torch
from torch import Tensor

from handrail.formats.signals import Signals
from handrail.robots.car.driver import approach_speed
from handrail.robots.car.frenet import Frenet, offset
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import STOP_ZONE, RouteAhead, actors_near, next_stop, route_ahead

ACTOR_FEATURES = 20
ROWS = slice(1, 17, 3)
"""The rows of the route that are shown, from 1.5 to 74 m ahead."""


class CarView:
    def __init__(self, robot: Car, like: Tensor) -> None:
        self._body, self._frenet = robot.body, Frenet(like)

    def __call__(self, signals: Signals) -> Tensor:
        """(batch, features): the actors, one after the other, then the car and its road."""
        route, speed = route_ahead(signals), signals["speed"].clamp(min=0)
        parts = [self._actors(signals, route, speed), *self._road(signals, route, speed), *self._line(signals, speed)]
        return torch.cat(parts, -1)

    def _actors(self, signals: Signals, route: RouteAhead, speed: Tensor) -> Tensor:
        actors, body = actors_near(signals), self._body
        traffic = self._frenet.traffic(route, actors)
        gap = traffic.along - traffic.half_length - body.length / 2
        across, reach = traffic.across - offset(route), traffic.half_width + body.width / 2
        side, aside = (4 * across).tanh(), across.abs() - reach
        nearing, closing = -side * traffic.speed_across, speed - traffic.speed_along
        ahead, in_path = (traffic.along / 2).clamp(0, 1), (1.5 - 2 * aside).clamp(0, 1)

        # If it keeps its course: when it enters the car's path, when it has left, and when the car gets there.
        enters = aside.clamp(min=0) / nearing.clamp(min=0.05)
        leaves = (reach - across * (10 * traffic.speed_across).tanh()) / traffic.speed_across.abs().clamp(min=0.05)
        arrives = gap.clamp(min=0) / closing.clamp(min=0.5)
        features = [
            torch.ones_like(gap),
            _squash(gap, 40),
            _squash(gap, 6),
            _squash(gap, 1 + 1.5 * speed),
            _squash(aside, 15),
            _squash(aside, 1.5),
            side,
            ahead * in_path,
            traffic.speed_along / 15,
            _squash(closing, 5),
            _squash(nearing, 6),
            _squash(nearing, 0.8),
            _squash(actors.acceleration, 3),
            traffic.alignment,
            actors.vulnerable,
            ahead * _squash(closing.clamp(min=0) ** 2 / (2 * gap.clamp(min=0.5)), 3),
            ahead * _nearness(arrives),
            _nearness(enters),
            _squash(arrives - leaves.clamp(0, 20), 2),
            _squash(arrives.clamp(max=10) - enters.clamp(max=20), 2),
        ]
        return (torch.stack(features, -1) * actors.valid[..., None]).flatten(1)

    def _road(self, signals: Signals, route: RouteAhead, speed: Tensor) -> list[Tensor]:
        distances, aside = self._frenet.distances, offset(route)
        return [
            speed / 15 - 1,
            _squash(speed, 2),
            _squash(route.speed_limit[:, :1] - speed, 10),
            _squash(route.speed_limit[:, :1] - speed, 1.5),
            _squash(approach_speed(route, distances, sideways=2.0, slowing=1.0) - speed, 4),
            _squash(approach_speed(route, distances, sideways=3.5, slowing=2.5) - speed, 2),
            signals["last_acceleration"] / 3,
            aside,
            5 * route.heading[:, :1],
            signals["yaw_rate"] * speed / 4,
            3 * signals["steering_angle"],
            _squash(route.heading[:, ROWS] - route.heading[:, :1], 1),
            _squash(route.left[:, 2:12:6] - aside, 3) - 1,
            _squash(route.right[:, 2:12:6] + aside, 3) - 1,
        ]

    def _line(self, signals: Signals, speed: Tensor) -> list[Tensor]:
        line = next_stop(signals)
        gap, halt = line.distance - self._body.length / 2, line.red + line.yellow + line.stop
        braking = speed**2 / (2 * gap.clamp(min=0.3))
        near = 1 - _squash(gap, 30) / 2
        return [
            *(flag * near for flag in line[1:]),
            halt * (2 - _squash(gap, 4)),
            line.stop * (gap - STOP_ZONE + 2).clamp(-1, 1),
            halt * _squash(braking, 3),
            halt * _nearness(gap.clamp(min=0) / speed.clamp(min=0.5)),
        ]


def _squash(value: Tensor, scale: Tensor | float) -> Tensor:
    """Within ±2, and steepest within `scale` of zero."""
    return 2 * value / (value.abs() + scale)


def _nearness(seconds: Tensor) -> Tensor:
    return 4 / (2 + seconds)
