"""The arm's backup, by itself and inside the guard, in closed loop with joints that follow exactly."""

import numpy as np
import pytest

from handrail.robots.arm.goals import TARGET
from handrail.safety.arm.backup import ArmBackup
from handrail.safety.arm.rates import Rates
from handrail.safety.arm.sweep import Sweep
from handrail.safety.causes import explain
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import NEVER, Fault, Rung

from .bench import DOUBLE, NAN, plain, row, rows
from .reference_arm import ACCELERATIONS, PERIOD, SPEEDS, Plant, crane

ZERO, STILL = [0.0, 0.0, 0.0], [0.0] * 4
ROBOT = crane()
BACKUP = ArmBackup(ROBOT, DOUBLE)


def state(positions=ZERO, velocities=ZERO):
    return rows({"joint_positions": positions, "joint_velocities": velocities, "gripper_opening": 0.5})


def motion(committed=ZERO, rates=ZERO, homing=0.0, still=0.0, **changes):
    memory = {name: np.zeros((1, size)) for name, size in BACKUP.memory.items()} | rows(
        {"homing": homing, "still": still}
    )
    found = BACKUP.estimate(memory, state(ZERO, rates), dict.fromkeys(state(), row(0.0)))
    return found._replace(**rows({"committed": committed, **changes}))


class Cell:
    """A guarded crane. Its encoders dither in their last bits, unless a test says what they read."""

    def __init__(self, start=ZERO, delay=0.01, **changes):
        self.robot, self.plant = crane(**changes), Plant(start, delay)
        self.guard, self.sent, self.causes = Guard(self.robot, (TARGET,), DOUBLE), [], []
        self.memory = self.guard.new_memory(1)

    def run(self, command, periods=1, alarms=(), obeys=True, **readings):
        for _ in range(periods):
            dither = 1e-9 * (len(self.sent) % 2)
            signals = state(self.plant.positions + dither, self.plant.velocities + dither)
            self.memory, _ = self.guard.admit(self.memory, signals | rows({"goal_position": [0.6, 0, 0.5], **readings}))
            flags = row([name in alarms for name in ALARMS], bool)
            self.memory, sent, report = self.guard.check(self.memory, row(command), None, flags)
            self.sent.append(sent[0])
            self.causes.append(self.guard.causes[report.cause[0]])
            self.plant.step(sent[0, :3] * obeys)
        return Rung(report.rung[0]), self.causes[-1]

    @property
    def clearances(self):
        return self.robot.clearance({"joint_positions": np.array(self.plant.path)})


def test_what_it_declares():
    warm = ArmBackup(crane(sensors=["temperature"], site={"keep_out": []}), DOUBLE)
    assert (BACKUP.limits, list(warm.limits)) == (
        {"joint_range": 0, "table": 0, "keep_out": 0},
        ["joint_range", "table"],
    )
    assert warm.without == {
        "joint_positions": Rung.BLIND,
        "joint_velocities": Rung.HOLD,
        "gripper_opening": Rung.HOLD,
        "temperature": Rung.PARK,
    }
    always = {"not_following": Fault(Rung.HOLD), "encoder_jumped": Fault(Rung.BLIND, 0.25, False, ("joint_positions",))}
    heat = {"running_hot": Fault(Rung.POLICY, NEVER), "overheated": Fault(Rung.PARK, 1.0, True)}
    assert (BACKUP.faults, warm.faults, dict(warm.lifetimes)) == (always, always | heat, {"temperature": 3.0})
    assert [
        cause for cause in Guard(crane(sensors=["temperature"])).causes if explain(cause) == cause.replace("_", " ")
    ] == []


@pytest.mark.parametrize(("degrees", "hot", "overheated"), [(60, False, False), (61, True, False), (71, True, True)])
def test_the_temperature_has_two_levels(degrees, hot, overheated):
    found = plain(BACKUP.symptoms(motion(), rows({"temperature": degrees}), {}))
    assert (found["running_hot"], found["overheated"]) == (hot, overheated)


@pytest.mark.parametrize(("lead", "found"), [(0.05, False), (-0.051, True)])
def test_one_joint_past_its_tolerance_is_not_following(lead, found):
    assert plain(BACKUP.symptoms(motion(lead=[0, lead, 0]), {}, {})) == {
        "not_following": found,
        "encoder_jumped": False,
    }


def test_only_a_reading_at_odds_with_the_commands_has_to_change():
    assert not any(plain(BACKUP.restlessness(motion(unseen=[0.02, 0, 0], slip=[0, 0.15, 0]))).values())
    found = plain(BACKUP.restlessness(motion(unseen=[0, -0.04, 0], slip=[0, 0, 0.45])))
    assert found == pytest.approx({"joint_positions": 25, "joint_velocities": 50})


