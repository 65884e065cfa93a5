"""The incident report: one HTML file that holds everything it shows, and runs no script."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.files import write_atomically
from handrail.real.logs import charts
from handrail.real.logs.plan import draw_plan
from handrail.real.logs.replay import AGREES, Replay
from handrail.real.logs.summary import comparison, introduction
from handrail.real.logs.traces import MOST_PARTS
from handrail.safety.causes import explain

SIGNATURE = "<!doctype html>\n<!-- Handrail incident report -->\n"
HEAD = """<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
  body { font: 15px/1.5 system-ui, sans-serif; color: #0f172a; background: #fff; max-width: 960px; margin: 2rem auto;
    padding: 0 1rem; overflow-wrap: break-word; }
  h1 { margin: 0; }
  h2 { margin: 2.2rem 0 .3rem; font-size: 1.2rem; }
  p { margin: .3rem 0 .8rem; }
  .quiet { color: #556176; }
  .good, .bad, .note { padding: .6rem 1rem; border-left: 4px solid #059669; background: #ecfdf5; }
  .bad { border-color: #dc2626; background: #fef2f2; }
  .note { border-color: #d97706; background: #fffbeb; }
  table { border-collapse: collapse; width: 100%; margin-bottom: 1rem; font-variant-numeric: tabular-nums; }
  th, td { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid #e2e8f0; }
  td:first-child { white-space: nowrap; }
  details { border: 1px solid #e2e8f0; border-radius: 6px; padding: .4rem .8rem; margin: .5rem 0; }
  summary { cursor: pointer; }
  .pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(320px, 1fr)); gap: 0 2rem; align-items: start;
    font-size: 14px; }
  pre { white-space: pre-wrap; }
  figure { margin: .5rem 0; }
  figcaption span { margin-left: .9rem; white-space: nowrap; }
  svg { display: block; width: 100%; font-size: 11px; fill: #556176; }
  .curve { fill: none; stroke-width: 1.3; stroke-linejoin: round; stroke-linecap: round; }
</style>
"""


def require_replaceable(path: Path) -> None:
    """Refuse any file but an earlier incident report."""
    try:
        if not path.exists():
            return
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(SIGNATURE)) == SIGNATURE.encode():
                    return
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None
    raise UserError(f"{path}: exists, and is no incident report. Name another file with --report")


def write_report(path: Path, replay: Replay) -> None:
    summary, story, traces = replay.summary(), replay.story, replay.traces
    title, mark = f"Incident report: {replay.log.path.name}", story.worst.seconds if story.worst else None
    parts = [
        SIGNATURE + HEAD,
        _tag("title", title),
        _tag("h1", title),
        _tag("p", introduction(summary), "quiet"),
        _tag("p", f"{summary['headline']} {summary['ending']}", "bad" if summary["faults"] else "good"),
        _tag("p", " ".join(comparison(summary)), "good" if summary["verdict"] == AGREES else "bad"),
        *(_tag("p", note, "note") for note in (*summary["problems"], *summary["notes"])),
        *_timeline(summary),
        *_incidents(summary),
    ]
    seconds, signals, trail = traces.snapshot
    if plan := draw_plan(replay.log.setup.robot, signals, trail):
        parts += [_tag("h2", f"What the guard saw at {seconds:.2f} s"), plan]
    if traces.close_up and story.worst:
        parts.append(_tag("h2", f"Around {story.worst.decision.cause} at {mark:.2f} s"))
        parts.append(_tag("p", "A margin is the room that the proposed command left; under zero, the backup steers."))
        parts.append(charts.draw(traces.close_up, mark))
    parts += [_tag("h2", "The whole log"), charts.draw(traces.whole, mark), *_totals(summary), "</html>\n"]
    require_replaceable(path)
    write_atomically(path, "\n".join(parts).encode(errors="replace"))


def _timeline(summary: dict[str, Any]) -> Iterable[str]:
    rows = [(f"{entry['seconds']:.2f} s", entry["kind"], entry["text"]) for entry in summary["timeline"]]
    if summary["timeline_left_out"]:
        rows.insert(len(rows) // 2, ("", "", f"{summary['timeline_left_out']:,} entries are left out here."))
    return _tag("h2", "Timeline"), _table(("When", "What", ""), rows)


def _incidents(summary: dict[str, Any]) -> Iterable[str]:
    incidents, count = summary["incidents"], summary["faults"] + summary["interventions"]
    if incidents:
        yield _tag("h2", "Faults and interventions")
    if count > len(incidents):
        yield _tag("p", f"The first and the last few of {count:,}. The totals below count them all.", "quiet")
    opened = [incident for incident in incidents if incident["fault"]][:3]
    for incident in incidents:
        before, decision = incident["before"] or {"command": [], "margins": {}}, incident["decision"]
        title = f"{incident['seconds']:.2f} s, {incident['rung']}, {incident['cause']}: {incident['meaning']}"
        then = f"Then came {incident['then']}." if incident["then"] else "The log ends before it does."
        text = (
            f"At {incident['time']}, in the phase {incident['phase']}. The guard's answer: {incident['response']}. "
            f"It lasted {incident['duration']:.2f} s. {then}"
        )
        readings = [
            (name, _reading(item["values"]), f"{1000 * item['age']:.0f} ms")
            for name, item in incident["readings"].items()
        ]
        changes = [("command", _numbers(before["command"]), _numbers(decision["command"]))] + [
            (f"margin {name}", *(_numbers([side["margins"].get(name, "")]) for side in (before, decision)))
            for name in {**before["margins"], **decision["margins"]}
        ]
        yield (
            f'<details{" open" * (incident in opened)}>{_tag("summary", title)}{_tag("p", text)}<div class="pair">'
            f"{_table(('Last heard', 'Value', 'Age'), readings)}"
            f"{_table(('The guard', 'A period before', 'At the start'), changes)}</div></details>"
        )


def _totals(summary: dict[str, Any]) -> Iterable[str]:
    yield _tag("h2", "Totals")
    yield _table(
        ("Rung", "Cause", "Times", "Seconds", "Meaning"),
        (
            (item["rung"], item["cause"], f"{item['times']:,}", f"{item['seconds']:.2f}", explain(item["cause"]))
            for item in summary["causes"]
        ),
    )
    if summary["spec"]:
        yield _tag("h2", "The spec")
        yield _tag("pre", summary["spec"])
    if summary["commands"]:
        yield _tag("h2", "What the guard would have sent" if summary["shadow"] else "What the guard sent")
        yield _table(("Command", "Unit", "Least", "Mean", "Most"), command_rows(summary))


def command_rows(summary: dict[str, Any]) -> list[Sequence[str]]:
    return [
        (item["name"], item["unit"], *(f"{item[key]:.3f}" for key in ("least", "mean", "most")))
        for item in summary["commands"]
    ]


def _reading(values: Sequence[float | str]) -> str:
    return _numbers(values) if len(values) <= MOST_PARTS else f"{_numbers(values[:3])}, ..."


def _numbers(values: Iterable[float | str]) -> str:
    return ", ".join(v if isinstance(v, str) else f"{v:.3f}" if abs(v) < 1e6 else f"{v:.3g}" for v in values)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["".join(_tag("th", cell) for cell in header), *("".join(_tag("td", cell) for cell in row) for row in rows)]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _tag(name: str, text: str, style: str = "") -> str:
    """The only way in which text enters the page."""
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{escape(text)}</{name}>"
