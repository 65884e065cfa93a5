"""Reading a ROS 2 bag by its column map."""

from array import array
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from handrail.formats.errors import UserError, unknown
from handrail.real.recordings.bag import Bag
from handrail.real.recordings.channel import Samples
from handrail.real.recordings.clocks import choose_times
from handrail.real.recordings.column_map import ColumnMap, Entry
from handrail.real.recordings.contents import require_room
from handrail.real.recordings.decoding import decoder
from handrail.real.recordings.fields import names_in, parse_path, pick, stamp_in
from handrail.real.recordings.problems import Problems
from handrail.real.recordings.storage import Topic

BLOCK_MESSAGES = 8192


def read_bag(path: Path, plan: ColumnMap, problems: Problems, advance: Callable[[float], None]) -> list[Samples]:
    if lacking := [entry.key for entry in plan.entries if not entry.source.topic]:
        raise UserError(f"a bag needs `topic` and `field` for {', '.join(lacking)} in {plan.path}")
    pickers, by_topic = [_Picker(entry, plan) for entry in plan.entries], defaultdict(list)
    for picker in pickers:
        for name in picker.spellings:
            by_topic[name].append(picker)
    bag, decoders = Bag(path), dict[Topic, Callable[[bytes], Any]]()
    for count, (topic, nanoseconds, data) in enumerate(bag.messages(set(by_topic), advance), 1):
        if topic not in decoders:
            decoders[topic] = decoder(topic)
            for picker in by_topic[topic.name]:
                picker.require_frame(topic)
        if (message := decoders[topic](data)) is None:
            problems.count("Messages that cannot be decoded, left out", topic.name, [nanoseconds * 1e-9])
            continue
        stamp = stamp_in(message)
        for picker in by_topic[topic.name]:
            picker.take(message, nanoseconds * 1e-9, stamp)
        if count % BLOCK_MESSAGES == 0:
            require_room(sum(picker.flush(problems) for picker in pickers))
    require_room(sum(picker.flush(problems) for picker in pickers))

    problems.notes += bag.notes
    if not bag.topics:
        raise UserError(" ".join(["it holds no topic.", *bag.notes]))
    for picker in pickers:
        if not picker.stamps:
            raise UserError(
                " ".join([f"{picker.samples.entry.key} in {plan.path}: {picker.why_empty(bag)}.", *bag.notes])
            )
        if picker.plans_ahead:
            problems.notes.append(f"Trajectories on {picker.spellings[0]} have more points than the map reads.")
    samples = [picker.samples for picker in pickers]
    choose_times(plan.stamps, samples, [np.frombuffer(picker.stamps) for picker in pickers], problems)
    return samples


class _Picker:
    """Takes one entry's numbers from each message of its topic."""

    def __init__(self, entry: Entry, plan: ColumnMap) -> None:
        source, self._entry, self._where = entry.source, entry, f"{entry.key} in {plan.path}"
        self.spellings = (f"/{source.topic.lstrip('/')}", source.topic.lstrip("/"))
        self.samples, self.stamps, self.plans_ahead = Samples(entry), array("d"), False
        self._paths = [parse_path(text) for text in source.field]
        self._joints = source.joints or (plan.robot.joint_names if entry.signal.frame == "joints" else ())
        if not source.joints and (len(self._paths) > 1 or not isinstance(self._paths[0][-1], str)):
            self._joints = ()  # The map picks them by their places.
        self._names: set[str] = set()
        self._times, self._rows, self._lacking = list[float](), list[list[float]](), list[float]()
        self._width = 0
        self._fault = ""

    def require_frame(self, topic: Topic) -> None:
        """Odometry's twist should be in the body frame, and many publishers put it in the world's all the same."""
        signal, source, _ = self._entry
        twist = topic.kind == "nav_msgs/msg/Odometry" and source.field[0].startswith("twist.")
        if twist and signal.frame == "world" and not source.frame:
            raise UserError(
                f"{self._where}: add `frame: body`, as ROS defines an Odometry's twist, or `frame: world` if "
                f"{topic.name} departs from that"
            )

    def take(self, message: Any, time: float, stamp: float) -> None:
        try:
            numbers = self._numbers(message)
        except UserError as error:
            raise UserError(f"{self._where}: {', '.join(self._entry.source.field)}: {error}") from None
        if numbers is None:
            return
        if not self._width:
            try:
                self._entry.require_width(len(numbers), ", ".join(self._entry.source.field))
                self._width = len(numbers)
            except UserError as error:
                self._fault = str(error)
        if not numbers or len(numbers) != self._width:
            self._lacking.append(time)
            return
        self._times.append(time)
        self._rows.append(numbers)
        self.stamps.append(stamp)

    def flush(self, problems: Problems) -> int:
        """Returns how many numbers it holds."""
        if self._rows:
            self.samples.add(np.array(self._times), np.array(self._rows, float))
        problems.count("Messages with too few or too many numbers, left out", self._entry.key, self._lacking)
        self._times, self._rows, self._lacking = [], [], []
        return len(self.stamps) * self._entry.signal.size

    def why_empty(self, bag: Bag) -> str:
        names, topic = {topic.name for topic in bag.topics}, self.spellings[0]
        if names.isdisjoint(self.spellings):
            return str(unknown("topic", topic, names))
        if self._names and (missing := [name for name in self._joints if name not in self._names]):
            found = ", ".join(sorted(self._names))[:1000]
            return f"{topic} has no joint {', '.join(missing)}. It has {found}; `joints` gives other names"
        return self._fault or f"{topic} has no message that can be decoded as its type"

    def _numbers(self, message: Any) -> list[float] | None:
        """None for a message that is about other joints, as when a gripper's driver shares the topic."""
        numbers = [number for path in self._paths for number in pick(message, path)]
        if self._paths[0][0] == "points" and len(self._paths) == 1:
            self.plans_ahead |= len(message.points) > 1
        if not self._joints:
            return numbers
        if (names := names_in(message)) is None:
            if self._entry.source.joints:
                raise UserError(
                    "its messages name no joints, so `joints` picks nothing. List fields, as [data.2, data.0]"
                )
            return numbers
        if not self.stamps and len(self._names) < 1000:
            self._names.update(names)
        if not (places := _places(self._joints, names)):
            return None
        return [numbers[place] for place in places] if len(numbers) == len(names) else []


@lru_cache(1024)
def _places(joints: tuple[str, ...], names: tuple[str, ...]) -> list[int]:
    return [names.index(joint) for joint in joints if joint in names]
