"""Draws the README's picture, docs/overview.png, from the zoo's policies. It needs OpenGL, as any camera does."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from handrail.evaluation.faults import moves
from handrail.evaluation.plots import GREY, RED, RUNG_COLOURS
from handrail.evaluation.rig import Rig
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import Array
from handrail.safety.ladder import Rung
from handrail.sim.cameras.renderer import rendering
from handrail.sim.cameras.shot import Look, View
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.env import Env

OUT = Path(__file__).parents[1] / "docs/overview.png"
SEED, PIXELS = 7, 520
APPROACH = ((0, -0.7, 1.6), (0, -1.5, 1.2), (0, -2.2, 0.8))
GOALS = ((0, -1.6, 1.4), (0, -0.8, 1.1), (0, 0, 1.6))
"""Of the drone, before and in the picture. Its policy is trained for goals up to 1 m away."""
LEG_SECONDS, DIVE_SECONDS = 1.5, 4.0
MOMENTS = {"car-drive": 4.0, "car-race": 3.0, "arm-pick": 2.0, "quadruped-walk": 2.1}
"""s into an episode at which each task is shown."""
WHOLE_BODY = {
    "arm-pick": View((1.2, -1.0, 0.8), (0.28, 0, 0.3), degrees=36),
    "quadruped-walk": View((0.7, -1.15, 0.35), (0, 0, -0.08), degrees=40),
}
"""From the robot's base, where its `chase` camera would show only a part of it."""


def failing_flight(subject: Subject, guard: bool) -> tuple[Array, Array]:
    """Positions and rungs, as the policy flies to its goals, then dives at the fence, and then dies."""
    rig = Rig(subject, SEED, guard)
    for goal in APPROACH + GOALS:
        moves.go_to(rig, np.array(goal))
        rig.run(LEG_SECONDS)
    moves.fly_recklessly(rig)
    rig.run(DIVE_SECONDS)
    moves.silence_policy(rig)
    rig.run(30, lambda: rig.standing)
    flight, first = rig.flight(""), rig.periods(len(APPROACH) * LEG_SECONDS)
    return flight.truth["position"][first:], flight.rungs[first:]


def snapshot(task: str, seconds: float) -> Array:
    subject = Subject.find(f"zoo:{task}")
    env = Env(subject.make_task(1, 0), guard=True)
    env.reset()
    policy = subject.pilot(env, 0)
    memory = np.zeros((1, policy.memory_size), np.float32)
    for _ in range(round(seconds / subject.robot.period)):
        command, memory = policy.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        env.step(torch.from_numpy(command))
    crew = CameraCrew(env, ["chase"])
    (state,) = crew.states([0])
    shot = crew.shoot(state, Look(variety=0))
    if task in WHOLE_BODY:
        shot = shot._replace(views={"chase": WHOLE_BODY[task].mounted(state.get("position", 0), np.eye(3))})
    with rendering(crew.set.model, PIXELS) as render:
        return render(shot)["chase"]


def draw_flights(axes: Axes) -> None:
    subject = Subject.find("zoo:drone-hover")
    (path, rungs), (bare, _) = (failing_flight(subject, guard) for guard in (True, False))
    plane = [1, 2]  # With this seed, the pilot makes for the wall at +y.
    low, high = subject.robot.fence.low[plane], subject.robot.fence.high[plane]
    axes.add_patch(Rectangle(low, *(high - low), fill=False, color=RED, label="the fence"))
    axes.plot(*bare[:, plane].T, "--X", color=GREY, markevery=[-1], markersize=10, label="without the guard")
    for stage, label in (
        ([Rung.POLICY], "the policy flies"),
        ([Rung.FILTER], "it goes for the fence: the guard steers"),
        ([Rung.PARK, Rung.HOLD], "it dies: the guard hovers, then lands"),
    ):
        shown = np.isin(rungs, stage)
        shown[1:] |= shown[:-1]  # So that the stretches meet.
        line = np.where(shown[:, None], path[:, plane], np.nan)
        axes.plot(*line.T, color=RUNG_COLOURS[stage[0]], linewidth=2.5, label=label)
    axes.set(aspect="equal", title="drone-hover, when the policy fails", xlabel="y, m", ylabel="height, m")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(0.05, 0.94), frameon=False)


@torch.inference_mode()
def main() -> None:
    figure = Figure((11, 4.5), dpi=110, layout="constrained")
    names = list(MOMENTS)
    panels = figure.subplot_mosaic([["drone", *names[:2]], ["drone", *names[2:]]], width_ratios=(2.8, 1, 1))
    draw_flights(panels["drone"])
    for task, seconds in MOMENTS.items():
        panels[task].imshow(snapshot(task, seconds))
        panels[task].set_title(task)
        panels[task].set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(OUT, optimize=True)


if __name__ == "__main__":
    main()
