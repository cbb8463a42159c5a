"""Telling the true rate of live audio from the pace at which it arrives."""

import math

_RATES = 8000, 16000, 22050, 24000, 32000, 44100, 48000
_WINDOW, _TOLERANCE = 3.0, 0.03  # seconds, and a share of the rate


class Pace:
    """Watches one stream. A file, sent as fast as it is taken, keeps no steady standard rate."""

    def __init__(self, rate: int) -> None:
        self._rate, self._last = rate, 0
        self._mark: tuple[float, float] | None = None

    def other_rate(self, now: float, seconds: float) -> int | None:
        """Return the standard rate, if not the stream's own, of the last two windows of time.

        Args:
            now: The clock, when a chunk came.
            seconds: The audio so far, as its length would be at the stream's own rate.
        """
        then, earlier = self._mark = self._mark or (now, seconds)
        if now - then < _WINDOW:
            return None
        pace = self._rate * (seconds - earlier) / (now - then)
        found = next((rate for rate in _RATES if math.isclose(pace, rate, rel_tol=_TOLERANCE)), 0)
        steady, self._last, self._mark = found == self._last, found, (now, seconds)
        return found if steady and found not in (0, self._rate) else None
