"""Data sets and logs for tests: our own, and those of another program, written here from the format's description."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from handrail.data_sets.episode import Episode, Layout
from handrail.data_sets.writer import Writer
from handrail.formats.signals import Signal
from handrail.real.logs.recorder import Recorder
from handrail.robots.robot_file import load_robot

DRONE, ARM = load_robot("crazyflie"), load_robot("panda")
GOALS = (Signal("goal_position", (3,), "m", "world"),)
LAYOUT = Layout.of(DRONE, GOALS, "drone-hover")


def episode(frames, failed=False, instruction="Hover"):
    rng, at = np.random.default_rng(frames), np.arange(frames)

    def numbers(*shape):
        return rng.normal(size=shape).astype(np.float32)

    outcomes = {"reward": numbers(frames), "cost": numbers(frames), "success": at % 2 == 1}
    return Episode(
        signals={signal.name: numbers(frames + 1, signal.size) for signal in (*DRONE.signals, *GOALS)},
        commands=numbers(frames, 4),
        previous=numbers(4),
        outcomes=outcomes | {"failed": failed & (at == frames - 1)},
        manual=at == 1,
        corrected=at == 2,
        success=not failed,
        instruction=instruction,
    )


def ours(folder, *batches, layout=LAYOUT):
    with Writer(folder) as writer:
        writer.describe(layout, {}, {})
        for batch in batches:
            writer.add(batch)
    return folder


def theirs(folder, version, features, fps, lengths=(3, 4)):
    """`features` has the names and the values (frames, size) of each. A camera is listed, and its video is absent."""
    (folder / "meta").mkdir(parents=True)
    described = {"observation.images.wrist": {"dtype": "video", "shape": [48, 64, 3], "names": ["h", "w", "c"]}}
    columns = {
        "episode_index": np.repeat(range(len(lengths)), lengths),
        "frame_index": np.concatenate([np.arange(length) for length in lengths]),
    }
    for key, (names, values) in features.items():
        described[key] = {"dtype": values.dtype.name, "shape": [values.shape[1]], "names": names}
        columns[key] = values.tolist() if values.shape[1] > 1 else values[:, 0]
    info = {"codebase_version": version, "robot_type": "theirs", "fps": fps, "total_episodes": len(lengths)}
    (folder / "meta/info.json").write_text(json.dumps(info | {"features": described}, indent=2))
    entries = [{"episode_index": at, "tasks": ["Pick it up"], "length": length} for at, length in enumerate(lengths)]
    table, files = pa.table(columns), {}
    if version == "v2.1":
        (folder / "meta/episodes.jsonl").write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
        for at, length in enumerate(lengths):
            files[f"data/chunk-000/episode_{at:06d}.parquet"] = table.slice(sum(lengths[:at]), length)
    else:
        files["meta/episodes/chunk-000/file-000.parquet"] = pa.Table.from_pylist(entries)
        files["data/chunk-000/file-000.parquet"] = table
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(content, folder / name)
    return folder


def log(path, setup, pairs):
    """None in place of an event and its output is a record that gets dropped."""
    recorder = Recorder(path, setup)
    for pair in pairs:
        recorder.record(*(pair or (None, None)))
    recorder.close(60)
    return path


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
