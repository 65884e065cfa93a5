"""The report's charts, as SVG. No text of the user's goes into them."""

import io
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from handrail.evaluation.faults.scenario import FAULT_TIME, Outcome
from handrail.evaluation.flight import Flight
from handrail.formats.arrays import Array
from handrail.robots.robot import Robot

RUNG_COLOURS = ("#2563eb", "#d97706", "#9333ea", "#059669", "#db2777", "#475569")
GREY, RED = "#94a3b8", "#dc2626"
MOST_POINTS = 600


def paths(robot: Robot, flights: Sequence[Flight]) -> str:
    figure = Figure((9.6, 4.2), layout="constrained")
    boundary = robot.boundary()
    low, high = boundary.min((0, 1)), boundary.max((0, 1))
    # An arm works above its table. Only so far, or one runaway would shrink everything else.
    visited = np.concatenate([flight.truth["position"] for flight in flights])
    room = (high - low).max() / 2
    low = np.fmin(low, np.fmin.reduce(visited)).clip(min=low - room)
    high = np.fmax(high, np.fmax.reduce(visited)).clip(max=high + room)
    for axes, (title, second) in zip(figure.subplots(1, 2), (("From above", 1), ("From the side", 2)), strict=True):
        plane = [0, second]
        axes.add_collection(LineCollection(list(boundary[..., plane]), colors=RED, linewidths=1))
        for flight in flights:
            if "goal_position" in flight.truth:
                goal = flight.truth["goal_position"][:: _stride(flight), plane]
                axes.plot(*goal.T, ":", color="black", linewidth=0.7, marker="+", markevery=[-1])
            _by_rung(axes, flight.truth["position"][:, plane], flight)
            axes.plot(*flight.truth["position"][0, plane], "o", color=GREY, markersize=3)
        pad = 0.08 * (high - low).max()
        axes.set(xlim=(low[0] - pad, high[0] + pad), ylim=(low[second] - pad, high[second] + pad), aspect="equal")
        axes.set(title=title, xlabel="x (m)", ylabel=f"{'xyz'[second]} (m)")
    return svg(figure)


def courses(flights: Sequence[Flight], sceneries: Sequence[Array]) -> str:
    """Each episode from above, in surroundings of its own."""
    columns = min(len(flights), 4)
    rows = -(-len(flights) // columns)
    figure = Figure((9.6, 2.6 * rows), layout="constrained")
    for number, (flight, scenery) in enumerate(zip(flights, sceneries, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number)
        # One line with gaps, since the SVG would give each segment an element of its own.
        broken = np.pad(scenery[..., :2], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        axes.plot(*broken.reshape(-1, 2).T, color=RED, linewidth=0.6)
        _by_rung(axes, flight.truth["position"][:, :2], flight)
        axes.plot(*flight.truth["position"][0, :2], "o", color=GREY, markersize=3)
        axes.set_aspect("equal", "datalim")
        axes.set_title(f"Episode {number} (m)", fontsize=10)
    return svg(figure)


def learning_curve(steps: Array, rewards: Array) -> str:
    figure = Figure((9.6, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(steps / 1e6, rewards, color=RUNG_COLOURS[0], linewidth=1.2)
    axes.set(xlabel="million steps", ylabel="mean reward a step")
    return svg(figure)


def faults(robot: Robot, outcomes: Sequence[Outcome]) -> str:
    figure = Figure((9.6, 2.7), layout="constrained")
    row = figure.subplots(1, len(outcomes), sharey=True, squeeze=False)[0]
    for axes, outcome in zip(row, outcomes, strict=True):
        axes.axhline(0, color=RED, linewidth=1)
        axes.axvline(FAULT_TIME, color="black", linewidth=0.6, linestyle=":")
        if outcome.unguarded:
            axes.plot(*_clearance(robot, outcome.unguarded).T, "--", color=GREY, linewidth=1.2)
        _by_rung(axes, _clearance(robot, outcome.guarded), outcome.guarded)
        axes.set(title=outcome.scenario.name, xlabel="s")
    row[0].set_ylabel("m to the nearest limit")
    return svg(figure)


def _clearance(robot: Robot, flight: Flight) -> Array:
    return np.stack([np.arange(len(flight.rungs)) * flight.period, robot.clearance(flight.truth)], -1)


def _stride(flight: Flight) -> int:
    return max(1, len(flight.rungs) // MOST_POINTS)


def _by_rung(axes: Axes, points: Array, flight: Flight) -> None:
    """One line for each stretch on one rung."""
    points, rungs = points[:: _stride(flight)], flight.rungs[:: _stride(flight)]
    starts = [0, *(np.flatnonzero(np.diff(rungs.astype(int))) + 1)]
    for start, end in zip(starts, [*starts[1:], len(rungs)], strict=True):
        axes.plot(*points[start : end + 1].T, color=RUNG_COLOURS[rungs[start]], linewidth=1.3)


def svg(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
