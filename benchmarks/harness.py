"""What the benchmarks share: finished parts kept on disk, and figures printed beside their targets."""

import json
import os
import platform
import resource
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HANDRAIL_DATA", ROOT.parent / "shared" / "data"))


def git(*words):
    return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True, check=False).stdout.strip()


def handrail(*words):
    """Runs a command as a user would, and returns its JSON. The status 1 is a verdict, which the JSON holds too."""
    command = [sys.executable, "-m", "handrail", *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1 or not done.stdout:
        sys.exit(f"handrail {' '.join(map(str, words))} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def train(task, name, *options, device="cpu"):
    """Trains into runs/benchmarks/NAME. The memory is the most that any command so far has taken."""
    shutil.rmtree(folder := ROOT / "runs" / "benchmarks" / name, ignore_errors=True)
    trained = handrail("train", task, "--out", folder, "--device", device, *options)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return trained | {"gigabytes": peak / 1e9}


def import_go2(name, folder):
    """One of the published policies under DATA, as a policy file in `folder`."""
    source, policy = DATA / "policies" / "go2" / name, Path(folder, f"{name}.onnx")
    handrail(
        "import", next(source.glob("*.onnx")), "--config", source / "config.yaml", "--robot", "go2", "--out", policy
    )
    return policy


def megabytes(process, measure):
    """`measure` is VmRSS for now, or VmHWM for the peak. Linux only."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(measure)) * 1024 / 1e6


def children(process):
    found = subprocess.run(["pgrep", "-P", str(process)], capture_output=True, text=True, check=True)
    return [int(word) for word in found.stdout.split()]


class Benchmark:
    """Parts are kept for each commit under runs/benchmarks, so a stopped benchmark resumes. Edited trees keep none."""

    def __init__(self, name):
        self.commit, self.missed = git("describe", "--always", "--dirty") or "unknown", 0
        self.path = ROOT / "runs" / "benchmarks" / f"{name}-{self.commit}.json"
        self.parts = self._kept()
        self.machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(f"{name} at commit {self.commit} on {self.machine}", flush=True)

    def _kept(self):
        reusable = self.path.exists() and not self.commit.endswith(("dirty", "unknown"))
        return json.loads(self.path.read_text())["parts"] if reusable else {}

    def part(self, name, measure, *arguments):
        self.parts |= self._kept()  # Another process may be measuring other parts.
        if name not in self.parts:
            self.parts[name] = measure(*arguments)
            self.parts |= self._kept()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(json.dumps({"commit": self.commit, "machine": self.machine, "parts": self.parts}))
        return self.parts[name]

    def row(self, label, value, least=None, most=None):
        met = (least is None or value >= least) and (most is None or value <= most)
        target = f"at least {least:.4g}" if least is not None else f"at most {most:.4g}" if most is not None else ""
        self.missed += not met
        print(f"  {label:<62}{value:>10.5g}  {target:<17}{'' if met else 'MISSED'}".rstrip(), flush=True)

    def finish(self):
        sys.exit(1 if self.missed else 0)
