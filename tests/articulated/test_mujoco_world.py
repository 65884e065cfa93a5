"""The MuJoCo world: its randomisation, its two back ends, and what a checkpoint keeps of it."""

from dataclasses import replace

import helpers
import numpy as np
import pytest
import torch

from handrail.formats.errors import UserError
from handrail.policies.checkpoint import Checkpoint
from handrail.policies.trainer import Trainer
from handrail.sim.articulated.dice import Dice
from handrail.sim.articulated.world import COMMON_DRAWS, RANGES
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.task import find_task


def twins(robot, task, draws):
    """Worlds with one start, one seed and these draws."""
    env = helpers.env(robot, len(draws), task=task)
    everyone = torch.ones(len(draws), dtype=torch.bool)
    start = {name: value[:1].expand_as(value) for name, value in env.task.reset(everyone, env.difficulty).items()}
    env.world.reset(everyone, start, draws, torch.zeros(len(draws), dtype=torch.int64))
    return env.world


def kicking(robot, count, step):
    command = torch.tensor(robot.command_range.rest).repeat(count, 1)
    command[:, :12] += 0.8 * torch.sin(torch.arange(12) + 0.7 * step)
    return command


def test_each_parameter_alone_changes_the_motion():
    robot = helpers.robot("go2", randomisation={"strength": [0.2, 1]})
    draws = torch.full((2 + COMMON_DRAWS, COMMON_DRAWS + 18), 0.0)
    draws[2:, :COMMON_DRAWS] = torch.eye(COMMON_DRAWS)
    world = twins(robot, "quadruped-walk", draws)
    for step in range(65):
        world.step(kicking(robot, len(draws), step))
    apart = (world.truth["position"] - world.truth["position"][0]).norm(dim=-1)
    assert apart[1] == 0
    assert (apart[2:] > 1e-3).all(), apart


def test_parameters_stay_in_range_over_many_resets_and_a_reset_leaves_other_worlds_alone():
    env = helpers.env(helpers.robot("go2"), 4, task="quadruped-walk")
    world, spread = env.world, env.task.robot.randomisation
    before, masses = {name: value[0].clone() for name, value in world.state_dict().items()}, []
    for _ in range(200):
        env.reset(torch.tensor([False, True, True, True]))
        masses.append(world.physics.fields["body_mass"][1:].sum(1) / world.model.body_mass.sum())
    assert all(torch.equal(value[0], before[name]) for name, value in world.state_dict().items())
    assert np.allclose([torch.cat(masses).min(), torch.cat(masses).max()], spread.mass, atol=0.01)
    shift = (world.physics.fields["body_ipos"] - torch.from_numpy(world.model.body_ipos)).abs()
    assert 0 < shift.max() <= spread.centre_of_mass
    for name in RANGES:
        assert (getattr(spread, name).low <= world.varied(name)).all()
        assert (world.varied(name) <= getattr(spread, name).high).all()


@pytest.mark.parametrize("delay", [0.0, 0.03, 0.08])
def test_an_arm_reaches_its_rate_evenly_after_exactly_the_delay(delay):
    robot = helpers.robot("panda", randomisation={"delay": delay, "push": 0})
    env = helpers.env(robot, task="arm-reach")
    start, command = env.truth()["joint_positions"].clone(), torch.zeros(1, 8)
    command[0, 6] = 0.5
    for _ in range(10):
        env.move(command)
    moved = (env.truth()["joint_positions"] - start)[0]
    assert moved[6] == pytest.approx(0.5 * (10 * robot.period - robot.period / 2 - delay), abs=1.5e-3)
    assert moved[:6].abs().max() < 2e-3


def test_the_heaviest_arm_holds_its_pose_and_drops_a_command_that_is_not_finite():
    env = helpers.env(helpers.robot("panda", randomisation={"mass": 1.1, "push": 0}), 4, task="arm-reach")
    start = env.truth()["position"].clone()
    for step in range(25):
        env.move(torch.full((4, 8), float("nan") if step else 0.0))
    assert (env.truth()["position"] - start).norm(dim=-1).max() < 1.5e-3


def test_noise_and_bias_have_the_sizes_in_the_robot_file():
    robot = helpers.robot("go2")
    env, noise, errors = helpers.env(robot, 64, task="quadruped-walk"), robot.noise, []
    for _ in range(40):
        env.move(env.sent)
        errors.append({name: value - env.truth()[name] for name, value in env.world.measured.items()})
    for name, bias in (("joint_positions", noise.joint_bias), ("angular_velocity", noise.gyro_bias)):
        error = torch.stack([each[name] for each in errors])
        assert error.var(0).mean().sqrt() == pytest.approx(getattr(noise, name), rel=0.05)
        expected = (bias**2 / 3 + getattr(noise, name) ** 2 / len(errors)) ** 0.5
        assert error.mean(0).std() == pytest.approx(expected, rel=0.15)
    turned = 2 * torch.stack([each["orientation"] for each in errors]).norm(dim=-1)
    expected = (3 * noise.orientation**2 + noise.orientation_bias**2) ** 0.5
    assert turned.square().mean().sqrt() == pytest.approx(expected, rel=0.1)


