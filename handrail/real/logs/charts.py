"""The incident report's charts, as inline SVG. The robot half has no plotting library."""

import math
from collections.abc import Iterator
from html import escape
from itertools import cycle

from handrail.real.logs.traces import STANDING, Curve, Window
from handrail.safety.ladder import Rung

WIDTH, LEFT, RIGHT, HEIGHT, TOP, BOTTOM = 960, 56, 14, 130, 6, 18
COLOURS = ("#2563eb", "#d97706", "#9333ea", "#059669", "#db2777", "#475569")
RUNG_COLOURS = {rung.name: colour for rung, colour in zip(Rung, COLOURS, strict=True)}
PHASE_COLOURS = {"ENGAGING": "#94a3b8", "STARTING": "#c4b5fd", "MANUAL": "#22d3ee", "YIELDED": "#fca5a5"}
GREY, FAINT, RED = "#cbd5e1", "#e2e8f0", "#dc2626"
LARGEST = 1e9
"""Wilder values are drawn at this size, so that the arithmetic stays finite."""


def draw(window: Window, mark: float | None) -> str:
    """A strip of the rungs and a chart for each signal, on one axis of time. A red line stands at `mark` s."""
    axis, charts = _TimeAxis(window, mark), dict(window.charts)
    strip = _strip(axis, charts.pop(STANDING, {}))
    titles = sorted(charts, key=lambda title: title.startswith(("command:", "margins")))
    return strip + "".join(_chart(axis, title, charts[title]) for title in titles if _has_points(charts[title]))


class _TimeAxis:
    def __init__(self, window: Window, mark: float | None) -> None:
        self._start, self._length, self._mark = window.start, max(window.end - window.start, 0.01), mark

    def x(self, seconds: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * min(max((seconds - self._start) / self._length, 0.0), 1.0)

    def frame(self, height: int, content: str) -> str:
        bottom, ticks = height - BOTTOM, _ticks(self._start, self._start + self._length, 12)
        grid = "".join(
            f'<path d="M{self.x(at):.1f} 0V{bottom}" stroke="{FAINT}"/>'
            f'<text x="{self.x(at):.1f}" y="{height - 4}" text-anchor="middle">{at:.7g} s</text>'
            for at in ticks
        )
        mark = "" if self._mark is None else f'<path d="M{self.x(self._mark):.1f} 0V{bottom}" stroke="{RED}"/>'
        return f'<svg viewBox="0 0 {WIDTH} {height}">{grid}{content}{mark}</svg>'


def _strip(axis: _TimeAxis, curves: dict[str, Curve]) -> str:
    # The higher rungs go on top, so that a short one shows in a long log.
    names, boxes = sorted(curves, key=lambda name: Rung[name] if name in RUNG_COLOURS else -1), []
    colours = {name: (RUNG_COLOURS | PHASE_COLOURS).get(name, GREY) for name in names}
    for name in names:
        for run in _runs(curves[name], 2):
            left, right = axis.x(run[0] * curves[name].width), axis.x((run[-1] + 1) * curves[name].width)
            boxes.append(
                f'<rect x="{left:.1f}" width="{max(right - left, 1.5):.1f}" height="20" fill="{colours[name]}"/>'
            )
    return captioned("rung", colours, axis.frame(22 + BOTTOM, "".join(boxes))) if curves else ""


def _chart(axis: _TimeAxis, title: str, curves: dict[str, Curve]) -> str:
    values = [_tame(value) for curve in curves.values() for span in curve.spans.values() for value in span]
    low, high = min(values), max(values)
    pad = max(0.05 * (high - low), 1e-3 * max(1.0, abs(high)))
    low, high = low - pad, high + pad

    def y(value: float) -> float:
        return TOP + (HEIGHT - TOP - BOTTOM) * (high - _tame(value)) / (high - low)

    parts = [
        f'<path d="M{LEFT} {y(at):.1f}H{WIDTH - RIGHT}" stroke="{FAINT if at else GREY}"/>'
        f'<text x="{LEFT - 6}" y="{y(at) + 4:.1f}" text-anchor="end">{at:.5g}</text>'
        for at in _ticks(low, high, 6)
    ]
    colours = dict(zip(curves, cycle(COLOURS)))
    for name, curve in curves.items():
        # A break in a line means that nothing finite came for a while.
        lines = (
            " ".join(f"{axis.x(number * curve.width):.1f},{y(value):.1f}" for number, value in _extremes(curve, run))
            for run in _runs(curve, 6)
        )
        parts.append(f'<path class="curve" stroke="{colours[name]}" d="{"".join(f"M{line}h0" for line in lines)}"/>')
    return captioned(title, colours, axis.frame(HEIGHT, "".join(parts)))


def captioned(title: str, colours: dict[str, str], svg: str) -> str:
    key = "".join(
        f'<span><b style="color:{colour}">■</b> {escape(name)}</span>' for name, colour in colours.items() if name
    )
    return f"<figure><figcaption><b>{escape(title)}</b>{key}</figcaption>{svg}</figure>"


def _runs(curve: Curve, reach: int) -> Iterator[list[int]]:
    """The numbers of the spans, in groups whose neighbours are at most `reach` apart."""
    run: list[int] = []
    for number in curve.spans:
        if run and number - run[-1] > reach:
            yield run
            run = []
        run.append(number)
    if run:
        yield run


def _extremes(curve: Curve, run: list[int]) -> Iterator[tuple[int, float]]:
    """Each span's two values, the one nearer to the last first, so that a falling line has no teeth."""
    last = 0.0
    for number in run:
        low, high = curve.spans[number]
        first, last = (low, high) if last - low < high - last else (high, low)
        yield from ((number, value) for value in dict.fromkeys((first, last)))


def _ticks(low: float, high: float, most: int) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= most)
    return [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _has_points(curves: dict[str, Curve]) -> bool:
    return any(curve.spans for curve in curves.values())


def _tame(value: float) -> float:
    return min(max(value, -LARGEST), LARGEST)
