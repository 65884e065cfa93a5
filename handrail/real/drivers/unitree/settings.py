"""The driver's section of the robot file."""

from dataclasses import dataclass

from handrail.formats.errors import UserError, unknown
from handrail.formats.settings import Settings, setting
from handrail.real.drivers.common import PrefixedSettings
from handrail.real.drivers.unitree.conversion import KEYS


@dataclass(frozen=True, kw_only=True)
class UnitreeTopics(Settings):
    command: str = setting("lowcmd", "LowCmd")
    state: str = setting("lowstate", "LowState")
    odometry: str = setting("", "Odometry, for the optional signal `position`; the robot's own ends with sport mode")


@dataclass(frozen=True, kw_only=True)
class UnitreeSettings(PrefixedSettings):
    topics: UnitreeTopics = setting(UnitreeTopics())
    rate: float = setting(500.0, "Hz at which the command is repeated", least=50, most=1000)
    stop_keys: tuple[str, ...] = setting(("L2", "B"), "on the remote; held together, they damp the motors at once")
    rivals: str = setting(
        "publishers",
        "publishers: any other on `command` is a fault; messages: only one that sends",
        choices=("publishers", "messages"),
    )
    frame: str = setting("", "the frame_id that odometry must have; empty for the robot's `frame`")
    position_error: float = setting(0.5, "m; a position with a larger standard deviation is lost", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, name in vars(self.topics).items():
            if name:
                self.full_name(name)
            elif key != "odometry":
                raise UserError(f"topics.{key} needs a name")
        for key in self.stop_keys:
            if key not in KEYS:
                raise UserError(f"stop_keys: {unknown('key', key, KEYS)}")
