"""Sharing work out among local processes, or over a Ray cluster. docs/evaluation.md says what a user can rely on."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from threading import Condition, Thread
from typing import Any, Generic, Protocol, TypeVar

from handrail.formats.errors import UserError

T = TypeVar("T")
Advance = Callable[[float], None]
"""Told shares of some work, which add up to one."""
Job = Callable[[Advance], T]
"""A `partial` of a module's function. Its result must depend on nothing but its arguments."""
AHEAD = 4
"""Jobs that `map` holds for each worker, so that none runs dry while this process is busy."""


def part_of(advance: Advance, share: float) -> Advance:
    return lambda done: advance(share * done)


class JobError(Exception):
    """A job cannot be sent, or failed where it was sent to."""


class WorkerLostError(JobError):
    """The worker is gone as well."""


class Worker(Protocol):
    def prepare(self, module: str) -> None:
        """Wait until it has started, and has imported `module`."""

    def do(self, packed: bytes) -> Any:
        """A job's result. A `UserError` says why this worker must not be used."""

    def dismiss(self) -> None:
        """End it at once. A thread that waits for it gets a `WorkerLostError`."""


class Workplace(Protocol):
    far: bool
    """Whether it is made of other machines. They do not see our files, and this process leaves the work to them."""

    def hire(self) -> Worker: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class Ticket(Generic[T]):
    job: Job[T]
    advance: Advance
    packed: bytes = b""
    trouble: str = ""
    """Why it has come back undone."""
    result: tuple[T] | None = None


class Pool:
    """`size` jobs at a time. What a worker fails at, or dies of, is done in this process, where an error can be seen.

    Without a `workplace` that is where everything is done, and there is nothing to close.
    """

    def __init__(self, size: int = 1, workplace: Workplace | None = None) -> None:
        self.size, self._workplace = size, workplace
        self._joins_in = not (workplace and workplace.far)
        self._waiting: deque[Ticket[Any]] = deque()
        self._later: deque[Ticket[Any]] = deque()
        self._returned: deque[Ticket[Any]] = deque()
        self._hired: list[tuple[Worker, Thread]] = []
        self._changed, self._undone, self._lost, self._closed = Condition(), 0, 0, False
        self._refusal: UserError | None = None
        self._told: set[str] = set()

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker, _feeder in self._hired:
            worker.dismiss()
        for _worker, feeder in self._hired:
            feeder.join()
        if self._workplace:
            self._workplace.close()

    def map(self, jobs: Iterable[tuple[Job[T], Advance]]) -> Iterator[T]:
        """The results in order. Only a few of the jobs are held at a time."""
        tickets: deque[Ticket[T]] = deque()
        for job, advance in jobs:
            tickets.append(self.submit(job, advance))
            if len(tickets) > AHEAD * (self.size - 1):
                yield self.result(tickets.popleft())
        yield from map(self.result, tickets)

    def submit(self, job: Job[T], advance: Advance, later: bool = False) -> Ticket[T]:
        """Workers begin at once, and this process joins in at `result`. A job for `later` gives way to all others."""
        ticket = Ticket(job, advance)
        if self._workplace:
            from handrail.evaluation.pool.packing import pack

            try:
                ticket.packed = pack(job, self._workplace.far)
            except JobError as error:
                ticket.trouble = str(error)
        with self._changed:
            (self._returned if ticket.trouble else self._later if later else self._waiting).append(ticket)
            self._undone += 1
            self._changed.notify_all()
        if self._workplace and len(self._hired) + self._joins_in < min(self.size, self._undone):
            worker = self._workplace.hire()
            feeder = Thread(target=self._feed, args=(worker, getattr(job, "func", job).__module__), daemon=True)
            feeder.start()
            self._hired.append((worker, feeder))
        return ticket

    def result(self, ticket: Ticket[T]) -> T:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._refusal or ticket.result or self._own_work())
                if self._refusal:
                    raise self._refusal
                if ticket.result:
                    return ticket.result[0]
                own = self._own_work().popleft()
            self._finish(own, own.job(own.advance))
            self._tell(own.trouble)

    def _own_work(self) -> deque[Ticket[Any]]:
        needed = self._joins_in or self._lost == len(self._hired)
        return (self._returned or self._waiting or self._later) if needed else self._returned

    def _feed(self, worker: Worker, module: str) -> None:
        """A worker takes no job before it is ready, so that a short run never waits for one."""
        try:
            worker.prepare(module)
            while ticket := self._take():
                self._have_done(ticket, worker)
        except UserError as refusal:
            self._refusal = refusal
        except WorkerLostError as error:
            self._tell(str(error))
        finally:
            with self._changed:
                self._lost += 1
                self._changed.notify_all()

    def _take(self) -> Ticket[Any] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._waiting or self._later)
            return None if self._closed else (self._waiting or self._later).popleft()

    def _have_done(self, ticket: Ticket[Any], worker: Worker) -> None:
        try:
            result = worker.do(ticket.packed)
        except UserError:
            raise
        except Exception as error:  # Whatever it was, somebody waits for this ticket.
            with self._changed:
                ticket.trouble = str(error)
                self._returned.append(ticket)
                self._changed.notify_all()
            if isinstance(error, WorkerLostError):
                raise
        else:
            ticket.advance(1.0)
            self._finish(ticket, result)

    def _finish(self, ticket: Ticket[T], result: T) -> None:
        with self._changed:
            ticket.result, ticket.packed, self._undone = (result,), b"", self._undone - 1
            self._changed.notify_all()

    def _tell(self, trouble: str) -> None:
        with self._changed:
            if trouble and trouble not in self._told and not self._closed:
                self._told.add(trouble)
                print(f"handrail: {trouble}. This process does that work instead.", file=sys.stderr)
