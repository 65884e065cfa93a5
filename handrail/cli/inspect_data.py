"""`handrail inspect` for a LeRobot data set."""

from pathlib import Path

import numpy as np

from handrail.cli.common import Result
from handrail.data_sets import keys
from handrail.formats.settings import as_data
from handrail.formats.text import printable

MOST_INSTRUCTIONS, MOST_NAMES = 12, 4


def inspect_data(folder: Path) -> Result:
    """It reads every number, so damage anywhere but in the pictures shows. The status is 1 without an episode."""
    from handrail.data_sets.reader import DataSet

    data = DataSet(folder)
    info, episodes, problems = data.info, data.episodes, list(data.problems)
    frames, layout = sum(int(episode.entry["length"]) for episode in episodes), info.layout
    for key in data.sizes:
        if count := sum(int((~np.isfinite(episode.columns[key])).any(1).sum()) for episode in episodes):
            problems.append(f"{key} is missing or not finite in {count:,} frames.")
    if not episodes:
        problems.append("It has no whole episode.")
    verdicts = [verdict for each in episodes if isinstance(verdict := each.entry.get(keys.SUCCESS), bool)]
    instructions = list(dict.fromkeys(filter(None, (episode.instruction for episode in episodes))))

    robot = f" of the robot {info.robot!r}" if info.robot else ""
    print(
        f"A LeRobot {info.version} data set{robot}: {len(episodes):,} episodes, {frames:,} frames at {info.fps:g} Hz."
    )
    if layout:
        task = f" for the task {layout.task!r}" if layout.task else ""
        print(f"Handrail recorded it{task}.", f"{sum(verdicts):,} episodes are successes." * bool(verdicts))
    for instruction in instructions[:MOST_INSTRUCTIONS]:
        print(printable(f"Instruction: {instruction[:200]}"))
    for key, each in info.features.items():
        print(printable(f"  {key:<36} {each.dtype:<8} {list(each.shape)!s:<7} {_short(each.names)}".rstrip()))
    filmed = any(each.dtype == "video" for each in info.features.values())
    for line in problems or ["Its numbers are whole." + " Its videos were not read." * filmed]:
        print(printable(line))
    summary = {
        "type": "data_set",
        "version": info.version,
        "robot": info.robot or None,
        "fps": info.fps,
        "episodes": len(episodes),
        "frames": frames,
        "successes": sum(verdicts) if verdicts else None,
        "instructions": instructions,
        "features": {key: each._asdict() for key, each in info.features.items()},
        "handrail": as_data(layout),
        "problems": problems,
    }
    return Result(summary, int(not episodes))


def _short(names: tuple[str, ...]) -> str:
    return " ".join(names if len(names) <= MOST_NAMES else (*names[: MOST_NAMES - 1], "...", names[-1]))
