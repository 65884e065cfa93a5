"""The `handrail` command. Each module here holds one subcommand's `Options` and its `run`.

Torch, Warp and ROS are imported inside `run`, so that help is quick and the robot half needs none of them.
"""

import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from importlib.metadata import version
from keyword import iskeyword

import tyro

from handrail.formats.errors import RunError, UserError, unknown

COMMANDS = {
    "demo": "train, export, inject faults and write a report, in about a minute",
    "tasks": "list the tasks, zoo policies and built-in robots",
    "init": "write a commented robot file to edit",
    "train": "train a policy and export it as one ONNX file",
    "import": "make a policy file of a walking policy from elsewhere, or of a Stable-Baselines3 model",
    "eval": "score a policy in closed loop",
    "view": "watch a policy live, in a window",
    "stress": "inject every fault of the matrix, and find the margins for delay, mass and noise",
    "inspect": "say what a policy file, robot file, scenario, map, log or data set holds",
    "launch": "run a policy in ROS 2 nodes, behind the guard",
    "replay": "run a log through the policy and the guard again, and explain what happened",
    "excite": "write the routine that shakes a robot, behind the guard, to make a log for `identify`",
    "identify": "fit a robot's delay, lags, gains and mass to its logs, and write its robot file",
    "record": "write episodes from the simulator, a robot or its logs as a LeRobot data set",
    "adapt": "learn a residual on the running robot, behind the guard",
    "reward": "check a reward from a vision-language model against the simulator's truth",
}
OUTSIDE_ROBOT_HALF = {
    "torch",
    "warp",
    "mujoco",
    "av",
    "scipy",
    "onnx",
    "onnxscript",
    "matplotlib",
    "jinja2",
    "safetensors",
    "pyarrow",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 for success, 1 for a run that went wrong, 2 for a user's mistake, 130 for Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII terminal must not turn "m/s²" into a crash.
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        lines = "".join(f"  {command:<9}{summary}\n" for command, summary in COMMANDS.items())
        print(f"usage: handrail COMMAND [options]\n\n{lines}\n`handrail COMMAND --help` lists a command's options.")
        return 0
    if name == "--version":
        print(version("handrail"))
        return 0
    try:
        return _run(name, rest)
    except UserError as error:
        print(f"handrail: {error}", file=sys.stderr)
    except RunError as error:
        print(f"handrail: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        if error.name not in OUTSIDE_ROBOT_HALF:
            raise
        print(f"handrail: `{name}` needs {error.name}, which is not installed here: pip install .", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Python would fail once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 2


def _run(name: str, arguments: list[str]) -> int:
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    module = import_module(f"handrail.cli.{name}" + "_" * iskeyword(name))
    style = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
    options = tyro.cli(module.Options, args=arguments, prog=f"handrail {name}", config=style)
    # With --json, whatever is printed for people goes to standard error.
    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        result, status = module.run(options)
    if options.json and result:  # Under torchrun, only the first rank has one.
        print(json.dumps(result, indent=2, allow_nan=False))
    sys.stdout.flush()
    return int(status)