@pytest.mark.parametrize(("grip", "sent"), [(9.0, 1.25), (-9.0, -1.25), (1.0, 1.0)])
def test_the_gripper_is_limited_apart_from_the_joints(grip, sent):
    assert plain(BACKUP.limit(motion(rates=[0.1, 0, 0]), row([1.7, 0.4, 0, grip]))) == pytest.approx(
        [0.5, 0.1, 0, sent]
    )


def test_the_margins_are_those_of_the_stop_after_the_command():
    start, before, rates = row([0.1, 0.5, 0.1]), row([0.3, 0.6, 0.1]), row([0.4, 0.5, -0.1])
    travel = Rates(ROBOT, DOUBLE).travel(rates)[:, None]
    expected = Sweep(ROBOT, DOUBLE).margins(start, 0.02 * before[:, None], 0.002 * abs(rates)[:, None], travel)[:, 0]
    assert BACKUP.margins(motion(start[0], before[0]), row([*rates[0], 1.0])) == pytest.approx(expected)


@pytest.mark.parametrize(("room", "sent"), [(0.008, 0.1), (0.004, 0.03), (0.001, 0.0)])
def test_the_largest_safe_share_is_sent_and_the_gripper_is_left_alone(room, sent):
    corrected = BACKUP.correct(motion([-1.98 + room, 0, 0]), row([-0.2, 0.1, 0, -1.0]), row(STILL))
    assert plain(corrected) == pytest.approx([-sent, sent / 2, 0, -1.0])


def test_the_shares_lie_between_the_backups_rates_and_the_policys():
    corrected = BACKUP.correct(motion([-1.98 + 0.007, 0, 0]), row([-0.2, 0, 0, 0]), row([-0.1, 0, 0, 0]))
    assert plain(corrected) == pytest.approx([-0.15, 0, 0, 0])


@pytest.mark.parametrize(("rung", "homing"), [*((rung, 0.0) for rung in Rung), (Rung.PARK, 1.0), (Rung.FILTER, 1.0)])
def test_on_every_rung_it_brakes_and_keeps_the_grip(rung, homing):
    assert plain(BACKUP.command(motion([1, 0, 0], [0.8, 0.2, 0], homing), row(rung), {})) == pytest.approx(
        [0.4, 0.1, 0, 0]
    )


@pytest.mark.parametrize(
    ("away", "before", "homing", "sent"),
    [(1.0, 0, 0.5, -0.15), (1.0, 0, 2.0, -0.3), (0.05, 0, 2.0, -0.15), (1.0, 0.3, 2.0, -0.1)],
)
def test_the_way_to_the_default_pose_is_slow_and_begins_gently(away, before, homing, sent):
    found = BACKUP.command(motion([away, away / 4, 0], [before, before / 4, 0], homing), row(Rung.HOLD), {})
    assert plain(found) == pytest.approx([sent, sent / 4, 0, 0])


@pytest.mark.parametrize(("away", "homing", "after"), [(-0.021, 0.5, 0.54), (0.02, 0.5, 0), (1.0, 0, 0)])
def test_the_start_ends_at_the_default_pose(away, homing, after):
    assert plain(BACKUP.remember(motion([0, away, 0], homing=homing), row(STILL), row(2))["homing"]) == pytest.approx(
        after
    )


def test_arming_takes_a_far_arm_to_the_default_pose_on_a_straight_line_and_leaves_a_near_one():
    assert BACKUP.started(BACKUP.start(state([0.09, 0, 0])))
    cell = Cell([-0.4, 0.2, 0.04])
    cell.memory |= BACKUP.start(state(cell.plant.positions))
    assert plain(cell.memory["homing"]) == pytest.approx(PERIOD) and not BACKUP.started(cell.memory)
    cell.run(STILL, 70, ["starting"])
    path = np.array(cell.plant.path)
    assert BACKUP.started(cell.memory) and abs(path[-1]).max() < 0.02
    assert path == pytest.approx(path[:, :1] * [1, -0.5, -0.1], abs=1e-6)


def test_preflight_wants_it_at_rest_and_its_place_is_the_tools():
    assert BACKUP.misplaced(state(velocities=[0.049, 0, 0])) == []
    moving, outside = BACKUP.misplaced(state([3, 0, 0], [0.01, -0.05, 0]))
    assert moving == "the arm must be at rest, and dip moves at 0.05 rad/s" and "outside its range" in outside
    assert plain(BACKUP.places(state([0, 0, 0.1]))["position"]) == pytest.approx([0.7, 0, 0.5])


