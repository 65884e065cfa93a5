"""Recording and reading logs, with made-up events: the file, the writer's process, and all that can befall them."""

import errno
import hashlib
import io
import json
import os
import pickle
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import time
import tracemalloc
import typing
import zlib
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from mcap import records
from mcap.reader import make_reader
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal
from handrail.real import events
from handrail.real.events import Answer, Decision, Event, Measured, Output, Reply, Request, Setup, Tick
from handrail.real.logs import codec, layout, pipe, recorder, ros_types, scan, writer
from handrail.real.logs.container import Container
from handrail.real.logs.layout import Ending
from handrail.real.logs.reader import Log
from handrail.real.logs.recorder import Recorder
from handrail.real.logs.views import Legend
from handrail.robots.robot_file import load_robot
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase
from handrail.zoo import locate

SETUP = Setup(load_robot("iris"), (Signal("goal_position", (3,), "m", "world"), Signal("goal_five", (5,))), shadow=True)
STORED = Path(__file__).parent / "stored" / "log-1" / "flight.mcap"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")


def made_up(number):
    """Record `number` of a flight that never was. Its `now` is its number."""
    rng = np.random.default_rng(number)
    if number % 3 == 0:
        signals = {s.name: rng.normal(size=(1, s.size)) for s in (*SETUP.robot.signals, *SETUP.goals)}
        return Measured(number, signals, "/state", 2**62 + number, 2**61 + 1), Output()
    if number % 3 == 1:
        return (
            (Request(number, "arm"), Output(reply=Reply(False, "5 m/s²"))) if number == 1 else (Tick(number), Output())
        )
    proposed, sent = rng.normal(size=(2, 1, 4)).astype(np.float32)
    decision = Decision(sent, Rung.HOLD, "command_stale", {"fence": rng.normal(), "3 d": np.inf}, Phase.PAUSED)
    return Answer(number, number // 3, proposed, 7, proposed), Output(decision=decision)


def feed(log, numbers):
    for number in numbers:
        log.record(*made_up(number))


def exact(value):
    """A form in which `==` compares every bit."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return [(key, exact(item)) for key, item in value.items()]
    if isinstance(value, tuple):
        return type(value), [exact(item) for item in value]
    return repr(float(value)) if isinstance(value, float) else (type(value), value)


def read(path):
    """The log and the numbers of its records, each checked to be the one that was recorded."""
    log, numbers = Log(path), []
    for record in log.records():
        assert exact((record.event, record.output)) == exact(made_up(record.number))
        numbers.append(record.number)
    return log, numbers


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def on_disk(path):
    with suppress(UserError):
        return sum(1 for _ in Log(path).records())


def alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def write_here(path, count, policy=None, chunk=10):
    """A log from the writer's code in this process, with a chunk for every `chunk` records."""
    legend = Legend((*SETUP.robot.signals, *SETUP.goals), SETUP.robot.commands, "map")
    opening = pipe.Opening({"driver": "test", "setup": codec.setup_as_data(SETUP)}, legend, policy)
    with path.open("wb") as file, tempfile.TemporaryFile() as scratch:
        made = writer.Writer(file.fileno(), scratch.fileno(), opening, 10**18, lambda *_: None)
        for number in range(count + 1):
            frame = pipe.frame(number, 10**18 + number, made_up(number) if number < count else None)
            made.take(*next(pipe.take_frames(bytearray(frame))))
            if (number + 1) % chunk == 0:
                made.commit()
        made.finish()
    return path


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    log = Recorder(tmp_path_factory.mktemp("logs") / "new" / "a.mcap", SETUP, driver="px4", policy="zoo:drone-hover")
    feed(log, range(300))
    log.close(60)
    assert (log.dropped, log.problem) == (0, None)
    return log.path


def values_of(kind):
    """Any value of a type in `events.py`."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is typing.Any:
        dtypes = st.sampled_from(["<f4", "<f8", ">f8", "<f2", "<i8", "u1", "?"])
        return arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0, max_side=4))
    if kind is str:
        return st.text(st.characters(exclude_categories=["Cs"]) | st.just("\udc80"), max_size=8)
    if origin is dict:
        return st.dictionaries(values_of(str), values_of(parts[1]), max_size=3)
    if origin is tuple:
        return st.lists(values_of(parts[0])).map(tuple) if parts[-1] is ... else st.tuples(*map(values_of, parts))
    if origin:
        return st.one_of(*map(values_of, parts))
    if hasattr(kind, "_fields"):
        return st.builds(kind, *map(values_of, typing.get_type_hints(kind).values()))
    return st.from_type(kind)


def test_any_record_survives_to_the_bit(tmp_path):
    log, offered = Recorder(tmp_path / "a.mcap", SETUP), []

    @given(st.lists(st.tuples(values_of(Event), values_of(Output)), min_size=2, max_size=2))
    def offer(pairs):
        for pair in pairs:
            log.record(*pair)
            offered.append(pair)

    offer()
    log.close(60)
    assert {type(event) for event, _ in offered} == set(typing.get_args(events.Event))
    assert [exact((record.event, record.output)) for record in Log(log.path).records()] == list(map(exact, offered))


def test_the_log_holds_its_setup_and_policy(recorded):
    log, numbers = read(recorded)
    assert (numbers, log.problems, log.ending) == (list(range(300)), [], Ending.CLOSED)
    assert (log.setup, log.driver, log.format) == (SETUP, "px4", 1)
    assert log.policy_content == locate("zoo:drone-hover").read_bytes()
    assert list(recorded.parent.iterdir()) == [recorded]


def test_a_large_policy_leaves_only_its_hash_and_a_missing_one_its_name(tmp_path):
    content = bytes(layout.ATTACHMENT_LIMIT + 1)
    (tmp_path / "large.onnx").write_bytes(content)
    log, _ = read(write_here(tmp_path / "a.mcap", 3, str(tmp_path / "large.onnx")))
    assert (log.policy.sha256, log.policy_content) == (hashlib.sha256(content).hexdigest(), None)
    assert "over 32 MB" in log.problems[0]
    log, numbers = read(write_here(tmp_path / "b.mcap", 3, "absent.onnx"))
    assert numbers == [0, 1, 2] and "absent.onnx: it could not be read" in log.problems[0]


def test_no_file_is_overwritten(recorded):
    before = recorded.read_bytes()
    with pytest.raises(UserError, match="exists already"):
        Recorder(recorded, SETUP)
    with pytest.raises(UserError, match="cannot be created: Not a directory"):
        Recorder(recorded / "a.mcap", SETUP)
    assert recorded.read_bytes() == before


def test_mcap_ros2_reads_the_views(recorded):
    with recorded.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        found = {}
        for _, channel, _, message in reader.iter_decoded_messages():
            found.setdefault(channel.topic.removeprefix("/log/"), []).append(message)
        summary = reader.get_summary()
        assert summary.statistics.message_count == sum(map(len, found.values()))
        assert [attachment.name for attachment in reader.iter_attachments()] == ["policy.onnx"]
        assert [item.name for item in reader.iter_metadata()] == ["handrail", "handrail_end"]
    state, (answer, output) = made_up(297)[0].signals, made_up(299)

    def parts(value, names="xyz"):
        return [[getattr(value, name) for name in names]]

    pose = found["pose"][-1]
    assert (parts(pose.pose.position), pose.header.frame_id) == (state["position"].tolist(), "map")
    for orientation in (pose.pose.orientation, found["signals/orientation"][-1]):
        assert parts(orientation, "xyzw") == state["orientation"].tolist()
    assert parts(found["signals/linear_velocity"][-1]) == state["linear_velocity"].tolist()
    assert [list(found["signals/goal_five"][-1].data)] == state["goal_five"].tolist()
    assert found["policy/thrust"][-1].data == answer.command[0, 0]
    assert parts(found["command/body_rates"][-1]) == output.decision.command[:, 1:].tolist()
    assert found["margins/fence"][-1].data == output.decision.margins["fence"]
    last = [found[topic][-1].data for topic in ("margins/_3_d", "rung", "cause", "phase", "order", "notes")]
    assert last == [np.inf, 2, "command_stale", "PAUSED", "SEND", "arm refused: 5 m/s²"]
    assert [json.loads(message.data)["index"] for message in found["events"]] == list(range(300))


def test_rosbags_finds_stock_types_and_can_seek(tmp_path):
    stock, times = get_typestore(Stores.ROS2_JAZZY), []
    with AnyReader([write_here(tmp_path / "a.mcap", 90)]) as bag:
        for connection in bag.connections:
            for name, definition in get_types_from_msg(connection.msgdef.data, connection.msgtype).items():
                assert definition == stock.fielddefs[name]
        for connection, stamp, data in bag.messages():
            assert (
                bytes(stock.serialize_cdr(stock.deserialize_cdr(data, connection.msgtype), connection.msgtype)) == data
            )
            times.append(stamp)
        assert (len(times), times[0], times[-1]) == (bag.message_count, bag.start_time, bag.end_time - 1)
        wanted = [connection for connection in bag.connections if connection.topic == layout.EVENTS]
        assert [stamp - 10**18 for _, stamp, _ in bag.messages(wanted, 10**18 + 38, 10**18 + 42)] == [38, 39, 40, 41]


def test_the_indexes_point_at_their_records(tmp_path):
    """rosbag2 reads through the message indexes, which the Python readers pass over."""
    data = write_here(tmp_path / "a.mcap", 30).read_bytes()
    with (tmp_path / "a.mcap").open("rb") as file:
        indexes, seen = make_reader(file).get_summary(), 0

    def at(content, offset):
        return next(StreamReader(io.BytesIO(content[offset:]), skip_magic=True, emit_chunks=True).records)

    for chunk in indexes.chunk_indexes:
        messages = zstandard.decompress(at(data, chunk.chunk_start_offset).data)
        for channel, offset in chunk.message_index_offsets.items():
            for stamp, place in at(data, offset).records:
                assert (at(messages, place).channel_id, at(messages, place).log_time) == (channel, stamp)
                seen += 1
    assert seen == indexes.statistics.message_count > 30
    groups = [item for item in StreamReader(io.BytesIO(data)).records if isinstance(item, records.SummaryOffset)]
    assert [data[group.group_start] for group in groups] == [group.group_opcode for group in groups] != []


@pytest.mark.ros
def test_rclpy_reads_every_message(recorded):
    from rclpy.serialization import deserialize_message

    last = {}
    with recorded.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            package, _, name = schema.name.split("/")
            last[channel.topic] = deserialize_message(message.data, getattr(import_module(f"{package}.msg"), name))
    state, pose = made_up(297)[0].signals, last["/log/pose"]
    assert (pose.pose.position.x, pose.pose.orientation.w) == (state["position"][0, 0], state["orientation"][0, 3])
    assert [list(last["/log/signals/goal_five"].data)] == state["goal_five"].tolist()
    assert (last["/log/rung"].data, last["/log/notes"].data) == (2, "arm refused: 5 m/s²")


def test_log_times_follow_the_wall_clock_forward_only(tmp_path, monkeypatch):
    log, wall, hour = Recorder(tmp_path / "a.mcap", SETUP), time.time_ns, 3600 * 10**9
    for number, step in enumerate((0, -hour, hour, 0)):
        monkeypatch.setattr(time, "time_ns", lambda step=step: wall() + step)
        feed(log, [number])
    log.close(60)
    times = [record.time for record in Log(log.path).records()]
    assert times == sorted(set(times)) and [round((stamp - wall()) / hour) for stamp in times] == [0, 0, 1, 1]


def test_a_record_that_cannot_be_kept_is_counted(tmp_path):
    log = Recorder(tmp_path / "a.mcap", SETUP)
    feed(log, [0])
    log.record(Measured(1, {"position": lambda: "no pickle"}), Output())
    log.record(Measured(2, {"position": np.array([object()])}), Output())
    log.record(Measured(3, {"position": np.zeros(recorder.RECORD_LIMIT)}), Output())
    feed(log, [4])
    log.close(60)
    found, numbers = read(log.path)
    assert (numbers, log.dropped, found.lost, found.gaps) == ([0, 4], 3, 3, 1)
    feed(log, [5])
    log.close()
    assert log.dropped == 4


@contextmanager
def recording_process(path):
    """A process that has recorded 200 records and hangs, with its writer's id."""
    code = (
        "import pickle, signal, sys; from handrail.real.logs.recorder import Recorder\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits it ignored.\n"
        "setup, pairs = pickle.load(sys.stdin.buffer); log = Recorder(sys.argv[1], setup)\n"
        "for pair in pairs: log.record(*pair)\n"
        "print(log.writer_pid, flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code, path], start_new_session=True, **pipes) as process:
        try:
            process.stdin.write(pickle.dumps((SETUP, [made_up(number) for number in range(200)])))
            process.stdin.flush()
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


@linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_writer_outlives_the_recording_process_and_finishes_the_file(tmp_path, number):
    with recording_process(tmp_path / "a.mcap") as (process, writer_pid):
        os.killpg(process.pid, number)
        wait_until(lambda: not alive(writer_pid))
    log, numbers = read(tmp_path / "a.mcap")
    assert (numbers, log.ending) == (list(range(200)), Ending.ORPHANED)
    with log.path.open("rb") as file:
        assert make_reader(file).get_summary().chunk_indexes


@linux
def test_a_log_opens_everywhere_after_both_processes_are_killed(tmp_path):
    path = tmp_path / "a.mcap"
    with recording_process(path) as (process, writer_pid):
        wait_until(lambda: on_disk(path) == 200)
        os.kill(writer_pid, signal.SIGKILL)
        process.kill()
    log, numbers = read(path)
    assert (numbers, log.ending) == (list(range(200)), Ending.OPEN)
    with AnyReader([path]) as bag:
        assert sum(connection.topic == layout.EVENTS for connection, _, _ in bag.messages()) == 200


@linux
def test_the_writer_is_light_ignores_signals_and_its_death_is_counted(tmp_path):
    log = Recorder(tmp_path / "a.mcap", SETUP, policy="zoo:drone-hover")
    feed(log, range(30))
    wait_until(lambda: on_disk(log.path) == 30)
    libraries = Path(f"/proc/{log.writer_pid}/maps").read_text()
    assert "numpy" in libraries and not any(name in libraries for name in ("onnxruntime", "torch", "rclpy"))
    assert os.getpriority(os.PRIO_PROCESS, log.writer_pid) >= recorder.NICENESS
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os.kill(log.writer_pid, number)
    log.record(None, None)
    feed(log, range(31, 60))
    wait_until(lambda: log.dropped == 1 and on_disk(log.path) == 59)
    log.record(None, None)
    wait_until(lambda: log.dropped == 2)
    os.kill(log.writer_pid, signal.SIGKILL)
    feed(log, range(61, 100))
    wait_until(lambda: "writer has died" in log.problem)
    feed(log, range(100, 110))
    log.close()
    assert log.dropped == 110 - len(read(log.path)[1]) == 51 and "writer has died" in log.problem


@linux
def test_a_full_disk_costs_counted_records_and_recording_resumes(tmp_path):
    log = Recorder(tmp_path / "a.mcap", SETUP)

    def leave_room(room):
        limit = resource.RLIM_INFINITY if room is None else log.path.stat().st_size + room
        resource.prlimit(log.writer_pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    feed(log, range(30))
    wait_until(lambda: on_disk(log.path) == 30)
    leave_room(100)
    feed(log, range(30, 90))
    wait_until(lambda: log.dropped == 60)
    assert os.strerror(errno.EFBIG) in log.problem
    leave_room(None)
    feed(log, range(90, 120))
    wait_until(lambda: on_disk(log.path) == 60 and "has gaps" in log.problem)
    leave_room(100)
    feed(log, range(120, 145))
    log.close(60)
    found, numbers = read(log.path)
    assert numbers == [*range(30), *range(90, 120)]
    assert (log.dropped, found.lost, found.gaps, found.ending) == (85, 85, 2, Ending.CLOSED)
    with AnyReader([log.path]) as bag:
        notes = [bag.deserialize(data, kind.msgtype).data for kind, _, data in bag.messages() if "notes" in kind.topic]
    assert notes[1:] == ["60 records were lost before this"]


@linux
def test_a_disk_that_is_full_from_the_start_gets_the_whole_head_later(tmp_path):
    log = Recorder(tmp_path / "a.mcap", SETUP, policy="zoo:drone-hover")
    os.kill(log.writer_pid, signal.SIGSTOP)
    resource.prlimit(log.writer_pid, resource.RLIMIT_FSIZE, (10_000, resource.RLIM_INFINITY))
    feed(log, range(10))
    os.kill(log.writer_pid, signal.SIGCONT)
    wait_until(lambda: log.dropped == 10)
    resource.prlimit(log.writer_pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    feed(log, range(10, 20))
    log.close(60)
    found, numbers = read(log.path)
    assert (numbers, found.lost) == (list(range(10, 20)), 10) and found.policy_content


@linux
@pytest.mark.parametrize("resumes_in_time", [True, False])
def test_a_blocked_writer_holds_up_nothing(tmp_path, monkeypatch, resumes_in_time):
    monkeypatch.setattr(recorder, "BACKLOG", 50_000)
    log = Recorder(tmp_path / "a.mcap", SETUP)
    os.kill(log.writer_pid, signal.SIGSTOP)
    try:
        feed(log, range(3000))
        refused = log.dropped
        assert refused > 100 and "blocked" in log.problem
        if not resumes_in_time:
            log.close(0.05)
            assert log.dropped > refused and "will finish the file when it can" in log.problem
    finally:
        os.kill(log.writer_pid, signal.SIGCONT)
    log.close(60)
    counted = log.dropped
    wait_until(lambda: not alive(log.writer_pid))
    found, numbers = read(log.path)
    assert counted == log.dropped == 3000 - len(numbers)
    if resumes_in_time:
        assert counted == refused == found.lost


def test_the_writer_keeps_nothing_in_memory_for_a_chunk(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    tail = records.Metadata("tail", {})
    with (tmp_path / "a.mcap").open("wb") as file, tempfile.TemporaryFile() as scratch:
        container, sizes = Container(file.fileno(), scratch.fileno(), "", tail, []), []
        tracemalloc.start()
        for number in range(2000):
            container.add("/a", number, ros_types.byte(1))
            container.commit(tail)
            if number % 1000 == 999:
                sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        container.finish(tail)
    assert sizes[1] - sizes[0] < 4000
    with (tmp_path / "a.mcap").open("rb") as file:
        assert len(make_reader(file).get_summary().chunk_indexes) == 2000


def test_a_log_cut_anywhere_gives_every_chunk_before_the_cut(tmp_path):
    data = write_here(tmp_path / "whole.mcap", 40).read_bytes()
    with (tmp_path / "whole.mcap").open("rb") as file:
        summary = make_reader(file).get_summary()
    ends = [chunk.chunk_start_offset + chunk.chunk_length for chunk in summary.chunk_indexes]
    head_end = summary.metadata_indexes[0].offset + summary.metadata_indexes[0].length
    edges = {edge + step for edge in (8, head_end, *ends, len(data) - 2) for step in (-1, 0, 1)}
    for size in sorted({*range(0, len(data), 199), *edges}):
        (tmp_path / "cut.mcap").write_bytes(data[:size])
        if size < head_end:
            with pytest.raises(UserError, match="cut off" if size else "empty"):
                Log(tmp_path / "cut.mcap")
        else:
            log, numbers = read(tmp_path / "cut.mcap")
            assert numbers == list(range(10 * sum(end <= size for end in ends)))
            assert "cut off" in log.problems[0]


def test_damage_anywhere_never_yields_a_wrong_record_or_a_silent_loss(tmp_path):
    data, rng, refused = write_here(tmp_path / "whole.mcap", 40).read_bytes(), np.random.default_rng(0), 0
    for offset in range(0, len(data), 131):
        damaged = bytearray(data)
        damaged[offset] ^= int(rng.integers(1, 256))
        (tmp_path / "damaged.mcap").write_bytes(damaged)
        try:
            log, numbers = read(tmp_path / "damaged.mcap")
        except UserError:
            refused += 1
        else:
            assert log.setup == SETUP and (len(numbers) == 40 or (len(numbers) == 30 and log.problems))
    assert 0 < refused < 30


def test_reading_goes_on_after_a_hole(tmp_path):
    data = bytearray(write_here(tmp_path / "a.mcap", 40).read_bytes())
    with (tmp_path / "a.mcap").open("rb") as file:
        start = make_reader(file).get_summary().chunk_indexes[1].chunk_start_offset
    data[start : start + 512] = bytes(512)
    (tmp_path / "a.mcap").write_bytes(data)
    log, numbers = read(tmp_path / "a.mcap")
    assert (numbers, log.lost, log.ending) == ([*range(10), *range(20, 40)], 10, Ending.CLOSED)
    assert f"damaged near byte {start:,}" in log.problems[0]


def test_a_wrong_length_hides_no_sound_chunk(tmp_path):
    data = bytearray(write_here(tmp_path / "a.mcap", 40, "zoo:drone-hover").read_bytes())
    with (tmp_path / "a.mcap").open("rb") as file:
        attachment = make_reader(file).get_summary().attachment_indexes[0]
    struct.pack_into("<Q", data, attachment.offset + 1, attachment.length + 15_000)
    (tmp_path / "a.mcap").write_bytes(data)
    log, numbers = read(tmp_path / "a.mcap")
    assert numbers == list(range(40)) and "damaged" in log.problems[0]


def write_by_hand(path, lines, format="1", **changes):
    """A log from the `mcap` library's own writer, as a later release might make it."""
    facts = {"driver": "", "version": "9.0", "started": 0, "policy": None, "setup": codec.setup_as_data(SETUP)}
    text = json.dumps({**facts, **changes})
    with path.open("wb") as file:
        made = Writer(file)
        made.start("ros2", "handrail 9.0")
        made.add_metadata("handrail", {"format": format, "facts": text, "crc32": str(zlib.crc32(text.encode()))})
        channel = made.register_channel(layout.EVENTS, "cdr", 0)
        for line in lines:
            made.add_message(channel, 0, ros_types.string(json.dumps(line)).data, 0)
        made.flush()
        made.add_metadata("handrail_end", {"records": str(len(lines)), "ending": "closed"})
        made.finish()
    return path


def test_later_fields_and_events_are_passed_over_and_no_object_is_ever_built(tmp_path):
    lines = [
        {"type": "Tick", "event": {"now": 5, "jitter": 3}, "output": {"mood": "good"}},
        {"type": "Lightning", "event": {"now": 6}, "output": {}},
        {"type": "Manual", "event": {"now": 7, "command": ["|O", [1], "00" * 8]}, "output": {}},
        {"type": "Tick", "event": {"now": "soon"}, "output": {}},
        {"type": "Measured", "event": {"now": 9, "signals": {}}, "output": {}},
    ]
    log = Log(write_by_hand(tmp_path / "a.mcap", [{"index": at, **line} for at, line in enumerate(lines)]))
    assert [(record.event, record.missing) for record in log.records()] == [(Tick(5), 0), (Measured(9, {}), 3)]
    assert (log.unknown, log.lost) == (3, 0) and "Upgrade Handrail" in log.problems[0]


def test_a_chunk_past_the_limit_is_not_unpacked(tmp_path):
    line = {"index": 0, "type": "Request", "event": {"now": 0, "name": "a" * scan.CHUNK_LIMIT}, "output": {}}
    log = Log(write_by_hand(tmp_path / "a.mcap", [line]))
    assert list(log.records()) == [] and log.problems


@pytest.mark.parametrize("command", ["inspect", "replay"])
def test_a_file_that_is_no_log_gets_one_message(handrail, tmp_path, command):
    with (tmp_path / "foreign.mcap").open("wb") as file:
        made = Writer(file)
        made.start("ros2", "libmcap 1.4")
        made.finish()
    (tmp_path / "empty.mcap").touch()
    (tmp_path / "text.mcap").write_text("time,x,y\n")
    (tmp_path / "huge.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQ", 1, 2**63))
    (tmp_path / "folder.mcap").mkdir()
    write_by_hand(tmp_path / "newer.mcap", [], format="2")
    write_by_hand(tmp_path / "odd.mcap", [], setup=[])
    write_by_hand(tmp_path / "boat.mcap", [], setup={**codec.setup_as_data(SETUP), "robot": {"kind": "boat"}})
    for name, words in {
        "foreign": "no Handrail log: it was written by 'libmcap 1.4'",
        "empty": "empty",
        "text": "not an MCAP file",
        "huge": "damaged",
        "folder": "not a file",
        "absent": "No such file",
        "newer": "format '2' is unknown",
        "odd": "damaged",
        "boat": "unknown kind 'boat'",
    }.items():
        message = handrail.refusal(command, f"{name}.mcap")
        assert message.startswith(f"handrail: {name}.mcap: ") and words in message
    assert not list(tmp_path.glob("*.html"))


def test_inspect_says_what_a_log_holds_and_lacks(handrail, recorded, tmp_path):
    found = handrail.json("inspect", recorded)
    assert (found["type"], found["robot"], found["shadow"], found["problems"]) == ("log", "iris", True, [])
    assert found["events"] == {"Measured": 100, "Request": 1, "Tick": 99, "Answer": 100}
    (tmp_path / "cut.log").write_bytes(recorded.read_bytes()[:30_000])
    status, out, _ = handrail.run("inspect", "cut.log")
    assert status == 0 and "cut off" in out and "does not hold the policy zoo:drone-hover" in out


def assert_holds(loaded, stored):
    """A later release may add keys, but keeps every stored value."""
    if isinstance(stored, dict):
        for key in stored.keys() - {"format"}:
            assert_holds(loaded[key], stored[key])
    else:
        assert json.dumps(loaded) == json.dumps(stored)


def test_the_stored_log_of_format_1_opens_whole():
    """It is never edited: a new format adds a folder beside it."""
    with STORED.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        stored = [json.loads(message.data) for *_, message in reader.iter_decoded_messages([layout.EVENTS])]
        facts = json.loads(next(reader.iter_metadata()).metadata["facts"])
    log = Log(STORED)
    found = list(log.records())
    assert (log.format, log.problems, log.driver, len({line["type"] for line in stored})) == (1, [], "sim", 10)
    assert hashlib.sha256(log.policy_content).hexdigest() == facts["policy"]["sha256"]
    assert_holds(codec.setup_as_data(log.setup), facts["setup"])
    for record, line in zip(found, stored, strict=True):
        assert_holds(codec.record_as_data(record.number, record.event, record.output), line)
    goal = next(record.event for record in found if isinstance(record.event, events.Goal))
    assert (goal.now, goal.signals["goal_position"].tolist()) == (2**60 + 1, [[0.0, 0.0, 1.0]])
