"""Workers that are actors of a Ray cluster. The cluster is the user's: Handrail joins it, and never starts one."""

import logging
import os
import platform
import socket
from importlib import import_module
from importlib.metadata import distributions
from tempfile import TemporaryDirectory
from typing import Any

from handrail.evaluation.pool import WorkerLostError
from handrail.evaluation.pool.worker import answer, result_in
from handrail.formats.errors import UserError

PATIENCE = 5
"""s for the cluster's head to answer, and for a worker to end."""
SETTINGS = b"\x04"
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes(3) + SETTINGS + bytes(5)
MUST_MATCH = ("handrail", "numpy", "torch", "onnxruntime", "warp-lang", "mujoco")
"""With another release of any of these, a worker's results would not be this machine's."""


class Cluster:
    far = True

    def __init__(self, address: str) -> None:
        try:
            self._ray = ray = import_module("ray")
        except ImportError:
            raise UserError("--ray needs Ray: pip install 'handrail[ray]'") from None
        _require_head(address)
        if ray.is_initialized():
            raise UserError("--ray: this program has joined a Ray cluster already. Call ray.shutdown() first")
        try:
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
        except Exception as error:  # Ray's errors share no narrower base class.
            ray.shutdown()
            raise UserError(
                f"--ray {address}: cannot join it ({_gist(error)}). Run this on a node of the cluster"
            ) from None
        self.cores = int(ray.cluster_resources().get("CPU", 0))
        self._actor = ray.remote(num_cpus=1)(_actor_class())

    def hire(self) -> "Actor":
        return Actor(self._ray, self._actor.remote())

    def close(self) -> None:
        self._ray.shutdown()


class Actor:
    def __init__(self, ray: Any, handle: Any) -> None:
        self._ray, self._handle, self._idle = ray, handle, False

    def prepare(self, module: str) -> None:
        node, theirs = self._get(self._handle.call.remote(__name__, "_prepare", module))
        for name, ours in _releases().items():
            if theirs[name] != ours:
                raise UserError(f"--ray: the worker on {node} has {name} {theirs[name]}. Install {ours}, as here")

    def do(self, packed: bytes) -> Any:
        return result_in(self._get(self._handle.call.remote(__name__, "_do", packed)))

    def dismiss(self) -> None:
        if self._idle:  # Asked to end, it removes its temporary files.
            self._ray.wait([self._handle.__ray_terminate__.remote()], timeout=PATIENCE)
        self._ray.kill(self._handle)

    def _get(self, promise: Any) -> Any:
        self._idle = False
        try:
            answered = self._ray.get(promise)
        except ImportError as error:
            raise UserError(f"--ray: a worker says: {_gist(error)}. Install Handrail on every node") from None
        except self._ray.exceptions.RayError as error:
            raise WorkerLostError(f"a worker of the cluster was lost ({type(error).__name__})") from None
        self._idle = True
        return answered


def _actor_class() -> type:
    """Ray sends a local class whole, so that it starts even where Handrail is missing, and can say so."""

    class HandrailWorker:
        def call(self, module: str, function: str, argument: object) -> object:
            return getattr(import_module(module), function)(argument)

    return HandrailWorker


def _prepare(module: str) -> tuple[str, dict[str, str]]:
    import_module(module)
    return platform.node(), _releases()


def _do(packed: bytes) -> bytes:
    with TemporaryDirectory(prefix="handrail-") as folder:
        os.chdir(folder)
        try:
            return answer(packed)
        finally:
            os.chdir("/")


def _releases() -> dict[str, str]:
    """Without a build's label, as in 2.13.0+cpu."""
    return {
        name: next((each.version.partition("+")[0] for each in distributions(name=name)), "none") for name in MUST_MATCH
    }


def _require_head(address: str) -> None:
    """Ray itself would try for many minutes. Its head speaks gRPC, which answers a greeting with its settings."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65_536:
        raise UserError(f"--ray {address}: give the HOST:PORT of the cluster's head, as `ray start --head` prints it")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), PATIENCE) as head, head.makefile("rb") as reply:
            head.sendall(HTTP2_GREETING)
            is_grpc = os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true") or reply.read(4)[3:] == SETTINGS
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"--ray {address}: nothing answers there ({cause}). Is the cluster running?") from None
    if not is_grpc:
        raise UserError(f"--ray {address}: that is not a cluster's head. Its port is usually 6379, not the dashboard's")


def _gist(error: BaseException) -> str:
    cause = getattr(error, "cause", None) or error.__cause__ or error
    return " ".join(str(cause).partition("Traceback")[0].split())[:300].rstrip(".:")
