"""The quadruped's whole guard, on a robot whose joints are put where the test wants them."""

import numpy as np
import pytest
from pytest import approx

from handrail.robots.quadruped.robot import VELOCITY
from handrail.safety.backup import Backup
from handrail.safety.causes import explain
from handrail.safety.conduct import Conduct
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.quadruped.backup import QuadrupedBackup

from .bench import DOUBLE, NAN, plain, row, rows
from .kennel import CROUCH, DEFAULT, OFF, REST, SENSORS, STANDING, Kennel, command, folded, legs, memory, robot, turned

WELL, KNEE = (Rung.POLICY, "none"), np.eye(12)[2]
BACKUP = QuadrupedBackup(robot(sensors=["position"]), DOUBLE)


def lying(**signals):
    return legs(**{"joint_positions": CROUCH, **signals}).state


def test_a_stride_passes_bit_for_bit_although_it_aims_past_a_joints_range():
    kennel, stride = Kennel(), command(DEFAULT + 0.9 * KNEE).astype(np.float32)
    assert kennel.step(stride) == WELL
    assert kennel.sent.tobytes() == stride.tobytes()


def test_gains_outside_their_range_are_clipped():
    kennel = Kennel()
    assert kennel.step(command(DEFAULT, 500, -1)) == (Rung.FILTER, "command_limit")
    assert kennel.sent == approx(command(DEFAULT, 100, 0))


def test_too_much_torque_lowers_that_joints_gains_for_that_period_only():
    kennel = Kennel()
    assert kennel.step(command(DEFAULT + KNEE, 71.1, 2)) == (Rung.FILTER, "torque")
    assert kennel.sent == approx(command(DEFAULT + KNEE, 71.1 - 35.55 * KNEE, 2 - KNEE))
    assert kennel.step(command(DEFAULT + KNEE, 35.5)) == WELL


@pytest.mark.parametrize(
    ("cause", "asked", "fold"),
    [
        ("effort", command(DEFAULT + 0.5, 100), 0),
        ("support", command(DEFAULT, 6.25), 0),
        ("height", command(CROUCH), 0.65),
    ],
)
def test_the_backup_stands_in_place_of_a_refused_command(cause, asked, fold):
    kennel = Kennel()
    kennel.step()
    assert kennel.step(asked, joint_positions=folded(fold)) == (Rung.FILTER, cause)
    assert kennel.sent == approx(command(DEFAULT, 32, 1.08))


def test_the_backups_own_torque_is_limited_but_its_damping_is_not():
    state = legs({"stance": command(DEFAULT, 60, 3), "known": 1}, joint_velocities=-23.7 * KNEE)
    assert plain(BACKUP.command(state, row(2.0), {})) == approx(command(DEFAULT, 60 - 30 * KNEE, 3 - 1.5 * KNEE))
    assert plain(BACKUP.command(state, row(5.0), {})) == OFF.tolist()


def test_the_policy_is_told_a_ramp_up_to_its_gait_however_often_it_is_admitted():
    kennel, signals = Kennel(), rows(STANDING | {VELOCITY.name: [9, 9, -9]}, np.float32)
    for _ in range(3):
        kennel.memory, admitted = kennel.guard.admit(kennel.memory, signals)
        assert plain(admitted[VELOCITY.name]) == approx([0.08, 0.08, -0.08])
    assert kennel.step(times=13, goal_velocity=[9, 9, -9]) == WELL
    assert kennel.told == approx([1, 0.4, -1])


def test_other_goals_pass_untouched():
    goal = {"goal_position": row([9, 9, 9])}
    assert BACKUP.admit(goal) == (goal, True)
    assert BACKUP.govern({}, {}, {}, goal) == Backup.govern(BACKUP, {}, {}, {}, goal) == ({}, goal)


def test_the_fence_cuts_the_velocity_and_leaves_the_joints_alone():
    kennel = Kennel(sensors=["position"])
    assert kennel.step(times=8, goal_velocity=[1, 0, 0], position=[2.2, 0, 0]) == (Rung.FILTER, "fence")
    assert (kennel.told, kennel.sent) == (approx([0.5, 0, 0]), approx(REST))


