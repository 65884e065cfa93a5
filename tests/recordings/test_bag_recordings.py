"""ROS 2 bags: every way of storing them, the usual types, their clocks, and their damage."""

import gc
import shutil
import sqlite3
from contextlib import closing, suppress
from functools import cache

import numpy as np
import pytest
import zstandard
from recorded import (
    ARM,
    DOG,
    DRONE,
    EPOCH,
    RACER,
    STORE,
    message,
    read,
    serialised,
    stamped,
    times_of,
    wave,
    write_mcap,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from handrail.formats.errors import UserError
from handrail.real.drivers.geometry import from_angles, to_world
from handrail.real.recordings import bag
from handrail.real.recordings.channel import FARTHEST, Samples
from handrail.real.recordings.clocks import choose_times
from handrail.real.recordings.column_map import Entry, Source
from handrail.real.recordings.problems import Problems

TWIST, ARRAY = "geometry_msgs/msg/TwistStamped", "std_msgs/msg/Float64MultiArray"
SIGNALS = {"angular_velocity": {"topic": "/twist", "field": "twist.angular"}}
COMMANDS = {"thrust": {"topic": "cmd", "field": "data.0"}, "body_rates": {"topic": "/cmd", "field": "data[1:]"}}


def flight(count=200, stamp=lambda times: EPOCH + times, latency=lambda times: 0 * times):
    """Measured, and commanded, every 10 ms."""
    times = 0.01 * np.arange(count)
    rows = zip(times, stamp(times), latency(times), wave(times, 4), strict=True)
    return serialised(
        post
        for time, header, late, row in rows
        for post in (
            (time + late, "/twist", stamped(TWIST, header, twist__angular=row[:3])),
            (time, "/cmd", message(ARRAY, data=row)),
        )
    )


plain_flight = cache(flight)


def write_bag(folder, rows, storage="SQLITE3", mode=None):
    writer, topics = Writer(folder, version=9, storage_plugin=StoragePlugin[storage]), {}
    if mode:
        writer.set_compression(CompressionMode[mode], CompressionFormat.ZSTD)
    with writer:
        for time, topic, kind, data in rows:
            if topic not in topics:
                topics[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(topics[topic], time, data)
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def sound_steps(recording, delay=0.0, atol=1e-4):
    """How many steps it has, each checked against the motion."""
    for stretch in recording.stretches:
        times = times_of(recording, stretch)
        np.testing.assert_allclose(stretch.signals["angular_velocity"], wave(times - delay, 3), atol=atol)
        np.testing.assert_allclose(stretch.commands, wave(times, 4), atol=atol)
    return sum(stretch.steps for stretch in recording.stretches)


def read_flight(path, **top):
    return read(path, DRONE, SIGNALS, COMMANDS, **top)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("mode", [None, "FILE", "MESSAGE"])
def test_a_bag_reads_the_same_as_a_folder_and_as_a_lone_file(tmp_path, storage, mode):
    file = write_bag(tmp_path / "bag", plain_flight(), storage, mode)
    for path in (tmp_path / "bag", shutil.copy(file, tmp_path / "no suffix?")):
        recording = read_flight(tmp_path / path)
        assert (sound_steps(recording), len(recording.stretches), recording.problems) == (200, 1, [])


def test_a_split_bag_without_metadata_is_one_stretch(tmp_path):
    (folder := tmp_path / "bag").mkdir()
    for number in range(12):
        write_mcap(folder / f"bag_{number}.mcap", plain_flight()[34 * number : 34 * number + 34])
    (folder / "bag_3.mcap.zstd").write_bytes(zstandard.compress((folder / "bag_3.mcap").read_bytes()))
    (folder / "bag_12.mcap").touch()
    recording = read_flight(folder)
    assert (sound_steps(recording), len(recording.stretches)) == (200, 1)
    assert recording.problems == ["bag_12.mcap is left out: it is empty, or neither MCAP nor SQLite."]
    (folder / "other_0.db3").touch()
    with pytest.raises(UserError, match="more than one recording"):
        read_flight(folder)


@pytest.mark.parametrize(
    "options", [{}, {"compression": "ZSTD"}, {"compression": "LZ4"}, {"use_chunking": False}, None]
)
def test_a_bag_that_is_cut_off_is_read_as_far_as_it_goes(tmp_path, options):
    rows = plain_flight()
    path = write_bag(tmp_path / "bag", rows) if options is None else write_mcap(tmp_path / "bag.mcap", rows, **options)
    assert sound_steps(read_flight(path)) == 200
    path.write_bytes(path.read_bytes()[: round(0.8 * path.stat().st_size)])
    recording = read_flight(path)
    assert 80 < sound_steps(recording) < 200
    assert recording.problems == [f"{path.name} is cut off or damaged at its end, and was read as far as it goes."]


@pytest.mark.parametrize("share", [0.02, 0.4])
def test_reading_goes_on_after_damage(tmp_path, share):
    data = bytearray((path := write_mcap(tmp_path / "bag.mcap", plain_flight())).read_bytes())
    data[round(share * len(data)) : round(share * len(data)) + 5000] = b"\xff" * 5000
    path.write_bytes(data)
    recording = read_flight(path)
    assert 140 < sum(stretch.steps for stretch in recording.stretches) < 190
    assert recording.stretches[-1].commands[-1] == pytest.approx(wave([1.99], 4)[0], abs=1e-4)
    assert "bag.mcap is damaged. Reading went on at the next sound chunk." in recording.problems


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_random_damage_gives_a_recording_or_a_refusal(tmp_path, storage):
    rng, path = np.random.default_rng(0), write_bag(tmp_path / "bag", plain_flight()[:40], storage)
    data, outcomes = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(10):
        damaged = data.copy()
        damaged[rng.choice(np.flatnonzero(data), 4)] = rng.integers(0, 256, 4)
        path.write_bytes(damaged.tobytes())
        with suppress(UserError):
            outcomes += all(np.isfinite(stretch.commands).all() for stretch in read_flight(path).stretches)
    assert outcomes


def test_messages_still_in_sqlites_journal_are_read(tmp_path):
    path = write_bag(tmp_path / "bag", plain_flight()[:100])
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        numbers = dict(database.execute("SELECT name, id FROM topics"))
        rows = [(numbers[topic], time, data) for time, topic, _, data in plain_flight()[100:]]
        database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)", rows)
        database.commit()
        crashed = shutil.copytree(tmp_path / "bag", tmp_path / "crashed")
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    assert sound_steps(read_flight(crashed)) == 200
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(bag, "UNPACKED_LIMIT", 1000)
    with pytest.raises(UserError, match="unpacks to more than"):
        read_flight(write_bag(tmp_path / "bag", plain_flight(), mode="FILE"))


def test_by_default_a_sample_has_its_usual_latency_without_jitter_or_skew(tmp_path):
    def jitter(times):
        return np.resize([0.004, 0.001, 0.007], len(times))

    path = write_mcap(tmp_path / "skewed.mcap", flight(stamp=lambda times: times + 77, latency=jitter))
    assert sound_steps(read_flight(path), delay=0.004, atol=5e-4) == 199
    with pytest.raises(AssertionError):
        sound_steps(read_flight(path, stamps="arrival"), delay=0.004, atol=5e-4)
    with pytest.raises(UserError, match=r"commands\.thrust, commands\.body_rates has no stamps"):
        read_flight(path, stamps="header")

    recording = read_flight(write_mcap(tmp_path / "late.mcap", flight(latency=jitter)), stamps="header")
    assert sound_steps(recording) == 200
    assert recording.problems == [
        "Without header stamps, and so timed by arrival: commands.thrust, commands.body_rates."
    ]


STAMPS = {
    "unset": lambda times: 0 * times,
    "some unset": lambda times: np.where(np.arange(len(times)) % 7, 5 + times, 0),
    "stepping": lambda times: 100 + times - 0.3 * (times > 5.5),
    "simulated": lambda times: 5 + times / 2,
}


@pytest.mark.parametrize("clock", STAMPS)
def test_no_clock_in_the_headers_shifts_a_signal(tmp_path, clock):
    recording = read_flight(write_mcap(tmp_path / "bag.mcap", flight(1100, STAMPS[clock])))
    assert sound_steps(recording, atol=1e-3) >= 1098
    assert ["0.50 times" in problem for problem in recording.problems] == [True] * (clock == "simulated")


def test_a_drifting_clock_is_followed_and_a_stamp_far_from_its_arrival_is_not_believed():
    times, samples = 0.1 * np.arange(36_000), Samples(Entry(DRONE.signals[0], Source(), is_command=False))
    samples.add(times + np.random.default_rng(0).uniform(0.002, 0.006, len(times)), np.zeros((len(times), 3)))
    stamps = EPOCH + 1.00005 * times
    stamps[500], stamps[700] = stamps[499], stamps[700] - 3
    choose_times("auto", [samples], [stamps], Problems())
    np.testing.assert_allclose(np.delete(samples.times - times, [500, 700]), 0.004, atol=0.0012)
    assert samples.times[500] == samples.times[499]
    assert samples.times[700] < -FARTHEST


def test_odometry_imu_and_pose(tmp_path):
    turn, vector = from_angles(0.1, 0.2, 1.5), np.array([1.0, 2.0, 3.0])
    posts = {
        "/odom": message("nav_msgs/msg/Odometry", pose__pose__orientation=turn, twist__twist__linear=vector),
        "/imu": message("sensor_msgs/msg/Imu", linear_acceleration=2 * vector),
        "/pose": message("geometry_msgs/msg/PoseStamped", pose__position=3 * vector),
        "/cmd": message(ARRAY, data=np.ones(4)),
    }
    rows = serialised((0.01 * step, *post) for step in range(3) for post in posts.items())
    signals = {
        "position": {"topic": "/pose", "field": "pose.position"},
        "orientation": {"topic": "/odom", "field": "pose.pose.orientation"},
        "linear_velocity": {"topic": "/odom", "field": "twist.twist.linear", "frame": "body"},
        "acceleration": {"topic": "/imu", "field": "linear_acceleration"},
    }
    (stretch,) = read(write_mcap(tmp_path / "bag.mcap", rows), DRONE, signals, COMMANDS).stretches
    for name, expected in zip(signals, (3 * vector, turn, to_world(turn, vector), 2 * vector), strict=True):
        assert stretch.signals[name][1] == pytest.approx(expected, abs=1e-6)
    del signals["linear_velocity"]["frame"]
    with pytest.raises(UserError, match="add `frame: body`"):
        read(tmp_path / "bag.mcap", DRONE, signals, COMMANDS)


def test_joints_are_found_by_name_in_each_message(tmp_path):
    rng, names, posts = np.random.default_rng(0), np.array([*ARM.joint_names, "finger"]), []
    times = ARM.period * np.arange(20)
    for step, (time, row) in enumerate(zip(times, wave(times, 8), strict=True)):
        first, second = rng.permutation(8), rng.permutation(8)
        point = message("trajectory_msgs/msg/JointTrajectoryPoint", velocities=-row[second])
        posts += [
            (time, "/joints", message("sensor_msgs/msg/JointState", name=names[first], position=row[first])),
            (time, "/joints", message("sensor_msgs/msg/JointState", name=["wheel"], position=[9])),
            (
                time,
                "/cmd",
                message(
                    "trajectory_msgs/msg/JointTrajectory", joint_names=names[second], points=[point] * (1 + step // 19)
                ),
            ),
        ]
    posts.append((0.001, "/joints", message("sensor_msgs/msg/JointState", name=names[:2], position=[9, 9])))
    path, source = write_mcap(tmp_path / "bag.mcap", serialised(posts)), {"topic": "/joints", "field": "position"}
    commands = {"joint_rates": {"topic": "/cmd", "field": "points[0].velocities"}}
    recording = read(path, ARM, {"joint_positions": source, "gripper_opening": source | {"joints": "finger"}}, commands)
    (stretch,) = recording.stretches
    np.testing.assert_allclose(np.hstack(list(stretch.signals.values())), wave(times, 8), atol=1e-4)
    np.testing.assert_allclose(stretch.commands, -wave(times, 8) * ([1] * 7 + [0]), atol=1e-4)
    assert recording.problems == [
        "The map does not give gripper_rate, so it is taken as 0.",
        "Trajectories on /cmd have more points than the map reads.",
        "Messages with too few or too many numbers, left out: 1 in signals.joint_positions, at 0.00 s.",
    ]
    with pytest.raises(UserError, match=r"/joints has no joint thumb\. It has finger, panda_joint1"):
        read(path, ARM, {"gripper_opening": source | {"joints": "thumb"}}, commands)
    with pytest.raises(UserError, match="velocity gives 0 numbers, and it takes 7"):
        read(path, ARM, {"joint_velocities": source | {"field": "velocity"}}, commands)


IDL = "".join(
    f"{'=' * 80}\nIDL: maker/msg/{name}\nmodule maker {{ module msg {{ struct {name} {{ {fields} }}; }}; }};\n"
    for name, fields in (
        ("State", "float quaternion[4]; maker::msg::Motor motors[20];"),
        ("Motor", "uint8 mode; float q;"),
    )
)


@pytest.mark.parametrize("definitions", [{}, {"maker/msg/State": IDL}], ids=["msg", "idl"])
def test_a_makers_type_is_read_by_the_bags_definition(tmp_path, definitions):
    motors = [message("maker/msg/Motor", q=number) for number in range(20)]
    rows = serialised(
        (0.02 * step, "/low", message("maker/msg/State", quaternion=[4, 1, 2, 3], motors=motors)) for step in range(3)
    )
    signals = {"orientation": {"topic": "/low", "field": "quaternion", "order": "wxyz"}}
    commands = {"joint_targets": {"topic": "/low", "field": ["motors[3:12].q", "motors[:3].q"]}}
    (stretch,) = read(
        write_mcap(tmp_path / "bag.mcap", rows, definitions=definitions), DOG, signals, commands
    ).stretches
    assert stretch.signals["orientation"][0] == pytest.approx([1, 2, 3, 4])
    assert stretch.commands[0, :12] == pytest.approx(np.roll(np.arange(12), -3))


def test_a_bag_without_definitions_is_read_by_the_stock_ones(tmp_path):
    drive = message("ackermann_msgs/msg/AckermannDriveStamped", drive__steering_angle=0.25, drive__acceleration=2)
    own = message("maker/msg/Motor")
    posts = [("/drive", drive), ("/twist", message(TWIST, twist__linear=[3, 0, 0])), ("/own", own)]
    path = write_bag(tmp_path / "bag", serialised((0.05 * step, *post) for step in range(3) for post in posts))
    with closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE message_definitions")
    commands = {
        "acceleration": {"topic": "/drive", "field": "drive.acceleration"},
        "steering": {"topic": "/drive", "field": "drive.steering_angle"},
    }
    (stretch,) = read(path, RACER, {"speed": {"topic": "/twist", "field": "twist.linear.x"}}, commands).stretches
    assert (stretch.signals["speed"][0, 0], *stretch.commands[0]) == (3, 2, 0.25)
    with pytest.raises(UserError, match="does not define maker/msg/Motor"):
        read(path, RACER, {"speed": {"topic": "/own", "field": "q"}}, commands)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"topic": "/twists"}, "unknown topic '/twists'. Did you mean '/twist'? Valid: /cmd, /twist"),
        ({"field": "twist.spin"}, "unknown field 'spin'. Valid: angular, linear"),
        ({"field": "twist"}, "Add one of linear, angular"),
        ({"field": "header.frame_id"}, "ends at text"),
        ({"field": "twist[0]"}, "twist is no array"),
        ({"field": "twist.linear.x.y"}, "has no fields"),
        ({"field": "twist.linear.x"}, "gives 1 numbers, and it takes 3"),
        ({"joints": ["a", "b", "c"]}, "name no joints"),
        ({"topic": "", "field": [], "columns": ["a", "b", "c"]}, "a bag needs `topic` and `field`"),
    ],
)
def test_a_map_that_does_not_fit_the_bag_is_refused(tmp_path, source, words):
    path = write_mcap(tmp_path / "bag.mcap", plain_flight()[:8])
    with pytest.raises(UserError, match=r"bag\.mcap: .*map\.yaml") as refusal:
        read(path, DRONE, {"angular_velocity": SIGNALS["angular_velocity"] | source}, COMMANDS)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("kind", "text"), [("a/msg/B: pass\nclass C", "float64 x"), ("a/msg/B", "c/Absent x"), ("a/msg/B", "?")]
)
def test_an_unusable_definition_is_refused(tmp_path, kind, text):
    path = write_mcap(tmp_path / "bag.mcap", [(1, "/twist", kind, b"\0\1\0\0")], definitions={kind: text})
    with pytest.raises(UserError, match="is unusable"):
        read_flight(path)


@pytest.mark.public_data
@pytest.mark.parametrize("name", ["talker_mcap", "talker_sqlite3"])
def test_the_bags_of_rosbag2_itself_are_read(public_data, tmp_path, name):
    folder = tmp_path / "bag"
    folder.symlink_to(public_data / "rosbag2" / name)
    level = {"topic": "/rosout", "field": "level"}
    with pytest.raises(UserError, match="Valid: /parameter_events, /rosout, /topic"):
        read(folder, RACER, {"speed": level | {"topic": "/odom"}}, {"acceleration": level, "steering": level})
    source = bag.Bag(folder)
    assert (len(list(source.messages({"/topic", "/rosout"}, lambda share: None))), source.notes) == (20, [])


def test_the_samples_are_let_go_without_waiting_for_the_garbage_collector(tmp_path):
    """Or a long bag would be in memory twice: as it was read, and on the grid."""
    path = write_mcap(tmp_path / "bag.mcap", plain_flight())
    gc.disable()
    try:
        before = sum(type(each) is Samples for each in gc.get_objects())
        read(path, DRONE, SIGNALS, COMMANDS)
        assert sum(type(each) is Samples for each in gc.get_objects()) == before
    finally:
        gc.enable()
