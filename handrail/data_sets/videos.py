"""The pictures of a LeRobot data set: one MP4 file for each camera and each file of frames."""

import io
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from handrail.data_sets import keys
from handrail.data_sets.info import is_count
from handrail.data_sets.reader import DataSet, Stored
from handrail.data_sets.statistics import Statistics, statistics_of
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError

PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
OLD_PATH = "videos/chunk-{chunk:03d}/{key}/episode_{episode:06d}.mp4"
MOST_PIXELS = 4096 * 4096
ENCODER = {"preset": "veryfast", "crf": "16", "g": "10", "bf": "0"}
"""Close to the rendered pictures, and quick to seek in."""


class Reel:
    """One camera's file, as it is made."""

    def __init__(self, period: float) -> None:
        self._content, self._rate = io.BytesIO(), 1 / Fraction(period).limit_denominator(100_000)
        self._file = av.open(self._content, "w", format="mp4")
        self._stream: Any = self._file.add_stream("libx264", self._rate, ENCODER)
        self._pixels, self.frames = list[Array](), 0

    def add(self, picture: Array) -> None:
        if not self.frames:
            (self._stream.height, self._stream.width, _), self._stream.pix_fmt = picture.shape, "yuv420p"
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        self._pixels.append(picture[::16, ::16].reshape(-1, 3))
        self.frames += 1

    def statistics(self) -> Statistics:
        """Of each colour, from 0 to 1, in the pictures since the last call."""
        pixels, self._pixels = self._pixels, []
        return statistics_of(np.concatenate(pixels) / 255) | {"count": np.array([len(pixels)])}

    def feature(self) -> dict[str, Any]:
        height, width = self._stream.height, self._stream.width
        facts = {"height": height, "width": width, "codec": "h264", "pix_fmt": "yuv420p", "is_depth_map": False}
        info = {f"video.{name}": value for name, value in (facts | {"fps": float(self._rate), "channels": 3}).items()}
        names = ["height", "width", "channels"]
        return {"dtype": "video", "shape": [height, width, 3], "names": names, "info": info | {"has_audio": False}}

    def finish(self) -> bytes:
        self._file.mux(self._stream.encode())
        self._file.close()
        return self._content.getvalue()


def camera_key(data: DataSet, camera: str) -> str:
    """The feature that holds its video."""
    videos = [key for key, each in data.info.features.items() if each.dtype == "video"]
    if not videos:
        raise UserError(f"{data.folder}: it has no videos. Record it with --cameras {camera}")
    if found := [key for key in (keys.IMAGES + camera, camera) if key in videos]:
        return found[0]
    names = ", ".join(key[:80] for key in videos[:20])
    raise UserError(f"{data.folder}: expected the camera {keys.IMAGES}{camera}, and found {names}")


def read_pictures(data: DataSet, episode: Stored, camera: str, frames: Sequence[int] | Array) -> list[Array]:
    """Each is (height, width, 3) in RGB. `frames` count from the episode's start, and rise."""
    path, start = _place(data, episode, camera_key(data, camera))
    try:
        # An open file and a fixed format, so that nothing in it is ever taken for an address to fetch.
        with path.open("rb") as content, av.open(content, "r", format="mp4") as file:
            pictures = list(_decode(file, [start + frame / data.info.fps for frame in frames], 0.5 / data.info.fps))
    except (OSError, ValueError, IndexError, av.FFmpegError) as error:
        raise UserError(f"{path}: cannot be read as a video: {getattr(error, 'strerror', None) or error}") from None
    if len(pictures) < len(frames):
        raise UserError(f"{path}: it lacks frames of episode {episode.entry['episode_index']}")
    return pictures


def _place(data: DataSet, episode: Stored, key: str) -> tuple[Path, float]:
    """Where LeRobot puts it, so no path that the data set names is ever followed."""
    number = int(episode.entry["episode_index"])
    if Path(key).name != key or key == "..":
        raise UserError(f"{data.folder}: {key[:80]!r} is no name for a camera")
    if data.info.version == "v2.1":
        return data.folder / OLD_PATH.format(chunk=number // data.info.chunk, key=key, episode=number), 0.0
    names = ("chunk_index", "file_index", "from_timestamp")
    chunk, file, start = (episode.entry.get(f"videos/{key}/{name}", -1) for name in names)
    if not (is_count(chunk) and is_count(file) and isinstance(start, int | float) and 0 <= start < 1e9):
        raise UserError(f"{data.folder}: episode {number} does not say where its {key} is")
    return data.folder / PATH.format(video_key=key, chunk_index=int(chunk), file_index=int(file)), start


def _decode(file: Any, times: list[float], slack: float) -> Iterator[Array]:
    stream = file.streams.video[0]
    if stream.width * stream.height > MOST_PIXELS:
        raise ValueError(f"its pictures have more pixels than the limit of {MOST_PIXELS:,}")
    file.seek(max(0, int((times[0] - slack) / stream.time_base)), stream=stream)
    for frame in file.decode(stream):
        if frame.time > times[0] + slack:
            return
        if frame.time >= times[0] - slack:
            yield frame.to_ndarray(format="rgb24")
            if not (times := times[1:]):
                return
