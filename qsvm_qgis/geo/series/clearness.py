"""Measuring how much of each period was observed far from cloud."""

import math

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
    """Whether each day is clear, at a lattice of pixels. Threads may note different windows."""

    def __init__(self, series: Series) -> None:
        self._series, grid = series, series.grid
        areas, metres = PixelAreas(grid), float(_STEP_METRES)  # for a grid without a scale
        if areas.unit == "ha":
            metres = _HECTARE_SIDE * math.sqrt(areas.extremes()[1])
        least = math.ceil(math.sqrt(grid.window.pixels * len(series.days) / _MOST_POINTS))
        self._step = max(round(_STEP_METRES / metres), least, 1)
        self._reach = round(_NEAR_METRES / (self._step * metres))
        shape = (math.ceil(grid.height / self._step), math.ceil(grid.width / self._step))
        self._clear = {day.date: np.zeros(shape, bool) for day in series.days}

    def note(self, day: Day, window: Window, clear: np.ndarray) -> None:
        points = clear[-window.y % self._step :: self._step, -window.x % self._step :: self._step]
        top, left = math.ceil(window.y / self._step), math.ceil(window.x / self._step)
        self._clear[day.date][top : top + len(points), left : left + points.shape[1]] = points

    def shares(self) -> list[float]:
        """For each period, the share of its values that come from far from any gap."""
        # A gap on every date is the edge of the study area, not a cloud.
        ever = np.logical_or.reduce([*self._clear.values()])
        shares = []
        for period in range(len(self._series.periods)):
            seen, far = np.zeros((2, *ever.shape), np.uint16)
            for day in self._series.days:
                if day.period == period:
                    clear = self._clear[day.date]
                    seen += clear
                    far += clear & ~square_sums(ever & ~clear, self._reach)
            shares.append(float(np.sum(far / np.maximum(seen, 1)) / max(ever.sum(), 1)))
        return shares
