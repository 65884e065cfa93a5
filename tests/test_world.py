"""The quadrotor's kernels, against a float64 reference, against RotorPy, and against the robot file's ranges."""

import helpers
import numpy as np
import pytest
import torch
import warp as wp
from quadrotor_reference import Reference
from scipy.spatial.transform import Rotation

from handrail.formats.arrays import NUMPY
from handrail.robots.rotations import RotationMatrix
from handrail.sim.quadrotor import kernels
from handrail.sim.warp_launch import start_warp
from handrail.sim.world import make_world

CPU = torch.device("cpu")
SILENT = dict.fromkeys(("position", "orientation", "linear_velocity", "angular_velocity"), 0)
NOMINAL = {"mass": 1, "thrust": 1, "rotor_lag": 0.072, "delay": 0, "rate_gain": 200, "wind": 0}


def level_start(count, height=50.0):
    rest = torch.zeros(count, 3)
    return {
        "position": rest + torch.tensor([0, 0, height]),
        "orientation": torch.tensor([[0, 0, 0, 1.0]]).repeat(count, 1),
        "linear_velocity": rest,
        "angular_velocity": rest,
    }


def world_at(robot, draws, height=50.0, simulator="builtin", device=CPU):
    count = len(draws)
    world = make_world(robot, count, device, simulator)
    start = {name: value.to(device) for name, value in level_start(count, height).items()}
    world.reset(torch.ones(count, dtype=torch.bool, device=device), start, draws, torch.arange(count))
    return world


def test_rotation_matrices_match_scipy():
    rotations = Rotation.random(50, 0)
    found = RotationMatrix(NUMPY)(rotations.as_quat().astype(np.float32))
    np.testing.assert_allclose(found, rotations.as_matrix(), atol=1e-6)


@pytest.mark.parametrize("control", ["body_rates", "motor_speeds", "attitude"])
@pytest.mark.parametrize("name", ["crazyflie", helpers.long("iris")])
def test_kernel_follows_the_float64_reference(name, control):
    robot = helpers.robot(name, control=control, noise=SILENT, fence={"z": [40, 60]})
    world, rng = helpers.env(robot, count=3).world, np.random.default_rng(1)
    crafts = [{key: value[i].double().numpy() for key, value in world.truth.items()} for i in range(3)]
    references = [Reference(robot, craft) for craft in crafts]
    low, rest, high = np.array(robot.command_range)
    reach = {"body_rates": 0.8, "attitude": 0.35, "motor_speeds": 0.03}[control]
    for step in range(40):
        if step % 8 == 0:  # Past the rate limits, so that the rotors saturate.
            commands = rest + rng.uniform(-1, 1, (3, 4)) * (high - low) * reach
        world.step(torch.tensor(commands))
        for i, reference in enumerate(references):
            reference.step(commands[i], (world.truth["wind"] + world.truth["gust"])[i].numpy())

    for i, reference in enumerate(references):
        late = int(crafts[i]["sensor_delay"][0])
        for found, expected in ((world.truth, reference.signals()), (world.measured, reference.signals(late))):
            np.testing.assert_allclose(found["position"][i], expected["position"], atol=2e-4)
            np.testing.assert_allclose(found["linear_velocity"][i], expected["linear_velocity"], atol=1e-3)
            np.testing.assert_allclose(found["angular_velocity"][i], expected["angular_velocity"], atol=2e-2)
            assert (Rotation.from_quat(found["orientation"][i]).inv() * expected["orientation"]).magnitude() < 1e-3


def test_kernel_agrees_with_rotorpy_through_a_gentle_manoeuvre():
    robot = helpers.robot(randomisation=NOMINAL, noise=SILENT)
    ours, theirs = world_at(robot, torch.zeros(1, 8)), world_at(robot, torch.zeros(1, 0), simulator="rotorpy")
    for step in range(60):
        command = torch.tensor([[10.5, np.sin(step / 10), -0.5, 0.3]], dtype=torch.float32)
        ours.step(command)
        theirs.step(command)
    assert ours.truth["linear_velocity"].norm() > 1
    for name in theirs.measured:
        torch.testing.assert_close(ours.truth[name], theirs.truth[name], atol=0.02, rtol=0)


def test_nominal_craft_hovers_on_gravity_and_falls_freely_without_thrust():
    world = world_at(helpers.robot(randomisation=NOMINAL, body={"drag": [0, 0, 0]}), torch.zeros(2, 8))
    for _ in range(100):
        before = world.truth["linear_velocity"][1, 2].item()
        world.step(torch.tensor([[9.81, 0, 0, 0], [0, 3, 3, 3]]))
    assert world.truth["position"][0].tolist() == pytest.approx([0, 0, 50], abs=1e-3)
    assert (world.truth["linear_velocity"][1, 2] - before) / 0.01 == pytest.approx(-9.81, abs=0.01)
    assert world.truth["angular_velocity"][1].abs().max() == 0


