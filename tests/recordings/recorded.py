"""Files as other programs write them, of a motion that is known at every instant."""

import numpy as np
import yaml
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from handrail.real.recordings.loading import read_recording
from handrail.robots.robot_file import load_robot

EPOCH = 1_800_000_000
DRONE, ARM, RACER, DOG = map(load_robot, ("crazyflie", "panda", "f1tenth", "go2"))
STORE = get_typestore(Stores.ROS2_JAZZY)
for kind, text in {
    "ackermann_msgs/msg/AckermannDrive": "float32 steering_angle\nfloat32 steering_angle_velocity\nfloat32 speed\n"
    "float32 acceleration\nfloat32 jerk",
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
    "maker/msg/Motor": "uint8 mode\nfloat32 q",
    "maker/msg/State": "float32[4] quaternion\nMotor[20] motors",
}.items():
    STORE.register(get_types_from_msg(text, kind))


def wave(times, size):
    """(rows, size), each column at a phase of its own. A shift of 1 ms changes it by up to 0.004."""
    return np.sin(4 * np.asarray(times)[:, None] + np.arange(size))


def times_of(recording, stretch):
    return stretch.start + recording.robot.period * np.arange(stretch.steps)


def read(path, robot, signals, commands, **top):
    plan = path.with_name("map.yaml")
    plan.write_text(yaml.safe_dump({"format": 1, "time": "t", "signals": signals, "commands": commands} | top))
    return read_recording(path, robot, plan)


def csv_text(**columns):
    """A NaN is an empty cell."""
    rows = (
        ",".join("" if np.isnan(cell) else f"{cell:.7f}" for cell in row) for row in zip(*columns.values(), strict=True)
    )
    return "\n".join([",".join(columns), *rows, ""])


def message(kind, **values):
    """A message of zeros but for `values`. Two underscores lead into a part, and a list fills a vector."""
    content = {}
    for name, (node, detail) in STORE.fielddefs[kind][1]:
        inner = {key.partition("__")[2]: value for key, value in values.items() if key.startswith(f"{name}__")}
        if node.name == "NAME":
            parts = dict(zip("xyzw", values.get(name, ()), strict=False))
            content[name] = message(detail, **inner, **parts)
        elif node.name == "BASE":
            content[name] = values.get(name, "" if detail[0] == "string" else 0)
        elif detail[0][0].name == "NAME" or detail[0][1][0] == "string":
            content[name] = list(values.get(name, ()))
        else:
            content[name] = np.array(values.get(name, [0] * detail[1]), detail[0][1][0])
    return STORE.types[kind](**content)


def stamped(kind, time, **values):
    sec, nanosec = divmod(round(time * 1e9), 10**9)
    return message(kind, header__stamp__sec=sec, header__stamp__nanosec=nanosec, **values)


def serialised(posts):
    """Each (s after `EPOCH`, topic, message) as (ns, topic, type, bytes), in the order of arrival."""
    return [
        (EPOCH * 10**9 + round(time * 1e9), topic, each.__msgtype__, bytes(STORE.serialize_cdr(each, each.__msgtype__)))
        for time, topic, each in sorted(posts, key=lambda post: post[0])
    ]


def write_mcap(path, rows, compression="NONE", definitions=None, **options):
    with path.open("wb") as file:
        writer, channels = McapWriter(file, chunk_size=4096, compression=CompressionType[compression], **options), {}
        writer.start("ros2", "libmcap 1.4.0")
        for time, topic, kind, data in rows:
            if topic not in channels:
                text = (definitions or {}).get(kind) or STORE.generate_msgdef(kind, ros_version=2)[0]
                channels[topic] = writer.register_channel(
                    topic, "cdr", writer.register_schema(kind, "ros2msg", text.encode())
                )
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    return path
