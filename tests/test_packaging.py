"""What pip and colcon install, as ROS's own tools look for it, and the launch files."""

import os
import runpy
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distributions
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from handrail.ros_nodes.graph import Launch, nodes
from handrail.ros_nodes.parameters import LAUNCHER_VARIABLE

ROOT = Path(__file__).parents[1]
EXECUTABLES = ("guard_node", "handrail", "policy_node", "sim_node")


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def libraries(prefix):
    return Path(sysconfig.get_path("purelib", vars={"base": prefix}))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for name in ("handrail", "launch", "ament"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "package.xml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def by_pip(source, tmp_path_factory):
    """A virtual environment with the wheel, that borrows every other library from this one."""
    prefix = tmp_path_factory.mktemp("with space")
    venv.create(prefix, symlinks=True)
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source)
    options = ("--no-deps", "--no-index", "--no-compile", "--ignore-installed", "--prefix", prefix)
    run(sys.executable, "-m", "pip", "install", *options, *source.glob("dist/*.whl"))
    (libraries(prefix) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return prefix


@pytest.fixture(scope="module")
def by_colcon(source, tmp_path_factory):
    """The command that colcon runs for a package of the type ament_python."""
    prefix = tmp_path_factory.mktemp("colcon")
    options = ("--prefix", prefix, "--single-version-externally-managed", "--record", source / "record", "--no-compile")
    run(sys.executable, "setup.py", "install", *options, cwd=source)
    return prefix


@pytest.fixture(params=["by_pip", "by_colcon"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.mark.ros
def test_the_ament_index_finds_the_launch_files_and_the_executables(prefix, monkeypatch):
    from ament_index_python import get_package_prefix, get_package_share_directory

    monkeypatch.setenv("AMENT_PREFIX_PATH", str(prefix))
    share, executables = Path(get_package_share_directory("handrail")), Path(get_package_prefix("handrail"), "lib")
    assert (share / "package.xml").is_file()
    launches = {f"{name}.launch.py" for name in ("robot", "sim", "arm", "go2")}
    controllers = {"franka_controllers.yaml", "so101_controllers.yaml"}
    assert {file.name for file in share.glob("launch/*.*")} == {"common.py", *launches, *controllers}
    assert (
        tuple(sorted(file.name for file in executables.glob("handrail/*") if os.access(file, os.X_OK))) == EXECUTABLES
    )


def test_every_file_of_the_package_is_installed_and_nothing_beside_it(prefix, source):
    def files(folder):
        return {file.relative_to(folder) for file in folder.rglob("*.*") if "__pycache__" not in file.parts}

    assert files(libraries(prefix) / "handrail") == files(source / "handrail")
    assert [path.name for path in libraries(prefix).iterdir() if not path.suffix] == ["handrail"]


def test_pip_colcon_and_the_manifest_agree_on_version_and_plug_ins(by_pip, by_colcon):
    (first,), (second,) = (distributions(path=[str(libraries(prefix))]) for prefix in (by_pip, by_colcon))
    assert first.version == second.version == ElementTree.parse(ROOT / "package.xml").findtext("version")
    assert set(first.entry_points) == set(second.entry_points)
    assert "quadrotor" in second.entry_points.select(group="handrail.backups").names


def test_an_executable_finds_its_environment_without_activation(by_pip, tmp_path):
    run(by_pip / "lib/handrail/handrail", "init", "iris", "--out", "a b.yaml", cwd=tmp_path, env={"PATH": os.defpath})
    assert "kind: quadrotor" in (tmp_path / "a b.yaml").read_text()


@pytest.mark.parametrize("name", EXECUTABLES)
def test_outside_an_environment_an_executable_runs_its_module_with_the_python_on_the_path(name, by_colcon, tmp_path):
    (tmp_path / "python3").symlink_to(shutil.which("echo"))
    words = run(by_colcon / "lib/handrail" / name, "--ros-args", env={"PATH": f"{tmp_path}:{os.defpath}"}).split()
    module = "handrail" if name == "handrail" else f"handrail.ros_nodes.{name}"
    assert words == ["-m", module, "--ros-args"]


def test_the_launch_folder_does_not_hide_the_launch_module_of_ros(tmp_path):
    (tmp_path / "launch").mkdir()
    (tmp_path / "launch/__init__.py").write_text("print('ROS')")
    assert run(sys.executable, "-c", "import launch", cwd=ROOT, env={"PYTHONPATH": str(tmp_path)}) == "ROS\n"


@pytest.fixture
def launch(monkeypatch):
    """Runs a launch file as far as its list of processes. ROS's `launch` has no wheel, so records stand in for it."""

    def declare(name, *, description, default_value=None, choices=None):
        assert isinstance(default_value, str | None)
        return name, default_value, choices

    records = dict.fromkeys(("ExecuteProcess", "OpaqueFunction", "Shutdown"), SimpleNamespace)
    monkeypatch.setitem(sys.modules, "launch", SimpleNamespace(LaunchDescription=list))
    monkeypatch.setitem(sys.modules, "launch.actions", SimpleNamespace(DeclareLaunchArgument=declare, **records))

    def started(file, noninteractive=False, **given):
        *arguments, opaque = runpy.run_path(str(ROOT / "launch" / file))["generate_launch_description"]()
        for name, default, choices in arguments:
            if given.setdefault(name, default) is None or (choices and given[name] not in choices):
                raise RuntimeError(name)
        context = SimpleNamespace(launch_configurations=given, noninteractive=noninteractive)
        return {process.name: process for process in opaque.function(context)}

    return started


HOVER = "zoo:drone-hover"
MARGINS = str(ROOT / "handrail/zoo/drone-hover.margins.json")
REAL = {"policy": HOVER, "driver": "px4", "robot": "my robot.yaml"}


@pytest.mark.parametrize(
    ("file", "given", "expected"),
    [
        ("sim.launch.py", {"policy": "zoo:drone-track"}, Launch("zoo:drone-track")),
        (
            "sim.launch.py",
            {"policy": HOVER, "robot": "iris", "namespace": "a/b", "seed": "7", "disarmed": "true", "driver": "px4"},
            Launch(HOVER, "sim", "iris", "a/b", seed=7, disarmed=True),
        ),
        ("robot.launch.py", {**REAL, "shadow": "false"}, Launch(**REAL)),
        ("arm.launch.py", {"policy": HOVER, "robot": "arm.yaml"}, Launch(HOVER, "ros2_control", "arm.yaml")),
        ("go2.launch.py", {"policy": HOVER, "robot": "go2.yaml"}, Launch(HOVER, "unitree", "go2.yaml")),
        (
            "sim.launch.py",
            {"policy": "zoo:drone-hover", "margins": MARGINS},
            Launch("zoo:drone-hover", margins=MARGINS),
        ),
        ("robot.launch.py", {**REAL, "spec": "my.rules"}, Launch(**REAL, spec="my.rules")),
        (
            "robot.launch.py",
            {**REAL, "shadow": "True", "log": "a.mcap", "provider": "cuda", "sim_time": "true"},
            Launch(**REAL, shadow=True, log="a.mcap", provider="cuda", sim_time=True),
        ),
    ],
)
def test_a_launch_file_starts_the_nodes_that_the_command_would(file, given, expected, launch):
    found = [(name, process.cmd[1:], process.additional_env) for name, process in launch(file, **given).items()]
    parent = {LAUNCHER_VARIABLE: str(os.getpid())}
    assert found == [(node.name, node.command, node.environment | parent) for node in nodes(expected)]


@pytest.mark.parametrize(("name", "value"), [("policy", None), ("driver", None), ("robot", None), ("shadow", "ture")])
def test_nothing_starts_on_a_real_robot_with_an_argument_missing_or_misspelt(name, value, launch):
    with pytest.raises(RuntimeError, match=name):
        launch("robot.launch.py", **{key: text for key, text in {**REAL, name: value}.items() if text})


@pytest.mark.ros
def test_the_guard_has_time_to_land_and_only_its_end_ends_the_launch(launch):

    processes = launch("sim.launch.py", policy=HOVER)
    assert all(float(processes[name].sigterm_timeout) >= 600 for name in ("sim", "guard"))
    assert [name for name, process in processes.items() if process.on_exit] == ["guard"]


LISTENER = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print(os.getppid(), flush=True)
sys.stdin.read()
print(signal.SIGINT in signal.sigpending())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="setsid is a Linux command")
@pytest.mark.parametrize("noninteractive", [False, True])
def test_a_node_outlives_a_hang_up_and_hears_the_groups_ctrl_c_only_if_ros2_launch_sends_none(noninteractive, launch):
    shield = launch("robot.launch.py", noninteractive, **REAL)["guard"].cmd[0]
    # The shell stands in for ros2 launch: the leader of a process group, and the node's parent.
    command = ["sh", "-c", '"$@"; true', "sh", shield, sys.executable, "-c", LISTENER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as group:
        assert int(group.stdout.readline()) == group.pid
        os.killpg(group.pid, signal.SIGINT)
        os.killpg(group.pid, signal.SIGHUP)
        assert group.communicate(timeout=60)[0] == f"{not noninteractive}\n"
