"""How a series is stored: in its scenes' own integers where that loses nothing, or as floats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.geo.stacking.metadata import Scaling
from qsvm_qgis.geo.stacking.scenes import Acquisition

_INDEX_STEP = 1e-4  # as fine as Sentinel-2's reflectance, from which an index is made
_INDEX_FLOOR = -2.0  # below every index, so that unsigned integers can hold it


@dataclass(frozen=True)
class Storage:
    """`scalings` has one for each band of a period, and `index` is that of any index."""

    dtype: np.dtype
    nodata: float
    scalings: tuple[Scaling, ...]
    index: Scaling

    @classmethod
    def of(cls, scenes: Sequence[Acquisition], has_terrain: bool) -> "Storage":
        dtype = np.result_type(*{member.dtype for scene in scenes for member in scene.members})
        codings = {tuple(_coding(member.scaling) for member in scene.members) for scene in scenes}
        if has_terrain or len(codings) > 1 or dtype.kind == "f" or dtype.itemsize > 2:
            plain = Scaling()
            return cls(np.dtype(np.float32), math.nan, (plain,) * len(scenes[0].members), plain)
        scalings = codings.pop()
        # Nodata is at the end of the range, where no mean of two values can fall on it.
        if dtype == np.uint16:
            return cls(dtype, np.iinfo(dtype).max, scalings, Scaling(_INDEX_STEP, _INDEX_FLOOR))
        return cls(np.dtype(np.int16), np.iinfo(np.int16).min, scalings, Scaling(_INDEX_STEP))

    def taken(self, stored: np.ndarray, scene: Acquisition) -> np.ndarray:
        """A scene's values (bands, ...) as the series has them. It may overwrite `stored`."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = stored.astype(self.dtype, copy=False)
            if self.dtype.kind == "f":
                for plane, member in zip(values, scene.members, strict=True):
                    plane[:] = scaled(plane, member.scaling)
            elif self.nodata > 0 and values.max() == self.nodata:
                np.minimum(values, self.nodata - 1, out=values)
        return values

    def packed_index(self, index: np.ndarray) -> np.ndarray:
        if self.dtype.kind == "f":
            return index
        return np.asarray(np.rint((index - self.index.offset) / self.index.scale))


def scaled(stored: np.ndarray, scaling: Scaling) -> np.ndarray:
    if (scaling.scale, scaling.offset) == (1, 0):
        return stored
    return np.asarray(stored * np.float32(scaling.scale) + np.float32(scaling.offset))


def _coding(scaling: Scaling) -> Scaling:
    """Without the file that it came from."""
    return Scaling(scaling.scale, scaling.offset)