@pytest.mark.parametrize(("speed", "rung", "stiffness"), [(0.6, Rung.HOLD, 37.6), (0.7, Rung.BLIND, 0)])
def test_a_slow_robot_that_loses_its_policy_stands_and_a_fast_one_is_damped(speed, rung, stiffness):
    kennel = Kennel()
    kennel.step(times=10, goal_velocity=[speed, 0, 0])
    assert kennel.step(NAN * REST, 2, goal_velocity=[speed, 0, 0])[0] is rung
    assert kennel.sent[12] == approx(stiffness)


def test_a_fall_is_damped_in_the_same_period_and_stays_so():
    kennel = Kennel()
    kennel.step()
    for orientation in (turned("x", 1.1), turned("x", 0)):
        assert kennel.step(orientation=orientation) == (Rung.CUT, "fallen")
        assert kennel.sent == approx(OFF)


@pytest.mark.parametrize("name", STANDING)
def test_without_the_imu_or_the_encoders_it_damps_and_counts_as_parked_three_seconds_later(name):
    kennel, lost = Kennel(), {name: NAN * np.array(STANDING[name])}
    kennel.step()
    assert kennel.step(times=5, **lost) == (Rung.BLIND, f"{name}_lost")
    assert kennel.sent == approx(OFF)
    assert kennel.step(times=149, **lost)[0] is Rung.BLIND
    assert kennel.step(times=2, **lost) == (Rung.CUT, "parked")


@pytest.mark.parametrize(("name", "periods"), [("position", 13), ("battery", 151), ("temperature", 151)])
def test_without_an_optional_sensor_it_parks(name, periods):
    kennel, lost = Kennel(sensors=[name]), {name: NAN * np.array(SENSORS[name])}
    kennel.step()
    assert kennel.step(times=periods - 2, **lost) == WELL
    assert kennel.step(times=2, **lost) == (Rung.PARK, f"{name}_lost")


def test_frozen_encoders_show_once_the_legs_are_moved():
    kennel = Kennel(noise={"joint_positions": 0.01} | dict.fromkeys(list(STANDING)[1:], 0))
    assert kennel.step(times=20) == WELL
    assert [kennel.step(command(DEFAULT + 0.3 * KNEE))[1] for _ in range(2)] == ["none", "joint_positions_frozen"]


def test_a_whole_run_has_no_jump_and_takes_the_times_that_the_docs_give():
    kennel, splayed = Kennel(), CROUCH + [0.3, 0, 0] * 4
    backup, sent = kennel.guard.backup, [command(splayed, 0, 0)]
    kennel.memory |= backup.start({})

    def seconds_until(done, *alarms):
        for period in range(1, 500):
            cause = kennel.step(alarms=alarms, joint_positions=sent[-1][:12])[1]
            sent.append(kennel.sent)
            if done(cause):
                return 0.02 * period
        return np.inf

    assert seconds_until(lambda _: backup.started(kennel.memory), "starting") == approx(0.4 + 1.5 + 0.3, abs=0.03)
    assert seconds_until(lambda cause: cause == "none") == approx(0.52)
    assert seconds_until(lambda _: kennel.sent[12] == 0, "stop_requested") == approx(1 + 0.6 + 1.5, abs=0.05)
    assert abs(np.diff(sent[:-1], axis=0)).max(0)[[2, 14]] == approx([1.18 / 75, 12], rel=1e-3)
    assert seconds_until(lambda cause: cause == "parked") == approx(1.5, abs=0.03)


@pytest.mark.parametrize(("limp", "parked"), [(0.999, False), (1, True)])
def test_it_has_parked_once_it_has_settled(limp, parked):
    assert BACKUP.parked(legs({"limp": limp})) == parked


@pytest.mark.parametrize(("stood", "fold", "started"), [(0.3, 0.399, True), (0.299, 0, False), (1, 0.4, False)])
def test_it_has_started_only_if_the_legs_have_followed(stood, fold, started):
    remembered = BACKUP.remember(legs(fold=fold), row(REST), row(2.0))
    assert BACKUP.started(memory(stood=stood) | {"folded": remembered["folded"]}) == started


