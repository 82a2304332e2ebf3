"""Checks a raster mask's values before use, and refuses a mask whose meaning is unclear."""

from dataclasses import replace

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.quality import CloudRule, cloud_rule, is_quality
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.masks import Mask, file_name
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.sample import stored_windows

_WINDOWS = 8  # a few million pixels, which show what kind of layer it is
_TRUE = (1, 255)  # what a binary mask holds beside 0
_LISTED = 8  # values in a message
_ADVICE = "MASK_VALUES names the values to leave out, such as 3,8,9,10 in a Sentinel-2 SCL layer."


def checked(mask: Mask, scene: Grid, progress: Progress) -> Mask:
    """The mask as it is to be used on a scene. The log says how it was understood."""
    if mask.raster is None or mask.values:
        return mask
    raster, name = Raster(mask.raster), file_name(mask.raster)
    rule = next(filter(None, map(cloud_rule, [*(band.name for band in raster.bands), name])), None)
    if len(raster.bands) == 1:
        # A mask that ends inside the scene leaves out what lies beyond.
        reach = scene.under(raster.grid)
        values, leaves_out = _contents(raster, bool(rule) or reach != scene.window, progress)
        is_yes_and_no = len(values) == 1 and values[0] in _TRUE
        # A file such as scl_clear.tif is named after a quality layer, but is a plain mask.
        if rule and is_yes_and_no and not _is_binary(rule):
            return replace(mask, by_name=False)
        # Most such layers are 0 where all is well, which a plain mask would leave out.
        if not (rule or is_yes_and_no or mask.invert) and is_quality(raster.bands[0].name or name):
            raise InputError(f"The MASK {name} is a quality layer of an unknown kind. {_ADVICE}")
        if not rule and len(values) > 1:
            holds = f"The MASK {name} holds several values, such as {listing(values, _LISTED)},"
            if not leaves_out:
                raise InputError(f"{holds} and no zeros, so it would mask nothing. {_ADVICE}")
            progress.warn(f"{holds} which are all kept. {_ADVICE}")
    if rule:
        progress.info(f"The MASK is read as {rule.name}: its cloud, cirrus and shadow are masked.")
    return mask


def _is_binary(rule: CloudRule) -> bool:
    """Whether 1 means cloud in this kind of layer, so that yes and no are all that it has."""
    return bool(rule.cloudy(np.ones((rule.band_count, 1), np.uint8))[0])


def _contents(raster: Raster, leaves_out: bool, progress: Progress) -> tuple[list[float], bool]:
    """Some of its values other than 0, and whether it leaves out any pixel.

    It is read to its end only while it seems to be a layer of classes that masks nothing.
    """
    values: list[float] = []
    number = raster.bands[0].number
    whole, read = raster.grid.window, 0
    for count, window in enumerate(stored_windows(raster, whole, raster.tiling(1).window), 1):
        progress.check()
        (stored,), (kept,) = raster.read_bands(window, [number])
        kept &= stored != 0
        read += window.pixels
        leaves_out = leaves_out or not kept.all()
        if count <= _WINDOWS:
            found = np.union1d(np.array(values, stored.dtype), stored[kept])
            values = found[:_LISTED].tolist()
        if count >= _WINDOWS and (leaves_out or len(values) < 2):
            return values, leaves_out
    return values, leaves_out or read < whole.pixels  # what is not stored is left out