def test_ground_stops_a_fall_records_its_speed_and_lets_go_again():
    robot = helpers.robot(randomisation={**NOMINAL, "rotor_lag": 0.001}, body={"drag": [0, 0, 0]})
    world = world_at(robot, torch.zeros(1, 8), height=1.0)
    for _ in range(100):
        world.step(torch.zeros(1, 4))
    assert world.truth["position"][0, 2] == 0
    assert world.truth["touchdown_speed"].item() == pytest.approx((2 * 9.81) ** 0.5, abs=0.03)
    for _ in range(50):
        world.step(torch.tensor([[12.0, 0, 0, 0]]))
    assert world.truth["position"][0, 2].item() == pytest.approx(0.5 * 2.19 * 0.5**2, abs=0.01)


def test_parameters_fill_their_ranges_and_stay_there_after_many_resets():
    env = helpers.env(count=2000)
    for _ in range(50):
        env.reset()
    truth = env.world.truth
    found = {
        (0.85, 1.15): truth["mass"],
        (0.9, 1.1): truth["thrust"],
        (0.02, 0.08): truth["rotor_lag"],
        (0.0, 0.03): 0.002 * (truth["sensor_delay"] + truth["actuator_delay"]),
        (0.0, 2.0): truth["wind"].norm(dim=-1),
        (np.log(10), np.log(200)): truth["rate_gain"].log(),
    }
    for (low, high), values in found.items():
        assert [values.min().item(), values.max().item()] == pytest.approx([low, high], abs=0.01 * (high - low))
        assert values.mean().item() == pytest.approx((low + high) / 2, abs=0.03 * (high - low))


@pytest.mark.parametrize("parameter", range(8))
def test_each_randomised_parameter_changes_the_flight(parameter):
    draws = torch.full((2, 8), 0.5)
    draws[:, parameter] = torch.tensor([0.1, 0.9])
    world = world_at(helpers.robot(noise=SILENT, randomisation={"gusts": 0}), draws)
    for step in range(40):
        world.step(torch.tensor([[12.0, 2.0 if step < 35 else -2.0, 0, 0]] * 2))
    assert (world.crafts[0, :13] - world.crafts[1, :13]).abs().max() > 0.01


def test_noise_and_gusts_have_the_stated_size():
    robot = helpers.robot(randomisation={"wind": 2, "delay": 0})
    world = world_at(robot, torch.full((4000, 8), 0.5))
    for _ in range(150):
        world.step(torch.tensor([9.81, 0, 0, 0]).expand(4000, 4))
    for name in ("position", "linear_velocity", "angular_velocity"):
        assert (world.measured[name] - world.truth[name]).std() == pytest.approx(getattr(robot.noise, name), rel=0.05)
    assert 2 * world.measured["orientation"][:, :3].std() == pytest.approx(robot.noise.orientation, rel=0.05)
    assert world.truth["gust"].std() == pytest.approx(0.25 * 2, rel=0.05)


def test_a_reset_touches_only_its_rows_and_clears_nan():
    env = helpers.env(count=4)
    env.step(torch.tensor([[9.81, 0, 0, 0], [np.nan] * 4] * 2))
    env.world.crafts[1] = np.nan
    before = {name: value.clone() for name, value in env.world.state_dict().items()}
    env.reset(torch.tensor([False, True, False, True]))
    for name, value in env.world.state_dict().items():
        assert torch.equal(value[::2], before[name][::2]), name
        assert value.isfinite().all(), name


def test_kernels_compile_for_cuda(tmp_path):
    start_warp()
    if not wp.get_cuda_supported_archs():
        pytest.skip("this build of Warp has no CUDA compiler")
    wp.compile_aot_module(kernels, arch=90, module_dir=tmp_path, use_ptx=True)
    assert ".entry" in next(tmp_path.glob("*.ptx")).read_text()


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu():
    draws = torch.rand(64, 8, generator=torch.Generator().manual_seed(0))
    worlds = [world_at(helpers.robot(), draws, device=torch.device(device)) for device in ("cpu", "cuda:0")]
    for world in worlds:
        for _ in range(50):
            world.step(torch.tensor([11.0, 1, -1, 0.5]).expand(64, 4))
    torch.testing.assert_close(worlds[1].measurements.cpu(), worlds[0].measurements, atol=1e-3, rtol=0)
