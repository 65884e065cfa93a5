"""Writing LeRobot's format, and reading it: our own, another program's, and damaged."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import helpers
import numpy as np
import pyarrow.parquet as pq
import pytest
from made_up import ARM, DRONE, GOALS, LAYOUT, edit, episode, ours, theirs

from handrail.cli.inspect_data import inspect_data
from handrail.data_sets import reader, writer
from handrail.data_sets.from_log import read_log
from handrail.data_sets.loading import load
from handrail.formats.errors import UserError

STORED = Path(__file__).parents[1] / "stored"
EPISODES = [episode(5), episode(1, failed=True, instruction="Schwebe über dem Tisch"), episode(7)]
JOINTS, ENCODERS = ARM.joint_names, ["joint_positions", "joint_velocities"]


@pytest.fixture
def own(tmp_path):
    return ours(tmp_path / "own", EPISODES[:2], EPISODES[2:])


def arm_features(scale=1.0):
    """The joints are in reverse, with each one's position and velocity side by side."""
    positions, velocities = ARM.per_joint("default") + np.arange(7)[:, None] / 100, np.arange(49.0).reshape(7, 7) / 100
    state = np.stack([scale * positions, velocities], -1)[:, ::-1].reshape(7, 14)
    names = [f"{joint}.{part}" for joint in JOINTS[::-1] for part in ("pos", "vel")]
    features = {
        "observation.state": ({"motors": names}, state),
        "observation.goal_position": (None, np.ones((7, 3))),
        "action": (["gripper_rate", *(f"{joint}.vel" for joint in JOINTS)], np.c_[np.ones(7), -velocities]),
        "next.reward": (None, np.ones((7, 1))),
        "next.success": (None, np.arange(7)[:, None] == 2),
    }
    return features, positions, velocities


def refusal(path, robot=DRONE, needed=()):
    with pytest.raises(UserError) as caught:
        load(path, robot, GOALS, needed)
    return str(caught.value)


def test_episodes_come_back_bit_for_bit(own):
    layout, episodes, problems = load(own, DRONE, GOALS, ["position"])
    assert (layout, problems) == (LAYOUT, [])
    np.testing.assert_equal(list(map(asdict, episodes)), list(map(asdict, EPISODES)))


def test_the_files_are_laid_out_as_lerobot_reads_them(own):
    info, statistics = (json.loads((own / "meta" / name).read_text("ascii")) for name in ("info.json", "stats.json"))
    counts = [info[f"total_{name}"] for name in ("episodes", "frames", "tasks")]
    assert (info["codebase_version"], repr(info["fps"]), counts) == ("v3.0", "100", [3, 13, 2])
    assert info["features"]["action"]["names"] == ["thrust", "body_rates.x", "body_rates.y", "body_rates.z"]

    entries = pq.read_table(own / "meta/episodes").to_pydict()
    assert (entries["dataset_from_index"], entries["dataset_to_index"]) == ([0, 5, 6], [5, 6, 13])
    last = info["data_path"].format(chunk_index=0, file_index=entries["data/file_index"][2])
    assert pq.read_table(own / last)["index"].to_pylist() == list(range(6, 13))
    frames = pq.read_table(own / "data")
    for key, feature in info["features"].items():
        values = np.array(frames[key].to_pylist(), float)
        assert list(values.shape[1:]) == ([] if feature["shape"] == [1] else feature["shape"]), key
        for name in ("min", "max", "mean", "std"):
            np.testing.assert_allclose(statistics[key][name], getattr(values, name)(0), atol=1e-9)
    assert set(frames.column_names) == set(info["features"])
    assert [np.flatnonzero(frames[key]).tolist() for key in ("next.done", "next.truncated")] == [[4, 5, 12], [4, 12]]
    np.testing.assert_allclose(frames["timestamp"][-2:], [0.05, 0.06])

    tasks = pq.read_table(own / "meta/tasks.parquet")
    (index,) = tasks.schema.pandas_metadata["index_columns"]
    assert tasks[index][frames["task_index"][5].as_py()].as_py() == "Schwebe über dem Tisch"


