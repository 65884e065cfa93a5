"""The robot and the limit in examples/, registered as their docstrings say. test_cli.py and drivers/ run the others."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest
import tomllib

from handrail import api
from handrail.evaluation.episodes import run_batch
from handrail.evaluation.subject import Subject
from handrail.formats import plugins
from handrail.real.drivers.choice import choose_driver
from handrail.robots.robot_file import load_robot
from handrail.tasks.drone_hover import DroneHover
from handrail.tasks.env import Env

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    for name in ("own_robot", "own_limit"):
        lines = [line for line in importlib.import_module(name).__doc__.splitlines() if line.startswith("    ")]
        groups = tomllib.loads("\n".join(lines))["project"]["entry-points"]
        (package := tmp_path / f"{name}-1.dist-info").mkdir()
        (package / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        sections = (
            f"[{group}]\n{key} = {value}\n" for group, points in groups.items() for key, value in points.items()
        )
        (package / "entry_points.txt").write_text("".join(sections))
    monkeypatch.syspath_prepend(tmp_path)
    plugins.registered.cache_clear()
    yield
    plugins.registered.cache_clear()


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_is_short(path):
    assert len(path.read_text("utf-8").splitlines()) < 100


def test_the_robot_is_listed_and_hovers(installed):
    assert "surveyor" in api.tasks()["robots"]
    found = api.evaluate("zoo:drone-hover", robot="surveyor", episodes=10)
    assert (found["robot"], found["violation_rate"]) == ("surveyor", 0)
    assert found["success_rate"] >= 0.8


def test_the_limit_holds_under_an_attack_that_breaks_it_behind_the_plain_guard(installed, monkeypatch):
    monkeypatch.setattr(DroneHover, "seconds", 2.0)
    gentle, found = load_robot("gentle-iris"), {}
    for name in ("gentle-iris", "iris"):
        subject = Subject("reckless", None, "drone-hover", replace(load_robot(name), fence=gentle.fence))
        env = Env(subject.make_task(64, 0), guard=True)
        env.task.robot = gentle  # It is the judge of both.
        found[name] = run_batch(env, subject.pilot(env, 0))
    assert found["iris"].violated.any()
    assert not found["gentle-iris"].violated.any()
    assert found["gentle-iris"].causes["sink_rate"]


def test_the_limit_is_a_key_of_the_robot_file_and_the_old_kinds_policies_and_drivers_serve_it(installed, tmp_path):
    api.init("gentle-iris", out=(path := tmp_path / "mine.yaml"), driver="px4")
    path.write_text(path.read_text("utf-8").replace("sink_rate: 2.0", "sink_rate: 2.5"), "utf-8")
    robot = Subject.find("zoo:drone-hover", robot=str(path)).robot
    assert robot.sink_rate == 2.5
    assert choose_driver("px4", robot)
