"""`eval --sim carla`: scenes driven one after another on a CARLA server, and judged like any others."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.roads.drive import Drive
from handrail.roads.scene import Scene
from handrail.robots.robot import Controller, Robot

FAMILIES = ("carla_route", "opendrive")
"""Scenes that are a route through a town. The actors of the others follow scripts that CARLA cannot."""


def drive_in_carla(
    subject: Subject, scenes: Sequence[Scene], seed: int, guard: bool, host: str, port: int, timeout: float = 10.0
) -> Iterator[Drive]:
    """A drive for each scene, failed if need be. Between two, the server is as it was found, but for its town.

    `timeout` is the s that the server may take over any one answer.
    """
    try:
        import_module("carla")
    except ImportError:
        raise UserError("--sim carla needs CARLA's client: in Handrail's folder, pip install '.[carla]'") from None
    from handrail.sim.carla.pilot import require_car
    from handrail.sim.carla.run import Run
    from handrail.sim.carla.server import Server

    robot, server = require_car(subject.robot), Server(host, port, timeout)
    if not any(scene.family in FAMILIES for scene in scenes):
        raise UserError("--sim carla drives routes through CARLA's towns. Give --scenarios ROUTES.xml and --maps")

    def controller(scene_seed: int, fitted: Robot) -> Controller:
        return replace(subject, robot=fitted).make_controller(1, scene_seed)

    answers = True
    for scene in scenes:
        # By name, so that a route meets the same traffic whichever others are driven with it.
        scene_seed = zlib.crc32(f"{seed} {scene.name}".encode(errors="replace"))
        run, town = Run(scene, robot, partial(controller, scene_seed), guard), server.town(scene.road_map.name)
        if scene.family not in FAMILIES:
            yield run.logbook.drive(f"CARLA drives routes through its towns, not a scene of the kind {scene.family}")
        elif town is None:
            yield run.logbook.drive(f"the CARLA server has no {scene.road_map.name}. It has: {', '.join(server.towns)}")
        elif not answers:
            yield run.logbook.drive(f"CARLA at {server.address} no longer answers")
        else:
            drive = run.drive(server, town, scene_seed)
            answers = drive.failure is None or server.answers()
            yield drive
