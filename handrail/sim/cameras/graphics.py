"""OpenGL without a display."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from handrail.formats.errors import UserError

BACKENDS = ("egl", "osmesa", "cgl", "glfw")


@contextmanager
def graphics() -> Iterator[Any]:
    """A context from the back end in MUJOCO_GL, or else from the first that works."""
    problems = []
    for name in [os.environ["MUJOCO_GL"].lower()] if os.environ.get("MUJOCO_GL") else BACKENDS:
        platform = os.environ.get("PYOPENGL_PLATFORM")
        try:
            context = import_module(f"mujoco.{name}").GLContext(1, 1)
            context.make_current()
        except Exception as error:  # Each back end fails in a way of its own.
            problems.append(f"{name}: {str(error).splitlines()[0][:80] if str(error) else type(error).__name__}")
            if platform is None:
                os.environ.pop("PYOPENGL_PLATFORM", None)
            continue
        try:
            yield context
        finally:
            context.free()
        return
    raise UserError(
        f"pictures need OpenGL, and there is none ({'; '.join(problems)}). "
        "On Debian or Ubuntu: apt install libegl1 libgl1-mesa-dri"
    )
