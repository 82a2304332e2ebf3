"""Whether a stored value is data, and what it stands for. Every reader of pixels asks here."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.inputs.numbers import HUGE, MISSING_NUMBERS

# The fill values of tables mean nodata in a raster too, declared or not.
_FILLS = np.array(MISSING_NUMBERS, np.float32)
MILDEST_FILL = -999  # which, unlike the others, an index × 10,000 or a depth often is
_SCALED_VALUES = 2**15  # a quarter of a megabyte as doubles


@dataclass(frozen=True)
class BandCoding:
    """How one band stores its measurements.

    nodata: the stored values that are known to mean no data
    ranges: (lowest, highest) of further nodata, in scaled values, as QGIS has them
    has_fills: whether the usual fill values, such as -9999, count as nodata
    is_squared: whether they are AlphaEarth's signed square roots, with -128 for no data
    """

    dtype: np.dtype
    scale: float = 1.0
    offset: float = 0.0
    nodata: tuple[float, ...] = ()
    ranges: tuple[tuple[float, float], ...] = ()
    has_fills: bool = True
    is_squared: bool = False

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1.0, 0.0)

    def scaled(self, stored: np.ndarray) -> np.ndarray:
        if self.is_squared:
            return np.asarray(np.sign(stored) * (stored / 127.5) ** 2)
        if not self.is_scaled:
            return stored
        values = np.asarray(stored * np.float64(self.scale))
        values += self.offset
        return values

    def scale_into(self, stored: np.ndarray, values: np.ndarray) -> None:
        """For (rows, columns). A few rows at a time, so that the doubles stay in the cache."""
        step = _SCALED_VALUES // stored.shape[1] + 1
        with np.errstate(over="ignore", invalid="ignore"):
            for top in range(0, len(stored), step):
                values[top : top + step] = self.scaled(stored[top : top + step])

    def strike(
        self,
        stored: np.ndarray,
        valid: np.ndarray,
        nodata: Iterable[float],
        measures_mildest: Callable[[], bool],
    ) -> None:
        """Clears `valid` where `stored`, of the same shape, is no data or one of `nodata`.

        `measures_mildest` is asked, if `MILDEST_FILL` occurs, whether it is data in this band.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            for value in (*self.nodata, *nodata, *([-128] if self.is_squared else [])):
                valid &= stored != self._as_stored(value)
            # Most windows hold nothing odd, which their extremes show at a fifth of the cost.
            if stored.dtype.kind != "u" and not MILDEST_FILL < stored.min() <= stored.max() < HUGE:
                if stored.dtype.kind == "f":
                    valid &= np.abs(stored) < HUGE
                if self.has_fills:
                    low = stored <= MILDEST_FILL
                    lows, fills = stored[low].astype(np.float32), _FILLS
                    if MILDEST_FILL in lows[valid[low]] and measures_mildest():
                        fills = fills[fills != MILDEST_FILL]
                    valid[low] &= ~np.isin(lows, fills)
            for lowest, highest in self.ranges:
                shown = self.scaled(stored).astype(np.float32)
                valid &= (shown < np.float32(lowest)) | (shown > np.float32(highest))

    def _as_stored(self, value: float) -> float:
        """The value as pixels hold it, and as an integer where that compares faster."""
        if self.dtype == np.float32:
            return float(np.float32(value))
        is_whole = abs(value) < 2**53 and value == int(value)  # doubles hold no larger one exactly
        return int(value) if is_whole else value

    # What follows is for the files that we write, which have one nodata value.

    @property
    def fill(self) -> np.generic:
        return self.dtype.type(self.nodata[0])  # type: ignore[no-any-return]

    def is_data(self, stored: np.ndarray) -> np.ndarray:
        return np.asarray(~np.isnan(stored) if self.dtype.kind == "f" else stored != self.fill)

    def stored_as(self, storage: "BandCoding") -> "BandCoding":
        """This band's coding in a file of that type: floats are scaled, and integers are not."""
        if storage.dtype.kind == "f":
            return storage
        return replace(storage, scale=self.scale, offset=self.offset)

    def recode(
        self, storage: "BandCoding", stored: np.ndarray, valid: np.ndarray, out: np.ndarray
    ) -> None:
        """Writes (rows, columns) into `out`, as `stored_as` says. `out` may be `stored` itself."""
        if storage.dtype.kind not in "ui":
            self.scale_into(stored, out)
        else:
            out[:] = stored
            if storage.fill == np.iinfo(out.dtype).max and out.max() == storage.fill:
                out[out == storage.fill] -= 1  # a saturated pixel stays data
        np.copyto(out, storage.fill, where=~valid)

    def packed(self, values: np.ndarray) -> np.ndarray:
        """The reverse of `scaled`."""
        return np.rint((values - self.offset) / self.scale) if self.is_scaled else values


FLOATS = BandCoding(np.dtype(np.float32), nodata=(math.nan,))


def integer_type(codings: Iterable[BandCoding]) -> np.dtype | None:
    """The type in which one file can keep these bands as they are stored; None if only floats."""
    dtype = np.result_type(*{np.float32 if each.is_squared else each.dtype for each in codings})
    return dtype if dtype.kind in "ui" else None
