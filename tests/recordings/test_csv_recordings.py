"""CSV files onto the grid: timing, faults, the ways in which people save them, and the column map."""

import math
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import ARM, DOG, DRONE, EPOCH, RACER, csv_text, read, times_of, wave

from handrail.formats.errors import UserError
from handrail.real.drivers.geometry import from_angles, to_world
from handrail.real.drivers.px4.conversion import orientation_to_px4, swap_body, swap_world
from handrail.real.recordings import contents, from_csv, grid
from handrail.real.recordings.column_map import read_column_map
from handrail.real.recordings.loading import map_template, read_recording
from handrail.robots.robot_file import load_robot

CAR = replace(RACER, period=0.02)
SIGNALS, COMMANDS = {"speed": "v"}, {"acceleration": "a", "steering": {"constant": 0.25}}
TIMES = 0.02 * np.arange(100)
STORED = Path(__file__).parents[1] / "stored" / "column-map-1"


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Reads a text, or bytes, with the columns t, v and a."""
    path = tmp_path_factory.mktemp("csv") / "drive.csv"

    def drive(text, signals=SIGNALS, commands=COMMANDS, robot=CAR, **top):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(path, robot, signals, commands, **top)

    return drive


def text_of(times=TIMES, stamps=None, origin=EPOCH):
    speed, acceleration = wave(times, 2).T
    return csv_text(t=origin + times if stamps is None else stamps, v=speed, a=acceleration)


def spans(recording):
    return [(round(stretch.start / 0.02), stretch.steps) for stretch in recording.stretches]


def assert_true_to_the_motion(recording, atol=1e-4):
    for stretch in recording.stretches:
        found = np.column_stack([stretch.signals["speed"], stretch.commands[:, 0]])
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, wave(times_of(recording, stretch), 2), atol=atol)


def test_rows_at_the_period_come_back_as_they_are(drive):
    recording = drive(text_of())
    assert (spans(recording), recording.problems) == ([(0, 100)], [])
    assert recording.seconds == pytest.approx(1.98, abs=1e-6)
    assert (recording.stretches[0].commands[:, 1] == 0.25).all()
    assert_true_to_the_motion(recording)


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.floats(0.001, 0.012), st.floats(0.003, 0.07))
def test_no_channel_is_shifted_whatever_the_rates(drive, seed, sensing, commanding):
    rng = np.random.default_rng(seed)
    sensed, sent = (
        np.cumsum(rng.uniform(0.6, 1.4, round(0.6 / wait)) * wait).round(5) for wait in (sensing, commanding)
    )
    levels, times = rng.normal(size=len(sent)), np.concatenate([sensed, sent])
    order, gap = np.argsort(times, kind="stable"), lambda rows: np.full(len(rows), np.nan)
    speed, acceleration = np.append(wave(sensed, 1), gap(sent)), np.append(gap(sensed), levels)
    recording = drive(csv_text(t=times[order], v=speed[order], a=acceleration[order]))

    (stretch,) = recording.stretches
    begins = times.min() + times_of(recording, stretch)
    assert stretch.steps >= (min(sensed[-1], sent[-1]) - max(sensed[0], sent[0])) / 0.02 - 2
    np.testing.assert_allclose(stretch.signals["speed"], wave(begins, 1), atol=1e-3)
    instants = begins[:, None] + 1e-5 * (np.arange(2000) + 0.5)
    held = levels[np.maximum(np.searchsorted(sent, instants) - 1, 0)]
    np.testing.assert_allclose(stretch.commands[:, 0], held.mean(1), atol=1e-4)


def test_commands_sent_once_a_period_are_not_blended_with_their_neighbours(drive):
    times = 0.001 * np.arange(200)
    levels = np.where(np.arange(200) % 20 == 3, np.arange(200) // 20 % 2, np.nan)
    (stretch,) = drive(csv_text(t=times, v=np.where(times > 0.01, times, np.nan), a=levels)).stretches
    np.testing.assert_allclose(stretch.commands[:, 0], [1, 0] * 4 + [1], atol=1e-6)
    assert stretch.signals["speed"][0, 0] == pytest.approx(0.023)


def test_a_gap_is_judged_by_the_channels_own_rate(drive):
    times = np.delete(TIMES, [20, *range(51, 59)])
    volts = np.where(np.round(times / 0.02) % 10 == 0, 4.0, np.nan)
    recording = drive(csv_text(t=times, v=times, a=times, u=volts), SIGNALS | {"voltage": "u"})
    assert spans(recording) == [(0, 51), (59, 32)]
    assert (
        "Gaps, at which it is split: 1 in each of signals.speed, commands.acceleration, at 1.00 s."
        in recording.problems
    )
    assert any("voltage every 200 ms" in problem for problem in recording.problems)


@pytest.mark.parametrize("origin", [EPOCH, 5000])
@pytest.mark.parametrize("rows", [[0], [40], [99], [40, 41]])
@pytest.mark.parametrize("wild", [0, 600 + EPOCH, 5600, 4e9, 1e300])
def test_wild_stamps_cost_only_their_own_rows(drive, origin, rows, wild):
    stamps = origin + TIMES
    stamps[rows] = wild + 0.02 * np.arange(len(rows)) * bool(wild)
    recording = drive(text_of(stamps=stamps))
    assert spans(recording) == [(0, 100 - (rows in ([0], [99])))]
    assert recording.seconds < 2
    (problem,) = recording.problems
    assert problem.startswith(f"Stamps far from their neighbours, left out: {len(rows)} in each of")


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(8, 95), st.sampled_from(["repeat", "back", "nan", "text", "short"])), max_size=5))
def test_faulty_rows_among_sound_ones_change_nothing(drive, faults):
    lines = text_of().splitlines()
    for row, fault in sorted(dict(faults).items(), reverse=True):
        time = EPOCH + TIMES[row - 1]
        cells = {
            "repeat": [time, 9, 9],
            "back": [time - 0.03, 9, 9],
            "nan": [time + 0.01, "inf", "NaN"],
            "short": [time, 9],
        }
        lines.insert(
            row + 1,
            ",".join(f"{cell:.7f}" if cell == time else str(cell) for cell in cells.get(fault, ["#REF!", 9, 9])),
        )
    recording = drive("\n".join(lines))
    assert spans(recording) == [(0, 100)]
    assert_true_to_the_motion(recording)
    kinds = set(dict(faults).values())
    assert len(recording.problems) == len(kinds) + ("text" in kinds)


def test_a_clock_that_steps_back_splices_nothing(drive):
    recording = drive(text_of(stamps=TIMES - 0.4 * (TIMES > 1.19)))
    assert spans(recording) == [(0, 60), (60, 20)]
    assert recording.stretches[1].signals["speed"][0] == pytest.approx(wave([1.6], 1)[0], abs=1e-4)
    assert any(problem.startswith("Stamps that go backward, left out: 19 ") for problem in recording.problems)


@pytest.mark.parametrize("lost", [4, 10, 15, 25])
@pytest.mark.parametrize("padding", ["", "\0" * 50])
def test_a_torn_last_line_is_left_out(drive, lost, padding):
    recording = drive(text_of()[:-lost] + padding)
    assert (spans(recording), recording.problems) == ([(0, 99)], ["A torn last line, left out: 1, on line 101."])


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel's unicode text": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "german": lambda text: ("Prüfstand\n\n" + text.replace(",", ";").replace(".", ",")).encode("cp1252"),
    "quoted": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "units and comments": lambda text: text.replace("t,v,a\n", "# T (s), V, A\ns,m/s,m/s^2\n# start\n,,\n"),
    "joined": lambda text: text.replace(f"\n{EPOCH + 1}.0000", f"\nt,v,a\n{EPOCH + 1}.0000"),
    "typeset": lambda text: text.replace("-", "\N{MINUS SIGN}").replace("\n", "\r"),
}


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_the_same_however_it_is_saved(drive, monkeypatch, way):
    monkeypatch.setattr(from_csv, "MEGABYTE", 256)
    monkeypatch.setattr(from_csv, "BLOCK_ROWS", 7)
    monkeypatch.setattr(grid, "BLOCK_ROWS", 9)
    recording = drive(SAVED[way](text_of()))
    assert (spans(recording), recording.problems) == ([(0, 100)], [])
    assert_true_to_the_motion(recording)


def test_the_file_is_never_in_memory(drive, monkeypatch):
    monkeypatch.setattr(from_csv, "MEGABYTE", 1 << 16)
    text = ("t,v,a,remark\n" + "".join(f"{0.02 * row},1,2,{'x' * 4000}\n" for row in range(1000))).encode()
    tracemalloc.start()
    assert spans(drive(text)) == [(0, 1000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(text) / 3


def test_px4s_conventions_become_those_of_ros(drive):
    orientation, rates = from_angles(0.3, -0.2, 2.0), np.array([0.1, 0.2, 0.3])
    row = [
        *swap_world(rates * 1000),
        *orientation_to_px4(orientation),
        *swap_body(rates),
        *swap_body(np.degrees(rates)),
    ]
    row += [17.188734, 11.459156, -24.591559]
    columns = {f"c{place}": np.full(3, value) for place, value in enumerate(row)}
    names, text = list(columns), csv_text(t=10_000 * np.arange(3), **columns)
    signals = {
        "position": {"columns": names[:3], "frame": "NED", "unit": "mm"},
        "orientation": {"columns": names[3:7], "frame": "ned", "order": "wxyz"},
        "linear_velocity": {"columns": names[7:10], "frame": "frd"},
        "acceleration": {"columns": names[:3], "frame": "ned", "scale": 0.001},
    }
    commands = {
        "thrust": {"columns": "c7", "scale": 5, "offset": 0.5, "unit": "g"},
        "body_rates": {"columns": names[10:13], "frame": "frd", "unit": "deg/s"},
    }
    (stretch,) = drive(text, signals, commands, DRONE, time={"column": "t", "unit": "us"}).stretches
    found = {name: values[1] for name, values in stretch.signals.items()}
    assert found["position"] == pytest.approx(rates)
    assert abs(found["orientation"] @ orientation) == pytest.approx(1)
    assert found["linear_velocity"] == pytest.approx(to_world(orientation, rates), abs=1e-6)
    assert to_world(orientation, found["acceleration"]) == pytest.approx(rates, abs=1e-6)
    assert stretch.commands[1] == pytest.approx([9.80665, *rates])

    signals = {"orientation": {"columns": names[13:], "frame": "ned", "order": "rpy", "unit": "deg"}}
    (stretch,) = drive(text, signals, commands, DRONE, time={"column": "t", "unit": "us"}).stretches
    assert abs(stretch.signals["orientation"][1] @ orientation) == pytest.approx(1)


def test_an_orientation_is_interpolated_across_a_change_of_sign_and_keeps_its_length(drive):
    times = 0.04 * np.arange(30)
    z, w = 2 * np.sin(5 * times), 2 * np.cos(5 * times)
    text = csv_text(t=times, o=0 * z, z=z * np.sign(w), w=abs(w))
    (stretch,) = drive(text, {"orientation": ["o", "o", "z", "w"]}, COMMANDS | {"acceleration": "o"}).stretches
    halves = 0.1 * np.arange(59)
    np.testing.assert_allclose(
        stretch.signals["orientation"][:, 2:], 2 * np.c_[np.sin(halves), np.cos(halves)], atol=1e-5
    )


def test_a_latched_command_holds_to_the_end_and_a_differentiated_one_adds_up(drive):
    steering, speeds = np.full(100, np.nan), np.cumsum(np.arange(100) % 3)
    steering[[0, 1, 2, 70]] = 1, 2, 3, 4
    commands = {
        "acceleration": {"columns": "v", "differentiate": True, "unit": "km/h"},
        "steering": {"columns": "s", "latched": True},
    }
    (stretch,) = drive(csv_text(t=TIMES, v=speeds, s=steering), commands=commands).stretches
    assert stretch.commands[:, 0] == pytest.approx(np.arange(100) % 3 / 3.6 / 0.02, abs=1e-4)
    assert stretch.commands[:, 1] == pytest.approx([1, 2] + [3] * 68 + [4] * 30)


@pytest.mark.parametrize("name", ["crazyflie", "sedan", "f1tenth", "panda", "go2"])
def test_the_template_reads_a_file_with_its_columns(tmp_path, name):
    robot, plan = load_robot(name), tmp_path / "map.yaml"
    plan.write_text(map_template(robot))
    names = [column for entry in read_column_map(plan, robot).entries for column in entry.source.columns]
    (tmp_path / "log").write_text(csv_text(t=robot.period * np.arange(3), **dict.fromkeys(names, np.ones(3))))
    recording = read_recording(tmp_path / "log", robot, plan)
    assert {s.name for s in robot.signals} - recording.stretches[0].signals.keys() <= {
        "scan",
        "route",
        "actors",
        "next_stop",
    }
    rested = {"panda": 1, "go2": 24}.get(name, 0)
    rest, command = robot.command_range.rest, recording.stretches[0].commands[0]
    assert command == pytest.approx([1] * (len(rest) - rested) + list(rest[len(rest) - rested :]))
    assert len(recording.problems) == math.ceil(rested / 12)
    assert "scan" not in map_template(robot) and "next_stop" not in map_template(robot)


def test_a_stored_map_still_means_the_same():
    (stretch,) = read_recording(STORED / "drive.csv", RACER, STORED / "map.yaml").stretches
    assert stretch.steps == 4
    assert {name: values[1].tolist() for name, values in stretch.signals.items()} == {
        "position": pytest.approx([0.1, 0.25, 0]),
        "orientation": pytest.approx([0, 0, 0.5, 0.75**0.5]),
        "speed": pytest.approx([2]),
        "yaw_rate": pytest.approx([-math.pi / 18]),
        "acceleration": pytest.approx([0.980665, -1.96133, 9.80665]),
    }
    assert stretch.commands[1] == pytest.approx([1.5, 0.08])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format": 2}, "format '2' is unknown"),
        ({"signal": {}}, "Did you mean 'signals'"),
        ({"time": {"column": "t", "unit": "h"}}, "Valid: ms, ns, s, us"),
        ({"signals": {}}, "name at least one of position"),
        ({"signals": {"scan": "v"}}, "unknown name 'scan'"),
        (
            {"signals": {"speed": {"columns": "v", "unit": "deg"}}},
            "signals.speed: unknown unit 'deg'. Valid: cm/s, km/h",
        ),
        ({"signals": {"speed": ["v", "a"]}}, "gives 2 numbers, and it takes 1"),
        ({"signals": {"speed": {"columns": "v", "scale": [1, 2]}}}, "scale has 2 numbers"),
        ({"signals": {"speed": {"columns": "v", "scale": 0}}}, "`scale` of zero"),
        ({"signals": {"speed": {"columns": "v", "frame": "ned"}}}, "`scale: -1` flips"),
        ({"signals": {"speed": {"columns": "v", "order": "wxyz"}}}, "for an orientation only"),
        ({"signals": {"speed": {"constant": 1}}}, "for commands only"),
        ({"signals": {"speed": {"topic": "/odom"}}}, "go together"),
        ({"signals": {"speed": {"topic": "/odom", "field": "a..b"}}}, "is no path"),
        ({"signals": {"speed": ""}}, "give `columns`"),
        ({"signals": {"position": {"columns": ["v", "a"], "frame": "body"}}}, "Valid: enu, ned, world"),
        ({"signals": {"acceleration": {"columns": list("vvv"), "frame": "enu"}}}, "needs signals.orientation"),
        ({"commands": {"steering": "a"}}, "missing acceleration"),
        ({"commands": {"thrust": "a"}}, "`control: acceleration`"),
    ],
)
def test_a_wrong_map_is_refused(tmp_path, changes, words):
    (tmp_path / "map.yaml").write_text(yaml.safe_dump({"signals": SIGNALS, "commands": COMMANDS} | changes))
    with pytest.raises(UserError, match=r"map\.yaml: ") as refusal:
        read_column_map(tmp_path / "map.yaml", CAR)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("t,v,a\n", "no row under the header"),
        ("t,speed,a\n0,1,2\n", "no header with the columns v. Found: t, speed, a"),
        ("t,v,a\n0,0,1,5,2,5\n", "6 cells under a header of 3"),
        ("t,v,a\n12:00:01,1,2\n12:00:02,1,2\n", "t: '12:00:01' is not a finite number"),
        ("t;v;a\n1,000;1;2\n1,020;1;2\n", "line 2, column t: '1,000' is ambiguous"),
        ("t,v,a\n0,nan,1\n0.02,nan,1\n", "no sample of signals.speed is finite"),
        ("t,v,a\n0,1-,1\n0.02,2-,1\n", "on line 2 (v: '1-' is not a finite number), 3"),
        ("t,v,a\n0,1,\n0.02,1,\n", "no sample of commands.acceleration"),
        ("t,v,a\n0,1,1\n0.02,1,\n", "needs `latched: true`"),
        ("t,v,a\n0,1,\n0.02,1,\n9,,1\n9.02,,1\n", "signals.speed 0.00 to 0.02 s; commands.acceleration 9.00 to 9.02 s"),
        (text_of(TIMES * 100), "2 s apart. Is the unit"),
        (text_of(TIMES * 1e9), "apart. Is their unit"),
        ("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        ("#ROSBAG V2.0\n", "a ROS 1 bag"),
        ("x" * (3 << 20), "longer than the limit of 1 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_of_no_use_is_refused(drive, text, words):
    with pytest.raises(UserError, match=r"drive\.csv: ") as refusal:
        drive(text)
    assert words in str(refusal.value)


@pytest.mark.parametrize("times", [TIMES, 0.3 * np.arange(20)], ids=["as read", "on the grid"])
def test_too_many_numbers_are_refused(drive, monkeypatch, times):
    monkeypatch.setattr(contents, "MOST_NUMBERS", 150)
    with pytest.raises(UserError, match="limit of 150 numbers"):
        drive(text_of(times))


def test_a_file_without_a_map_or_that_is_absent_is_refused(tmp_path):
    with pytest.raises(UserError, match="cannot be read: No such file"):
        read_recording(tmp_path / "absent.csv", DOG)
    with pytest.raises(UserError, match=r"needs a robot and a column map.*writes a map"):
        read_recording(STORED / "drive.csv", ARM)


@pytest.mark.public_data
def test_a_real_flight_is_read_whole(flights, tmp_path):
    flight, motors = flights / "B2_circle_fast_rep1.csv", [f"motor_motor_m{number}" for number in range(1, 5)]
    plan = {
        "time": "t",
        "signals": {"acceleration": {"columns": [f"imu_acc_{axis}" for axis in "xyz"], "unit": "g"}},
        "commands": {"motor_speeds": {"columns": motors, "scale": 0.04}},
    }
    (tmp_path / "map.yaml").write_text(yaml.safe_dump(plan))
    recording = read_recording(flight, replace(DRONE, control="motor_speeds"), tmp_path / "map.yaml")
    (stretch,), table = recording.stretches, np.genfromtxt(flight, delimiter=",", names=True, usecols=(0, 19, 23))
    assert (stretch.steps, recording.problems) == (round(np.ptp(table["t"]) / 0.01) + 1, [])
    vertical = np.interp(times_of(recording, stretch), table["t"] - table["t"][0], 9.80665 * table["imu_acc_z"])
    np.testing.assert_allclose(stretch.signals["acceleration"][:, 2], vertical, atol=1e-3)
    assert stretch.commands[:, 0].mean() == pytest.approx(0.04 * table[motors[0]].mean(), rel=3e-3)
