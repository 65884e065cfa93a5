"""A stand-in for a CARLA server, round the client's own value types and `carla.Map`.

It works in CARLA's left-handed frame and shares no code with the bridge. Its pedals differ from the bridge's guesses.
"""

import math
from fnmatch import fnmatch
from types import SimpleNamespace

import carla

WHEELBASE, TRACK, LOCK = 2.86, 1.6, 70.0
SETTINGS = ("synchronous_mode", "fixed_delta_seconds", "no_rendering_mode", "max_substeps")


class Blueprint:
    def __init__(self, id, **attributes):
        self.id, self.attributes = id, attributes

    def set_attribute(self, name, value):
        self.attributes[name] = value

    def has_attribute(self, name):
        return name in self.attributes

    def get_attribute(self, name):
        return SimpleNamespace(as_str=lambda: self.attributes[name])


class Catalogue(list):
    def filter(self, pattern):
        return [each for each in self if fnmatch(getattr(each, "type_id", each.id), pattern)]

    def find(self, id):
        return next((each for each in self if each.id == id), None)


class Actor:
    def __init__(self, id, blueprint, transform):
        self.id, self.type_id, self.attributes = id, blueprint.id, dict(blueprint.attributes)
        self.bounding_box = carla.BoundingBox(carla.Location(0.1, 0, 0.7), carla.Vector3D(2.45, 0.92, 0.75))
        self.x, self.y, self.z = transform.location.x, transform.location.y, transform.location.z
        self.yaw, self.speed, self.acceleration, self.turning = transform.rotation.yaw, 0.0, 0.0, 0.0
        self.control, self.autopilot, self.listener = carla.VehicleControl(), False, None

    def listen(self, listener):
        self.listener = listener

    def stop(self):
        self.listener = None

    def get_physics_control(self):
        places = [(WHEELBASE, 0), (WHEELBASE, TRACK), (0, 0), (0, TRACK)]
        wheels = [carla.WheelPhysicsControl(position=carla.Vector3D(100 * x, 100 * y, 0)) for x, y in places]
        physics = carla.VehiclePhysicsControl()
        physics.wheels, physics.steering_curve = wheels, [carla.Vector2D(0, 1), carla.Vector2D(120, 0.4)]
        return physics

    def move(self, seconds):
        control = self.control
        assert 0 <= control.throttle <= 1 and 0 <= control.brake <= 1 and abs(control.steer) <= 1
        push = 5.0 * control.throttle - 9.0 * control.brake - 0.3 - 0.04 * self.speed
        self.acceleration = max(self.acceleration + 0.4 * (push - self.acceleration), -self.speed / seconds)
        self.speed += self.acceleration * seconds
        inner = math.tan(math.radians(LOCK * control.steer * (1 - 0.6 * 3.6 * self.speed / 120)))
        self.turning = math.degrees(self.speed * inner / (WHEELBASE + abs(inner) * TRACK / 2))
        course = math.radians(self.yaw + self.turning * seconds / 2)
        sideways = math.radians(self.turning) * WHEELBASE / 2
        self.x += seconds * (self.speed * math.cos(course) - sideways * math.sin(course))
        self.y += seconds * (self.speed * math.sin(course) + sideways * math.cos(course))
        self.yaw = (self.yaw + self.turning * seconds + 180) % 360 - 180

    def state(self):
        transform = carla.Transform(carla.Location(self.x, self.y, self.z), carla.Rotation(yaw=self.yaw))
        forward, turning = transform.get_forward_vector(), carla.Vector3D(0, 0, self.turning)
        velocity, acceleration = forward * self.speed, forward * self.acceleration
        return SimpleNamespace(
            id=self.id,
            get_transform=lambda: transform,
            get_velocity=lambda: velocity,
            get_acceleration=lambda: acceleration,
            get_angular_velocity=lambda: turning,
        )


class Manager:
    synchronous, seed = False, None

    def set_synchronous_mode(self, on):
        self.synchronous = on

    def set_random_device_seed(self, seed):
        self.seed = seed

    def get_port(self):
        return 8000


