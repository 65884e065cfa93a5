"""Reading an hour at 500 Hz, as CSV, as a bag and as our own log: peak memory and CPU time.

The robot is a Go2 with a period of 2 ms, whose rows are the widest. Each file repeats a short simulated walk without
a gap, so it is one stretch. It needs about 3 GB in the temporary folder. `long_logs.py SECONDS` reads less.
"""

import io
import json
import pickle
import re
import subprocess
import sys
import tempfile
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
import zstandard
from harness import Benchmark, megabytes
from mcap import records
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from handrail.real.events import SECOND
from handrail.real.logs import codec, layout, pipe, ros_types, scan
from handrail.real.logs.container import MESSAGE, serialised
from handrail.real.logs.views import Legend
from handrail.real.logs.writer import Writer
from handrail.real.recordings.loading import read_recording
from handrail.robots.robot_file import load_robot, robot_file_text

HOUR, PERIOD, SHORT = 3600, 0.002, 1.0
EPOCH = 1_800_000_000 * SECOND
COUNTED = re.compile(rb'"(index|number|now|stamp|wall)":(\d+)')
"""The numbers in a log's records that go on rising from one repetition to the next."""
MESSAGE_RECORD = np.dtype(
    [("opcode", "u1"), ("length", "<u8"), ("channel", "<u2"), ("sequence", "<u4"), ("times", "<u8", 2)]
)


def short_log(path, task="quadruped-walk", robot="go2", seconds=SHORT):
    """The classical controller behind the guard, with an accelerometer, a position and a voltage besides."""
    from handrail.evaluation.rig import Rig
    from handrail.evaluation.subject import Subject
    from handrail.real.events import Measured

    robot = replace(load_robot(robot), period=PERIOD)
    rig, taken = Rig(Subject("base", None, task, robot), seed=0), []
    extras = {"acceleration": np.array([[0, 0, 9.81]]), "voltage": np.array([[28.0]])}
    rig.alter(
        Measured,
        lambda event: event._replace(signals=extras | {"position": rig.truth["position"].copy()} | event.signals),
    )
    rig.run(0.1)
    rig.listeners.append(lambda *record: taken.append(record))
    rig.run(seconds)
    legend = Legend((*robot.signals, *robot.optional_signals, *rig.setup.goals), robot.commands, robot.frame)
    opening = pipe.Opening({"driver": "sim", "setup": codec.setup_as_data(rig.setup)}, legend, None)
    with path.open("wb") as file, tempfile.TemporaryFile() as scratch:
        writer = Writer(file.fileno(), scratch.fileno(), opening, EPOCH, lambda *progress: None)
        for index, record in enumerate(taken):
            writer.take(index, EPOCH + index, pickle.dumps(record))
            if writer.due:
                writer.commit()
        writer.take(len(taken), EPOCH + len(taken), b"")
        writer.finish()
    return path


def write_log(short, path, seconds):
    """With the topics for viewers, which a reader must pass over. Only the records' own times and numbers rise."""
    recording = read_recording(short)
    steps, nanoseconds = recording.stretches[0].steps, round(recording.stretches[0].steps * PERIOD * SECOND)
    with short.open("rb") as file:
        header, head, *items = scan.scan(file)
    chunks = [item.items for item in items if isinstance(item, scan.Messages)]
    count = sum(channel == layout.EVENTS_CHANNEL for chunk in chunks for channel, _, _ in chunk)
    strides, templates = {b"index": count, b"number": steps}, []
    for chunk in chunks:
        template, found = bytearray(), []
        for channel, stamp, data in chunk:
            if channel == layout.EVENTS_CHANNEL:
                found += COUNTED.findall(text := ros_types.read_string(data))
                data = ros_types.string(COUNTED.sub(rb'"\1":' + b"@" * 19, text).decode()).data
            whole = MESSAGE.pack(Opcode.MESSAGE, MESSAGE.size - 9 + len(data), channel, 0, stamp, stamp) + data
            template += whole.replace(b"%", b"%%").replace(b"@" * 19, b"%19d")
        firsts = np.array([int(number) for _, number in found])
        templates.append((bytes(template), firsts, np.array([strides.get(key, nanoseconds) for key, _ in found])))
    repeats = round(seconds / (steps * PERIOD))
    with path.open("wb") as file:
        file.write(MCAP0_MAGIC + serialised(header, head))
        for repeat in range(repeats):
            for template, firsts, stride in templates:
                file.write(_chunk(template % tuple((firsts + repeat * stride).tolist())))
        tail = records.Metadata(layout.TAIL, {"records": str(repeats * count), "ending": "closed"})
        file.write(serialised(tail, records.DataEnd(0), records.Footer(0, 0, 0)) + MCAP0_MAGIC)


