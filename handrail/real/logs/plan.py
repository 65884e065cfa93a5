"""The incident report's view from above, as inline SVG: the robot, its way there, and what it saw."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.logs.charts import captioned
from handrail.real.surroundings import COLOURS, surroundings
from handrail.roads.geometry import direction
from handrail.robots.robot import Robot
from handrail.robots.vehicle.robot import heading_of
from handrail.safety.screen import sane

WIDTH, HEIGHT, BEHIND = 960, 320, 240
"""Pixels: the picture, and from its left edge to the robot, which faces right."""
BODY_LENGTHS = 20
"""That the picture's width takes in."""
INK = "#0f172a"


def draw_plan(robot: Robot, signals: Signals, trail: Sequence[Array]) -> str:
    """Empty unless `signals`, one observation, is sound and shows something. `trail` holds earlier positions (3,)."""
    shapes = {signal.name: (1, signal.size) for signal in robot.signals}
    if not all(
        np.shape(signals.get(name, ())) == shape and sane(signals[name]).item() for name, shape in shapes.items()
    ):
        return ""
    if not (layers := surroundings(robot, signals)):
        return ""
    centre, body = signals["position"][0], robot.figure(signals)[0]
    way = np.array([point for point in trail if sane(point[None]).item()] + [centre])
    layers |= {"the last seconds": np.stack([way[:-1], way[1:]], 1), "robot": body}
    ahead, left = direction(heading_of(signals["orientation"]).item() + np.array([0, np.pi / 2]))
    metres = BODY_LENGTHS * float(np.ptp(body[..., :2] @ ahead))
    to_pixels = np.column_stack([ahead, -left]) * WIDTH / metres

    colours, paths = COLOURS | {"the last seconds": "#94a3b8", "robot": INK}, []
    for name, segments in layers.items():
        pixels = (segments - centre)[..., :2] @ to_pixels + (BEHIND, HEIGHT / 2)
        strokes = "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*ends) for ends in pixels.reshape(-1, 4).tolist())
        paths.append(f'<path class="curve" stroke="{colours[name]}" d="{strokes}"/>')
    svg = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" style="background:#f8fafc">{"".join(paths)}</svg>'
    return captioned(f"from above, {metres:.0f} m wide", {name: colours[name] for name in layers}, svg)
