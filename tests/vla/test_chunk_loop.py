"""The robot's side: pictures, sentences and the timing of chunks. It needs no torch."""

import io
from concurrent.futures import Future
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from handrail.formats.errors import UserError
from handrail.real.chunk_loop import ChunkLoop
from handrail.real.events import Observation
from handrail.real.instructions import MOST_TOKENS
from handrail.real.pictures import ENCODINGS, pixels_of
from handrail.real.policy_file import PolicyFile

FILE = PolicyFile(Path(__file__).parents[1] / "stored" / "vla-1" / "clone" / "policy.onnx")
STRIDE, DELAY, REST = 10, 2, (0.0,) * 8
PICTURE = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)


class Worker:
    """A job takes `latency` periods."""

    def __init__(self, latency):
        self.latency, self.now, self.jobs = latency, 0, []

    def submit(self, work):
        self.jobs.append((self.now + self.latency, work, Future()))
        return self.jobs[-1][2]

    def tick(self):
        self.now += 1
        for due, work, future in self.jobs:
            if due <= self.now and not future.done():
                try:
                    future.set_result(work())
                except UserError as error:
                    future.set_exception(error)


class Session:
    def __init__(self, latency, decode=lambda picture: picture):
        self.worker = Worker(latency)
        self.loop = ChunkLoop(FILE, REST, self.worker, decode)
        self.loop.instruct("lift the red cube")

    def run(self, periods, restart=False, camera=True):
        answers = []
        for _ in range(periods):
            self.worker.tick()
            if camera:
                self.loop.show("wrist", PICTURE)
            answers.append(self.loop.answer(Observation(self.worker.now, restart, signals(self.worker.now))))
        return answers

    def armed(self):
        assert self.run(2 * STRIDE, restart=True)[-1] is not None
        return self


def signals(number):
    joints = np.array([[0, -0.1, 0, -2.3, 0, 2.2, 0.785]]) + 0.05 * np.sin(number / 7)
    return {"joint_positions": joints, "gripper_opening": np.array([[np.cos(number) ** 2]])}


def answered(answers):
    return [answer is not None for answer in answers]


@pytest.mark.parametrize("latency", [1, DELAY])
def test_chunks_that_come_in_time_give_the_commands_of_a_policy_that_takes_no_time(latency):
    session, memory, expected = Session(latency).armed(), np.zeros((1, FILE.memory_size)), []
    for first in range(session.worker.now + 1, session.worker.now + 4 * STRIDE, STRIDE):
        sight = {"image_wrist": PICTURE[None], "instruction": FILE.tokenizer(["lift the red cube"])}
        chunk, memory = FILE.plan(signals(first) | sight, memory)
        expected.append(chunk[0, :STRIDE])
    np.testing.assert_array_equal(np.concatenate(session.run(4 * STRIDE)), np.concatenate(expected))
    assert not expected[0][:DELAY].any() and expected[1][:DELAY].all()


def test_after_a_late_chunk_nothing_is_answered_until_one_comes_in_time():
    session = Session(1).armed()
    session.run(STRIDE)
    session.worker.latency = DELAY + 4
    assert answered(session.run(DELAY + 3)) == [True] * DELAY + [False] * 3
    assert "late" in session.loop.problem
    session.worker.latency = 1
    assert answered(session.run(STRIDE)) == [False] * (STRIDE - DELAY - 2) + [True] * (DELAY + 2)


def test_a_policy_that_turns_a_little_too_slow_stays_silent():
    session = Session(1).armed()
    session.run(STRIDE)
    session.worker.latency = DELAY + 1
    assert answered(session.run(4 * STRIDE)) == [True] * DELAY + [False] * (4 * STRIDE - DELAY)


def test_a_policy_that_is_too_slow_never_answers_before_arming():
    session = Session(DELAY + 1)
    assert not any(answered(session.run(5 * STRIDE, restart=True)))
    assert session.loop.problem


def test_a_camera_that_stops_ends_the_answers_with_the_chunk_and_they_begin_again_from_rest():
    session = Session(1).armed()
    session.run(1)
    assert answered(session.run(3 * STRIDE, camera=False)) == [True] * (STRIDE + DELAY - 1) + [False] * 19
    assert "the camera wrist" in session.loop.problem
    assert not session.run(DELAY)[-1].any()


@pytest.mark.parametrize("armed", [False, True])
def test_a_picture_that_cannot_be_read_is_no_answer_and_no_crash(armed):
    damaged = []
    session = Session(1, lambda picture: pixels_of(damaged[0]) if damaged else picture).armed()
    session.run(STRIDE, restart=not armed)
    damaged.append(SimpleNamespace(format="jpeg", data=b"none"))
    assert not any(answered(session.run(3 * STRIDE, restart=not armed))[STRIDE:])
    assert "no whole JPEG" in session.loop.problem


