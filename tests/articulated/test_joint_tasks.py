"""The tasks of arms and legs, their classical controllers, and their zoo policies."""

import json
import re
from pathlib import Path

import av
import helpers
import mujoco
import numpy as np
import pytest
import torch

from handrail.evaluation.episodes import run_episodes
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.formats.errors import UserError
from handrail.robots.arm.goals import HOLE_WIDTH, PEG_WIDTH
from handrail.robots.arm.servo import Servo, solve
from handrail.sim.models.loading import load_spec

PANDA = helpers.robot("panda")


def scored(policy, task, count, guard=False):
    episodes = run_episodes(Subject.find(policy, task), count, seed=0, guard=guard)
    return episodes, {name: metric.reduce(metric.values) for name, metric in episodes.metrics.items()}


def test_kinematics_and_the_jacobian_agree_with_mujocos():
    model = load_spec(PANDA.model).compile()
    data, kinematics = mujoco.MjData(model), PANDA.kinematics(NUMPY)
    poses = np.random.default_rng(0).uniform(*PANDA.per_joint("range").T, (20, 7)).astype(np.float32)
    pose = kinematics.pose(poses)
    for at, jacobian in enumerate(kinematics.jacobian(pose)):
        data.qpos[:7], expected = poses[at], np.zeros((6, model.nv))
        mujoco.mj_forward(model, data)
        mujoco.mj_jacSite(model, data, expected[:3], expected[3:], model.site("tool").id)
        assert np.allclose(pose.position[at], data.site("tool").xpos, atol=1e-5)
        assert np.allclose(pose.rotation[at].ravel(), data.site("tool").xmat, atol=1e-5)
        assert np.allclose(jacobian.T, expected[:, :7], atol=1e-5)


def test_the_solver_for_onnx_agrees_with_lapack():
    rng = np.random.default_rng(0)
    roots, vectors = rng.normal(size=(50, 6, 7)), rng.normal(size=(50, 6))
    matrices = roots @ roots.swapaxes(1, 2)
    assert np.allclose(solve(matrices, vectors, np.eye(6)), np.linalg.solve(matrices, vectors[..., None])[..., 0])


def test_feasible_rates_never_pass_a_joints_range_speed_or_acceleration():
    servo, rng = Servo(PANDA, NUMPY), np.random.default_rng(0)
    positions, rates = np.tile(PANDA.per_joint("default"), (100, 1)), np.zeros((100, 7))
    wanted, (low, high) = 10 * rng.normal(size=rates.shape), PANDA.per_joint("range").T
    for _ in range(300):
        before, rates = rates, servo.feasible(wanted, positions, rates)
        positions = positions + PANDA.period * (before + rates) / 2
        assert (abs(rates) < PANDA.per_joint("speed")).all()
        assert (abs(rates - before) < PANDA.period * PANDA.per_joint("acceleration")).all()
        assert ((low < positions) & (positions < high)).all()
    assert np.median(np.minimum(positions - low, high - positions)) < 0.05


def test_the_tasks_are_as_hard_as_they_say():
    pick = helpers.env(PANDA, 400, task="arm-pick").truth()
    assert np.allclose(np.ptp(pick["object_position"].numpy(), axis=0), (0.2, 0.2, 0), atol=0.005)
    assert np.ptp(pick["object_yaw"].numpy()) > 6
    insert = helpers.env(PANDA, 400, task="arm-insert").truth()
    unknown = (insert["goal_hole_position"] - insert["hole_position"]).numpy()
    assert np.allclose(np.ptp(unknown, axis=0), (0.016, 0.016, 0), atol=4e-4)
    assert 0 < HOLE_WIDTH / np.cos(np.pi / 12) - PEG_WIDTH <= 0.002


def test_a_cube_that_is_pushed_to_its_goal_or_never_let_go_is_no_success():
    task = helpers.env(PANDA, 3, task="arm-pick").task
    measures = np.tile([0.005, 0.0, 1.0], (task.episode_steps, 3, 1))
    measures[50, 1:, 1], measures[:, 2, 2] = 0.05, 0.5
    assert task.score(measures).success.tolist() == [False, True, False]


