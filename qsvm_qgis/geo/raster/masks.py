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

    by_name: whether a raster with a quality layer's name, and no `values`, leaves out its clouds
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
    if raster.source.keeps_clouds:
        return []
    rules = {}
    for band in raster.bands:
        if band.quality and band.number not in numbers and band.period in {None, *dates}:
            rule = cloud_rule(band.name)
            if rule and rule.band_count == 1:
                rules[band.number] = rule
    best = min((rule.rank for rule in rules.values() if rule.rank is not None), default=None)
    return [MaskLayer((n,), rule) for n, rule in rules.items() if rule.rank in (None, best)]


def file_name(source: RasterSource) -> str:
    return re.split(r"[/\\]", source.path)[-1]


def _mask_layers(
    mask: Mask, raster: Raster, scene: Sequence[Band], numbers: Sequence[int]
) -> list[MaskLayer]:
    """The layers of a mask's raster that apply to these `numbers` of the `scene`'s bands."""
    bands, name = raster.bands, file_name(raster.source)
    by_name = mask.by_name and not mask.values
    file_rule = cloud_rule(name) if by_name else None
    if file_rule and 1 < file_rule.band_count <= len(bands):
        return [MaskLayer(tuple(range(1, file_rule.band_count + 1)), file_rule)]
    # A scene may be given as its own mask, for the quality bands that it carries.
    bands = [band for band in bands if band.quality and cloud_rule(band.name)] or bands
    if len(bands) > 1:
        bands = _of_dates(bands, scene, numbers)
    if not bands:
        raise InputError(
            f"The MASK {name} has {len(raster.bands)} bands. It needs one, or one for each date of "
            "a scene whose bands have dates. Extract the band that you mean, with Rearrange bands."
        )
    layers = []
    for band in bands:
        rule = (cloud_rule(band.name) or file_rule) if by_name else None
        if rule and rule.band_count > 1:
            raise InputError(
                f"The MASK {name} lacks some of the {rule.band_count} bands of a {rule.name} "
                "layer. Give the whole layer, or the values to leave out in MASK_VALUES."
            )
        layers.append(MaskLayer((band.number,), rule))
    return layers


def _of_dates(layers: Sequence[Band], scene: Sequence[Band], numbers: Sequence[int]) -> list[Band]:
    """The mask's bands for the dates in use, or none if they do not match the scene's dates."""
    dates = list(dict.fromkeys(band.period for band in scene if band.period))
    used = {band.period for band in scene if band.period and band.number in numbers}
    mask_dates = [layer.period for layer in layers]
    if not any(mask_dates) and len(layers) == len(dates):
        return [layer for layer, date in zip(layers, dates, strict=True) if date in used]
    if not all(mask_dates) or len(set(mask_dates)) == 1:
        return []
    # Pair them by position where that fits, since two passes may fall on one day.
    pairs = list(zip(layers, scene, strict=False))
    is_aligned = all(band.period in (None, layer.period) for layer, band in pairs)
    if is_aligned and len(layers) == len(scene):
        return [layer for layer, band in pairs if band.number in numbers]
    return [layer for layer in layers if layer.period in used] if used <= set(mask_dates) else []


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
        if self._raster:
            self._layers = _mask_layers(mask, self._raster, bands, numbers)
            self._regridder = Regridder(self._raster.grid, grid, nearest=True, exact=True)
            if self._raster.grid != grid:
                self._raster.kept_values = _CACHED_VALUES
        self._shapes = Shapes(mask.polygons, grid, progress or Progress())

    def keep(self, window: Window) -> np.ndarray:
        """(rows, columns): whether each pixel of the window is to be used."""
        if not self._raster:
            covered = np.zeros((window.height, window.width), bool)
            for _, box, part in self._shapes.covered(window):
                covered[box.within(window)] |= part
            return covered != self._mask.invert
        # Beyond its edge, a raster keeps nothing, unless it is there to leave out some values.
        beyond = np.bool_(bool(self._mask.values) != self._mask.invert)
        return self._regridder.read(window, partial(self._kept, self._raster), 1, beyond)[0]

    def _kept(self, raster: Raster, box: Window) -> np.ndarray:
        """(1, rows, columns) on the mask's own grid."""
        kept = np.ones((1, box.height, box.width), bool)
        for layer in self._layers:
            values, valid = raster.read_bands(box, layer.numbers)
            if layer.rule:
                passes = ~layer.rule.unusable(values) & ~np.isnan(values[0])
            elif self._mask.values:
                dtype = np.float32 if values.dtype == np.float32 else np.float64
                passes = ~np.isin(values[0], np.array(self._mask.values, dtype))
            else:
                passes = valid[0] & (values[0] != 0)
            kept &= passes != self._mask.invert
        return kept
