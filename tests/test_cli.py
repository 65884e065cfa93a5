"""The commands, as a user types them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import helpers
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from handrail import zoo
from handrail.cli import COMMANDS
from handrail.robots.robot_file import robot_file_text
from handrail.zoo import locate

ROOT = Path(__file__).parents[1]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", COMMANDS)
def test_help(handrail, command):
    status, out, _ = handrail.run(command, "--help")
    assert (status, "--json" in out) == (0, True)


def test_an_ascii_terminal_gets_the_text_all_the_same():
    command, environment = [sys.executable, "-m", "handrail", "inspect", "Iris"], {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert (done.returncode, "m/s?" in done.stdout) == (0, True)


def test_every_task_has_a_zoo_policy_unless_that_would_hold_pretrained_models(handrail):
    listed = handrail.json("tasks")
    assert [task["name"] for task in listed["tasks"] if not task["zoo"]] == ["arm-instruct", "car-instruct"]
    assert [(task["name"], task["zoo"]) for task in listed["tasks"] if task["zoo"]] == [
        (name, f"zoo:{name}")
        for name in (
            *("arm-insert", "arm-pick", "arm-reach", "car-drive", "car-race"),
            *("drone-avoid", "drone-hover", "drone-track", "quadruped-walk"),
        )
    ]


def test_from_a_robot_file_to_a_scored_policy(handrail):
    Path("tiny.yaml").write_text(yaml.dump(helpers.TINY))
    assert handrail.json("init", "iris") == {"robot_file": "iris.yaml"}
    mine = (
        Path("iris.yaml").read_text(encoding="utf-8").replace('"iris"', "[bold]mine").replace("[bold]mine", '"[/]mine"')
    )
    Path("iris.yaml").write_text(mine, encoding="utf-8")
    train = ("train", "drone-hover", "--out", "my run", "--robot", "iris.yaml", "--config", "tiny.yaml", "--seed", 3)

    trained = handrail.json(*train, "--steps", 200)
    assert (trained["steps"], trained["policy"]) == (256, "my run/policy.onnx")
    assert 0 < trained["train_seconds"] < trained["total_seconds"]
    assert yaml.safe_load(Path("my run/settings.yaml").read_text(encoding="utf-8"))["seed"] == 3
    assert [event.step for event in EventAccumulator("my run/tensorboard").Reload().Scalars("train/reward")] == [
        128,
        256,
    ]

    before = contents("my run")
    assert "already holds a run" in handrail.refusal(*train)
    assert "already holds a run" in handrail.refusal("demo", "--out", "my run")
    assert "another seed, robot" in handrail.refusal(*train[:4], "--resume", "--seed", 4, "--robot", "crazyflie")
    assert "has already done 256" in handrail.refusal(*train[:4], "--resume", "--steps", 128)
    assert "already exists" in handrail.refusal("init", "iris")
    assert contents("my run") == before

    assert handrail.json(*train[:4], "--resume", "--steps", 512)["steps"] == 512
    assert handrail.json("inspect", "my run/policy.onnx")["training"]["steps"] == 512
    scored = handrail.json("eval", "my run/policy.onnx", "--episodes", 5, "--report", "out/report.html")
    assert (scored["robot"], scored["episodes"], scored["guard"], scored["violation_rate"]) == ("[/]mine", 5, True, 0)
    assert set(scored["intervals"]) >= {"success_rate", "violation_rate", "intervention_rate", "median_final_error"}
    assert "Learning curve" in Path("out/report.html").read_text(encoding="utf-8")

    checkpoint = Path("my run/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert "cut off" in handrail.refusal(*train[:4], "--resume")


def test_demo_writes_a_report_with_the_injected_faults(handrail):
    Path("runs/demo").mkdir(parents=True)
    status, out, _ = handrail.run("demo", "--steps", 20_000)
    page = Path("runs/demo-2/report.html").read_text(encoding="utf-8")
    assert status == (1 if "FAILED" in page else 0)
    assert "The policy answers NaN" in out
    assert all(heading in page for heading in ("Replay", "Injected faults", "<h2>Paths", "Interventions", "Learning"))


def test_a_reference_with_its_own_column_names(handrail):
    Path("path.csv").write_text("Zeit;Ost;Nord;Höhe\n0;0;0;1\n2;1,5;0;1\n4;1,5;1;1,5\n", encoding="utf-8")
    scored = handrail.json(
        "eval", "zoo:drone-track", "--reference", "path.csv", "--columns", "zeit,ost,nord,höhe", "--episodes", 9
    )
    assert 0.01 < scored["metrics"]["rms_error"] < 0.2


def test_the_guard_keeps_a_policy_in_when_its_path_leaves_the_fence(handrail):
    Path("path.csv").write_text("t,x,y,z\n0,1,0,1\n4,5,0,1\n")
    on, off = (
        handrail.json("eval", "zoo:drone-track", "--reference", "path.csv", "--episodes", 20, "--guard", guard)
        for guard in ("on", "off")
    )
    assert (on["violation_rate"], off["violation_rate"]) == (0, 1)
    assert "outside the fence" in on["notes"][0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fly", "unknown command 'fly'. Valid: adapt, demo, eval"),
        ("train drone-hovr --out run", "Did you mean 'drone-hover'? Valid: arm-insert, arm-instruct, arm-pick"),
        ("train drone-hover --out run --sead 1", "--sead"),
        ("train drone-hover", "--out"),
        ("train drone-hover --out run --config typo.yaml", "typo.yaml: ppo: unknown key 'gama'"),
        ("train drone-hover --out run --config absent.yaml", "absent.yaml: cannot be read"),
        ("train drone-hover --out run --steps 0", "steps must be at least 1"),
        ("train drone-hover --out run --seed -1", "seed must be at least 0"),
        ("train drone-hover --out run --algo dqn", "unknown algo 'dqn'. Valid: bc, dsrl, grpo, ppo"),
        ("train drone-hover --out run --device tpu", "Valid: auto, cpu"),
        ("train drone-hover --out run --robot crazyfly", "Did you mean 'crazyflie'?"),
        ("train drone-hover --out run --control warp", "Valid: attitude, body_rates, motor_speeds"),
        ("train drone-hover --out run --resume", "holds no checkpoint"),
        ("train drone-hover --out typo.yaml", "cannot be used as a folder"),
        ("eval cut.onnx", "cut.onnx: cut off"),
        ("eval .", "cannot be read"),
        ("eval zoo:drone", "zoo:drone-avoid, zoo:drone-hover, zoo:drone-track"),
        ("eval base", "needs --task"),
        ("eval zoo:drone-hover --episodes 0", "--episodes must be between 1"),
        ("eval zoo:drone-hover --sim gazebo", "Valid: builtin, rotorpy"),
        ("eval zoo:drone-hover --plant sedan", "its kind, period and signals must be those of 'crazyflie'"),
        ("eval zoo:drone-track --reference typo.yaml --columns t,x,X,z", "must all be different"),
        ("eval zoo:drone-hover --guard maybe", "--guard"),
        ("eval zoo:drone-hover --reference typo.yaml", "follows no path"),
        ("eval zoo:drone-hover --report cut.onnx", "ends in .html"),
        ("eval zoo:drone-track --task drone-hover", "needs goal_velocity"),
        ("init blimp", "Valid: crazyflie, f1tenth, go2, iris, panda, sedan"),
        ("inspect typo.yaml", "missing kind"),
        ("launch zoo:drone-hover --driver px5", "Did you mean 'px4'? Valid: ackermann, autoware, crazyswarm2"),
        ("launch zoo:drone-hover --driver px4", "needs --robot"),
        ("launch zoo:drone-hover --driver px4 --robot iris --sim-time", "--sim-time is for --driver sim"),
        ("launch zoo:drone-hover --driver crazyswarm2 --robot crazyflie", "cannot carry body_rates"),
        ("launch zoo:drone-hover --driver sim --log cut.onnx", "already exists"),
        ("launch zoo:drone-hover --driver sim --log cut.onnx/x.mcap", "no log can be written in cut.onnx"),
        ("launch zoo:drone-hover --driver px4 --robot iris --disarmed", "always starts disarmed"),
        ("launch zoo:drone-hover --driver sim --provider tpu", "Valid: cpu, cuda, tensorrt"),
        ("stress zoo:drone-hover --only policy_killd", "Did you mean 'policy_killed'?"),
        ("init iris --driver px5", "Did you mean 'px4'?"),
        ("launch cut.onnx --driver sim", "cut off"),
        ("launch zoo:drone-hover --driver sim --duration nan", "--duration must be between"),
        ("launch zoo:drone-hover --driver sim --namespace 7up", "starting with a letter"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(handrail, line, message):
    Path("typo.yaml").write_text("ppo:\n  gama: 0.9\n")
    Path("cut.onnx").write_bytes(zoo.locate("zoo:drone-hover").read_bytes()[:5000])
    before = contents(".")
    assert message in handrail.refusal(*line.split())
    assert contents(".") == before
    assert not Path("run").exists()


def test_a_reader_that_leaves_early_gets_no_traceback():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "handrail", "inspect", "zoo:drone-hover", "--json"]
    done = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True, check=False)
    os.close(write_end)
    assert (done.returncode, "BrokenPipe" in done.stderr) == (141, False)


def test_a_task_from_another_package_is_found_trained_and_scored(tmp_path):
    package = tmp_path / "cruise-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: cruise\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[handrail.tasks]\ndrone-cruise = drone_cruise:DroneCruise\n")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT / "examples")])}
    for line in ("train drone-cruise --out run --steps 10000", "eval run/policy.onnx --episodes 4 --report run/r.html"):
        command = [sys.executable, "-m", "handrail", *line.split(), "--json"]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        assert "CUDA" not in done.stderr
        result = yaml.safe_load(done.stdout)
    assert list(result["metrics"]) == ["velocity_error", "cost"]
    assert "goal_invalid" not in result["interventions"]


@pytest.mark.parametrize(("driver", "control"), [("px4", "body_rates"), ("crazyswarm2", "attitude")])
def test_init_writes_a_drivers_section_that_inspect_checks(handrail, driver, control):
    path = Path(handrail.json("init", "crazyflie", "--driver", driver)["robot_file"])
    found = handrail.json("inspect", path)
    assert (found["control"], found["drivers"][driver]["thrust_map"]) == (control, [])
    assert "battery" in found["sensors"]
    path.write_text(path.read_text("utf-8").replace("thrust_map:", "thrust_mop:"), "utf-8")
    assert f"drivers.{driver}: unknown key 'thrust_mop'" in handrail.refusal("inspect", path)
    path.write_text(robot_file_text(helpers.robot(drivers={"pxx4": {"prefix": "a"}})), "utf-8")
    assert "Did you mean 'px4'" in handrail.refusal("launch", "zoo:drone-hover", "--driver", "px4", "--robot", path)
    path.write_text(robot_file_text(helpers.robot(drivers={driver: {"prefix": "a b"}})), "utf-8")
    assert "is no ROS name" in handrail.refusal("inspect", path)


def test_inspect_of_a_run_s_folder_shows_its_policy(handrail, tmp_path):
    shutil.copy(locate("zoo:drone-hover"), tmp_path / "policy.onnx")
    assert handrail.json("inspect", tmp_path) == handrail.json("inspect", "zoo:drone-hover")
