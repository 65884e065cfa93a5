import gc
import json
import os
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings

from handrail.cli import main
from handrail.formats.errors import UserError

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["OMP_NUM_THREADS"] = "1"  # For torch, which the robot half's tests must be able to run without.
gc.set_threshold(50_000)  # At the usual 700, collecting takes a tenth of the time of an import or an export.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("HANDRAIL_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_ignore_collect(collection_path, config):
    """`-m ros` need not import the many files that cannot hold such a test."""
    if config.option.markexpr == "ros" and collection_path.match("test_*.py"):
        return None if re.search(rb"\bros\b", collection_path.read_bytes()) else True
    return None


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through everything that torch has imported.


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not import_module("torch").cuda.is_available():
        pytest.skip("no NVIDIA GPU here")
    if item.get_closest_marker("ros") and (sys.platform, os.uname().machine) != ("linux", "x86_64"):
        pytest.importorskip("rclpy", reason="no ROS wheels exist for this platform")
    if item.get_closest_marker("carla") and (sys.platform, os.uname().machine) != ("linux", "x86_64"):
        pytest.importorskip("carla", reason="no carla wheel exists for this platform")
    if item.get_closest_marker("public_data") and not DATA.is_dir():
        pytest.skip("the public recordings and maps are absent; HANDRAIL_DATA names their folder")


@pytest.fixture(scope="session")
def public_data():
    return DATA


@pytest.fixture
def flights():
    return DATA / "crazyflie"


@pytest.fixture(scope="session")
def opengl():
    from handrail.sim.cameras.graphics import graphics

    try:
        with graphics():
            pass
    except UserError as error:
        pytest.skip(str(error))


@pytest.fixture
def torch_guard(monkeypatch):
    """Even a few robots are guarded in torch, as many are."""
    monkeypatch.setattr("handrail.tasks.env.LARGE_FLEET", 0)


class Command:
    """Runs `handrail` in this process."""

    def __init__(self, capfd):
        self.capfd = capfd

    def run(self, *words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *self.capfd.readouterr()

    def json(self, *words, status=0):
        found, out, err = self.run(*words, "--json")
        assert found == status, err
        return json.loads(out)

    def refusal(self, *words):
        status, out, err = self.run(*words, "--json")
        assert (status, out) == (2, ""), err
        assert "Traceback" not in err
        return " ".join(err.split())


@pytest.fixture
def handrail(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HANDRAIL_CACHE", str(tmp_path / "cache"))
    return Command(capfd)