class StandIn:
    """Client and world in one. `before_tick` is a test's way to make things happen; the traffic stands still."""

    def __init__(self, town, opendrive):
        self.map, self.manager = carla.Map(f"Carla/Maps/{town}", opendrive), Manager()
        self.settings = carla.WorldSettings(no_rendering_mode=True, max_substeps=7)
        self.actors, self.spawned, self.frame, self.ticks, self.dead = {}, [], 100, 0, False
        self.light, self.before_tick = SimpleNamespace(state=carla.TrafficLightState.Green), lambda: None
        self.lateness, self._snapshots, self._stale = (), [], []

    def _answer(self):
        if self.dead:
            raise RuntimeError("time-out while waiting for the simulator")

    def set_timeout(self, seconds):
        assert isinstance(seconds, float)

    def get_available_maps(self):
        return [f"/Game/{self.map.name}"]

    def get_server_version(self):
        self._answer()

    def get_world(self):
        self._answer()
        return self

    def load_world(self, name, reset_settings=True):
        assert self.map.name.endswith(name) and self.settings.synchronous_mode and not reset_settings
        assert not self.actors
        self.ticks = 0
        return self

    def get_trafficmanager(self, port):
        return self.manager

    def get_settings(self):
        return carla.WorldSettings(**{name: getattr(self.settings, name) or 0 for name in SETTINGS})

    def apply_settings(self, settings, seconds):
        self.settings = settings

    def reset_all_traffic_lights(self):
        pass

    def get_traffic_light_from_opendrive_id(self, id):
        return self.light if id == "100" else None

    def get_map(self):
        return self.map

    def get_blueprint_library(self):
        models = {"lincoln.mkz_2017": "car", "lincoln.mkz_2020": "car", "audi.tt": "car", "fuso.rosa": "bus"}
        vehicles = [Blueprint(f"vehicle.{name}", base_type=kind) for name, kind in models.items()]
        return Catalogue([*vehicles, Blueprint("sensor.other.collision")])

    def spawn_actor(self, blueprint, transform, attach_to=None):
        actor = Actor(len(self.spawned) + 1, blueprint, transform)
        self.actors[actor.id] = actor
        self.spawned.append(actor)
        return actor

    try_spawn_actor = spawn_actor

    def get_actors(self, ids=None):
        return Catalogue(actor for id, actor in self.actors.items() if ids is None or id in ids)

    def apply_batch_sync(self, commands):
        self._answer()
        for command in commands:
            if isinstance(command, carla.command.DestroyActor):
                self.actors.pop(command.actor_id, None)
            elif isinstance(command, carla.command.SetAutopilot):
                self.actors[command.actor_id].autopilot = command.enabled
            else:
                self.actors[command.actor_id].control = command.control
        return [SimpleNamespace(error="") for _ in commands]

    def tick(self, seconds):
        self.before_tick()
        self._answer()
        assert self.settings.synchronous_mode and self.manager.synchronous
        self.frame, self.ticks = self.frame + 1, self.ticks + 1
        self.ego.move(self.settings.fixed_delta_seconds)
        self._snapshots.append(Catalogue(actor.state() for actor in self.actors.values()))
        self._snapshots[-1].frame = self.frame
        self._stale = [self._snapshots[-1 - age] for age in self.lateness if age < len(self._snapshots)]
        return self.frame

    def get_snapshot(self):
        """First those that are `lateness` frames old."""
        return self._stale.pop() if self._stale else self._snapshots[-1]

    @property
    def ego(self):
        return [actor for actor in self.spawned if actor.attributes.get("role_name") == "hero"][-1]

    def collide(self, frame, other):
        (sensor,) = self.get_actors().filter("sensor.*")
        sensor.listener(SimpleNamespace(frame=frame, other_actor=other))

    @property
    def as_found(self):
        settings = [getattr(self.settings, name) for name in SETTINGS]
        return settings == [False, None, True, 7] and not self.actors and not self.manager.synchronous
