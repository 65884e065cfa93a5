"""What `identify` found, as tables and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from handrail.evaluation.identification.check import Agreement
from handrail.evaluation.identification.identify import Identified
from handrail.evaluation.plots import GREY, RUNG_COLOURS, svg
from handrail.evaluation.report import write_page
from handrail.formats.settings import Range

Table = tuple[Sequence[str], Sequence[Sequence[str]]]
SHOWN = 12
"""Windows in a chart."""


def tables(found: Identified, changes: Mapping[str, Any]) -> list[Table]:
    """`changes` has the value before and after of each key that the robot file changes."""
    written = ("Written", "Now", "Before"), [(key, str(now), str(was)) for key, (was, now) in changes.items()]
    return [table for table in (_determined(found), _undetermined(found), _check(found), written) if table[1]]


def _determined(found: Identified) -> Table:
    known = [(name, each, each.interval) for name, each in found.estimates.items() if each.interval]
    rows = [(name, each.parameter.unit, f"{each.value:.3g}", _span(interval)) for name, each, interval in known]
    return ("Determined", "Unit", "Value", "99% interval"), rows


def _undetermined(found: Identified) -> Table:
    return ("Not determined", "Why"), [(n, each.note) for n, each in found.estimates.items() if not each.determined]


def _check(found: Identified) -> Table:
    rows = [(name, _share(each), _share(found.before[name])) for name, each in found.check.items() if each.moves]
    return (f"Variance explained, in {found.checked_seconds:.0f} s that were not fitted", "Now", "Before"), rows


def _span(span: Range) -> str:
    return f"{span.low:.3g}" if span.low == span.high else f"{span.low:.3g} to {span.high:.3g}"


def _share(agreement: Agreement) -> str:
    return f"{agreement.explained:.0%}" if agreement.explained > 0 else "none"


def write_report(path: Path, found: Identified, summary: dict[str, Any]) -> None:
    write_page(path, "identify.html", summary=summary, tables=tables(found, summary["changes"]), chart=_chart(found))


def _chart(found: Identified) -> str:
    """For each channel, the part that the fit misses most, in windows laid end to end."""
    figure = Figure((9.6, 2.0 * len(found.check)), layout="constrained")
    for axes, (name, now) in zip(
        figure.subplots(len(found.check), squeeze=False)[:, 0], found.check.items(), strict=True
    ):
        part = int(np.square(now.recorded - now.simulated).mean((0, 1)).argmax())
        lines = (
            ("the robot file before", found.before[name].simulated, GREY),
            ("recorded", now.recorded, "black"),
            ("fitted", now.simulated, RUNG_COLOURS[0]),
        )
        for label, values, colour in lines:
            apart = np.pad(values[:SHOWN, :, part], ((0, 0), (0, 2)), constant_values=np.nan).ravel()
            axes.plot(np.arange(len(apart)) * found.twin.robot.period, apart, color=colour, linewidth=0.9, label=label)
        axes.set_title(f"{name}, part {part + 1} of {now.recorded.shape[2]}", fontsize=10)
    axes.set_xlabel("s, in windows that were not fitted")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)
    return svg(figure)
