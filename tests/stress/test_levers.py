"""Each hardship must reach the simulator as the level that the report names, and leave the rest alone."""

from functools import cache

import numpy as np
import pytest
import torch

from handrail.evaluation.margins.hardship import hardships
from handrail.evaluation.margins.levers import FIRST_SHOVE, SHOVE_TIME
from handrail.evaluation.margins.trials import Chatter
from handrail.evaluation.margins.worlds import Worlds
from handrail.evaluation.subject import Subject
from handrail.sim.fleet import substeps

EPISODES = 4
TASKS = ("drone-hover", "car-race", "car-drive", "arm-reach", "quadruped-walk")


@cache
def worlds(task):
    subject = Subject.find("base", task)
    return Worlds(subject, hardships(subject.robot), EPISODES, 0)


def begun(task, *conditions):
    env = worlds(task).build(conditions, guard=False)
    worlds(task).begin(env)
    return env


def by_condition(values):
    return values.numpy().reshape(-1, EPISODES, *values.shape[1:]).copy()


def rest(env, steps=1):
    for _ in range(steps):
        env.move(torch.tensor(env.task.robot.command_range.rest).repeat(env.task.count, 1))


def true_level(env, name):
    world, robot = env.world, env.task.robot
    if hasattr(world, "varied"):
        return world.varied(name)
    if name == "delay":
        count = 5 if robot.kind == "quadrotor" else substeps(robot.period)
        return (world.truth["sensor_delay"] + world.truth["actuator_delay"]) * robot.period / count
    return world.truth["wind"].norm(dim=-1, keepdim=True) if name == "wind" else world.truth[name]


@pytest.mark.parametrize("task", TASKS)
def test_every_robot_has_every_hardship_or_says_why_not(task):
    kind = worlds(task).hardships
    names = {each.name for each in kind.each} | set(kind.spared)
    assert names >= {"delay", "noise", "mass", "friction", "strength", "gain", "push"}


@pytest.mark.parametrize("task", TASKS)
def test_a_pinned_range_is_the_worlds_own_and_the_other_worlds_keep_their_draws(task):
    pinned = [each for each in worlds(task).hardships.each if each.key.startswith("randomisation.")]
    pinned = [each for each in pinned if each.name not in ("gain", "push")]
    env, plain = begun(task, {}, *({each.name: each.levels[-1]} for each in pinned)), begun(task, {})
    assert len(pinned) >= 3
    for at, hardship in enumerate(pinned, 1):
        found, drawn = (by_condition(true_level(each, hardship.key.split(".")[1])) for each in (env, plain))
        assert found[at] == pytest.approx(hardship.levels[-1], rel=1e-4), hardship.name
        assert np.delete(found, at, 0) == pytest.approx(drawn.repeat(len(pinned), 0), abs=1e-5), hardship.name
    assert env.task.robot == plain.task.robot, "the guard believes the robot file"


@pytest.mark.parametrize("task", TASKS)
def test_copies_of_an_episode_run_as_it_does_alone(task):
    beside, alone = begun(task, {"mass": 1.5}, {}), begun(task, {})
    for env in (beside, alone):
        rest(env, 3)
    for name, value in alone.sense().items():
        assert by_condition(beside.sense()[name])[1] == pytest.approx(value.numpy(), abs=1e-3), name


@pytest.mark.parametrize(
    ("task", "signal"),
    [("drone-hover", "angular_velocity"), ("car-race", "yaw_rate"), ("quadruped-walk", "joint_velocities")],
)
def test_noise_is_the_level_times_the_robot_files(task, signal):
    env, errors = begun(task, {"noise": 1.0, "delay": 0.0}, {"noise": 5.0, "delay": 0.0}), []
    for _ in range(40):
        rest(env)
        errors.append(by_condition(env.world.measured[signal] - env.world.truth[signal]))
    spreads = np.std(errors, (0, 2, 3)) / getattr(env.task.robot.noise, signal)
    assert spreads == pytest.approx([1, 5], rel=0.15)


def test_a_gain_is_too_high_in_half_of_the_episodes_and_too_low_in_the_rest():
    world = begun("arm-reach", {"gain": 2.0}).world
    for name in ("stiffness", "damping"):
        assert world.varied(name)[:, 0].tolist() == pytest.approx([2, 0.5, 2, 0.5])


def test_a_weak_drive_gets_less_than_the_guard_believes_it_sent(monkeypatch):
    env, obeyed = begun("car-race", {"strength": 0.5}, {}), []
    monkeypatch.setattr(env.world, "step", obeyed.append)
    env.move(command := torch.tensor([[2.0, 0.1]]).repeat(2 * EPISODES, 1))
    assert by_condition(obeyed[0])[:, 0] == pytest.approx(np.array([[1, 0.1], [2, 0.1]]))
    assert env.sent.equal(command)


def test_a_push_gives_a_craft_its_impulse():
    env = begun("drone-hover", {"push": 0.1, "mass": 1.0}, {"mass": 1.0})
    rest(env, round((FIRST_SHOVE + SHOVE_TIME) / env.task.robot.period))
    pushed, left = by_condition(env.world.truth["linear_velocity"])
    gained = np.linalg.norm(pushed - left, axis=-1)
    assert gained == pytest.approx(0.1 * SHOVE_TIME / env.task.robot.body.mass, rel=0.1)


def test_each_legged_world_is_struck_with_its_own_force():
    env = begun("quadruped-walk", {"push": 0.0}, {"push": 300.0}, {})
    rest(env)
    none, hard, usual = np.linalg.norm(by_condition(env.world.push), axis=-1)
    assert (none == 0).all() and usual.min() > 0
    assert hard == pytest.approx(usual * 300 / env.task.robot.randomisation.push)


def test_chatter_tells_a_tremor_from_a_steady_or_a_slow_command():
    robot = worlds("drone-hover").subject.robot
    (low, middle, high), chatter = np.array(robot.command_range), Chatter(robot, 3)
    for step in range(1000):
        commands = np.tile(middle, (3, 1))
        commands[:, 1] += (high - low)[1] * np.array([0.3, 0.3 * step / 1000, 0.1 * (-1) ** step])
        chatter.watch(commands, np.ones(3, bool))
    assert chatter.mean() == pytest.approx([0, 0, 0.1], abs=0.012)
