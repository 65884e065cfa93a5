"""Robots that are derived from a model, against what the model's text says and what MuJoCo does with it."""

import helpers
import model_files
import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from handrail.evaluation.episodes import run_episodes
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.formats.errors import UserError
from handrail.formats.settings import as_data, parse
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import load_robot
from handrail.sim.models import reader
from handrail.sim.models.loading import load_spec, read_source
from handrail.sim.models.mechanism import Mechanism
from handrail.tasks.env import Purpose, seeded_generator
from handrail.tasks.task import find_task

MAKERS_ARMS = ("so101/so101_new_calib.urdf", "so101/scene.xml", "iiwa14/scene.xml")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "wedge.stl").write_text(model_files.wedge_stl())
    (folder / "arm.urdf").write_text(model_files.arm_urdf("wedge.stl"))
    (folder / "dog.urdf").write_text(model_files.quadruped_urdf())
    (folder / "scara.xml").write_text(model_files.ARM_MJCF)
    (folder / "scara.yaml").write_text(
        "model: scara.xml\ntool: nozzle\njoints:\n  all: {speed: 0.4}\n  b: {stiffness: 37.12345, damping: 0.0004}\n"
    )
    return folder


@pytest.fixture(scope="module")
def arms(folder):
    return {
        "urdf": load_robot(folder / "arm.urdf"),
        "mjcf": load_robot(folder / "scara.yaml"),
        "panda": load_robot("panda"),
    }


def test_an_arms_kinematics_are_those_that_its_urdf_states(arms):
    arm = arms["urdf"]
    assert arm.joint_names == ("Waist", "shoulder", "elbow", "wrist")
    assert arm.per_joint("range").tolist() == [[-2.2, 2.2]] * 3 + [[-np.pi, np.pi]]
    assert {(joint.speed, joint.torque) for joint in arm.joints} == {(2, 25)}
    poses = np.random.default_rng(0).uniform(-2, 2, (20, 4))
    place, turn = np.zeros(3), Rotation.identity()
    for (_, _, xyz, rpy, axis), angles in zip(model_files.AXES, poses.T, strict=True):
        place = place + turn.apply(xyz)
        turn = turn * Rotation.from_euler("xyz", rpy) * Rotation.from_rotvec(angles[:, None] * axis)
    pose = arm.kinematics(NUMPY).pose(poses)
    assert np.allclose(pose.position, place + turn.apply((0, 0, 0.09)), atol=1e-5)
    assert np.allclose(pose.rotation, turn.as_matrix(), atol=1e-5)


def test_a_mimic_finger_follows_with_its_factor_and_offset_on_one_action(arms):
    arm = arms["urdf"]
    assert (arm.gripper.joint, arm.gripper.closed, arm.gripper.open) == ("left_slide", 0, -0.03)
    assert [signal.size for signal in arm.commands] == [4, 1]
    env, seen = helpers.env(arm, task="arm-reach"), []
    places = [env.world.model.joint(name).qposadr[0] for name in ("left_slide", "right_slide")]
    for _ in range(25):
        env.move(torch.tensor([[0, 0, 0, 0, -arm.gripper.speed]]))
        seen.append(env.world.physics.fields["qpos"][0, places].tolist())
    left, right = np.array(seen).T
    assert np.ptp(left) > 0.028
    assert np.allclose(right, 0.004 - left, atol=3e-4)


def test_limits_and_gains_go_by_name_whatever_the_actuators_order(arms):
    arm = arms["mjcf"]
    assert [(joint.name, joint.torque, joint.speed) for joint in arm.joints] == [
        ("a", 17.12345, 0.4),
        ("b", 12, 0.4),
        ("c", 90, 0.4),
    ]
    model = helpers.env(arm, task="arm-reach").world.model
    assert [model.joint(joint).name for joint in model.actuator_trnid[:, 0]] == ["a", "b", "c"]
    assert model.actuator_biasprm[1, 1:3].tolist() == [-37.12345, -0.0004]
    assert model.joint("b").id != 1, "the passive joint must come between, or this shows nothing"


@pytest.mark.long
def test_a_policy_file_keeps_each_joints_gains_in_full(arms, tmp_path):
    Trainer(helpers.tiny_run("arm-reach", arms["mjcf"]), torch.device("cpu")).export(tmp_path / "policy.onnx", {})
    trained = PolicyFile(str(tmp_path / "policy.onnx")).trained_robot()
    assert trained == arms["mjcf"]
    assert (trained.joints[1].stiffness, trained.joints[1].damping) == (37.12345, 0.0004)


