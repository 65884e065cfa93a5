"""`handrail replay --compare`"""

from pathlib import Path

import torch

from handrail.cli.common import Result, print_table
from handrail.cli.identify import read_all
from handrail.evaluation.diagnosis.diagnose import diagnose
from handrail.formats.text import printable
from handrail.robots.robot_file import load_robot

VERDICTS = {"clean": "No channel shows a fault.", "inconclusive": "No fault can be named, but none is ruled out."}


def compare(log: Path, robot: str | None, column_map: Path | None) -> Result:
    torch.set_num_threads(1)
    (recording,) = read_all([log], load_robot(robot) if robot else None, column_map)
    summary = {"log": str(log), **diagnose(recording).as_data(), "problems": recording.problems}
    rows = [(each["channel"], each["against"], f"{max(each['explained'], 0):.0%}") for each in summary["channels"]]
    print_table(("Channel", "As expected from", "Variance explained"), rows)
    verdict = [each["text"] for each in summary["findings"]] or [VERDICTS[summary["verdict"]]]
    for line in (*summary["problems"], *summary["notes"], *verdict):
        print(printable(line))
    return Result(summary, int(summary["verdict"] != "clean"))
