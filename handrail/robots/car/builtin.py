"""The built-in car, with the source of its figures."""

from handrail.robots.car.robot import Car
from handrail.robots.vehicle.description import Body

# A BMW 320i: vehicle 2 of CommonRoad's vehicle models (Althoff and Würsching, 2020).
SEDAN = Car(
    name="sedan",
    body=Body(
        length=4.508,
        width=1.61,
        front_axle=1.156,
        rear_axle=1.423,
        height=0.575,
        mass=1093.3,
        inertia=1791.6,
        cornering=(20.9, 20.9),
        steering=1.066,
        steering_rate=0.4,
    ),
)
