"""Finding the parts of SUMO."""

import io
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from handrail.formats.errors import UserError


class Package(NamedTuple):
    libsumo: Any
    sumolib: Any
    netconvert: Path


@cache
def package() -> Package:
    missing = UserError("--sim sumo needs SUMO: in Handrail's folder, pip install '.[sumo]'")
    try:
        # libsumo prints a warning about pyarrow's version, which would spoil --json. It writes no Parquet for us.
        with redirect_stdout(io.StringIO()):
            import libsumo
        import sumolib
    except ImportError:
        raise missing from None
    # The programs of eclipse-sumo, and not those of some other release that SUMO_HOME or PATH may name.
    if (programs := find_spec("sumo")) is None or programs.origin is None:
        raise missing
    return Package(libsumo, sumolib, Path(programs.origin).parent / "bin" / "netconvert")
