"""One robot's episodes in MuJoCo's own window, at the speed of the clock."""

import copy
import threading
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType

import mujoco.viewer

from handrail.evaluation.episodes import Episodes, run_batch
from handrail.evaluation.stage import Stage
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.sim.cameras.renderer import reveal
from handrail.tasks.env import Env

FRAME_SECONDS = 0.02


class _ClosedError(Exception):
    """The user has closed the window."""


class Window:
    def __init__(
        self, subject: Subject, seed: int, guard: bool, clock: Callable[[], float], sleep: Callable[[float], None]
    ) -> None:
        self._env = Env(subject.make_task(1, seed), guard)
        self._controller = subject.pilot(self._env, seed)
        self._clock, self._sleep, self._due, self._drawn_at = clock, sleep, clock(), clock()
        self._env.reset()
        # A copy, since the window lets its user change the model.
        self._stage = stage = Stage(subject.robot, copy.copy(self._env.world.shown_model), self._truth())
        others = set(threading.enumerate())
        try:
            self._viewer = mujoco.viewer.launch_passive(
                stage.model, stage.data, show_left_ui=False, show_right_ui=False
            )
        except RuntimeError as error:  # As on macOS, where only `mjpython` may open it.
            raise UserError(f"the window cannot be opened: {error}") from None
        self._threads = set(threading.enumerate()) - others
        with self._viewer.lock():
            reveal(stage.model, self._viewer.opt)
            for name in ("lookat", "distance", "azimuth", "elevation"):
                setattr(self._viewer.cam, name, getattr(stage.camera, name))

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        """Python would crash if it exited while the window's thread still draws."""
        self._viewer.close()
        for thread in self._threads:
            thread.join(timeout=5)

    def play(self) -> Episodes | None:
        """The next episode, or None if the window is closed before it ends."""
        with suppress(_ClosedError):
            return run_batch(self._env, self._controller, self._show)
        return None

    def _truth(self) -> Signals:
        return {name: value[0].numpy() for name, value in (self._env.truth() | self._env.world.snapshot()).items()}

    def _show(self, _: float) -> None:
        viewer, now = self._viewer, self._clock()
        if not viewer.is_running():
            raise _ClosedError
        if now - self._drawn_at >= FRAME_SECONDS:
            truth, self._drawn_at = self._truth(), now
            with viewer.lock():
                self._stage.pose(truth, viewer.cam)
                viewer.user_scn.ngeom = 0
                self._stage.decorate(viewer.user_scn, truth, self._env.task.scenery(0))
            viewer.sync()
        # A slow machine shows slow motion, and does not hurry afterwards.
        self._due = max(self._due + self._env.task.robot.period, now - FRAME_SECONDS)
        self._sleep(max(0.0, self._due - self._clock()))
