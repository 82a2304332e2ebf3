"""Masks: a raster or polygons that say which pixels of a scene to use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.quality import CloudRule, cloud_rule
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.regrid import Regridder
from qsvm_qgis.geo.raster.shapes import Shapes

_CACHED_VALUES = 2**25  # a few rows of a large mask's blocks, which neighbouring windows share


@dataclass(frozen=True)
class Mask:
    """Polygons keep what they cover. A raster leaves out `values`, or else zero and nodata.

    by_name: without `values`, a raster that is named as a quality layer leaves out its clouds
    """

    raster: RasterSource | None = None
    values: tuple[float, ...] = ()
    polygons: tuple[bytes | None, ...] = ()
    invert: bool = False
    by_name: bool = True


@dataclass(frozen=True)
class MaskLayer:
    """Bands of a raster that decide together: one, or those of a quality layer with its rule."""

    numbers: tuple[int, ...]
    rule: CloudRule | None = None


def own_clouds(raster: Raster, numbers: Sequence[int]) -> list[MaskLayer]:
    """A scene's own quality bands, for the dates of the bands in use.

    A quality band that the model reads is not used as a mask.
    """
    dates = {band.period for band in raster.bands if band.number in numbers}
    ruled = [
        (band, rule)
        for band in ([] if raster.source.keeps_clouds else raster.bands)
        if band.quality and band.number not in numbers and (band.period in dates or not band.period)
        if (rule := cloud_rule(band.name)) and rule.band_count == 1
    ]
    best = min((rule.rank for _, rule in ruled if rule.rank is not None), default=None)
    return [MaskLayer((band.number,), rule) for band, rule in ruled if rule.rank in (None, best)]


def file_name(source: RasterSource) -> str:
    return re.split(r"[/\\]", source.path)[-1]


def mask_layers(
    mask: Mask, raster: Raster, scene: Sequence[Band] = (), numbers: Sequence[int] = ()
) -> list[MaskLayer]:
    """The layers of a mask's raster that apply to these `numbers` of the `scene`'s bands."""
    bands, name = raster.bands, file_name(raster.source)
    named = mask.by_name and not mask.values
    rule = cloud_rule(name) if named else None
    if rule and 1 < rule.band_count <= len(bands):
        return [MaskLayer(tuple(range(1, rule.band_count + 1)), rule)]
    if len(bands) > 1:
        # A scene may be given as its own mask, for the quality band that it carries.
        quality = [band for band in bands if band.quality and cloud_rule(band.name)]
        choice = quality if 0 < len(quality) < len(bands) else bands
        bands = choice if len(choice) == 1 else _of_dates(choice, scene, numbers)
    if not bands:
        raise InputError(
            f"The MASK {name} has {len(raster.bands)} bands. It needs one, or one for each date of "
            "a scene whose bands have dates. Extract the band that you mean, with Rearrange bands."
        )
    rules = [(cloud_rule(band.name) or rule) if named else None for band in bands]
    if short := next((rule for rule in rules if rule and rule.band_count > 1), None):
        raise InputError(
            f"The MASK {name} lacks some of the {short.band_count} bands of a {short.name} layer. "
            "Give the whole layer, or the values to leave out in MASK_VALUES."
        )
    return [MaskLayer((band.number,), rule) for band, rule in zip(bands, rules, strict=True)]


def _of_dates(layers: Sequence[Band], scene: Sequence[Band], numbers: Sequence[int]) -> list[Band]:
    """The layers of the dates in use; none unless there is one for each date of the scene."""
    dates = list(dict.fromkeys(band.period for band in scene if band.period))
    used = {band.period for band in scene if band.number in numbers} & set(dates)
    own = [layer.period for layer in layers]
    if all(own) and len(set(own)) > 1:
        # Band for band where that fits, since two passes may fall on one day.
        pairs = list(zip(layers, scene, strict=False))
        if len(layers) == len(scene) and all(
            band.period in (None, one.period) for one, band in pairs
        ):
            return [layer for layer, band in pairs if band.number in numbers]
        return [layer for layer in layers if layer.period in used] if used <= set(own) else []
    if len(layers) == len(dates) and not any(own):
        return [layer for layer, day in zip(layers, dates, strict=True) if day in used]
    return []


class MaskReader:
    """A mask aligned with a scene's grid. Each thread needs its own.

    A mask with a band for each date needs the scene's `bands`, and the `numbers` of those in use.
    A pixel is then kept only if it is kept on each of their dates.
    """

    def __init__(
        self,
        mask: Mask,
        grid: Grid,
        progress: Progress | None = None,
        bands: Sequence[Band] = (),
        numbers: Sequence[int] = (),
    ) -> None:
        self._mask = mask
        self._raster = Raster(mask.raster) if mask.raster else None
        own = self._raster.grid if self._raster else grid
        self._regridder = Regridder(own, grid, nearest=True, exact=True)
        if self._raster and own != grid:
            self._raster.kept_values = _CACHED_VALUES
        self._layers = mask_layers(mask, self._raster, bands, numbers) if self._raster else []
        self._shapes = Shapes(mask.polygons, grid, progress or Progress())

    def keep(self, window: Window) -> np.ndarray:
        """(pixels,): whether each pixel of the window is to be used."""
        if not self._raster:
            covered = np.zeros((window.height, window.width), bool)
            for _, box, part in self._shapes.covered(window):
                covered[box.within(window)] |= part
            return covered.ravel() != self._mask.invert
        # Beyond its edge, a raster keeps nothing, unless it is there to leave out some values.
        beyond = np.bool_(bool(self._mask.values) != self._mask.invert)
        return self._regridder.read(window, partial(self._kept, self._raster), 1, beyond).ravel()

    def _kept(self, raster: Raster, box: Window) -> np.ndarray:
        """(1, rows, columns) on the mask's own grid."""
        kept = np.ones((1, box.height, box.width), bool)
        for layer in self._layers:
            values, valid = raster.read_bands(box, layer.numbers)
            if layer.rule:
                passes = ~layer.rule.unusable(values) & ~np.isnan(values[0])
            elif self._mask.values:
                stored = np.float32 if values.dtype == np.float32 else np.float64
                passes = ~np.isin(values[0], np.array(self._mask.values, stored))
            else:
                passes = valid[0] & (values[0] != 0)
            kept &= passes != self._mask.invert
        return kept
