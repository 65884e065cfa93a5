"""Answering the guard for a policy that plans in chunks: one is played while the next is computed."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.metadata import IMAGE, INSTRUCTION
from handrail.real.events import Observation
from handrail.real.policy_file import PolicyFile

OLDEST_PICTURE = 0.3
"""s since it arrived, after which no chunk is planned from it."""


class _Chunk(NamedTuple):
    start: int
    """The number of the observation that its first command answers."""
    commands: Array
    """(1, horizon, size)"""
    memory: Array


class ChunkLoop:
    """It never waits, and its only clock is the guard's count of observations.

    Where no chunk holds a command that is due, it gives no answer, and the guard calls the backup as for any silence.
    While the guard says `restart` it goes on planning, so that a policy which is too slow or blind fails preflight.
    """

    def __init__(self, policy: PolicyFile, rest: Array, worker: Executor, decode: Callable[[Any], Array]) -> None:
        self._policy, self._worker, self._decode = policy, worker, decode
        facts = policy.metadata
        self._stride, self._patience = facts.stride, round(OLDEST_PICTURE / facts.period_s)
        self._opening = np.tile(np.asarray(rest, np.float32), (1, facts.horizon - facts.stride, 1))
        self._pictures: dict[str, tuple[int, Any]] = {}
        self._tokens: Array | None = None
        self._playing: _Chunk | None = None
        self._coming: Future[_Chunk] | None = None
        self._number, self._rehearsing, self._sound = 0, True, False
        self.problem = ""
        """Why the last observation was not answered."""

    def show(self, camera: str, picture: Any) -> None:
        """It is decoded only if a chunk is planned from it, and then by the worker."""
        self._pictures[camera] = self._number, picture

    def instruct(self, sentence: str) -> None:
        """It counts from the next chunk. One that is refused withdraws the one before, at once."""
        try:
            self._tokens = self._policy.tokenizer([sentence])
        except UserError:
            self._tokens = None
            self._drop()
            raise

    def answer(self, observation: Observation) -> Array | None:
        number, before, self._number = observation.number, self._number, observation.number
        if number <= before:  # The guard has begun anew.
            self._pictures = {name: (at + number - before, picture) for name, (at, picture) in self._pictures.items()}
        if number <= before or self._rehearsing != observation.restart:
            self._drop()
        self._rehearsing = observation.restart
        self._collect()
        if not self._coming and (not self._playing or number - self._playing.start >= self._stride):
            self._ask(observation)
        due = self._playing.commands[:, number - self._playing.start :] if self._playing else self._opening[:, :0]
        if not due.size:
            self._sound, self.problem = False, self.problem or "the next chunk is late"
        if not self._sound:
            return None
        return self._opening[:, 0] if self._rehearsing else due[:, 0]

    def _drop(self) -> None:
        if self._coming:
            self._coming.cancel()
        self._playing = self._coming = None

    def _collect(self) -> None:
        if self._coming and self._coming.done():
            coming, self._coming = self._coming, None
            try:
                self._playing = coming.result()
            except Exception as error:  # A picture that cannot be read, or whatever onnxruntime raises.
                self._playing, self._sound, self.problem = None, False, str(error)[:300]
                return
            # The rest of a late chunk is not played, or a policy that is always a little late would never be relieved.
            self._sound = self._number - self._playing.start <= self._opening.shape[1]
            self.problem = "" if self._sound else "chunks take longer than the policy's delay allows"

    def _ask(self, observation: Observation) -> None:
        try:
            pictures, tokens = self._sight()
        except UserError as error:
            self.problem = str(error)
            return
        start, memory, last = observation.number, np.zeros((1, self._policy.memory_size), np.float32), self._playing
        if last and start < last.start + last.commands.shape[1] and not self._rehearsing:
            start, memory = last.start + self._stride, last.memory
        else:
            self._playing = _Chunk(start, self._opening, memory)

        def plan() -> _Chunk:
            seen = {IMAGE + camera: self._decode(picture)[None] for camera, picture in pictures.items()}
            return _Chunk(start, *self._policy.plan({**observation.signals, **seen, INSTRUCTION: tokens}, memory))

        self._coming = self._worker.submit(plan)

    def _sight(self) -> tuple[Mapping[str, Any], Array]:
        if self._tokens is None:
            raise UserError("it has no instruction")
        fresh = {name: picture for name, (at, picture) in self._pictures.items() if self._number - at <= self._patience}
        if missing := [camera for camera in self._policy.metadata.cameras if camera not in fresh]:
            raise UserError(f"the camera {missing[0]} has sent no picture in the last {OLDEST_PICTURE:g} s")
        return fresh, self._tokens
