"""What Stable-Baselines3 saves: a model's actor, and the statistics of its VecNormalize. Neither file is unpickled."""

import hashlib
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from handrail.formats.errors import UserError, unknown
from handrail.formats.files import read_bytes
from handrail.policies.imported import inert
from handrail.policies.imported.origin import Origin
from handrail.policies.imported.source import SIZE_LIMIT, open_archive

WEIGHTS = "policy.pth"
ON_POLICY, SAC = "stable_baselines3.common.policies", "stable_baselines3.sac.policies"
ACTIVATIONS = {each.__name__: each for each in (nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Mish)}


@dataclass(frozen=True)
class Model:
    origin: Origin
    actor: nn.Sequential
    """From normalised features to the deterministic action."""
    sizes: tuple[int, int]
    """How many features it takes, and how many actions it gives."""
    normalised: bool | None
    """Whether it was trained under a VecNormalize, if the file tells."""
    steps: int
    sha256: str


class Normaliser(nn.Module):
    def __init__(self, mean: Tensor, spread: Tensor, clip: float) -> None:
        super().__init__()
        self.mean, self.spread, self._clip = nn.Buffer(mean), nn.Buffer(spread), clip

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.mean) / self.spread).clamp(-self._clip, self._clip)


def recognises(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"data", WEIGHTS} <= set(archive.namelist())
    except (OSError, *inert.MALFORMED):
        return False


def read_model(path: Path) -> Model:
    content = read_bytes(path, SIZE_LIMIT)
    try:
        archive = open_archive(content)
        data = json.loads(archive.read("data"))
        origin, family = Origin.of(data["observation_space"]), _family(data)
        actor, sizes = _actor(inert.tensors(open_archive(archive.read(WEIGHTS))), family, data)
        steps, originals = int(data["num_timesteps"]), data["_last_original_obs"] is not None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except inert.MALFORMED as error:
        raise UserError(f"{path}: damaged, or not as Stable-Baselines3 saves a model ({error!r:.80})") from None
    # PPO keeps the observations from before normalising only under a VecNormalize. SAC always does.
    normalised = originals if family == ON_POLICY and steps else None
    return Model(origin, actor, sizes, normalised, steps, hashlib.sha256(content).hexdigest())


def read_normaliser(path: Path, width: int) -> nn.Module:
    content = read_bytes(path, SIZE_LIMIT)
    try:
        state = inert.read(content).state
        if not state["norm_obs"]:
            return nn.Identity()
        mean, variance = (torch.tensor(inert.array(state["obs_rms"].state[name])) for name in ("mean", "var"))
        spread, clip = (variance + state["epsilon"]).sqrt(), float(state["clip_obs"])
    except inert.MALFORMED:
        raise UserError(f"{path}: damaged, or not a file that VecNormalize.save wrote") from None
    if not mean.shape == spread.shape == (width,):
        raise UserError(f"{path}: it normalises {mean.numel()} features, and the model takes {width}")
    if not (mean.isfinite().all() and (spread > 0).all() and clip > 0):
        raise UserError(f"{path}: its statistics are not finite")
    return Normaliser(mean.float(), spread.float(), clip)


def _family(data: dict[str, Any]) -> str:
    """The module of the policy's class. Other classes may keep the same weights and compute something else."""
    family, actions = data["policy_class"]["__module__"], data["action_space"]
    extractor = data["policy_kwargs"].get("features_extractor_class", "FlattenExtractor")
    if data["observation_space"][":type:"] != actions[":type:"] or "Box" not in actions[":type:"]:
        raise UserError("only a model with Box spaces can be imported, which rules out the tasks with instructions")
    if family not in (ON_POLICY, SAC) or _class_name(extractor) != "FlattenExtractor":
        raise UserError("only the MlpPolicy of PPO, A2C or SAC can be imported, with its default features extractor")
    if [set(actions[end].strip("[]").split()) for end in ("low", "high")] != [{"-1."}, {"1."}]:
        raise UserError("a wrapper has changed its actions, which no longer span -1 to 1")
    return str(family)


def _actor(weights: dict[str, Tensor], family: str, data: dict[str, Any]) -> tuple[nn.Sequential, tuple[int, int]]:
    options, sac = data["policy_kwargs"], family == SAC
    activation = _class_name(options.get("activation_fn", "ReLU" if sac else "Tanh"))
    if activation not in ACTIVATIONS:
        raise unknown("activation", activation, ACTIVATIONS)
    trunk, head = ("actor.latent_pi", "actor.mu") if sac else ("mlp_extractor.policy_net", "action_net")
    hidden = sum(name.startswith(trunk) and name.endswith(".weight") for name in weights)
    # With gSDE, SAC cuts its mean to `clip_mean`, and keeps that layer one level down.
    cut = f"{head}.0.weight" in weights
    linears = [_linear(weights, name) for name in (*(f"{trunk}.{2 * at}" for at in range(hidden)), head + ".0" * cut)]
    actor = nn.Sequential(*(part for each in linears[:-1] for part in (each, ACTIVATIONS[activation]())), linears[-1])
    if cut:
        actor.append(nn.Hardtanh(-(most := float(options.get("clip_mean", 2.0))), most))
    if sac or options.get("squash_output"):
        actor.append(nn.Tanh())
    width = linears[0].in_features
    return actor, (width, actor(torch.zeros(1, width)).shape[1])


def _linear(weights: dict[str, Tensor], name: str) -> nn.Linear:
    weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    if not (weight.isfinite().all() and bias.isfinite().all()):
        raise UserError(f"the weights of {name} are not finite: its training diverged")
    layer = nn.utils.skip_init(nn.Linear, weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def _class_name(text: str) -> str:
    """`text` is as "<class 'torch.nn.modules.activation.ReLU'>". Any other class keeps its whole name."""
    known = re.fullmatch(r"<class '(?:torch\.nn|stable_baselines3)\.[\w.]*\.(\w+)'>", text)
    return known[1] if known else text
