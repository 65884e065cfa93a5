"""Random formulas as text, each with its meaning written straight from the definitions, one moment at a time."""

from math import inf

PERIOD = 0.01


def formula(rng, depth):
    """The text, and `value(trace, moment)` for a trace (samples, 3) of positions."""
    if depth == 0:
        axis, bound = rng.integers(3), round(rng.uniform(-1, 1), 2)
        if rng.random() < 0.5:
            return f"position[{axis}] < {bound}", lambda trace, now: bound - trace[now, axis]
        return f"position[{axis}] >= {bound}", lambda trace, now: trace[now, axis] - bound
    kind = rng.choice(["not", "and", "or", "implies", "always", "always", "eventually", "eventually", "until"])
    (left, a), (right, b) = formula(rng, depth - 1), formula(rng, rng.integers(depth))
    first = rng.choice([0, 0, 1, 3])
    span, last = f"[{first * PERIOD:g}, inf]", inf
    if rng.random() < 0.7:
        last = first + rng.integers(7)
        span = f"[{first * PERIOD:g}, {last * PERIOD:g}]"
    elif first == 0:
        span = ""

    def window(trace, now):
        return range(now + first, min(now + last + 1, len(trace)))

    def until(trace, now):
        ways = (min([b(trace, end), *(a(trace, at) for at in range(now, end))]) for end in window(trace, now))
        return max(ways, default=-inf)

    return {
        "not": (f"not ({left})", lambda *at: -a(*at)),
        "and": (f"({left}) and ({right})", lambda *at: min(a(*at), b(*at))),
        "or": (f"({left}) or ({right})", lambda *at: max(a(*at), b(*at))),
        "implies": (f"({left}) implies ({right})", lambda *at: max(-a(*at), b(*at))),
        "always": (f"always{span}({left})", lambda x, now: min((a(x, at) for at in window(x, now)), default=inf)),
        "eventually": (
            f"eventually{span}({left})",
            lambda x, now: max((a(x, at) for at in window(x, now)), default=-inf),
        ),
        "until": (f"({left}) until{span} ({right})", until),
    }[kind]
