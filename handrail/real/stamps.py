"""How old a stamped measurement is, without trusting that two clocks agree."""

DRIFT = 1e-3
"""The most by which two clocks run apart, in s a second."""


class Stamps:
    """The least gap so far between arrival and stamp is taken as no delay; preflight measures what that hides.

    So a skew has no effect, and a backlog shows as age. A stamp that is zero, repeated, out of order or from the
    future is dropped. If such stamps go on at the pace of their arrivals, their clock has stepped, and they are
    believed from the second one on.
    """

    def __init__(self, period: int) -> None:
        self._leap, self._steady = 3 * period, period // 2
        self._least_gap: int | None = None
        self._stamp = self._arrival = 0
        self._odd: tuple[int, int] | None = None

    def age(self, stamp: int, now: int) -> int | None:
        """ns, or None for a measurement to drop."""
        if stamp <= 0:
            return None
        gap = now - stamp
        least = gap if self._least_gap is None else self._least_gap + round(DRIFT * (now - self._arrival))
        if stamp <= self._stamp or gap < least - self._leap:
            odd, self._odd = self._odd, (stamp, gap)
            if odd is None or stamp <= odd[0] or abs(gap - odd[1]) > self._steady:
                return None
            least = gap
        self._least_gap, self._stamp, self._arrival, self._odd = min(least, gap), stamp, now, None
        return gap - self._least_gap
