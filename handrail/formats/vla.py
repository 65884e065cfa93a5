"""The settings of a vision-language-action policy, and of its learners."""

from dataclasses import dataclass

from handrail.formats.errors import UserError
from handrail.formats.settings import Settings, setting

VLA_ALGOS = ("ppo", "bc", "grpo", "dsrl", "residual")
CLONING_STEPS, TUNING_STEPS = 400_000, 40_000


@dataclass(frozen=True, kw_only=True)
class VlaSettings(Settings):
    backbone: str = setting("small", "small, or smolvlm with LoRA", choices=("small", "smolvlm"))
    model: str = setting("", "a hub name or a folder, in place of DINOv2-small or SmolVLM-256M-Instruct")
    text_model: str = setting("sentence-transformers/all-MiniLM-L6-v2", "the small backbone's sentence encoder")
    size: int = setting(0, "pixels each way that the model sees; 0 is 112, or 256 for smolvlm", least=0, most=1024)
    layers: int = setting(0, "of DINOv2, or of the language model; 0 is 2, or 8 for smolvlm", least=0, most=100)
    lora_rank: int = setting(8, least=1, most=256)
    cameras: tuple[str, ...] = setting((), "by default the task's")
    keypoints: int = setting(4, "for each camera. More see more, and need more demonstrations", least=1, most=256)
    head: str = setting("tokens", "tokens, or flow for flow matching", choices=("tokens", "flow"))
    hidden: int = setting(256, "the width of the head's layers", least=8, most=4096)
    mixed_precision: bool = setting(True, "run the backbone in bfloat16, where the device has it")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.cameras)) < len(self.cameras):
            raise UserError("cameras must name none twice")


@dataclass(frozen=True, kw_only=True)
class CloningSettings(Settings):
    batch: int = setting(128, "frames in an update", least=1, most=1 << 16)
    updates: int = setting(50, "in one iteration", least=1, most=10_000)
    learning_rate: float = setting(3e-3, "at the start", above=0, most=1)
    decay_steps: int = setting(50_000, "the rate is learning_rate / (1 + steps so far / decay_steps)", least=1)
    every: int = setting(2, "one frame in so many is used", least=1, most=1000)
    held_out: float = setting(0.1, "the share of episodes that only tell the loss on unseen ones", least=0, most=0.5)


@dataclass(frozen=True, kw_only=True)
class TuningSettings(Settings):
    worlds: int = setting(48, "episodes in one iteration", least=2, most=1 << 14)
    epochs: int = setting(6, "passes over them", least=1, most=100)
    batch: int = setting(256, "chunks in an update", least=1, most=1 << 16)
    learning_rate: float = setting(6e-4, "at the start", above=0, most=1)
    decay_steps: int = setting(20_000, "the rate is learning_rate / (1 + steps so far / decay_steps)", least=1)
    clip: float = setting(0.2, "how far one iteration may lower a chunk's probability", above=0, most=1)
    upper_clip: float = setting(0.28, "and how far it may raise it", above=0)
    temperature: float = setting(1.0, "of the tokens that are tried", above=0, most=10)
    curriculum: float = setting(
        2.0, "how much wishes that are met half the time are favoured; 0 is off", least=0, most=20
    )
    critic_warm_up: int = setting(2, "iterations in which only the critic learns", least=0)
    gamma: float = setting(0.97, "discount for a chunk", least=0, most=1)
    gae_lambda: float = setting(0.8, "trades bias (0) for variance (1) in advantages", least=0, most=1)
    branches: int = setting(6, "other choices that are played from each state, compared and undone", least=0, most=64)
    process_reward: float = setting(0.3, "what the whole way earns, as the clone judges progress", least=0, most=100)
    group: int = setting(8, "for grpo: episodes with the same start and sentence", least=2, most=256)
    likeness: bool = setting(True, "for grpo: a failure earns more, the more it looks like the successes (SRPO)")
    bound: float = setting(0.4, "for residual: the most that it may add, as a share of a full action", above=0, most=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.branches == 1:
            raise UserError("branches are compared with each other, so there must be 0, or 2 or more")