@pytest.mark.parametrize(
    ("signals", "at_rest"),
    [
        ({"joint_positions": folded(0.701), "joint_velocities": 1.99 * KNEE, "angular_velocity": [0.499, 0, 0]}, True),
        ({"joint_positions": folded(0.699)}, False),
        ({"joint_velocities": -2 * KNEE}, False),
        ({"angular_velocity": [0, -0.5, 0]}, False),
    ],
)
def test_it_is_at_rest_only_lying_still(signals, at_rest):
    assert BACKUP.at_rest(lying(**signals)) == at_rest


def test_all_that_is_wrong_with_its_place_is_said():
    assert BACKUP.misplaced(lying(orientation=turned("x", 0.349), position=[3, 0, 0])) == []
    assert BACKUP.misplaced(lying(orientation=[0, 0, 0, 1.01])) == []
    assert "180°" in BACKUP.misplaced(lying(orientation=[1.01, 0, 0, 0]))[0]
    wrong = {"joint_velocities": -3 * KNEE, "orientation": turned("y", 0.351), "position": [1, -3.01, 0]}
    assert BACKUP.misplaced(lying(joint_positions=folded(0.25), **wrong)) == [
        "the robot must lie still on its belly; its legs are 25% of the way to body.crouch, and a joint turns at "
        "3.0 rad/s",
        "the robot must lie level, and its orientation says 20° of tilt",
        "x = 1.00, y = -3.01 m is outside the fence",
    ]
    assert QuadrupedBackup(robot(), DOUBLE).misplaced(lying(position=[9, 9, 0])) == []


def test_gains_at_an_end_of_their_range_are_no_saturation():
    conduct = Conduct(robot(), BACKUP.may_saturate)
    for _ in range(300):
        conduct.watch(command(DEFAULT, 100, 0), overruled=False)
    assert conduct.alarms == set()


def test_every_cause_is_put_into_words():
    causes = Guard(robot(sensors=list(SENSORS))).causes
    assert [cause for cause in causes if explain(cause) == cause.replace("_", " ")] == []


def test_one_robots_unrolled_guard_equals_its_row_of_a_batch_and_never_passes_the_torque_limit():
    rng, count, torques = np.random.default_rng(0), 6, robot().per_joint("torque")
    guard = Guard(robot(sensors=list(SENSORS)), [VELOCITY])
    (admit, check), remembered, rungs = guard.for_one_robot(), guard.new_memory(count), set()
    assert check != guard.check
    nominal, wildness = rows(STANDING | SENSORS | {VELOCITY.name: [1, 0, 0]}), np.linspace(0.1, 0.9, count)[:, None]
    for step in range(30):
        signals = {
            name: rng.normal(value, 0.01, (count, value.size)).astype(np.float32) for name, value in nominal.items()
        }
        signals["joint_velocities"] *= 500
        signals["position"][:, 0] += 2.5
        asked = (REST + wildness * rng.normal(0, command(1, 60, 3), (count, 36))).astype(np.float32)
        ages, alarms = (
            {name: np.zeros((count, 1), np.float32) for name in nominal},
            np.zeros((count, len(ALARMS)), bool),
        )
        alarms[0, list(ALARMS).index("stop_requested")] = step > 9
        asked[1, 0], signals["joint_positions"][2, 0] = (NAN, NAN) if 9 < step < 18 else (0, 0)
        before, age = remembered, ages["position"]
        admitted, seen = guard.admit(before, signals, ages)
        remembered, sent, report = guard.check(admitted, asked, age, alarms)
        targets, stiffness, damping = sent.reshape(count, 3, 12).swapaxes(0, 1)
        implied = stiffness * (targets - seen["joint_positions"]) - damping * seen["joint_velocities"]
        assert (abs(implied) < 1.001 * torques)[report.rung < Rung.BLIND].all()
        for at in range(count):
            one = [{name: value[[at]] for name, value in group.items()} for group in (before, signals, ages)]
            _, alone, found = check(admit(*one)[0], asked[[at]], age[[at]], alarms[[at]])
            assert (found.rung[0], found.cause[0]) == (report.rung[at], report.cause[at])
            np.testing.assert_allclose(alone[0], sent[at], rtol=1e-3, atol=1e-4)
        rungs.update(report.rung.tolist())
    assert rungs >= {Rung.FILTER, Rung.HOLD, Rung.PARK, Rung.BLIND}
