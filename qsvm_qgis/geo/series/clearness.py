"""Measuring how much of each period was observed far from cloud."""

import math
from datetime import date
from functools import reduce

import numpy as np

from qsvm_qgis.core.diffusion import square_sums
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.series.plan import Day, Series

_NEAR_METRES = 500  # about how far haze and shadow commonly reach beyond a cloud mask
_STEP_METRES = 50  # the distance between the pixels that are sampled
_MOST_POINTS = 2**24  # over all dates, at a byte each. Past this the step grows
_HECTARE_SIDE = 100


class Clearness:
    """Where each day is clear, on a coarse grid. Threads may note different windows."""

    def __init__(self, series: Series) -> None:
        grid = series.grid
        areas, metres = PixelAreas(grid), float(_STEP_METRES)  # for a grid without a scale
        if areas.unit == "ha":
            metres = _HECTARE_SIDE * math.sqrt(areas.extremes()[1])
        least = math.ceil(math.sqrt(grid.window.pixels * len(series.days) / _MOST_POINTS))
        self._step = max(round(_STEP_METRES / metres), least, 1)
        self._reach = round(_NEAR_METRES / (self._step * metres))
        shape = (math.ceil(grid.height / self._step), math.ceil(grid.width / self._step))
        # For each period, a mask for each of its days.
        self._clear: list[dict[date, np.ndarray]] = [{} for _ in series.periods]
        for day in series.days:
            self._clear[day.period][day.date] = np.zeros(shape, bool)

    def note(self, day: Day, window: Window, clear: np.ndarray) -> None:
        points = clear[-window.y % self._step :: self._step, -window.x % self._step :: self._step]
        top, left = math.ceil(window.y / self._step), math.ceil(window.x / self._step)
        mask = self._clear[day.period][day.date]
        mask[top : top + len(points), left : left + points.shape[1]] = points

    def shares(self) -> list[float]:
        """For each period, the share of its values that were observed far from any gap."""
        # A gap on every date is the edge of the study area, not a cloud.
        ever = reduce(np.logical_or, (mask for days in self._clear for mask in days.values()))
        shares = []
        for days in self._clear:
            seen, far = np.zeros((2, *ever.shape), np.uint8)  # a quarter has up to 92 days
            for clear in days.values():
                gaps = ever & ~clear
                seen += clear
                far += clear & ~square_sums(gaps, self._reach) if gaps.any() else clear
            # The sum of far / seen, without an array of floats.
            total = sum(far[seen == count].sum() / count for count in range(1, len(days) + 1))
            shares.append(float(total) / max(int(np.count_nonzero(ever)), 1))
        return shares
