"""Recording, cloning, RL and scoring from the command line."""

import json
import shutil
from pathlib import Path

import miniature
import numpy as np
import pytest
import torch
import yaml
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from handrail.cli import main
from handrail.data_sets.reader import DataSet
from handrail.policies.checkpoint import Checkpoint
from handrail.policies.vla.trainer import VlaTrainer
from handrail.real.policy_file import PolicyFile
from handrail.tasks.arm_instruct import ArmInstruct
from handrail.tasks.instructed import sentences_for

pytestmark = pytest.mark.usefixtures("opengl")
CLONE = miniature.STORED / "clone"


@pytest.fixture(scope="module")
def demonstrations(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "arm"
    assert main(["record", "base", "--task", "arm-instruct", "--episodes", "4", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def unexported(monkeypatch):
    monkeypatch.setattr(VlaTrainer, "export", lambda *_: None)


def config(**vla):
    Path("settings.yaml").write_text(yaml.safe_dump(miniature.SETTINGS | {"vla": miniature.MODELS | vla}))
    return "--config", "settings.yaml"


def weights(folder):
    return Checkpoint.load(Path(folder, "checkpoint.safetensors")).tensors


def test_a_recording_has_each_episodes_sentence_and_camera_and_no_objects_place(demonstrations):
    data = DataSet(demonstrations)
    allowed = {
        each for wish in ArmInstruct.wishes if wish.seen for each in sentences_for(wish, ArmInstruct.phrases, True)
    }
    assert len(said := {episode.instruction for episode in data.episodes}) > 1 and said <= allowed
    assert {key for key in data.info.features if "observation" in key} == {
        "observation.state",
        "observation.images.wrist",
    }


def test_a_clone_is_steered_exported_and_scored(handrail, demonstrations, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(VlaTrainer, "export", lambda *_: None)
        cloned = handrail.json(
            "train", "arm-instruct", "--data", demonstrations, *config(head="flow"), "--steps", 4000, "--out", "clone"
        )
    assert cloned["unseen_loss"] < 0.8 * cloned["first_unseen_loss"]
    words = "--algo", "dsrl", "--init", "clone", "--guard", "on", *config(head="flow")
    steered = handrail.json("train", "arm-instruct", *words, "--steps", 100, "--out", "steered")
    assert all(
        torch.equal(value, weights("steered")[name])
        for name, value in weights("clone").items()
        if "policy.reader" in name
    )
    file = PolicyFile(steered["policy"])
    assert [signal.name for signal in file.metadata.inputs] == [
        "joint_positions",
        "gripper_opening",
        "image_wrist",
        "instruction",
        "memory",
    ]
    assert str(miniature.STORED).encode() not in Path(steered["policy"]).read_bytes()
    summary = handrail.json("eval", steered["policy"], "--episodes", 2, "--instructions", "unseen-wording")
    assert (summary["episodes"], summary["violation_rate"], summary["instructions"]) == (2, 0, "unseen-wording")


@pytest.mark.parametrize(
    "algo",
    ["bc", "ppo", pytest.param("grpo", marks=pytest.mark.long), pytest.param("residual", marks=pytest.mark.long)],
)
def test_a_run_that_is_resumed_equals_one_that_was_not(handrail, demonstrations, unexported, algo):
    words = (
        "train",
        "arm-instruct",
        "--algo",
        algo,
        *config(),
        *(("--data", demonstrations) if algo == "bc" else ("--init", CLONE)),
    )
    first = handrail.json(*words, "--steps", 1, "--out", "parts")["steps"]
    handrail.json("train", "arm-instruct", "--resume", "--steps", first + 1, "--out", "parts")
    handrail.json(*words, "--steps", first + 1, "--out", "whole")
    whole, parts = weights("whole"), weights("parts")
    assert whole["steps"] > first and not any("pretrained" in name for name in whole)
    assert [name for name in whole if not torch.equal(whole[name], parts[name])] == []


def test_the_stored_checkpoint_is_the_stored_policy(monkeypatch):
    monkeypatch.chdir(miniature.STORED)
    checkpoint, probes = (
        Checkpoint.load(CLONE / "checkpoint.safetensors"),
        PolicyFile(CLONE / "policy.onnx").metadata.probes,
    )
    trainer = VlaTrainer(checkpoint.run, torch.device("cpu"), checkpoint.steps)
    trainer.restore(checkpoint)
    inputs = {name: torch.tensor(values) for name, values in probes.inputs.items()}
    chunk = trainer.policy(inputs, inputs["memory"])[0].detach()
    np.testing.assert_allclose(chunk[..., :7], probes.outputs["joint_rates"], atol=1e-4)


def test_a_blank_image_is_all_that_the_policy_is_shown(handrail, monkeypatch):
    shown, plan = [], PolicyFile.plan
    monkeypatch.setattr(
        PolicyFile, "plan", lambda self, *both: shown.append(both[0]["image_wrist"]) or plan(self, *both)
    )
    handrail.json("eval", CLONE / "policy.onnx", "--episodes", 1, "--blank-images")
    assert np.shape(shown) == (20, 1, 224, 224, 3) and np.ptp(shown) == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("arm-instruct",), "cloning needs --data. Make some with: handrail record base --task arm-instruct"),
        (("arm-instruct", "--algo", "ppo"), "Give --init"),
        (("arm-instruct", "--init", CLONE), "add --algo ppo"),
        (("arm-instruct", "--algo", "sac"), "Valid for arm-instruct: ppo, bc, grpo, dsrl, residual"),
        (("arm-instruct", "--algo", "dsrl", "--init", CLONE), "needs a clone with vla.head flow"),
        (("arm-instruct", "--algo", "ppo", "--init", CLONE / "policy.onnx"), "is a policy file"),
        (("arm-instruct", "--algo", "ppo", "--init", "absent"), "--init: absent"),
        (("arm-instruct", "--algo", "ppo", "--init", CLONE, "--base", "base"), "--base does not apply"),
        (("car-instruct", "--algo", "ppo", "--init", CLONE), "is of the task arm-instruct, not car-instruct"),
        (("arm-pick", "--algo", "bc"), "is for tasks with instructions"),
        (("arm-pick", "--base", CLONE / "policy.onnx"), "plans in chunks"),
    ],
)
def test_options_that_make_no_sense_are_refused_before_anything_is_written(handrail, words, message):
    assert message in handrail.refusal("train", *words, "--out", "run")
    assert not Path("run").exists()


def test_the_controls_of_eval_need_a_task_that_has_them(handrail):
    assert "do not apply to the task arm-pick" in handrail.refusal("eval", "zoo:arm-pick", "--blank-images")
    assert "has no unseen combinations" in handrail.refusal(
        "eval", "base", "--task", "car-instruct", "--instructions", "unseen-combination"
    )
    assert "neither reads nor sees" in handrail.refusal("eval", "base", "--task", "car-instruct", "--blank-images")


def test_a_reward_file_is_not_checked_on_a_task_with_instructions(handrail):
    file = Path(__file__).parents[2] / "examples/rewards/driving.yaml"
    assert "takes no reward file" in handrail.refusal("reward", "check", file, "--task", "car-instruct")


def test_a_verb_that_no_episode_had_has_no_rate(handrail):
    found = handrail.json("eval", "base", "--task", "car-instruct", "--episodes", 1, "--against", "base")["metrics"]
    assert [found[name] for name in found.keys() & {"turn_rate", "change_rate", "straight_rate", "stop_rate"}] == [1]


def test_stress_finds_margins_and_injects_no_faults(handrail):
    found = handrail.json("stress", "base", "--task", "car-instruct", "--episodes", 1, "--only", "*delay*")
    assert found["faults"] == [] and next(iter(found["margins"].values()))["levels"][0]["success_rate"] == 1


def test_rl_that_begins_from_rl_keeps_the_clones_judge(handrail, unexported):
    words = "train", "arm-instruct", "--algo", "ppo", *config(), "--steps"
    handrail.json(*words, 100, "--init", CLONE, "--out", "first")
    handrail.json(*words, 1, "--init", "first", "--algo", "grpo", "--out", "between")
    status, _, said = handrail.run(*words, 1, "--init", "between", "--out", "second")
    assert status == 0 and "the policy is still the clone" in said
    cloned = weights(CLONE)["policy.reader.traits"]
    assert not torch.equal(weights("first")["policy.reader.traits"], cloned)
    assert torch.equal(weights("second")["judge.0.traits"], cloned)


def test_a_wrong_camera_or_statistics_key_is_told_with_both_names(handrail, demonstrations):
    data = shutil.copytree(demonstrations, Path("data"))
    words = "train", "arm-instruct", "--data", data, "--out", "run"
    found = handrail.refusal(*words, *config(cameras=["chase"]))
    assert "expected the camera observation.images.chase, and found observation.images.wrist" in found
    statistics = json.loads((data / "meta/stats.json").read_text())
    statistics["actions"] = statistics.pop("action")
    (data / "meta/stats.json").write_text(json.dumps(statistics))
    found = handrail.refusal(*words, *config())
    assert "expected statistics for action, observation.state, observation.images.wrist, and found" in found
    assert found.endswith("actions") and not Path("run").exists()


def test_other_pretrained_weights_than_the_clones_are_refused(handrail):
    eye = shutil.copytree(miniature.MODELS["model"], Path("eye"))
    save_file(
        {name: 1.01 * value for name, value in load_file(eye / "model.safetensors").items()}, eye / "model.safetensors"
    )
    words = "train", "arm-instruct", "--algo", "ppo", "--init", CLONE, "--out", "run"
    assert "are not those that the checkpoint was trained with" in handrail.refusal(*words, *config(model="eye"))
    assert "must stay those of --init" in handrail.refusal(*words, *config(hidden=32))


@pytest.mark.long
@pytest.mark.parametrize(
    ("vla", "models"),
    [
        ({"layers": 1}, ["facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"]),
        ({"backbone": "smolvlm", "layers": 1, "size": 128}, ["HuggingFaceTB/SmolVLM-256M-Instruct"]),
    ],
)
def test_a_real_backbone_is_cloned_and_exported(handrail, demonstrations, vla, models):
    try:
        for name in models:
            snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.txt"])
    except Exception as error:
        pytest.skip(f"{name} cannot be had: {type(error).__name__}")
    Path("settings.yaml").write_text(yaml.safe_dump(miniature.SETTINGS | {"vla": vla}))
    cloned = handrail.json(
        "train", "arm-instruct", "--data", demonstrations, "--config", "settings.yaml", "--steps", 400, "--out", "run"
    )
    assert cloned["unseen_loss"] < cloned["first_unseen_loss"] and PolicyFile(cloned["policy"]).metadata.horizon == 12
    adapters = [value for name, value in weights("run").items() if ".adapters." in name]
    assert len(adapters) == 4 * ("backbone" in vla) and all(value.any() for value in adapters)


@pytest.mark.cuda
def test_cloning_and_rl_run_on_a_gpu(handrail, demonstrations, unexported):
    words = "train", "arm-instruct", "--device", "cuda", *config()
    cloned = handrail.json(*words, "--data", demonstrations, "--steps", 2000, "--out", "clone")
    assert cloned["unseen_loss"] < cloned["first_unseen_loss"]
    assert handrail.json(*words, "--algo", "ppo", "--init", "clone", "--steps", 200, "--out", "tuned")["episodes"] >= 8
