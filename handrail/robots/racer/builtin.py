"""The built-in racer, with the source of its figures."""

from handrail.robots.racer.lidar import Lidar
from handrail.robots.racer.robot import Racer
from handrail.robots.vehicle.description import Body

# The body is the default vehicle of f1tenth_gym (O'Kelly et al., 2020). The lidar is f1tenth_gym_ros's, 0.275 m ahead
# of the rear axle, with a tenth of its 1,080 beams and one straight ahead. Its range and noise, the limits, the lags
# and the delay are estimates: the gym has no figures for most of them.
F1TENTH = Racer(
    name="f1tenth",
    body=Body(
        length=0.58,
        width=0.31,
        front_axle=0.15875,
        rear_axle=0.17145,
        height=0.074,
        mass=3.74,
        inertia=0.04712,
        cornering=(4.718, 5.4562),
        steering=0.4189,
        steering_rate=3.2,
    ),
    lidar=Lidar(beams=109, field_of_view=4.7, offset=0.10355),
)
