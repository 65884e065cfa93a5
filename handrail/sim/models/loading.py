"""From a robot file's `model` to a MuJoCo specification."""

from pathlib import Path
from typing import Any

import mujoco

BUILTIN = "builtin:"


def load_spec(model: str) -> Any:
    """A new `MjSpec` that compiles. `model` is a path, or `builtin:NAME`."""
    path = Path(__file__).with_name(f"{model.removeprefix(BUILTIN)}.xml") if model.startswith(BUILTIN) else Path(model)
    return mujoco.MjSpec.from_file(str(path))
