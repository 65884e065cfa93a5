"""A job as bytes. The policy always travels with it. To another machine, so do the user's waypoints and tracks."""

import hashlib
import io
import pickle
import platform
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from handrail.evaluation.pool import Job, JobError
from handrail.evaluation.pool.worker import UnfitError
from handrail.evaluation.subject import Subject
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, read_bytes
from handrail.real.policy_file import SIZE_LIMIT, PolicyFile
from handrail.robots.robot_file import BUILTIN
from handrail.zoo import locate

LUGGAGE_LIMIT = 64 * MEGABYTE


def pack(job: Job[Any], far: bool) -> bytes:
    class Packer(pickle.Pickler):
        def reducer_override(self, value: object) -> Any:
            if isinstance(value, PolicyFile):
                return _policy_file, (value.source, _content(value))
            return _for_another_machine(value) if far and isinstance(value, Subject) else NotImplemented

    try:
        Packer(packed := io.BytesIO()).dump(job)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise JobError(f"some work cannot be sent to a worker ({error})") from None
    return packed.getvalue()


@lru_cache(maxsize=2)
def _content(policy: PolicyFile) -> bytes:
    try:
        content = read_bytes(locate(policy.source), SIZE_LIMIT)
    except UserError as error:
        raise JobError(str(error)) from None
    if hashlib.sha256(content).hexdigest() != policy.sha256:  # As a training run does.
        raise JobError(f"{policy.source} has been replaced since it was loaded")
    return content


@lru_cache(maxsize=2)
def _policy_file(source: str, content: bytes) -> PolicyFile:
    return PolicyFile(source, content)


def _for_another_machine(subject: Subject) -> tuple[Any, ...]:
    """A model is not sent, since it may name meshes and further files anywhere."""
    files: dict[Path, bytes] = {}

    def carried(path: Path) -> Path:
        there = Path(str(len(files)), path.resolve().name)
        for file in (each for each in path.rglob("*") if not each.is_dir()) if path.is_dir() else [path]:
            files[there / file.relative_to(path)] = read_bytes(file, LUGGAGE_LIMIT)
            if sum(map(len, files.values())) > LUGGAGE_LIMIT:
                raise UserError(f"--ray: {path} is too much to send. Name at most {LUGGAGE_LIMIT // MEGABYTE} MB")
        return there

    reference = subject.reference and str(carried(Path(subject.reference)))
    moved = replace(subject, reference=reference, scenarios=tuple(map(carried, subject.scenarios)))
    models = {getattr(robot, "model", BUILTIN) for robot in (subject.robot, subject.plant)}
    digests = {model: _digest(Path(model)) for model in models if not model.startswith(BUILTIN)}
    return _arrived, (type(subject), vars(moved), files, digests)


def _arrived(
    kind: type[Subject], fields: dict[str, Any], files: Mapping[Path, bytes], models: Mapping[str, str | None]
) -> Subject:
    """The files go into the current folder, which the worker has made for this job."""
    subject, here = kind(**fields), f"--ray: the worker on {platform.node()}"
    if subject.task not in plugins.registered("tasks"):
        raise UnfitError(f"{here} lacks the task {subject.task}. Install its package on every node")
    for model in (model for model, digest in models.items() if _digest(Path(model)) != digest):
        raise UnfitError(f"{here} lacks the model {model}, or has another. Copy it there, with its meshes")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return subject


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