def test_a_cube_is_held_by_friction_alone():
    slippery = Subject(
        "base",
        None,
        "arm-pick",
        helpers.robot("panda", randomisation={"friction": 0.05, "strength": 0.9}, gripper={"force": 5}),
    )
    assert not run_episodes(slippery, 2, seed=0, guard=False).metrics["lift_rate"].values.any()


@pytest.mark.parametrize("policy", ["base", "zoo"])
@pytest.mark.parametrize(("task", "least"), [("arm-reach", 1), ("arm-pick", 0.8), ("arm-insert", 0.4)])
def test_arms_do_their_tasks_behind_the_guard(policy, task, least):
    episodes, _ = scored(policy.replace("zoo", f"zoo:{task}"), task, 12, guard=True)
    assert episodes.success.mean() >= least
    assert not episodes.violated.any()


def test_the_zoos_quadruped_lifts_its_feet_and_follows_better_than_the_trot():
    (zoo, learned), (base, classical) = (scored(each, "quadruped-walk", 4) for each in ("zoo:quadruped-walk", "base"))
    assert zoo.success.all()
    assert not base.violated.any()
    assert learned["foot_lift"] > 0.04
    assert learned["velocity_error"] < 0.15 < classical["velocity_error"] < 0.4


@pytest.mark.public_data
def test_the_zoos_quadruped_walks_the_makers_model(public_data):
    subject = Subject.find("zoo:quadruped-walk", robot=str(public_data / "robots/go2/go2.xml"))
    assert run_episodes(subject, 2, seed=0, guard=False).success.all()


def test_the_walking_policys_phase_keeps_step_with_the_rewards():
    env = helpers.env(helpers.robot("go2"), task="quadruped-walk")
    phase = torch.zeros(1, 5)
    for _ in range(107):
        phase = env.task.integrate(phase, env.sense())
        env.move(env.sent)
    assert phase[0, 0].item() == pytest.approx(
        (env.task.robot.gait.frequency * env.truth()["time"] % 1).item(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("task", "changes", "words"),
    [
        ("arm-pick", {"gripper": {"joint": ""}}, "needs a gripper"),
        ("arm-insert", {"tool": {"rotation": [1, 0, 0, 0]}}, "pointing down"),
        ("arm-reach", {"site": {"table": 0.245}}, "too little room"),
    ],
)
def test_an_arm_that_cannot_do_a_task_is_told_why(task, changes, words):
    with pytest.raises(UserError, match=words):
        helpers.env(helpers.robot("panda", **changes), task=task)


@pytest.mark.parametrize("task", ["arm-reach", helpers.long("drone-hover"), helpers.long("quadruped-walk")])
def test_a_video_shows_the_robot_move(task, handrail, monkeypatch):
    monkeypatch.setattr("handrail.evaluation.video.LONGEST", 0.4)
    status, _, said = handrail.run(
        "eval", "base", "--task", task, "--episodes", 1, "--guard", "off", "--video", "a.mp4"
    )
    if "pictures need OpenGL" in said:
        pytest.skip(said)
    assert status == 0, said
    with av.open("a.mp4") as file:
        frames = np.array([frame.to_ndarray(format="gray")[60:] for frame in file.decode(video=0)], int)
    assert frames.shape == (10, 420, 640)
    assert (abs(frames[-1] - frames[0]) > 30).sum() > 200


def test_the_report_of_a_quadruped_without_a_fence_draws_no_limit_and_each_whole_path(handrail):
    handrail.json("eval", "zoo:quadruped-walk", "--episodes", 2, "--guard", "off", "--report", "a.html")
    page = Path("a.html").read_text(encoding="utf-8")
    assert [flight["scenery"] for flight in json.loads(re.search(r"const scene = (.*);", page)[1])["flights"]] == [
        [],
        [],
    ]
    assert "Episode 2 (m)" in page


def test_what_cannot_be_shown_is_refused_with_the_way_out(handrail, monkeypatch):
    assert "ends in .mp4" in handrail.refusal("eval", "zoo:arm-reach", "--video", "a.gif")
    assert "--report" in handrail.refusal("eval", "zoo:car-drive", "--video", "a.mp4")
    monkeypatch.setenv("MUJOCO_GL", "none")
    assert "apt install" in handrail.refusal("eval", "zoo:arm-reach", "--video", "a.mp4")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    assert "--video" in handrail.refusal("view", "zoo:arm-reach")
