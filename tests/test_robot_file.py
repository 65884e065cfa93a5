"""Robot files and settings files, as people save them and as they get them wrong."""

import re
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.formats.training import TrainSettings, read_train_settings, train_settings_text
from handrail.robots.robot_file import load_robot, robot_as_data, robot_file_text, robot_from_data

CRAZYFLIE = load_robot("crazyflie")
CLEAN = robot_file_text(CRAZYFLIE)


@pytest.mark.parametrize("name", ["crazyflie", "iris"])
def test_the_written_file_reads_back_as_the_same_robot(name, tmp_path):
    (tmp_path / "robot.yaml").write_text(robot_file_text(load_robot(name)), encoding="utf-8")
    assert load_robot(tmp_path / "robot.yaml") == load_robot(name)


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "tabs": CLEAN.replace("\n  ", "\n\t").encode(),
    "capital keys": re.sub(r"(?m)^ *\w+:", lambda key: key[0].upper(), CLEAN).encode(),
    "capital choices": CLEAN.replace("quadrotor", "Quadrotor").replace('"body_rates"', "Body-Rates").encode(),
    "hyphens": CLEAN.replace("rotor_thrust:", "rotor-thrust:").encode(),
    "exponent": CLEAN.replace("mass: 0.03 ", "mass: 3e-2 ").encode(),
    "decimal comma": CLEAN.replace("mass: 0.03 ", "mass: 0,030 ").encode(),
    "quoted number": CLEAN.replace("mass: 0.03 ", "mass: '0.03' ").encode(),
    "document marks": f"---\n{CLEAN}...\n".encode(),
    "title row": f"Our Crazyflie, number 2\n\n{CLEAN}".encode(),
    "semicolons with decimal commas": CLEAN.replace("[0.85, 1.15]", "[0,85; 1,150]").encode(),
    "no format": CLEAN.replace("format: 1\n", "").encode(),
    "empty section": (CLEAN[: CLEAN.index("noise:")] + "noise:\n#  position: 1\n").encode(),
}


@pytest.mark.parametrize("variant", SAVED)
def test_files_as_people_save_them_read_the_same(variant, tmp_path):
    (tmp_path / "robot.yaml").write_bytes(SAVED[variant])
    assert load_robot(tmp_path / "robot.yaml") == CRAZYFLIE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mass: 0.03 ", "mass: -0.03 ", "body: mass must be above 0, not -0.03"),
        ("mass: 0.03 ", "mass: 0.04 ", "too little thrust for the backup to recover.*thrust-to-weight ratio of 1.71"),
        ("mass: 0.03 ", "mass: .nan ", "body.mass: '.nan' is not a finite number"),
        ("allowance: 0.15", "allowance: 1e39", "past the limit of 1e.15"),
        ("mass: 0.03 ", "mass: 30 g ", "'30 g' is not a finite number"),
        ("mass: 0.03 ", "mass: 1,500 ", "ambiguous: write 1.500 or 1500"),
        ("mass: 0.03 ", "mas: 0.03 ", "unknown key 'mas'. Did you mean 'mass'.*Valid: arm, drag"),
        ("mass: 0.03 ", "# ", "body: missing mass"),
        ("mass: 0.03 ", "mass: 0.03\n  Mass: 0.04 ", r"line \d+: 'mass' is given twice"),
        ("mass: 0.03 ", "mass: [0.03 ", r"line \d+: not valid YAML"),
        ("mass: 0.03 ", "mass: !!python/object/apply:os.getpid [] ", "expected a single value"),
        ("[0.85, 1.15]", "[1.15, 0.85]", r"mass must be \[low, high\]"),
        ("[0.85, 1.15]", "[0,85, 1,15]", "list of 2 values.*points as decimal marks"),
        ("[5.0, 16.8]", "[7, 16.8]", "stop a climb"),
        ("[0.0, 2.0]", "[0, 15]", "too much wind"),
        ("[0.0304, 0.0304]", "[0.001, 0.03]", "too little torque"),
        ("[0.02, 0.08]", "[0.02, 0.12]", "would ring too much.*rate_gain may reach 88"),
        ("[10.0, 200.0]", "[5, 200]", "too slow for the backup.*add up to 0.240 s"),
        ("state_periods: 5", "state_periods: 11", "may span at most 0.1 s"),
        ("z: [0.0, 4.0]", "z: [0, 1]", "each side must be at least 1.5 m"),
        ("tilt: 0.873", "tilt: 50", "tilt must be at most 1.05"),
        ("period: 0.01", "period: 0.05", "period must be at most 0.02"),
        ("kind: quadrotor", "kind: blimp", "unknown kind 'blimp'.*Valid: arm, car, quadrotor, quadruped, racer"),
        ("format: 1", "format: 2", "format '2' is unknown.*Upgrade"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_cause(old, new, message, tmp_path):
    assert old in CLEAN
    (tmp_path / "mine.yaml").write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(UserError, match=f"mine.yaml: .*{message}"):
        load_robot(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "missing kind"),
        (b"control motor_speeds\nkind: quadrotor\n", "not valid YAML"),
        (b"- 1\n", "expected one YAML"),
        (b"\0\1", "not a text file"),
        (b"#" * 2**21, "limit of 1 MB"),
        (b"[" * 9999, "deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_robot(tmp_path / "mine.yaml")


def test_a_short_file_takes_its_name_from_the_file_and_defaults_for_the_rest(tmp_path):
    (tmp_path / "no.yaml").write_text(yaml.dump({"kind": "quadrotor", "body": robot_as_data(CRAZYFLIE)["body"]}))
    assert robot_as_data(load_robot(tmp_path / "no.yaml")) == {**robot_as_data(CRAZYFLIE), "name": "no"}


VALUES = st.recursive(
    st.floats() | st.integers() | st.text(max_size=8) | st.none(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
KEYS = [(section, key) for section, keys in robot_as_data(CRAZYFLIE).items() if isinstance(keys, dict) for key in keys]


@given(st.sampled_from(KEYS), VALUES)
def test_any_value_gives_a_robot_that_round_trips_or_a_user_error(where, value):
    data = robot_as_data(CRAZYFLIE)
    data[where[0]][where[1]] = value
    with suppress(UserError):
        robot = robot_from_data(data)
        assert robot_from_data(robot_as_data(robot)) == robot


def test_training_settings_round_trip_and_merge_over_the_defaults(tmp_path):
    path, base = tmp_path / "settings.yaml", TrainSettings(seed=7, guard=True)
    path.write_text(train_settings_text(base), encoding="utf-8")
    assert read_train_settings(path, TrainSettings()) == base
    path.write_text("Steps: 1e6\nGuard: off\nPPO:\n  learning rate: 1e-3\n")
    merged = read_train_settings(path, base)
    assert (merged.seed, merged.steps, merged.guard, merged.ppo.learning_rate) == (7, 1_000_000, False, 0.001)
