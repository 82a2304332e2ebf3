"""Whether a stored value is data, and what it stands for. Every reader of pixels asks here."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core.inputs.numbers import HUGE, MISSING_NUMBERS

# The fill values of tables mean nodata in a raster too, declared or not.
_FILLS = np.array(MISSING_NUMBERS, np.float32)
AMBIGUOUS_FILL = -999  # the highest of them, and a real value of a depth or of an index × 10,000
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
            return np.sign(stored) * (stored / 127.5) ** 2
        if not self.is_scaled:
            return stored
        values = stored * np.float64(self.scale)
        values += self.offset
        return values

    def scale_into(self, stored: np.ndarray, values: np.ndarray) -> None:
        """Scales (rows, columns) a few rows at a time, so that the doubles stay in the cache."""
        step = _SCALED_VALUES // stored.shape[1] + 1
        with np.errstate(over="ignore", invalid="ignore"):
            for top in range(0, len(stored), step):
                values[top : top + step] = self.scaled(stored[top : top + step])

    def clear_nodata(
        self,
        stored: np.ndarray,
        valid: np.ndarray,
        nodata: Iterable[float] = (),
        is_ambiguous_fill_data: Callable[[], bool] = lambda: False,
    ) -> None:
        """Sets `valid` to false where `stored`, of the same shape, is no data or one of `nodata`.

        `is_ambiguous_fill_data` may be slow, so it is called only if `AMBIGUOUS_FILL` occurs.
        """
        with np.errstate(over="ignore", invalid="ignore"):
            for value in (*self.nodata, *nodata):
                valid &= stored != self._as_stored(value)
            if self.is_squared:
                valid &= stored != -128
            # Most windows hold no fill or NaN, which their extremes show at a fifth of the cost.
            is_unsigned = stored.dtype.kind == "u"
            if not (is_unsigned or AMBIGUOUS_FILL < stored.min() <= stored.max() < HUGE):
                if stored.dtype.kind == "f":
                    valid &= np.abs(stored) < HUGE
                if self.has_fills:
                    is_low = stored <= AMBIGUOUS_FILL
                    low_values, fills = stored[is_low].astype(np.float32), _FILLS
                    if AMBIGUOUS_FILL in low_values[valid[is_low]] and is_ambiguous_fill_data():
                        fills = fills[fills != AMBIGUOUS_FILL]
                    valid[is_low] &= ~np.isin(low_values, fills)
            for lowest, highest in self.ranges:
                values = self.scaled(stored).astype(np.float32)
                valid &= (values < np.float32(lowest)) | (values > np.float32(highest))

    def _as_stored(self, value: float) -> float:
        """The value as pixels hold it. A whole number becomes an integer, which compares faster."""
        if self.dtype == np.float32:
            return float(np.float32(value))
        is_whole = abs(value) < 2**53 and value == int(value)  # doubles hold no larger one exactly
        return int(value) if is_whole else value

    # What follows is for the files that we write, which have one nodata value.

    @property
    def fill(self) -> np.generic:
        return self.dtype.type(self.nodata[0])

    def is_data(self, stored: np.ndarray) -> np.ndarray:
        return ~np.isnan(stored) if self.dtype.kind == "f" else stored != self.fill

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
    """The integer type in which one file can keep these bands as they are stored, if any."""
    dtype = np.result_type(*{np.float32 if each.is_squared else each.dtype for each in codings})
    return dtype if dtype.kind in "ui" else None