def test_large_batches_are_split_into_files_and_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "FILE_SIZE", 100)
    monkeypatch.setattr(writer, "FILES_PER_CHUNK", 2)
    folder = ours(tmp_path / "data", EPISODES)
    assert (folder / "data/chunk-001/file-000.parquet").exists()
    assert [len(each) for each in load(folder, DRONE, GOALS, []).episodes] == [5, 1, 7]


@pytest.mark.parametrize("writes", range(7, 12))
def test_whenever_a_recording_ends_its_finished_episodes_are_kept(tmp_path, monkeypatch, writes):
    """The first batch takes seven writes, and the second five."""
    left, write = iter(range(writes)), writer.write_atomically
    monkeypatch.setattr(writer, "write_atomically", lambda *arguments: (next(left), write(*arguments)))
    with pytest.raises(StopIteration):
        ours(tmp_path / "data", EPISODES[:2], EPISODES[2:])
    episodes = load(tmp_path / "data", DRONE, GOALS, []).episodes
    np.testing.assert_equal(list(map(asdict, episodes)), list(map(asdict, EPISODES[: 2 + (writes >= 10)])))


def test_a_folder_that_is_in_use_is_refused_and_an_unused_one_is_left_as_it_was(own, tmp_path):
    (tmp_path / "empty").mkdir()
    with writer.Writer(tmp_path / "empty"), writer.Writer(tmp_path / "new"):
        for path in (own, own / "meta/info.json", tmp_path / "empty", tmp_path / "new"):
            with pytest.raises(UserError, match="already exists"):
                writer.Writer(path)
    assert ([*(tmp_path / "empty").iterdir()], (tmp_path / "new").exists()) == ([], False)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_another_programs_joints_are_found_by_name(tmp_path, version):
    features, positions, velocities = arm_features()
    folder = theirs(tmp_path, version, features, round(1 / ARM.period))
    layout, (first, second), problems = load(folder, ARM, GOALS, [*ENCODERS, "goal_position"])
    assert ([signal.name for signal in layout.signals], layout.task, problems) == (ENCODERS, "", [])
    np.testing.assert_allclose(second.signals["joint_positions"], positions[[3, 4, 5, 6, 6]], atol=1e-6)
    np.testing.assert_allclose(second.signals["joint_velocities"][:-1], velocities[3:], atol=1e-6)
    np.testing.assert_allclose(second.commands, np.c_[-velocities[3:], np.ones(4)], atol=1e-6)
    np.testing.assert_equal(first.outcomes, {"success": [False, False, True]})
    assert first.instruction == "Pick it up"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation.state": arm_features(57.3)[0]["observation.state"]}, "Convert degrees"),
        ({"observation.state": (None, np.ones((7, 14)))}, "observation.state (no names)"),
        ({"observation.state": (list(JOINTS), np.ones((7, 7)))}, "lacks joint_positions"),
        ({"action": ([f"{joint}.pos" for joint in JOINTS], np.ones((7, 7)))}, "its action lacks joint_rates"),
        ({"observation.leader": ([f"{JOINTS[0]}.pos"], np.ones((7, 1)))}, "could be observation.leader[0] or"),
        ({"observation.goal_position": (["x", "y", "yaw"], np.ones((7, 3)))}, "lacks goal_position.z"),
    ],
)
def test_columns_that_leave_a_doubt_are_refused(tmp_path, changes, message):
    folder = theirs(tmp_path, "v3.0", arm_features()[0] | changes, round(1 / ARM.period))
    assert message in refusal(folder, ARM, [*ENCODERS, "goal_position"])


