"""The reward file: which pretrained models judge the pictures, and what their verdicts are worth."""

import os
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TypeVar

from handrail.formats.errors import UserError, naming
from handrail.formats.files import require_format
from handrail.formats.settings import Range, Settings, parse, setting
from handrail.formats.yaml_file import decode_yaml

FORMAT = 1
MOST_GOALS, MOST_SENTENCES, LONGEST_SENTENCE = 16, 32, 300


@dataclass(frozen=True, kw_only=True)
class Goal(Settings):
    name: str = setting(doc="for reports")
    positive: tuple[str, ...] = setting(doc="sentences that describe a picture in which all is well")
    negative: tuple[str, ...] = setting(doc="and one in which it is not")
    camera: str = setting("chase")
    weight: float = setting(1.0, "what the worst pictures cost, where a good step earns 1", least=0, most=1000)
    quantiles: Range = setting(Range(0.05, 0.5), "of the samples: the worst, and the least good", least=0, most=1)
    truth: str = setting("", "for `reward check` alone: a comparison that holds where all is well")

    def __post_init__(self) -> None:
        super().__post_init__()
        for side in ("positive", "negative"):
            sentences = getattr(self, side)
            if not 0 < len(sentences) <= MOST_SENTENCES:
                raise UserError(f"{side} needs 1 to {MOST_SENTENCES} sentences, not {len(sentences)}")
            if not all(0 < len(sentence) <= LONGEST_SENTENCE for sentence in sentences):
                raise UserError(f"each sentence in {side} needs 1 to {LONGEST_SENTENCE} characters")
        if self.quantiles.low == self.quantiles.high:
            raise UserError("quantiles must be two different numbers")

    @property
    def sentences(self) -> tuple[str, ...]:
        return (*self.positive, *self.negative)


@dataclass(frozen=True, kw_only=True)
class Language(Settings):
    model: str = setting("google/siglip-base-patch16-224", "a hub name or a folder")
    speed: str = setting("", "pay for moving at this speed: m/s, or a signal such as speed_limit")
    goals: tuple[Goal, ...] = setting(())

    def __post_init__(self) -> None:
        super().__post_init__()
        names = [goal.name for goal in self.goals]
        if len(names) > MOST_GOALS:
            raise UserError(f"it has {len(names)} goals, and the limit is {MOST_GOALS}")
        if len(set(names)) < len(names) or "" in names:
            raise UserError("each goal needs a name of its own")


@dataclass(frozen=True, kw_only=True)
class Sight(Settings):
    """For the terms that read embeddings of pictures."""

    model: str = setting("facebook/dinov2-small", "a hub name or a folder")
    cameras: tuple[str, ...] = setting(("chase",))
    size: int = setting(112, "pixels along each side of what the model sees", least=32, most=1024)
    layers: int = setting(4, "of the model that are run. Early ones are quick, and tell best where things are", least=1)
    grid: int = setting(4, "parts along each side of a picture, over which patches are averaged", least=1, most=16)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.cameras or len(set(self.cameras)) < len(self.cameras):
            raise UserError("cameras must name at least one, and none twice")


@dataclass(frozen=True, kw_only=True)
class Progress(Sight):
    episodes: tuple[str, ...] = setting((), "LeRobot data sets with those cameras, of successes and failures")
    weight: float = setting(3.0, "what the whole way from start to done earns", above=0, most=1000)


@dataclass(frozen=True, kw_only=True)
class Likeness(Sight):
    weight: float = setting(0.0, "what a success earns at its end; a failure earns up to 0.6 of it", least=0, most=1000)


@dataclass(frozen=True, kw_only=True)
class Labels(Settings):
    first: int = setting(400, "sample frames that are labelled before training", least=20, most=100_000)
    most: int = setting(20_000, "that the student keeps; newer ones then replace older", least=20, most=1_000_000)
    batch: int = setting(8, "frames that the model is given at once", least=1, most=4096)
    device: str = setting("auto", "the model's: auto, cpu, cuda or cuda:N")
    variety: float = setting(0.5, "of light, colour and camera pose", least=0, most=1)
    patience: float = setting(600.0, "s after which a batch is given up and the model restarted", above=0, most=86400)
    shuffled: bool = setting(False, "a control: give each frame the labels of another")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.most < self.first + self.batch:
            raise UserError(f"most ({self.most}) must be at least first plus batch ({self.first + self.batch})")


@dataclass(frozen=True, kw_only=True)
class RewardSettings(Settings):
    task_reward: float = setting(0.0, "the share of the task's own dense reward that is paid too", least=0, most=1000)
    success: float = setting(0.0, "the share of what --reward success pays", least=0, most=1000)
    failures_end: bool = setting(True, "whether the simulator ends an episode at a collision or a fall")
    language: Language = setting(Language())
    progress: Progress = setting(Progress())
    likeness: Likeness = setting(Likeness())
    labels: Labels = setting(Labels())

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.cameras:
            raise UserError("it asks for no reward. Give language.goals, progress.episodes or likeness.weight")
        if self.language.speed and not self.language.goals:
            raise UserError("language.speed needs language.goals")

    @property
    def cameras(self) -> tuple[str, ...]:
        """Those that any term in use looks through."""
        names = [goal.camera for goal in self.language.goals]
        names += self.progress.cameras * bool(self.progress.episodes) + self.likeness.cameras * bool(
            self.likeness.weight
        )
        return tuple(dict.fromkeys(names))


WithModel = TypeVar("WithModel", Language, Progress, Likeness)


def decode_reward(content: bytes, path: Path) -> RewardSettings:
    """The folders that it names count from the file's own."""
    data = decode_yaml(content, path, ["format", *(spec.name for spec in fields(RewardSettings))])
    with naming(path):
        require_format(data.pop("format", FORMAT), FORMAT)
        settings = parse(RewardSettings, data)
        for section, key in (("language", "goals"), ("progress", "episodes"), ("likeness", "weight")):
            written = data.get(section) or {}
            if written and key not in written and not getattr(getattr(settings, section), key):
                raise UserError(f"{section} does nothing without {section}.{key}")

    def beside(name: str) -> Path:
        return path.absolute().parent / os.path.expanduser(name)  # noqa: PTH111

    def located(part: WithModel) -> WithModel:
        return replace(part, model=str(beside(part.model))) if os.path.isdir(beside(part.model)) else part  # noqa: PTH112

    progress = replace(located(settings.progress), episodes=tuple(str(beside(x)) for x in settings.progress.episodes))
    return replace(
        settings, language=located(settings.language), progress=progress, likeness=located(settings.likeness)
    )
