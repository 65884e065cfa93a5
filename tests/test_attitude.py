"""Attitude control: roll and pitch as the command, for autopilots that take no body rates."""

from pathlib import Path

import helpers
import numpy as np
import pytest
import torch
from helpers import at_corners
from scipy.spatial.transform import Rotation

from handrail.evaluation.episodes import run_batch
from handrail.formats.arrays import NUMPY
from handrail.formats.errors import UserError
from handrail.robots.quadrotor.steering import roll_and_pitch
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.unroll import unroll

POLICY = Path(__file__).parent / "stored/format-1-attitude/drone-hover/policy.onnx"
EXTREMES = Rotation.from_euler("ZYX", [[0, 0, 180], [0, 0, 90], [0, 0, -90], [0, 90, 0], [30, -90, 0]], degrees=True)


def craft(name="crazyflie", **changes):
    return helpers.robot(name, control="attitude", **changes)


def test_roll_and_pitch_match_scipy_at_any_attitude_and_resolve_small_angles():
    turns = Rotation.random(500, 0)
    np.testing.assert_allclose(roll_and_pitch(turns.as_matrix()), turns.as_euler("ZYX")[:, :0:-1], atol=1e-9)
    slight = Rotation.from_euler("ZYX", [[2.0, -2e-5, 3e-5]]).as_matrix().astype(np.float32)
    np.testing.assert_allclose(roll_and_pitch(slight), [[3e-5, -2e-5]], atol=3e-7)


def test_steering_inverts_itself_and_is_the_same_in_numpy_in_torch_and_unrolled():
    rotation = Rotation.concatenate([EXTREMES, Rotation.random(50, 1)]).as_matrix().astype(np.float32)
    wanted = np.random.default_rng(0).uniform(-4, 4, (len(rotation), 4)).astype(np.float32)
    arguments, steering = (wanted, wanted[:, 1:], rotation), craft().steering(NUMPY)
    command = steering.to_command(*arguments)
    assert np.isfinite(command).all()
    np.testing.assert_allclose(steering.from_command(command, *arguments[1:]), wanted, atol=1e-5)
    in_torch = craft().steering(torch.zeros(0)).to_command(*map(torch.from_numpy, arguments))
    np.testing.assert_allclose(in_torch, command, atol=1e-3)
    np.testing.assert_allclose(unroll(steering.to_command, *arguments)(*arguments), command, atol=1e-3)


@pytest.mark.parametrize("gain", [3, 5])
def test_the_autopilot_turns_a_steered_command_back_into_the_wanted_rates(gain):
    ranges, wanted = {"delay": 0}, torch.tensor([[10.0, 1.5, -1, 0.5]])
    by_angles = helpers.env(craft(attitude_gain=gain, randomisation=ranges, period=0.002), 8).world
    by_rates = helpers.env(helpers.robot(randomisation=ranges, period=0.002), 8).world
    steering = craft(attitude_gain=gain).steering(wanted)
    for _ in range(100):
        rotation = torch.tensor(Rotation.from_quat(by_angles.truth["orientation"]).as_matrix()).float()
        by_angles.step(steering.to_command(wanted, None, rotation))
        by_rates.step(wanted.expand(8, 4))
    assert by_rates.truth["angular_velocity"][:, 0].min() > 0.5
    torch.testing.assert_close(by_angles.crafts, by_rates.crafts, atol=2e-3, rtol=0)


@pytest.mark.parametrize("simulator", ["builtin", "rotorpy"])
def test_a_held_command_is_reached_with_the_signs_of_ros(simulator):
    world = helpers.env(craft(fence={"z": [40, 60]}, randomisation={"wind": 0}), simulator=simulator).world
    for _ in range(150):
        world.step(torch.tensor([[10.0, 0.1, 0.2, 0.3]]))
    turn = Rotation.from_quat(world.truth["orientation"][0])
    assert turn.as_euler("ZYX")[:0:-1] == pytest.approx([0.1, 0.2], abs=0.025)
    assert world.truth["angular_velocity"][0, 2].item() == pytest.approx(0.3, abs=0.02)
    forward, left, _ = turn.inv().apply(world.truth["linear_velocity"][0].double().numpy())
    assert forward > 1 and left < -0.5