def test_a_seed_alone_fixes_a_worlds_noise():
    one, many = Dice(1, torch.device("cpu")), Dice(3, torch.device("cpu"))
    one.seed(torch.tensor([True]), torch.tensor([7]))
    many.seed(torch.tensor([True, True, True]), torch.tensor([5, 6, 7]))
    throws = []
    for _ in range(2000):
        one.roll(), many.roll()
        assert torch.equal(one.normal(2), many.normal(2)[2:])
        throws.append(many.normal(2).flatten())
    assert np.allclose(np.cov(torch.stack(throws).T), np.eye(6), atol=0.1)


def test_rough_ground_is_where_the_reward_takes_it_to_be_and_easier_early_on():
    robot = helpers.robot("go2", ground={"roughness": 0.08}, randomisation={"push": 0})
    env, spreads = helpers.env(robot, 12, task="quadruped-walk"), []
    for difficulty in (0.2, 1.0):
        env.difficulty.fill_(difficulty)
        env.reset()
        for _ in range(40):
            env.move(env.sent)
        truth = env.truth()
        assert truth["foot_heights"].sort(-1).values[:, :2].abs().median() < 0.008
        spreads.append((truth["position"][:, 2] - truth["height"][:, 0]).mean())
    assert spreads[0] < 0.012 < 0.025 < spreads[1]


def test_a_world_that_blows_up_says_so_quietly(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    env = helpers.env(helpers.robot("go2"), 2, task="quadruped-walk")
    env.world.physics.fields["qvel"][1, 7] = 1e12
    assert env.step(env.sent).truth["joint_velocities"].isfinite().all(-1).tolist() == [True, False]
    env.reset(torch.tensor([False, True]))
    assert env.step(env.sent).truth["joint_velocities"].isfinite().all()
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")


def test_a_robot_file_that_disagrees_with_its_model_is_refused():
    robot = helpers.robot("panda")
    longer = replace(robot, joints=(*robot.joints[:-1], replace(robot.joints[-1], origin=(0.1, 0.0, 0.0))))
    with pytest.raises(UserError, match="12 mm from where"):
        helpers.env(longer, task="arm-reach")
    robot = helpers.robot("go2")
    with pytest.raises(UserError, match="unknown joint 'FL_hip'"):
        renamed = replace(robot, joints=(replace(robot.joints[0], name="FL_hip"), *robot.joints[1:]))
        helpers.env(renamed, task="quadruped-walk")


@pytest.mark.parametrize(
    ("task", "robot"), [("arm-pick", "panda"), helpers.long("arm-insert", "panda"), ("quadruped-walk", "go2")]
)
def test_a_resumed_run_equals_one_that_never_stopped(task, robot, tmp_path):
    run = helpers.tiny_run(task, helpers.robot(robot))
    whole, resumed = (Trainer(run, torch.device("cpu")) for _ in range(2))
    whole.iterate()
    whole.checkpoint().save(tmp_path / "checkpoint")
    resumed.restore(Checkpoint.load(tmp_path / "checkpoint"))
    for trainer in (whole, resumed):
        trainer.iterate()
    state = resumed.learner.state_dict()
    assert all(torch.equal(value, state[name]) for name, value in whole.learner.state_dict().items())


BACK_ENDS = [
    ("quadruped-walk", "go2", 25),
    helpers.long("arm-pick", "panda", 70),
    helpers.long("arm-insert", "panda", 20),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("task", "name", "steps"), BACK_ENDS)
def test_mujoco_warp_follows_the_threaded_back_end(task, name, steps, device):
    """In open loop, from randomised states, through footfalls or a grasp."""
    robot = helpers.robot(name)
    threads = helpers.env(robot, 3, task=task)
    warp = Env(find_task(task)(robot, 3, seeded_generator(Purpose.EVALUATION, 0, device=device)), simulator="warp")
    warp.reset()
    warp.load_state_dict(threads.state_dict())
    base, start = robot.base(threads.sent), threads.truth()["joint_positions"].clone()
    memory = torch.zeros(3, base.memory_size)
    for _ in range(steps):
        command, memory = base.step(threads.sense(), memory)
        threads.move(command)
        warp.move(command.to(device))
    assert (threads.truth()["joint_positions"] - start).abs().max() > 0.1
    for signal in {"position", "joint_positions", "orientation", "foot_heights", "object_position"} & {*warp.truth()}:
        assert torch.allclose(warp.truth()[signal].cpu(), threads.truth()[signal], atol=3e-3), signal