@pytest.mark.parametrize("sentence", ["", " \n", "lift " * (MOST_TOKENS + 1), "x" * 10**6])
def test_a_refused_instruction_withdraws_the_one_before(sentence):
    session = Session(1).armed()
    assert all(answered(session.run(3)))
    with pytest.raises(UserError, match=r"empty|limit of 64 tokens"):
        session.loop.instruct(sentence)
    assert session.run(1) == [None] and "no instruction" in session.loop.problem


def test_spaces_and_the_padding_of_a_batch_change_nothing():
    tokens = FILE.tokenizer(["\tlift  the red cube\r\n", "pick up the blue can and put it on the green mat"])
    chunks = [
        FILE.plan(signals(0) | {"image_wrist": PICTURE[None], "instruction": each}, np.zeros((1, FILE.memory_size)))[0]
        for each in (tokens[:1], FILE.tokenizer(["lift the red cube"]), tokens[1:])
    ]
    np.testing.assert_allclose(chunks[0], chunks[1], atol=1e-6)
    assert abs(chunks[0] - chunks[2]).max() > 1e-4


def raw(encoding, pixels, padding=0, big=False):
    height, width = pixels.shape[:2]
    rows = np.pad(np.frombuffer(pixels.tobytes(), np.uint8).reshape(height, -1), ((0, 0), (0, padding)))
    return SimpleNamespace(
        encoding=encoding, height=height, width=width, step=rows.shape[1], is_bigendian=big, data=rows.tobytes()
    )


@pytest.mark.parametrize("padding", [0, 3])
def test_every_order_and_depth_gives_the_same_pixels(padding):
    alpha, deep = PICTURE[..., :1], PICTURE.astype(np.uint16) * 256 + 7
    for message in (
        raw("rgb8", PICTURE, padding),
        raw("bgr8", PICTURE[..., ::-1], padding),
        raw("rgba8", np.dstack([PICTURE, alpha]), padding),
        raw("bgra8", np.dstack([PICTURE[..., ::-1], alpha]), padding),
        raw("rgb16", deep.astype("<u2"), padding),
        raw("bgr16", deep[..., ::-1].astype(">u2"), padding, big=True),
    ):
        np.testing.assert_array_equal(pixels_of(message), PICTURE)
    np.testing.assert_array_equal(pixels_of(raw("mono8", alpha, padding)), alpha.repeat(3, -1))


@pytest.mark.parametrize(
    ("encoding", "cell"),
    [
        ("yuv422", [[90, 81], [240, 81]]),
        ("yuv422_yuy2", [[81, 90], [81, 240]]),
        ("bayer_rggb8", [[255, 0], [0, 0]]),
        ("bayer_bggr8", [[0, 0], [0, 255]]),
        ("bayer_gbrg8", [[0, 0], [255, 0]]),
        ("bayer_grbg8", [[0, 255], [0, 0]]),
    ],
)
def test_red_is_red(encoding, cell):
    pixels = np.tile(np.uint8(cell), (4, 3, 1) if "yuv" in encoding else (4, 3))
    assert abs(pixels_of(raw(encoding, pixels)).astype(int) - (255, 0, 0)).max() <= 1


@pytest.mark.parametrize(("kind", "error"), [("PNG", 0), ("JPEG", 3)])
def test_compressed_pictures(kind, error):
    picture, content = np.tile(np.uint8([200, 90, 20]), (16, 24, 1)), io.BytesIO()
    Image.fromarray(picture).save(content, kind)
    message = SimpleNamespace(format=f"rgb8; {kind.lower()} compressed bgr8", data=content.getvalue())
    assert abs(pixels_of(message).astype(int) - picture).max() <= error
    with pytest.raises(UserError, match="no whole JPEG or PNG"):
        pixels_of(SimpleNamespace(format="jpeg", data=message.data[:50]))


@given(
    st.sampled_from([*ENCODINGS, "32FC1", ""]),
    st.integers(0, 5),
    st.integers(0, 5),
    st.integers(0, 45),
    st.integers(-1, 1),
)
def test_any_raw_message_is_a_picture_or_a_clear_error(encoding, height, width, step, spare):
    sizes = {"height": height, "width": width, "step": step}
    try:
        picture = pixels_of(
            SimpleNamespace(encoding=encoding, is_bigendian=0, data=bytes(max(0, height * step + spare)), **sizes)
        )
    except UserError as error:
        assert "image" in str(error)
    else:
        assert (picture.dtype, picture.shape[2], picture.size > 0) == (np.uint8, 3, True)
