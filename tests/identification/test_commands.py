"""`excite`, `identify` and `replay --compare`, as a user runs them."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import long, robot
from shaken import altered, shaken
from test_identify import CAR, CRAFT

from handrail.formats.signals import split
from handrail.robots.robot_file import load_robot, robot_file_text


def save_csv(recording, name):
    """With a map.yaml."""
    (stretch,), body = recording.stretches, recording.robot
    groups = {"signals": stretch.signals, "commands": split(stretch.commands, body.commands)}
    plan = {
        top: {n: [f"{n}_{at}" for at in range(v.shape[1])] for n, v in group.items()} for top, group in groups.items()
    }
    Path("map.yaml").write_text(yaml.safe_dump({"format": 1, "time": "t", **plan}))
    header = ["t", *(column for top in plan.values() for columns in top.values() for column in columns)]
    table = [body.period * np.arange(stretch.steps), *(value for group in groups.values() for value in group.values())]
    np.savetxt(name, np.column_stack(table), "%.6f", ",", header=",".join(header), comments="")
    return (name, "--robot", body.name, "--map", "map.yaml")


@pytest.mark.parametrize(
    ("name", "hidden", "sim"),
    [("crazyflie", CRAFT, "builtin"), long("sedan", CAR, "builtin"), long("crazyflie", CRAFT, "rotorpy")],
)
def test_a_rehearsed_routine_gives_a_log_from_which_the_plant_is_found(handrail, name, hidden, sim):
    Path("plant.yaml").write_text(robot_file_text(robot(name, randomisation=hidden)))
    rehearsal = (
        "--rehearse",
        "run.mcap",
        "--plant",
        "plant.yaml",
        "--sim",
        sim,
        "--duration",
        24 if name == "sedan" else 10,
    )
    assert not handrail.json("excite", "--robot", name, *rehearsal)["violation"]
    result = handrail.json("identify", "run.mcap", "--out", "fitted.yaml")
    low, high = load_robot("fitted.yaml").randomisation.delay
    assert low <= hidden["delay"] <= high
    assert result["parameters"]["delay"]["range"] == pytest.approx([low, high], abs=1e-4)
    assert handrail.json("replay", "run.mcap")["verdict"] == "agrees"
    assert handrail.json("replay", "run.mcap", "--compare", status=1)["findings"]
    assert handrail.json("replay", "run.mcap", "--compare", "--robot", "fitted.yaml")["verdict"] == "clean"
    assert "already exists" in handrail.refusal("excite", "--robot", name, "--rehearse", "run.mcap")


def test_a_csv_file_with_a_torn_end_is_fitted_and_its_name_stays_text_in_the_report(handrail):
    words = save_csv(shaken("crazyflie", **CRAFT), name := "<b>flight.csv")
    Path(name).write_text(Path(name).read_text()[:-60])
    result = handrail.json("identify", *words, "--out", "fitted.yaml", "--report", "fit.html", "--mass", 0.0375)
    assert result["problems"]
    assert load_robot("fitted.yaml").randomisation.mass == (1.25, 1.25)
    page = Path("fit.html").read_text()
    assert "&lt;b&gt;flight.csv" in page
    assert "<b>flight" not in page


@pytest.mark.parametrize(("factor", "story"), [(-1, "has its sign flipped"), (1.5, "has about 1.5 times the gain")])
def test_a_miswired_log_gives_no_robot_file_and_compare_says_why(handrail, factor, story):
    words = save_csv(altered(shaken("crazyflie"), angular_velocity=lambda rows: factor * rows), "flight.csv")
    assert story in handrail.json("identify", *words, "--out", "fitted.yaml", status=1)["verdict"]
    assert not Path("fitted.yaml").exists()
    status, out, _ = handrail.run("replay", *words, "--compare")
    assert status == 1
    assert f"angular_velocity {story}" in out


def test_a_robot_that_the_guard_cannot_answer_for_gives_no_file(handrail):
    words = save_csv(shaken("crazyflie", **CRAFT | {"rotor_lag": 0.17, "delay": 0.0}), "flight.csv")
    assert "rotor_lag must be at most" in handrail.json("identify", *words, "--out", "fitted.yaml", status=1)["verdict"]
    assert not Path("fitted.yaml").exists()


def test_a_plant_is_simulated_in_place_of_the_robot(handrail):
    Path("weak.yaml").write_text(robot_file_text(robot(randomisation={"mass": 1.3, "thrust": 1.0})))
    words = ("eval", "base", "--task", "drone-track", "--episodes", 4, "--guard", "off")
    usual, weak = handrail.json(*words), handrail.json(*words, "--plant", "weak.yaml")
    assert weak["metrics"]["rms_error"] > 1.1 * usual["metrics"]["rms_error"]
    assert "--plant" in weak["notes"][0]
    Path("heavy.yaml").write_text(robot_file_text(robot(body={"mass": 0.031})))
    assert "Change randomisation.mass" in handrail.refusal(*words, "--plant", "heavy.yaml")


def test_a_page_that_is_no_earlier_report_is_not_replaced(handrail):
    Path("mine.html").write_text("mine")
    assert "no report" in handrail.refusal("identify", "a.mcap", "--out", "new.yaml", "--report", "mine.html")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("identify a.mcap", "--out"),
        ("identify --out new.yaml", "one or more logs"),
        ("identify a.mcap --out mine.yaml", "already exists"),
        ("identify a.mcap --out new.onnx", "ends in .yaml"),
        ("identify a.mcap --out new.yaml", "a.mcap: cannot be read"),
        ("identify a.mcap --check a.mcap --out new.yaml", "given twice"),
        ("identify mine.yaml --out new.yaml", "--write-map"),
        ("identify --write-map map.yaml", "needs --robot"),
        ("identify --robot go2 --write-map mine.yaml", "already exists"),
        ("identify a.mcap --out new.yaml --mass nan", "--mass"),
        ("replay a.mcap --map map.yaml", "without --compare"),
        ("replay a.mcap --compare --policy zoo:drone-hover", "with --compare"),
        ("excite --robot go2 --plant go2", "--rehearse"),
        ("excite --robot go2 --out mine.yaml", "ends in .onnx"),
    ],
)
def test_a_slip_is_refused_and_nothing_is_lost(handrail, words, message):
    Path("mine.yaml").write_text("mine")
    assert message in handrail.refusal(*words.split())
    assert [(path.name, path.read_text()) for path in Path().glob("*.*")] == [("mine.yaml", "mine")]
