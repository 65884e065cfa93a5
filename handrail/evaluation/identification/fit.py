"""Gauss-Newton on a twin. Each round is one batch: every window, at the present values and a step to each side.

Feet that slip make a simulation chaotic, so a measured slope is partly noise, and its square would overstate what the
data know. The slopes of two rounds, taken with different steps, are multiplied instead: their noises are independent.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from handrail.evaluation.identification.space import Space
from handrail.evaluation.identification.weights import Weights, errors_of
from handrail.evaluation.twins.twin import Twin
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals

PLAIN_ROUNDS, WHITE_ROUNDS, ORDER = 4, 6, 4
"""At most. Plain errors find the valley, and errors that an autoregression of this order has whitened, its floor."""
HOPS = 3
STEPS, LONGEST_MOVE = (0.12, 0.16), 0.6
"""In the logarithm of a value: the steps that measure slopes, in turn, and the most by which it changes in a round."""
ROUGHLY, SETTLED = 0.1, 0.7
"""The first stage ends when no logarithm would change by so much, the second when none would by so many errors."""
SETBACK = 1.1
"""A move that raises the cost by more than this factor is taken back. Less may be chaos."""
LOWEST, RAISED, SIGNIFICANT = -1.2, 0.4, 3.0
"""In logarithms, how far under its start a ceiling is looked for, and how far it is raised to see whether it was
reached at all. It was if that costs so many standard errors."""


class Fit(NamedTuple):
    values: dict[str, float]
    errors: dict[str, float]
    """Standard errors of those that were fitted: of the logarithm, for one whose bounds are above zero."""


class _Round(NamedTuple):
    point: Array
    errors: Signals
    """Each channel's (windows, span, parts)."""
    slopes: Signals
    """Theirs along each parameter, (parameters, windows, span, parts)."""