def worst_protrusion(arm, poses=12, rays=40):
    """m by which any point that a ray finds on a moving link's collision shapes lies outside all the spheres."""
    mechanism, rng, worst = Mechanism(read_source(arm.model)), np.random.default_rng(0), -np.inf
    model, kinematics = mechanism.model, arm.kinematics(NUMPY)
    first = mechanism.names.index(arm.spheres[0].joint)
    geoms = [geom for geom in np.flatnonzero(mechanism.solid) if first in mechanism.path(model.geom_bodyid[geom])]
    for _ in range(poses):
        positions = {joint: rng.uniform(*mechanism.ends(joint)) for joint in mechanism.joints}
        data = mechanism.pose(
            {joint: at for joint, at in positions.items() if joint not in [t[0] for t in mechanism.ties]}
        )
        angles = np.array([[data.joint(name).qpos[0] for name in arm.joint_names]])
        centres, hits = kinematics.centres(kinematics.pose(angles))[0].T, []
        for geom in geoms:
            middle, half = model.geom_aabb[geom].reshape(2, 3)
            aims = (
                data.geom_xpos[geom]
                + (middle + half * rng.uniform(-1, 1, (rays, 3))) @ data.geom_xmat[geom].reshape(3, 3).T
            )
            for aim, way in zip(aims, rng.normal(size=(rays, 3)), strict=True):
                if model.geom_dataid[geom] >= 0:
                    far = mujoco.mj_rayMesh(model, data, geom, aim - 9 * way, way)
                else:
                    shape = (data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom])
                    far = mujoco.mju_rayGeom(*shape, aim - 9 * way, way, model.geom_type[geom])
                hits += [aim + (far - 9) * way] * (far >= 0)
        outside = np.linalg.norm(np.array(hits)[:, None] - centres, axis=2) - [each.radius for each in arm.spheres]
        worst = max(worst, outside.min(1).max())
    return worst


@pytest.mark.parametrize("name", ["urdf", "mjcf", "panda"])
def test_spheres_cover_every_moving_shape(arms, name):
    assert -0.005 < worst_protrusion(arms[name]) < 1e-5
    assert len(arms[name].spheres) <= 40


def test_spheres_are_tight_and_leave_out_only_a_link_that_goes_nowhere(arms):
    assert [arms[name].spheres[0].joint for name in ("urdf", "mjcf")] == ["shoulder", "a"]
    arm = arms["urdf"]
    hand = [sphere for sphere in arm.spheres if sphere.joint == "wrist"]
    assert 0.1 <= max(sphere.centre[2] + sphere.radius for sphere in hand) < 0.112  # The fingers end at 0.1 m.


def worst_lag(arm):
    """m between the tool and where its set-points would have it, as each joint swings at full acceleration."""
    arm = parse(type(arm), {"randomisation": {"delay": 0}}, arm)
    env, worst = helpers.env(arm, 8, task="arm-reach"), 0.0
    kinematics, joints = arm.kinematics(NUMPY), len(arm.joints)
    signs = np.random.default_rng(0).choice([-1, 1], (8, joints))
    for steps in (1, 2, 3, 2, 1, 0, -1, -2, -3, -2, -1, 0, 0, 0):
        rates = signs * (steps * arm.period * arm.per_joint("acceleration")).clip(None, arm.per_joint("speed"))
        env.move(torch.tensor(np.pad(rates, ((0, 0), (0, bool(arm.gripper.joint) + 0))), dtype=torch.float32))
        wanted = kinematics.pose(env.world.set_points[:, :joints].numpy()).position
        reached = kinematics.pose(env.truth()["joint_positions"].numpy()).position
        worst = max(worst, np.linalg.norm(wanted - reached, axis=1).max())
    return worst


def test_derived_gains_track_and_the_default_pose_has_room(arms):
    arm = arms["urdf"]
    assert worst_lag(arm) < arm.limits.allowance / 2
    kinematics = arm.kinematics(NUMPY)
    pose = kinematics.pose(arm.per_joint("default")[None])
    assert kinematics.gaps(pose).min() > 0.06
    assert np.linalg.svd(kinematics.jacobian(pose)[0, :, :3])[1].min() > 0.05


def test_legs_are_ordered_by_where_they_are_and_the_default_pose_stands(folder):
    dog = load_robot(folder / "dog.urdf")
    assert dog.joint_names == tuple(leg + number for leg in "bdca" for number in "123")
    assert dog.body.feet == ("b_toe", "d_toe", "c_toe", "a_toe")
    assert (dog.body.length, dog.body.width, dog.body.thigh, dog.body.calf) == (0.28, 0.2, 0.15, 0.17)
    _, thigh, calf = dog.per_joint("default")[:3]
    assert dog.body.height == pytest.approx(0.15 * np.cos(thigh) + 0.17 * np.cos(thigh + calf) + 0.015, abs=1e-4)
    env = helpers.env(dog, 4, task="quadruped-walk")
    firmer = np.repeat([1, dog.limits.stand_stiffness, dog.limits.stand_damping], 12)
    for _ in range(40):
        env.move(torch.tensor(firmer * dog.command_range.rest, dtype=torch.float32).repeat(4, 1))
    assert np.allclose(env.truth()["height"] / dog.body.height, 0.94, atol=0.05)


