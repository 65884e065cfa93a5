"""Borrowing a CARLA server. In synchronous mode it waits for ever for the next tick, so it must be handed back."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import carla

from handrail.formats.errors import RunError, UserError

LOADING_TIME = 120.0
"""s that a town may take to load."""
MANAGER_PORT_SHIFT = 6000
"""The Traffic Manager listens this far from the server's port, which makes CARLA's usual 8000 of 2000."""
POLL = 0.002


class Server:
    """The client raises `RuntimeError` for whatever goes wrong, a time-out included."""

    def __init__(self, host: str, port: int, timeout: float) -> None:
        if not 0 < port < 1 << 16:
            raise UserError(f"--port must be from 1 to 65535, not {port}")
        self.address, self._timeout = f"{host}:{port}", timeout
        self._manager_port = port + MANAGER_PORT_SHIFT * (1 if port + MANAGER_PORT_SHIFT < 1 << 16 else -1)
        try:
            self._client = carla.Client(host, port)
            self._client.set_timeout(float(timeout))
            self.towns: list[str] = sorted(name.rsplit("/", 1)[-1] for name in self._client.get_available_maps())
        except RuntimeError:
            raise UserError(
                f"no CARLA server answered at {self.address} within {timeout:g} s. Start one, or give --host and --port"
            ) from None

    def town(self, name: str) -> str | None:
        """The server's name for a town, which it may have only in layers."""
        known = {town.lower(): town for town in self.towns}
        return known.get(name.lower()) or known.get(f"{name.lower()}_opt")

    def answers(self) -> bool:
        try:
            self._client.get_server_version()
        except RuntimeError:
            return False
        return True

    @contextmanager
    def session(self, town: str, step: float, seed: int) -> Iterator["Session"]:
        """The town, loaded anew and ticking `step` s at a time. However it ends, all is undone in reverse."""
        client = self._client
        with ExitStack() as stack:

            def finally_(what: str, undo: Callable[[], object]) -> None:
                stack.callback(self._attempt, what, undo)

            world = client.get_world()
            before, settings = world.get_settings(), world.get_settings()
            settings.synchronous_mode, settings.fixed_delta_seconds = True, float(step)
            settings.substepping, settings.max_substep_delta_time, settings.max_substeps = True, 0.01, 10
            finally_("restore its settings", lambda: client.get_world().apply_settings(before, self._timeout))
            # Runs repeat only if the town is loaded with synchronous mode already on.
            world.apply_settings(settings, self._timeout)
            client.set_timeout(max(self._timeout, LOADING_TIME))
            try:
                world = client.load_world(town, reset_settings=False)
            finally:
                client.set_timeout(float(self._timeout))

            manager = client.get_trafficmanager(self._manager_port)
            finally_("release its Traffic Manager", lambda: manager.set_synchronous_mode(before.synchronous_mode))
            manager.set_synchronous_mode(True)
            manager.set_random_device_seed(seed)
            world.reset_all_traffic_lights()
            session = Session(client, world, manager, self._timeout)
            finally_("remove the cars", session.remove_actors)
            yield session

    def _attempt(self, what: str, undo: Callable[[], object]) -> None:
        try:
            undo()
        except RuntimeError as error:
            warnings.warn(f"could not {what} at {self.address}; restart CARLA ({error})", stacklevel=1)


class Session:
    def __init__(self, client: Any, world: Any, manager: Any, timeout: float) -> None:
        self.world, self.manager, self._client, self._timeout = world, manager, client, timeout
        self._actors: list[Any] = []
        self._sensors: list[Any] = []
        self._frame: int | None = None

    def spawn(self, blueprint: Any, transform: Any) -> Any | None:
        """None if the place is taken."""
        if (actor := self.world.try_spawn_actor(blueprint, transform)) is not None:
            self._actors.append(actor)
        return actor

    def attach(self, name: str, parent: Any, listener: Callable[[Any], None]) -> None:
        """A sensor, which calls `listener` from a thread of the client's."""
        blueprint = self.world.get_blueprint_library().find(name)
        self._sensors.append(self.world.spawn_actor(blueprint, carla.Transform(), attach_to=parent))
        self._sensors[-1].listen(listener)

    def send(self, *commands: Any) -> None:
        """Unlike an actor's own methods, this returns only once the server has them, so they make the next tick."""
        for response in self._client.apply_batch_sync(list(commands)):
            if response.error:
                raise RunError(f"CARLA refused a command: {response.error}")

    def tick(self) -> Any:
        """The `WorldSnapshot` of exactly the next frame. Snapshots travel apart from the tick, and can be late."""
        deadline, frame = time.monotonic() + self._timeout, self.world.tick(self._timeout)
        while (snapshot := self.world.get_snapshot()).frame < frame:
            if time.monotonic() > deadline:
                raise RunError(f"CARLA's frame {frame} did not arrive within {self._timeout:g} s")
            time.sleep(POLL)
        due, self._frame = frame if self._frame is None else self._frame + 1, frame
        if snapshot.frame != due:
            raise RunError(f"CARLA sent frame {snapshot.frame} in place of {due}. Is another client ticking it?")
        return snapshot

    def remove_actors(self) -> None:
        try:
            for sensor in self._sensors:
                sensor.stop()
        finally:
            # The Traffic Manager removes cars that are stuck, so some are gone already and errors mean nothing.
            everything = (*self._sensors, *self._actors)
            self._client.apply_batch_sync([carla.command.DestroyActor(actor.id) for actor in everything])