@pytest.mark.parametrize(
    ("start", "command", "cause", "nearest", "delay"),
    [
        ([-1, 0, 0.2], [0, 9, 0, 1], "table", 0.005, 0.02),
        ([-1, 0, 0], [9, 0, 0, 1], "keep_out", 0.005, 0.0),
        (ZERO, [-9, -1, 0, 1], "joint_range", 0.02, 0.02),
    ],
)
def test_at_full_speed_it_stops_at_the_allowance_within_its_limits(start, command, cause, nearest, delay):
    cell = Cell(start, delay)
    assert cell.run(command, 45) == (Rung.FILTER, cause)
    assert nearest - 1e-4 < cell.clearances.min() < nearest + 0.003
    sent = np.array(cell.sent)
    assert (abs(sent[:, :3]) / SPEEDS).max() == pytest.approx(1) and (sent[:, 3] == 1).all()
    assert (abs(np.diff(sent[:, :3], axis=0)) / ACCELERATIONS).max() == pytest.approx(PERIOD)
    assert cell.run(STILL) == (Rung.POLICY, "none")


@pytest.mark.parametrize("lag", [0.05, 0.15, 0.3])
@pytest.mark.parametrize("soft", [False, True], ids=["dead time", "soft"])
def test_an_arm_that_lags_as_its_file_says_stays_off_the_table_and_raises_no_fault(lag, soft):
    cell = Cell([-1, 0, 0.2], 0.01 + lag * (not soft), limits={"lag": lag, "following_error": 0.15})
    cell.plant.softness = lag * soft
    cell.run(STILL, 10, joint_positions=[-1, 0, 0.2], joint_velocities=ZERO)
    for _ in range(70):  # No dither: these encoders read the same until the joints move.
        cell.run([0, 9, 0, 0], joint_positions=cell.plant.positions, joint_velocities=cell.plant.velocities)
    assert set(cell.causes) == {"none", "command_limit", "table"}
    assert 0.004 < cell.clearances.min() < 0.02


def test_without_encoders_it_stops_along_its_path_and_parks_half_a_second_later():
    cell = Cell()
    cell.run([-1.2, 0.3, 0, 1], 5)
    assert cell.run([-1.2, 0.3, 0, 1], 7, joint_positions=[NAN] * 3) == (Rung.BLIND, "joint_positions_lost")
    assert np.array(cell.sent[-4:]) == pytest.approx(
        np.array([[-1.2, 0.3, 0, 1], [-0.8, 0.2, 0, 0], [-0.4, 0.1, 0, 0], STILL])
    )
    assert cell.run(STILL, 12, joint_positions=[NAN] * 3)[0] is Rung.BLIND
    assert cell.run(STILL, joint_positions=[NAN] * 3) == (Rung.CUT, "parked")


def test_a_held_arm_is_not_parked_and_a_stopped_one_is():
    cell = Cell()
    assert cell.run(STILL, 20, ["paused"]) == (Rung.HOLD, "paused")
    assert cell.run(STILL, 14, ["stop_requested"]) == (Rung.CUT, "parked")


def test_pressing_lightly_is_no_fault_and_pressing_on_is():
    cell = Cell()
    cell.run([0, 0.1, 0, 0], 5, obeys=False)
    assert cell.run(STILL, 30, obeys=False) == (Rung.POLICY, "none")
    assert cell.run([0, 0.1, 0, 0], 15, obeys=False) == (Rung.HOLD, "not_following")


def test_a_still_arm_is_not_frozen_and_a_frozen_encoder_does_not_let_it_through_the_wall():
    cell, frozen = Cell([0.3, 0, 0]), {"joint_positions": [0.3, 0, 0], "joint_velocities": ZERO}
    assert cell.run(STILL, 10, **frozen) == (Rung.POLICY, "none")
    assert cell.run([-2, 0, 0, 0], 4, joint_positions=[0.3, 0, 0]) == (Rung.BLIND, "joint_positions_frozen")
    cell = Cell([0.42, 0, 0], timeouts={"state_periods": 20})
    assert cell.run([2, 0, 0, 0], 15, joint_positions=[0.42, 0, 0]) == (Rung.FILTER, "keep_out")
    assert 0.005 < cell.clearances.min() < 0.01


def test_an_arm_without_a_gripper_has_no_such_command():
    backup = ArmBackup(crane(gripper={"joint": ""}), DOUBLE)
    assert plain(backup.command(motion(), row(Rung.HOLD), {})) == plain(backup.limit(motion(), row(ZERO))) == ZERO