def test_another_robot_or_rate_is_refused(own, tmp_path):
    assert "the robot 'crazyflie', not 'iris'" in refusal(own, helpers.robot("iris"))
    assert "every 0.01 s, not every 0.02 s" in refusal(own, helpers.robot(period=0.02))
    assert "not motor_speeds" in refusal(own, helpers.robot(control="motor_speeds"))
    assert "30 frames a second" in refusal(theirs(tmp_path / "theirs", "v2.1", arm_features()[0], 30), ARM)
    assert "not a LeRobot data set" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("info", {"codebase_version": "v1.6"}, "Valid: v2.1, v3.0"),
        ("info", {"fps": "100"}, "fps must be"),
        ("info", {"features": {"action": {"dtype": "float32", "shape": 4}}}, "'action' needs a dtype, and a shape"),
        ("info", {"features": {"action": {"dtype": "float32", "shape": [5]}}}, "does not have 5 numbers"),
        ("info", {"features": {"effort": {"dtype": "float32", "shape": [5]}}}, "lacks the columns effort"),
        ("handrail", {"format": 2}, "Upgrade Handrail"),
    ],
)
def test_a_description_that_is_wrong_is_named(own, name, changes, message):
    edit(own / f"meta/{name}.json", **changes)
    assert message in refusal(own)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "file-000.parquet cannot be read"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda path: shutil.copy(path, path.with_name("file-000 copy.parquet")), "repeat some"),
        (lambda path: pq.write_table(pq.read_table(path).take([0, 1, 3, 4]), path), "lack frames"),
    ],
)
def test_damage_costs_only_the_episodes_that_it_touches(own, damage, message):
    damage(own / "data/chunk-000/file-000.parquet")
    _, episodes, problems = load(own, DRONE, GOALS, [])
    assert ([len(each) for each in episodes], message in " ".join(problems)) == ([7], True)
    assert "left out: 0, 1." in problems[-1]


def test_a_data_set_past_the_limit_is_refused(own, monkeypatch):
    monkeypatch.setattr(reader, "MOST_NUMBERS", 300)
    assert "limit of 300" in refusal(own)


def test_inspect_says_what_it_holds_and_what_is_wrong(own, tmp_path, capsys):
    found = json.loads(json.dumps(inspect_data(own).data))
    assert [found[key] for key in ("episodes", "frames", "successes", "problems")] == [3, 13, 2, []]
    assert found["handrail"]["commands"][0] == {"name": "thrust", "shape": [1], "unit": "m/s^2", "frame": "body"}
    holed = theirs(tmp_path / "theirs", "v2.1", {"action": (None, np.full((7, 2), np.nan))}, 30)
    (holed / "data/chunk-000/episode_000001.parquet").unlink()
    assert inspect_data(holed).data["episodes"] == 1
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("observation.images.wrist", "left out: 1.", "not finite in 3 frames"))


def test_inspect_fails_if_no_episode_can_be_read(own, handrail):
    assert handrail.json("inspect", own)["episodes"] == 3
    shutil.rmtree(own / "data")
    assert handrail.json("inspect", own, status=1)["episodes"] == 0


def test_a_format_may_be_written_as_a_whole_float(own):
    path = own / "meta" / "handrail.json"
    stored = json.loads(path.read_text())
    for known in (1.0, "1.0"):
        path.write_text(json.dumps(stored | {"format": known}))
        assert inspect_data(own).data["episodes"] == 3
    for strange in (1.5, 2.0, 10, True):
        path.write_text(json.dumps(stored | {"format": strange}))
        assert f"format {strange} is unknown" in refusal(own)


def test_the_stored_data_set_still_opens_and_holds_its_log(tmp_path):
    """It is never edited: a new format adds a folder beside it."""
    folder = shutil.copytree(STORED / "data-set-1", tmp_path / "data")
    edit(folder / "meta/handrail.json", from_a_later_release=True)
    layout, episodes, problems = load(folder, DRONE, GOALS, ["position", "goal_position"])
    assert (layout, problems, [len(each) for each in episodes]) == (LAYOUT, [], [21, 5])
    assert set(episodes[0].outcomes) == {"reward", "cost", "success", "failed"}
    for stored, logged in zip(episodes, read_log(STORED / "log-1/flight.mcap").recording.episodes, strict=True):
        np.testing.assert_equal(asdict(replace(stored, outcomes={}, success=None, instruction="")), asdict(logged))