def test_zero_thrust_stops_the_motors_whatever_the_attitude():
    world = helpers.env(craft(fence={"z": [40, 60]}), 4).world
    for _ in range(100):
        world.step(torch.tensor([[0, 0.5, -0.5, 1.0]]).expand(4, 4))
    assert world.truth["rotors"].max() < 1e-3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"attitude_gain": 6.1}, "attitude_gain may reach 6$"),
        ({"randomisation": {"rotor_lag": [0.02, 0.15], "rate_gain": [10, 56]}}, "attitude_gain may reach 4$"),
        ({"randomisation": {"rotor_lag": [0.02, 0.1]}}, "rate_gain may reach 128"),
    ],
)
def test_loops_that_would_ring_are_refused(changes, message):
    with pytest.raises(UserError, match=message):
        craft(**changes)


def test_the_attitude_gain_binds_only_attitude_control():
    assert helpers.robot(attitude_gain=20).envelope == helpers.robot().envelope
    assert craft().envelope.allowance > craft(attitude_gain=3).envelope.allowance > helpers.robot().envelope.allowance


@pytest.mark.parametrize(
    "robot",
    [
        craft(),
        helpers.long(craft("iris")),
        helpers.long(craft(attitude_gain=20, randomisation={"rotor_lag": [0.01, 0.03], "rate_gain": [34, 250]})),
    ],
    ids=["crazyflie", "iris", "highest gain"],
)
def test_reckless_pilots_stay_inside_at_the_corners_of_the_ranges_but_not_without_the_guard(robot):
    guarded, free = (
        run_batch(at_corners(helpers.env(robot, 200, guard)), robot.reckless(200, np.random.default_rng(0)))
        for guard in (True, False)
    )
    assert not guarded.violated.any()
    assert (guarded.least_clearance < 1).mean() > 0.8
    assert free.violated.mean() > 0.9


def test_a_dead_policy_leads_to_a_hold_a_soft_landing_and_a_cut():
    env, positions, rungs = at_corners(helpers.env(craft(), 96, guard=True)), [], []
    for _ in range(1500):
        env.sense()
        step = env.step(torch.full((96, 4), np.nan))
        assert not step.breached.any()
        positions.append(step.truth["position"].clone())
        rungs.append(step.report.rung)
    positions, rungs = torch.stack(positions).numpy(), torch.stack(rungs).numpy()
    assert (rungs[350:490] == Rung.HOLD).all() and (rungs[-1] == Rung.CUT).all()
    assert np.ptp(positions[350:490], axis=0).max() < 0.15
    assert positions[rungs == Rung.CUT, 2].max() < 0.02
    assert env.world.truth["touchdown_speed"].max() < 0.8
    assert env.sent.abs().max() == 0


def test_a_tilted_craft_whose_orientation_is_lost_is_told_to_level_out():
    env = helpers.env(craft(), 20, guard=True)
    for step in range(90):
        if step >= 30:
            env.world.measured["orientation"].fill_(np.nan)
        env.sense()
        env.step(torch.tensor([[10.0, 0.2, -0.2, 0]]).repeat(20, 1))
    assert env.sent[:, 1:].abs().max() == 0
    assert abs(Rotation.from_quat(env.world.truth["orientation"]).as_euler("ZYX")[:, 1:]).max() < 0.08


def test_the_unrolled_guard_sends_what_the_array_code_sends():
    env = helpers.env(craft(), 8, guard=True)
    guard, pilot = Guard(env.task.robot, env.task.goals), env.task.robot.reckless(8, np.random.default_rng(0))
    check = unroll(guard.check, guard.new_memory(1), np.zeros((1, 4), np.float32))
    memory, clock, causes = guard.new_memory(8), np.zeros((8, 1), np.float32), set()
    for step in range(160):
        signals, row = {name: value.numpy().copy() for name, value in env.sense().items()}, [step % 8]
        command, clock = pilot.step(signals, clock)
        env.step(torch.from_numpy(command))
        admitted, _ = guard.admit(memory, signals)
        memory, sent, report = guard.check(admitted, command)
        _, found, _ = check({name: value[row] for name, value in admitted.items()}, command[row])
        np.testing.assert_allclose(found, sent[row], atol=1e-3)
        causes.add(guard.causes[report.cause[row[0]]])
    assert causes >= {"command_limit", "fence"}


@pytest.mark.parametrize("policy", [POLICY, helpers.long("base")], ids=["trained", "base"])
@pytest.mark.parametrize(("simulator", "episodes"), [("builtin", 100), helpers.long("rotorpy", 1)])
def test_a_policy_hovers(policy, simulator, episodes, handrail):
    options = ("--task", "drone-hover", "--control", "attitude", "--sim", simulator, "--episodes", episodes)
    summary = handrail.json("eval", policy, *options)
    assert summary["success_rate"] >= 0.98
    assert summary["violation_rate"] == 0
