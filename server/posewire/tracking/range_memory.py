"""Between slow depth images, range comes from the last ones, because colour judges it far worse."""

import numpy as np

from posewire.compiled import Array
from posewire.tracking.lifecycle import Moment

COLOR_RANGE_ERROR = 0.04  # as a share of the range
ACCELERATION = 0.7  # m/s², which the line through the last two readings leaves out
VELOCITY_TIME_S = 0.15
COAST_S = 0.25
CONTRADICTION = 4.0  # in standard deviations; past it, the thing has really moved


class RangeMemory:
    """Positions are in the frame that tracks are kept in."""

    def __init__(self) -> None:
        self._position: Array | None = None
        self._velocity, self._time_ns = np.zeros(3), 0

    def measured(self, moment: Moment, position: Array) -> None:
        elapsed_s = (moment.time_ns - self._time_ns) * 1e-9
        if self._position is not None and elapsed_s > 0:
            gain = min(1.0, elapsed_s / VELOCITY_TIME_S)
            self._velocity += gain * ((position - self._position) / elapsed_s - self._velocity)
        self._position, self._time_ns = position.copy(), moment.time_ns

    def correction(self, moment: Moment, position: Array) -> tuple[Array, float]:
        """The shift along the line of sight for a position that colour alone gave, and the trust in it, 0 to 1."""
        if self._position is None:
            return np.zeros(3), 0.0
        age_s, sight = (moment.time_ns - self._time_ns) * 1e-9, position - moment.frame_from_camera[:3, 3]
        range_m = float(np.linalg.norm(sight))
        offset = (self._position + self._velocity * min(age_s, COAST_S) - position) @ sight / range_m
        color_m, memory_m = COLOR_RANGE_ERROR * range_m, ACCELERATION * age_s**2 / 2
        trust = 1 / (1 + (memory_m / color_m) ** 2 + (offset / (CONTRADICTION * color_m)) ** 4)
        return trust * offset * sight / range_m, trust
