"""The settings of a training run: what `--config` reads and `settings.yaml` records."""

from dataclasses import dataclass, fields
from pathlib import Path

from handrail.formats.errors import UserError
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, as_yaml, parse, setting
from handrail.formats.yaml_file import read_yaml

FORMAT = 1
MAX_SEED = 2**32 - 1


@dataclass(frozen=True, kw_only=True)
class PolicySettings(Settings):
    hidden: tuple[int, ...] = setting((64, 64), "widths of the actor's layers", least=1, most=4096)
    history: int = setting(0, "earlier observations and actions that the actor also sees", least=0, most=100)
    initial_std: float = setting(0.4, "exploration noise at the start; actions span -1 to 1", above=0, most=10)


@dataclass(frozen=True, kw_only=True)
class PPOSettings(Settings):
    """No schedule here depends on the length of the run, so a run that is extended equals one begun longer."""

    worlds: int = setting(256, "robots simulated at once", least=1, most=1 << 20)
    horizon: int = setting(32, "steps of each world in one iteration", least=2, most=4096)
    epochs: int = setting(3, "passes over each rollout", least=1, most=100)
    minibatches: int = setting(4, "updates in each pass", least=1)
    critic_hidden: tuple[int, ...] = setting((64, 64), "widths of the critic's layers", least=1, most=4096)
    learning_rate: float = setting(3e-3, "at the start", above=0, most=1)
    decay_steps: int = setting(500_000, "the rate is learning_rate / (1 + steps so far / decay_steps)", least=1)
    gamma: float = setting(0.99, "discount", least=0, most=1)
    gae_lambda: float = setting(0.95, "trades bias (0) for variance (1) in advantages", least=0, most=1)
    clip: float = setting(0.2, "how far one iteration may move an action's probability", above=0)
    entropy: float = setting(0.0, "reward for exploration noise", least=0)
    max_gradient: float = setting(1.0, "gradients are cut to this norm", above=0)
    smoothness: float = setting(0.0025, "penalty on the squared change of the action", least=0)
    guard_penalty: float = setting(0.01, "penalty on the guard's squared correction", least=0)
    curriculum_steps: int = setting(0, "starts and randomisation widen over this many steps; 0 is off", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch % self.minibatches:
            raise UserError(f"minibatches ({self.minibatches}) must divide worlds × horizon ({self.batch})")
        if self.batch > 1 << 24:
            raise UserError(f"worlds × horizon ({self.batch}) is past the limit of {1 << 24}")

    @property
    def batch(self) -> int:
        return self.worlds * self.horizon


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    algo: str = setting("ppo", "the learner", choices=("ppo",))
    seed: int = setting(0, "on the CPU, equal seeds give equal policies", least=0, most=MAX_SEED)
    steps: int = setting(2_000_000, "summed over all worlds, rounded up to whole iterations", least=1)
    guard: bool = setting(False, "train behind the guard")
    policy: PolicySettings = setting(PolicySettings())
    ppo: PPOSettings = setting(PPOSettings())


def read_train_settings(path: Path, base: TrainSettings) -> TrainSettings:
    data = read_yaml(path, ["format", *(spec.name for spec in fields(TrainSettings))])
    try:
        require_format(data.pop("format", FORMAT), FORMAT)
        return parse(TrainSettings, data, base)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def train_settings_text(settings: TrainSettings) -> str:
    return f"format: {FORMAT}\n{as_yaml(settings)}"