def write_csv(short, path, seconds):
    """Returns its column map."""
    signals, commands = _parts(short)
    plan = {"format": 1, "time": {"column": "t", "unit": "ms"}, "signals": {}, "commands": {}}
    for section, parts in (("signals", signals), ("commands", commands)):
        plan[section] = {name: [f"{name}_{n}" for n in range(part.shape[1])] for name, part in parts.items()}
    text = io.StringIO()
    np.savetxt(text, table := np.hstack([*signals.values(), *commands.values()]), "%.6f", ",")
    template = "".join(f"%d,{line}\n" for line in text.getvalue().splitlines())
    with path.open("w") as file:
        print(
            "t",
            *(name for key in ("signals", "commands") for part in plan[key].values() for name in part),
            sep=",",
            file=file,
        )
        for first in range(0, round(seconds / PERIOD), len(table)):
            file.write(template % tuple(round(1000 * PERIOD) * row for row in range(first, first + len(table))))
    return plan


def write_bag(short, path, seconds):
    """One MCAP file with JointState, Imu and Float64MultiArray, each at 500 Hz. Returns its column map."""
    from rosbags.typesys import Stores, get_typestore

    store, (signals, commands) = get_typestore(Stores.ROS2_JAZZY), _parts(short)
    names, steps = list(read_recording(short).robot.joint_names), len(signals["orientation"])

    def make(kind, *values):
        return store.types[kind.replace("/", "/msg/")](*values)

    def messages(row, targets):
        header, unknown = make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), "base"), np.zeros(9)
        turn = make("geometry_msgs/Quaternion", *row["orientation"])
        rates, force = (make("geometry_msgs/Vector3", *row[name]) for name in ("angular_velocity", "acceleration"))
        joints = row["joint_positions"], row["joint_velocities"], np.zeros(len(names))
        return {
            "/joint_states": make("sensor_msgs/JointState", header, names, *joints),
            "/imu": make("sensor_msgs/Imu", header, turn, unknown, rates, unknown, force, unknown),
            "/commands": make("std_msgs/Float64MultiArray", make("std_msgs/MultiArrayLayout", [], 0), targets),
        }

    rows = [
        messages({name: part[step] for name, part in signals.items()}, commands["joint_targets"][step])
        for step in range(steps)
    ]
    described, columns = [], []
    for number, (topic, first) in enumerate(rows[0].items(), 1):
        kind = first.__msgtype__
        described.append(
            records.Schema(number, store.generate_msgdef(kind, ros_version=2)[0].encode(), "ros2msg", kind)
        )
        described.append(records.Channel(number, topic, "cdr", {}, number))
        data = np.array([np.frombuffer(store.serialize_cdr(row[topic], kind), np.uint8) for row in rows])
        heads = np.zeros(steps, MESSAGE_RECORD)
        heads["opcode"], heads["length"], heads["channel"] = Opcode.MESSAGE, MESSAGE.size - 9 + data.shape[1], number
        columns.append((heads, data, hasattr(first, "header")))
    with path.open("wb") as file:
        file.write(MCAP0_MAGIC + serialised(records.Header("ros2", "long_logs"), *described))
        for first in range(0, round(seconds / PERIOD), steps):
            times = EPOCH + round(PERIOD * SECOND) * np.arange(first, first + steps)
            for heads, data, has_header in columns:
                heads["times"] = times[:, None]
                if has_header:
                    data[:, 4:12] = np.column_stack(np.divmod(times, SECOND)).astype("<u4").view(np.uint8)
            blocks = [block for heads, data, _ in columns for block in (heads.view(np.uint8).reshape(steps, -1), data)]
            file.write(_chunk(np.hstack(blocks).tobytes()))
        file.write(serialised(records.DataEnd(0), records.Footer(0, 0, 0)) + MCAP0_MAGIC)
    places = {
        "joint_positions": ("/joint_states", "position"),
        "joint_velocities": ("/joint_states", "velocity"),
        "joint_torques": ("/joint_states", "effort"),
        "orientation": ("/imu", "orientation"),
        "angular_velocity": ("/imu", "angular_velocity"),
        "acceleration": ("/imu", "linear_acceleration"),
    }
    return {
        "format": 1,
        "signals": {name: {"topic": topic, "field": field} for name, (topic, field) in places.items()},
        "commands": {"joint_targets": {"topic": "/commands", "field": "data"}},
    }