def fit(
    twin: Twin, windows: Windows, given: Mapping[str, float], advance: Callable[[float], None] = lambda share: None
) -> Fit:
    """A parameter that is `given`, or whose bounds leave no room, is not fitted."""
    fixed = {each.name: each.bounds.low for each in twin.parameters if each.bounds.low == each.bounds.high}
    search = _Search(twin, windows, fixed | dict(given), advance)
    space = search.space

    point = space.start
    for axis in np.flatnonzero(space.grains).tolist():  # A delay has valleys beside the true one.
        point = search.best_of(space.along(point, axis, np.linspace(space.low[axis], space.high[axis], 9)))
    point = search.descend(search.lowered(point), 0, PLAIN_ROUNDS, lambda problem: ROUGHLY * space.spread)[0]
    point = search.lowered(point)
    order = min(ORDER, twin.cut.span // 6)
    for _ in range(HOPS):
        point, problem = search.descend(point, order, WHITE_ROUNDS, lambda found: SETTLED * found.standard_errors())
        if (better := search.next_door(point, order)) is None:
            break
        point = better

    errors = problem.standard_errors()
    for axis in space.ceilings:
        costs = search.costs(space.along(point, axis, point[axis] + np.array([0.0, RAISED])), order)
        errors[axis] = errors[axis] if _exceeds(costs[1], costs[0]) else np.inf
    return Fit(search.fixed | space.values(point), dict(zip(space.names, errors.tolist(), strict=True)))


def _exceeds(costs: Array, others: Array) -> bool:
    """Whether the windows' costs are higher by more than chance. By their ratios, so that no one window decides."""
    rise = np.log((costs + 1e-9) / (others + 1e-9))
    return bool(rise.mean() * len(rise) ** 0.5 > SIGNIFICANT * rise.std() + 1e-9)


class _Search:
    def __init__(self, twin: Twin, windows: Windows, fixed: dict[str, float], advance: Callable[[float], None]) -> None:
        self._twin, self._windows, self.fixed, self._advance = twin, windows, fixed, advance
        self.space = Space([each for each in twin.parameters if each.name not in fixed])
        self._recorded = {name: value[:, twin.cut.warm_up :] for name, value in twin.recorded(windows).items()}
        self._rounds = 0

    def _errors_at(self, points: Array) -> Signals:
        candidates = [self.fixed | self.space.values(point) for point in points]
        return errors_of(self._recorded, self._twin.trials(candidates, self._windows))

    def _weights(self, errors: Signals, order: int) -> Weights:
        return Weights(self._twin.channels, self._recorded, errors, order)

    def costs(self, points: Array, order: int = 0) -> Array:
        """(points, windows), weighted as suits the first point."""
        errors = self._errors_at(points)
        weights = self._weights({name: value[0] for name, value in errors.items()}, order)
        return np.square(weights(errors)).sum(2)

    def best_of(self, points: Array) -> Array:
        return points[self.costs(points).sum(1).argmin()]

    def lowered(self, point: Array) -> Array:
        """A ceiling has no slope until it is reached. So each is tried at many heights, and stays high if it can."""
        for axis in reversed(self.space.ceilings):
            heights = self.space.start[axis] + np.linspace(RAISED, LOWEST, 7)
            points = self.space.along(point, axis, np.append(heights, point[axis]))
            costs = self.costs(points)
            best = costs.sum(1).argmin()
            point = points[best if _exceeds(costs[0], costs[best]) else 0]
        return point

    def next_door(self, point: Array, order: int) -> Array | None:
        """A better point one grain away, if there is one. A delay of whole periods is a kink, which hides it."""
        space, tried = self.space, [point]
        for step in (*np.diag(space.grains)[space.grains > 0], *-np.diag(space.grains)[space.grains > 0]):
            there = self._explore(space.allowed(point + step))
            problem = _Linearised(space, there, there, self._weights(there.errors, order))
            tried.append(problem.solution(1.0, held=step != 0))
        costs = self.costs(np.array(tried), order)
        best = costs.sum(1).argmin()
        return tried[best] if _exceeds(costs[0], costs[best]) else None

    def _explore(self, point: Array) -> _Round:
        space, count = self.space, len(point)
        steps = np.diag(np.where(space.grains > 0, space.grains, STEPS[self._rounds % len(STEPS)] * space.spread))
        above, below = space.allowed(point + steps), space.allowed(point - steps)
        errors, widths = self._errors_at(np.vstack([point, above, below])), np.diag(above - below)[:, None, None, None]
        self._rounds += 1
        self._advance(1 / (PLAIN_ROUNDS + WHITE_ROUNDS + 1))
        slopes = {name: (value[1 : 1 + count] - value[1 + count :]) / widths for name, value in errors.items()}
        return _Round(point, {name: value[0].copy() for name, value in errors.items()}, slopes)

    def descend(
        self, point: Array, order: int, rounds: int, settled: Callable[["_Linearised"], Array]
    ) -> tuple[Array, "_Linearised"]:
        """Until no move is larger than `settled` says. With an `order`, the last two rounds must be near the end."""
        now = self._explore(point)
        before, reach = now, 1.0
        for left in reversed(range(rounds)):
            weights = self._weights(now.errors, order)
            near = (abs(now.point - before.point) < 2 * ROUGHLY * self.space.spread).all()
            problem = _Linearised(self.space, now, before if near else now, weights)
            point = problem.solution(reach)
            if not left or (
                (abs(point - now.point) <= settled(problem)).all() and (not order or (near and before is not now))
            ):
                break
            tried = self._explore(point)
            if np.square(weights(tried.errors)).sum() < SETBACK * np.square(weights(now.errors)).sum():
                before, now, reach = now, tried, min(1.0, 2 * reach)
            else:
                reach /= 3
        return point, problem


class _Linearised:
    """The least squares problem about the point of `now`, window by window."""

    def __init__(self, space: Space, now: _Round, before: _Round, weights: Weights) -> None:
        self._space, self._point = space, now.point
        ours, theirs = (weights(each.slopes).swapaxes(0, 1) for each in (now, before))
        slopes, crossed, belief = (ours + theirs) / 2, ours @ theirs.swapaxes(1, 2), np.diag(space.spread**-2)
        self._curvatures = (crossed + crossed.swapaxes(1, 2)) / 2
        self._gradients = (slopes @ weights(now.errors)[..., None])[..., 0]
        self._gradient = self._gradients.sum(0) + belief @ (now.point - space.start)
        self._scatter = (slopes @ slopes.swapaxes(1, 2)).sum(0) + belief
        # Noise can make it negative in a direction about which the data know nothing.
        sizes, directions = np.linalg.eigh(self._curvatures.sum(0) * np.outer(space.spread, space.spread))
        self._curvature = (directions * abs(sizes)) @ directions.T / np.outer(space.spread, space.spread) + belief

    def solution(self, reach: float, held: Array = False) -> Array:
        """A share of the way to the least cost. What meets a bound or its grain stays there, and the rest make up."""
        space, move, held = self._space, np.zeros_like(self._point), np.zeros(len(self._point), bool) | held
        longest = LONGEST_MOVE * space.spread
        while True:
            pull = reach * self._gradient + self._curvature[:, held] @ move[held]
            move[~held] = -np.linalg.solve(self._curvature[np.ix_(~held, ~held)], pull[~held])
            possible = space.allowed(self._point + move.clip(-longest, longest)) - self._point
            stopped = ~np.isclose(possible, move, rtol=0, atol=1e-9) & ~held
            if not stopped.any():
                return self._point + possible
            move, held = possible, held | stopped

    def standard_errors(self) -> Array:
        """The larger of what white errors would give, and of how the solution moves as each window is left out."""
        inverse, count = np.linalg.inv(self._curvature), len(self._curvatures)
        moves = np.linalg.solve(self._curvature - self._curvatures, (self._gradient - self._gradients)[..., None])
        return np.sqrt(np.maximum(np.diag(inverse @ self._scatter @ inverse), (count - 1) * moves[..., 0].var(0)))
