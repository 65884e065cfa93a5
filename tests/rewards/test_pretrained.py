"""The real models. Each test skips where its model is neither cached nor to be had from the hub."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from handrail.formats.errors import UserError
from handrail.rewards.cache import Cache
from handrail.rewards.models import Pretrained
from handrail.tasks.arm_reach import ArmReach

DINO, SIGLIP, JUDGE = "facebook/dinov2-small", "google/siglip-base-patch16-224", "HuggingFaceTB/SmolVLM-256M-Instruct"


def folder_of(name):
    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.model", "*.txt"]))
    except Exception as error:
        pytest.skip(f"{name} cannot be had: {type(error).__name__}")


def opened(folder, tmp_path, layers=None):
    return Pretrained(str(folder), torch.device("cpu"), Cache(tmp_path), layers)


def disc(colour, column=112):
    rows, columns = np.ogrid[:224, :224]
    return np.where((np.hypot(rows - 112, columns - column) < 50)[..., None], np.uint8(colour), np.uint8(255))


@pytest.mark.parametrize("name", [SIGLIP, pytest.param(JUDGE, marks=pytest.mark.long)])
def test_a_model_knows_which_sentence_describes_a_picture_and_is_not_asked_twice(name, tmp_path, monkeypatch):
    folder, question = folder_of(name), ([disc((220, 0, 0)), disc((0, 0, 220))], ["a red circle", "a blue circle"])
    agreement = opened(folder, tmp_path).agreement(*question)
    assert agreement.argmax(0).tolist() == agreement.argmax(1).tolist() == [0, 1]
    monkeypatch.setattr(Pretrained, "_model", None)
    np.testing.assert_array_equal(opened(folder, tmp_path).agreement(*question), agreement)


def test_embeddings_tell_where_things_are(tmp_path):
    model = opened(folder_of(DINO), tmp_path, layers=2)
    left, near, right = model.features([disc((220, 0, 0), column) for column in (60, 66, 164)], 112, 4)
    assert np.linalg.norm(left - near) < np.linalg.norm(left - right) / 1.5
    with pytest.raises(UserError, match="reads no text"):
        model.agreement([disc((0, 0, 0))], ["a disc"])


def test_cached_answers_belong_to_one_revision_of_a_model_on_the_hub(tmp_path):
    assert folder_of(DINO).name in opened(DINO, tmp_path)._identity


def test_a_model_with_missing_weights_or_only_a_pickle_is_refused(tmp_path):
    folder = Path(shutil.copytree(folder_of(DINO), tmp_path / "model"))
    weights = load_file(folder / "model.safetensors")
    save_file({name: each for name, each in weights.items() if ".layer.0." not in name}, folder / "model.safetensors")
    with pytest.raises(UserError, match=r"lacks \d+ of its weights"):
        opened(folder, tmp_path, 1).features([disc((0, 0, 0))], 112, 4)
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="cannot be loaded"):
        opened(folder, tmp_path, 1).features([disc((0, 0, 0))], 112, 4)


def test_progress_and_likeness_are_learned_from_recorded_episodes_in_another_process(handrail, opengl, monkeypatch):
    monkeypatch.setattr(ArmReach, "seconds", 2.0)
    sight = f"model: {folder_of(DINO)}, layers: 2, cameras: [wrist]"
    Path("reach.yaml").write_text(f"progress: {{{sight}, episodes: [data]}}\nlikeness: {{{sight}, weight: 1}}")
    handrail.json("record", "base", "--task", "arm-reach", "--episodes", 5, "--cameras", "wrist", "--out", "data")
    result = handrail.json("reward", "check", "reach.yaml", "--task", "arm-reach", "--policy", "base", "--frames", 100)
    assert {term["name"]: term["auc"] > 0.7 for term in result["terms"]} == {"progress": True, "likeness": True}
