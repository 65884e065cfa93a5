"""Pure pursuit (Coulter, 1992): the steering angle that follows the route, or a line beside it."""

from handrail.formats.arrays import Array, namespace
from handrail.robots.car.frenet import Frenet
from handrail.robots.car.sight import RouteAhead
from handrail.robots.vehicle.description import Body

NEAREST, LOOK_TIME = 0.9, 0.55
"""It aims this many wheelbases ahead of the centre, and this many s of travel more. Less weaves; more cuts corners."""


class Pursuit:
    def __init__(self, body: Body, like: Array) -> None:
        self._body, self._frenet = body, Frenet(like)

    def __call__(self, route: RouteAhead, speed: Array, shift: Array | float = 0.0) -> Array:
        """(batch, 1) rad, for a line `shift` m to the left of the route."""
        xp, body = namespace(speed), self._body
        reach = NEAREST * body.wheelbase + LOOK_TIME * speed.clip(0.0, None)
        x, y, heading = (self._frenet.at(column, reach) for column in (route.x, route.y, route.heading))
        x, y = x - shift * xp.sin(heading) + body.rear_axle, y + shift * xp.cos(heading)
        # The centre circles wider than the rear axle, and it is the centre that must keep to the line.
        curvature = 2 * y / (x * x + y * y - body.rear_axle**2).clip(body.wheelbase**2, None)
        return xp.arctan(body.wheelbase * curvature).clip(-body.steering, body.steering)
