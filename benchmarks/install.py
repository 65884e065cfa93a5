"""Installs the last commit as a user would, from a wheel and from a git URL, and runs the demo.

Each gets a clean virtual environment outside the checkout, with every dependency installed anew. The versions are those
of constraints.txt; `--newest` takes whatever pip chooses. The arguments `wheel` and `git` pick one of the two.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from harness import ROOT, Benchmark, git

OUTSIDE = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, env=OUTSIDE, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
    return done.stdout


def install(way, newest):
    commit = git("rev-parse", "HEAD")
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), f"git+{ROOT.as_uri()}@{commit}"
        venv.create(prefix := folder / "venv", with_pip=True)
        pip = (prefix / "bin/python", "-m", "pip")
        if way == "wheel":
            run(folder, *pip, "wheel", "--no-deps", source)
            (source,) = folder.glob("*.whl")
        run(folder, *pip, "install", "--no-compile", *(() if newest else ("-c", ROOT / "constraints.txt")), source)

        def handrail(*words):
            return json.loads(run(folder, prefix / "bin/handrail", *words, "--json"))

        (libraries,) = prefix.glob("lib/python*/site-packages")
        places = {"handrail": libraries, "launch": prefix / "share/handrail"}
        tracked = [(top, file) for top in places for file in git("ls-tree", "-r", "--name-only", commit, top).split()]
        zoo = [f"zoo:{Path(file).stem}" for _, file in tracked if file.endswith(".onnx")]
        models = [libraries / file for _, file in tracked if file.endswith(".xml")]
        for each in (*zoo, *models):
            handrail("inspect", each)
        demo = handrail("demo")
        return {
            "missing": sum(not (places[top] / file).is_file() for top, file in tracked),
            "opened": len(zoo) + len(models),
            "success": demo["eval"]["success_rate"],
            "report": (folder / demo["report"]).stat().st_size / 1e3,
        }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ways", nargs="*", default=["wheel", "git"])
parser.add_argument("--newest", action="store_true")
arguments = parser.parse_args()
if strangers := set(arguments.ways) - set(parser.get_default("ways")):
    parser.error(f"unknown way {min(strangers)}")

bench = Benchmark("install")
for way in arguments.ways:
    found = bench.part(way + " newest" * arguments.newest, install, way, arguments.newest)
    bench.row(f"{way}: files of the package and launch/ that are missing", found["missing"], most=0)
    bench.row(f"{way}: zoo policies and models that `inspect` opened", found["opened"], least=1)
    bench.row(f"{way}: the demo's success rate", found["success"], least=0.95)
    bench.row(f"{way}: kB of its report", found["report"], least=1)
bench.finish()