WRITERS = {"CSV": write_csv, "bag": write_bag, "log": write_log}


def write(kind, folder, seconds=HOUR):
    """The long file of a kind in `WRITERS`, its robot file, and its column map or None."""
    short, path, robot, plan = (
        Path(folder, name) for name in ("short.mcap", f"long-{kind}", "robot.yaml", f"{kind}.yaml")
    )
    robot.write_text(robot_file_text(read_recording(short if short.exists() else short_log(short)).robot))
    if content := WRITERS[kind](short, path, seconds):
        plan.write_text(yaml.safe_dump(content))
    return path, robot, plan if content else None


def _parts(short):
    """The short recording's signals, and the first part of its command, as float64."""
    recording = read_recording(short)
    (stretch,), first = recording.stretches, recording.robot.commands[0]
    signals = {name: values.astype(float) for name, values in stretch.signals.items()}
    return signals, {first.name: stretch.commands[:, : first.size].astype(float)}


def _chunk(data):
    return serialised(records.Chunk("zstd", zstandard.compress(data, 1), EPOCH, EPOCH, zlib.crc32(data), len(data)))


def _read(path, robot, plan=None):
    """In a process of its own. Unlike `getrusage`, Linux's own count of the peak does not inherit the parent's."""
    recording = read_recording(Path(path), load_robot(robot), plan and Path(plan))
    arrays = [array for stretch in recording.stretches for array in (stretch.commands, *stretch.signals.values())]
    found = {
        "peak": megabytes("self", "VmHWM") / 1000,
        "kept": sum(array.nbytes for array in arrays) / 1e9,
        "cpu_seconds": time.process_time(),
        "seconds": PERIOD * sum(stretch.steps for stretch in recording.stretches),
    }
    print(json.dumps(found))


def measure(kind, seconds):
    with tempfile.TemporaryDirectory() as folder:
        files = [str(file) for file in write(kind, folder, seconds) if file]
        done = subprocess.run([sys.executable, __file__, "--read", *files], stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout) | {"size": Path(files[0]).stat().st_size / 1e9}


def rows(benchmark, seconds=HOUR):
    for kind in WRITERS:
        found = benchmark.part(f"reading {seconds} s of {kind}", measure, kind, seconds)
        benchmark.row(f"{kind} of {found['size']:.2f} GB at 500 Hz: s read", found["seconds"], least=HOUR - 1)
        benchmark.row(f"  peak memory, GB (the recording is {found['kept']:.2f})", found["peak"], most=1)
        benchmark.row("  CPU s", found["cpu_seconds"])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--read"]:
        _read(*sys.argv[2:])
    else:
        bench = Benchmark("long_logs")
        rows(bench, *map(int, sys.argv[1:]))
        bench.finish()