def test_knees_that_turn_the_other_way_are_named_and_a_given_pose_sets_the_height(tmp_path):
    (path := tmp_path / "dog.urdf").write_text(model_files.quadruped_urdf(knee_axis=-1))
    joints = {"all": {"default": "0"}} | {f"{leg}3": {"default": "1"} for leg in "abcd"}
    _, data, findings = reader.read({"model": str(path), "joints": joints})
    assert data["body"]["height"] == pytest.approx(0.15 + 0.17 * np.cos(1) + 0.015, abs=1e-4)
    assert data["body"]["crouch"][2] > 2
    assert any("trot" in finding.text and "rear right" in finding.text for finding in findings)


def test_the_built_in_quadruped_agrees_with_its_model():
    go2, (_, derived, findings) = load_robot("go2"), reader.read({"model": "builtin:go2"})
    assert not any("trot" in finding.text for finding in findings)
    for ours, theirs in zip(as_data(go2)["joints"], derived["joints"], strict=True):
        assert (ours["name"], ours["range"]) == (theirs["name"], theirs["range"])
        assert ours["default"] == pytest.approx(theirs["default"], abs=0.011)
        assert (ours["stiffness"], ours["damping"]) == (theirs["stiffness"], theirs["damping"])
    assert derived["body"].pop("feet") == list(go2.body.feet)
    for key, value in derived["body"].items():
        assert getattr(go2.body, key) == pytest.approx(value, abs=0.011 if key == "crouch" else 1e-3)


def test_the_built_in_arm_agrees_with_its_model():
    panda, derived = as_data(load_robot("panda")), reader.read({"model": "builtin:panda"}).data
    for ours, theirs in zip(panda["joints"], derived["joints"], strict=True):
        for key in ("name", "range", "default", "origin", "rotation", "axis"):
            assert ours[key] == pytest.approx(theirs[key], abs=1e-6), key
    for section, key in (
        ("tool", "origin"),
        ("tool", "rotation"),
        *(("gripper", k) for k in ("joint", "closed", "open")),
    ):
        assert panda[section][key] == pytest.approx(derived[section][key], abs=1e-6)


@pytest.mark.long
def test_a_tool_half_way_along_an_arm_has_no_gripper_and_the_rest_is_named():
    _, data, findings = reader.read({"model": "builtin:panda", "tool": "panda_link3"})
    assert (len(data["joints"]), data.get("gripper")) == (3, None)
    assert any("without a motor: panda_joint4" in finding.text for finding in findings)


def test_each_world_gets_a_specification_of_its_own():
    load_spec("builtin:go2").body("trunk").name = "changed"
    assert load_spec("builtin:go2").compile().body(1).name == "trunk"
    with pytest.raises(UserError, match="Valid: builtin:go2, builtin:panda"):
        load_spec("builtin:../models/go2")


@pytest.mark.parametrize(("task", "name"), [("quadruped-walk", "linear_velocity"), ("arm-reach", "gripper_opening")])
def test_an_input_that_the_robot_cannot_measure_is_refused_before_training(arms, task, name):
    usual = find_task(task)
    greedy = type("Greedy", (usual,), {"inputs": (*usual.inputs, name)})
    robot = arms["mjcf"] if task == "arm-reach" else load_robot("go2")
    with pytest.raises(UserError, match=f"only what the robot can measure.*{name}.*Valid: .*joint_positions"):
        greedy(robot, 1, seeded_generator(Purpose.EVALUATION, 0))


@pytest.mark.long
@pytest.mark.public_data
@pytest.mark.parametrize("file", MAKERS_ARMS)
def test_makers_arms_are_covered_track_and_reach(public_data, file):
    arm = load_robot(public_data / "robots" / file)
    assert (len(arm.joints), arm.gripper.joint) == ((7, "") if "iiwa" in file else (5, "gripper"))
    assert worst_protrusion(arm) < 1e-5
    assert worst_lag(arm) < arm.limits.allowance / 2
    assert run_episodes(Subject.find("base", "arm-reach", str(public_data / "robots" / file)), 8, 0, True).success.all()


@pytest.mark.public_data
@pytest.mark.parametrize("file", ["go2.xml", helpers.long("go2.urdf")])
def test_the_makers_go2_comes_out_as_the_built_in_one(public_data, file):
    theirs, ours = load_robot(public_data / "robots/go2" / file), load_robot("go2")
    assert theirs.joint_names == ours.joint_names
    assert theirs.per_joint("torque")[:3].tolist() == [23.7, 23.7, 45.43 if file == "go2.xml" else 35.55]
    assert np.allclose(theirs.command_range.rest, ours.command_range.rest, atol=0.011)
    assert theirs.body.height == pytest.approx(ours.body.height, abs=1e-3)
