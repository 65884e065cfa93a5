"""Each driver in closed loop over DDS. Goals lie off every axis and no craft faces along one, so a swap shows."""

import os
import re
from pathlib import Path

import pytest
from airfield import airfield, thrust_map

pytestmark = pytest.mark.ros

GOAL, GOAL_NED = [0.9, -0.5, 1.3], [-0.5, 0.9, -1.3]
PX4 = {"thrust_map": thrust_map(1), "status_timeout": 5}
OFFBOARD, LAND, POSITION = 14, 18, 2
on_px4 = pytest.mark.parametrize("driver", ["px4", "mavros"])


@on_px4
def test_a_whole_flight_and_then_one_in_which_the_guard_dies(tmp_path, driver):
    with airfield(tmp_path, driver, PX4, sensors=["battery"]) as field:
        truth = field.truth
        field.console.reach(phase="DISARMED", preflight="")
        assert (truth["armed"], truth["heartbeats"], truth["history"]) == (False, 0, [])
        field.take_off()
        field.fly_to(GOAL, GOAL_NED)
        assert field.turn_left("body_rates") < 0, "PX4's yaw runs clockwise"
        field.land()
        assert [event for event in truth["history"] if "armed" in event][-2:] == [
            f"armed in mode {OFFBOARD}",
            "disarmed on request",
        ]

        field.take_off()
        field.console.kill("guard")
        field.console.wait(lambda: truth["mode"] == LAND)
        heartbeats = truth["heartbeats"]
        field.console.wait(lambda: truth["height"] == 0)
        assert (truth["heartbeats"], truth["history"][-1]) == (heartbeats, "offboard lost")
        assert truth["hardest_touchdown"] < 1


@on_px4
def test_attitude_control_until_the_pilot_takes_the_mode(tmp_path, driver):
    with airfield(tmp_path, driver, PX4, control="attitude") as field:
        truth, console = field.truth, field.console
        field.take_off()
        field.fly_to(GOAL, GOAL_NED)
        assert field.turn_left("attitude") < 0, "PX4's yaw runs clockwise"
        field.order("pilot_takes_over")
        console.reach(phase="YIELDED", cause="control_lost")
        field.let_pass(0.5)
        sent = truth["heartbeats"], truth["stray_setpoints"]
        console.insist("reset")
        console.wait(lambda: "armed already" in console.call("arm").message, lambda: console.spin(0.1))
        field.let_pass(1.5)
        assert (truth["heartbeats"], truth["stray_setpoints"]) == sent
        assert (truth["mode"], truth["armed"], truth["history"][-1]) == (POSITION, True, "pilot")


@pytest.mark.parametrize(("driver", "offset"), [("px4", 2), ("mavros", -2)])
def test_preflight_names_a_clock_offset_and_a_missing_thrust_map(tmp_path, driver, offset):
    with airfield(tmp_path, driver, {}, f"--clock-offset={offset}") as field:

        def refusal():
            reply = field.console.call("arm")
            assert not reply.success
            skew = re.search(r"clock: .* are (\S+) s from", reply.message)
            return skew and abs(float(skew[1]) - offset) < 0.1 and reply.message

        assert "thrust_map: " in field.console.wait(refusal, lambda: field.console.spin(0.2))
        assert (field.truth["heartbeats"], field.truth["history"]) == (0, [])


def test_px4_flies_on_motion_capture_and_is_killed_in_the_air(tmp_path):
    with airfield(tmp_path, "px4", PX4 | {"state": {"topic": "mocap"}}, "--motion-capture") as field:
        field.take_off()
        field.fly_to(GOAL, GOAL_NED)
        # Only an attempt that a stall has cut short leaves the mode, and set-points can be under way when it does.
        assert field.truth["stray_setpoints"] == 0 or "disarmed on request" in field.truth["history"]
        field.console.insist("kill")
        field.console.wait(lambda: not field.truth["armed"])
        assert field.truth["history"][-1] == "forced"


def test_an_estimator_reset_brings_px4_down(tmp_path):
    with airfield(tmp_path, "px4", PX4) as field:
        field.take_off()
        field.order("reset_estimator")
        field.console.wait(lambda: "position_lost" in field.console.status["latched"])
        field.console.wait(lambda: field.truth["height"] == 0)
        assert field.truth["hardest_touchdown"] < 2


def test_a_whole_crazyflie_flight(tmp_path):
    section = {"thrust_map": thrust_map(60000), "backend": "cpp", "status_timeout": 5}
    with airfield(tmp_path, "crazyswarm2", section, control="attitude", frame="world", sensors=["battery"]) as field:
        field.take_off()
        field.fly_to(GOAL, GOAL)
        assert field.turn_left("attitude") > 0
        field.land()
        assert field.truth["history"][-2:] == ["armed", "disarmed on request"]


def test_a_driver_from_outside_the_package_flies(tmp_path, monkeypatch):
    from handrail.formats import plugins

    package = tmp_path / "own-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[handrail.drivers]\nown = own_driver:OwnDriver\n")
    folders = [str(tmp_path), str(Path(__file__).parents[2] / "examples")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))
    for folder in folders:
        monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(plugins, "registered", plugins.registered.__wrapped__)

    with airfield(tmp_path, "own", {"silence": 5}, stand_in="own_craft") as field:
        field.take_off()
        field.fly_to(GOAL, GOAL)
        field.land()
