"""The settings of a training run: what `--config` reads and `settings.yaml` records."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

from handrail.formats.errors import UserError, naming, unknown
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, as_yaml, parse, setting
from handrail.formats.vla import CLONING_STEPS, TUNING_STEPS, VLA_ALGOS, CloningSettings, TuningSettings, VlaSettings
from handrail.formats.yaml_file import read_yaml

FORMAT = 1
MAX_SEED = 2**32 - 1
STATE_ALGOS = ("ppo", "sac")
OWN_REWARDS = ("task", "success")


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
class SACSettings(Settings):
    worlds: int = setting(64, "robots simulated at once", least=1, most=1 << 16)
    horizon: int = setting(
        8, "steps of each world in one iteration, and for which its noise is kept", least=1, most=256
    )
    updates: int = setting(2, "of the critics for each step of the worlds; the actor gets one", least=1, most=100)
    batch_size: int = setting(256, "samples in an update", least=2, most=1 << 16)
    capacity: int = setting(200_000, "steps that are remembered; the checkpoint holds them", least=1, most=20_000_000)
    warm_up: int = setting(10_000, "steps in which only the critics learn", least=0)
    critics: int = setting(4, "members of the ensemble", least=2, most=50)
    critic_hidden: tuple[int, ...] = setting((96, 96), "widths of each critic's layers", least=1, most=4096)
    learning_rate: float = setting(1e-3, "the actor's, at the start", above=0, most=1)
    decay_steps: int = setting(200_000, "the rate is learning_rate / (1 + steps so far / decay_steps)", least=1)
    critic_learning_rate: float = setting(1e-3, "constant", above=0, most=1)
    gamma: float = setting(0.98, "discount", least=0, most=1)
    n_step: int = setting(5, "steps of reward in each target", least=1, most=100)
    tau: float = setting(0.01, "how far the target critics move in an update", above=0, most=1)
    temperature: float = setting(0.01, "the weight of entropy at the start", above=0)
    entropy: float = setting(0.0, "nats for each of the action's numbers, that the temperature aims at", most=0.69)
    guard_penalty: float = setting(0.01, "penalty on the guard's squared correction", least=0)

    @property
    def batch(self) -> int:
        return self.worlds * self.horizon


@dataclass(frozen=True, kw_only=True)
class ResidualSettings(Settings):
    bound: float = setting(0.5, "the most that it may add, as a share of the task's full action", above=0, most=2)
    trials: int = setting(256, "episodes in which the base is tried before training", least=1, most=100_000)
    hard_share: float = setting(0.25, "of episodes repeat one that the base failed; 0 is off", least=0, most=1)


@dataclass(frozen=True, kw_only=True)
class JumpStartSettings(Settings):
    share: float = setting(0.8, "the guide at first drives up to this share of an episode", above=0, most=0.95)
    steps: int = setting(500_000, "over which that falls to nothing", least=1)


@dataclass(frozen=True, kw_only=True)
class CostSettings(Settings):
    limit: float | None = setting(None, "on an episode's mean cost; null is none", least=0)
    proportional: float = setting(0.3, "the cost's price, for an error as large as the limit", least=0)
    integral: float = setting(0.1, "what that error adds to the price with each episode of every world", least=0)
    derivative: float = setting(0.1, "the price of its rising by as much in that time", least=0)


@dataclass(frozen=True, kw_only=True)
class AdaptSettings(Settings):
    episodes: int = setting(40, "to learn from", least=1, most=1000)
    tests: int = setting(5, "episodes that are run before and again after", least=1, most=100)
    first_bound: float = setting(0.1, "the residual's bound at first; it may grow to residual.bound", above=0, most=2)
    growth: float = setting(1.1, "after each episode the bound is multiplied or divided by this", least=1, most=2)
    rare: float = setting(0.05, "it grows while at most this share of steps has an intervention", least=0, most=1)
    reuse: float = setting(0.5, "the most updates of the actor for each step of the robot", above=0, most=100)


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    algo: str = setting("ppo", "the learner", choices=(*STATE_ALGOS, *VLA_ALGOS[1:]))
    seed: int = setting(0, "on the CPU, equal seeds give equal policies", least=0, most=MAX_SEED)
    steps: int = setting(2_000_000, "summed over all worlds, rounded up to whole iterations", least=1)
    guard: bool = setting(False, "train behind the guard")
    fuse: bool = setting(True, "compile the step into a few kernels, if the task allows; it takes some seconds once")
    reward: str = setting("task", "task for its dense reward, success for that alone, or a reward file")
    base: str = setting("", "learn a residual on this: base, zoo:TASK or a policy file")
    guide: str = setting("", "let this drive the start of each episode: base, zoo:TASK or a policy file")
    spec: str = setting("", "a file of rules in temporal logic, whose cost takes the place of the task's")
    demonstrations: tuple[str, ...] = setting((), "for sac: data sets and logs that fill half of each batch")
    data: tuple[str, ...] = setting((), "for bc: LeRobot data sets with videos")
    init: str = setting("", "for a task with instructions: the checkpoint to go on from")
    policy: PolicySettings = setting(PolicySettings())
    ppo: PPOSettings = setting(PPOSettings())
    sac: SACSettings = setting(SACSettings())
    residual: ResidualSettings = setting(ResidualSettings(), "with a base")
    jump_start: JumpStartSettings = setting(JumpStartSettings(), "with a guide")
    cost: CostSettings = setting(CostSettings())
    adapt: AdaptSettings = setting(AdaptSettings(), "for `handrail adapt`")
    vla: VlaSettings = setting(VlaSettings(), "the policy of a task with instructions")
    cloning: CloningSettings = setting(CloningSettings(), "for bc")
    tuning: TuningSettings = setting(TuningSettings(), "for RL from a clone")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reward.lower() in OWN_REWARDS:
            object.__setattr__(self, "reward", self.reward.lower())
        elif not self.reward.lower().endswith((".yaml", ".yml")):
            raise unknown("reward", self.reward, (*OWN_REWARDS, "FILE.yaml"))
        if self.demonstrations and self.algo != "sac":
            raise UserError("demonstrations need the off-policy learner: --algo sac")

    def for_vla(self, algo: str) -> "TrainSettings":
        """With the steps that suit the learner: frames for cloning, and chunks for RL."""
        return replace(self, algo=algo, steps=CLONING_STEPS if algo == "bc" else TUNING_STEPS)

    @property
    def learns_reward(self) -> bool:
        return self.reward not in OWN_REWARDS

    @property
    def learner(self) -> PPOSettings | SACSettings:
        return self.sac if self.algo == "sac" else self.ppo


ADAPTING = TrainSettings(
    algo="sac",
    guard=True,
    sac=SACSettings(
        updates=1, batch_size=128, critic_hidden=(64, 64), gamma=0.99, n_step=20, warm_up=3000, decay_steps=20_000
    ),
)
"""What `handrail adapt` uses unless told otherwise. At 100 Hz one step shows too little of what an action does."""


def read_train_settings(path: Path, base: TrainSettings) -> TrainSettings:
    data = read_yaml(path, ["format", *(spec.name for spec in fields(TrainSettings))])
    with naming(path):
        require_format(data.pop("format", FORMAT), FORMAT)
        return parse(TrainSettings, data, base)


def train_settings_text(settings: TrainSettings) -> str:
    return f"format: {FORMAT}\n{as_yaml(settings)}"
