"""Working out the unit of an acquisition's bands, and converting a product's to reflectance."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.units import Unit
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import sentinel_level
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.sample import inner, stored_windows
from qsvm_qgis.geo.raster.validity import FLOATS
from qsvm_qgis.geo.stacking.downloads import Reading
from qsvm_qgis.geo.stacking.members import Acquisition, StackBand, grouped
from qsvm_qgis.geo.stacking.reader import StackReader

_WINDOW_COUNTS = (2, 24)  # windows with clear pixels to sample. Two are enough for most scenes
_WINDOW_PIXELS, _MOST_TRIED = 2**16, 400
_MOST_PIXELS = 2**18  # of a larger block, which may be the whole file
# Plants are darkest in the red, and water at the longest wavelengths.
_BEST_COLOURS = ("red", "green", "near infrared", "shortwave infrared 2", "shortwave infrared 1")
_SAMPLED_BANDS = 4
_FAR_BELOW_ZERO = -0.2  # a reflectance that only a mistaken SCALE or OFFSET gives


def with_users_scale(
    bands: list[StackBand], reading: Reading, progress: Progress
) -> list[StackBand]:
    """Applies NODATA, SCALE and OFFSET. The last two skip a DEM or an index among the bands."""
    scale, offset = reading.scale, reading.offset
    if reading.nodata is not None:
        bands = [_with_nodata(band, (reading.nodata,)) for band in bands]
    if scale is None and offset is None:
        return bands
    ground = [band for band in bands if not band.is_terrain] or bands
    spectral = {b for b in ground if b.band.is_spectral or Band(0, b.name or b.path.stem).colour}
    files = grouped(ground, lambda band: band.source)
    scaled = spectral or {band for file in files if len(file) > 1 for band in file} or set(ground)
    if others := [band.name or band.path.name for band in bands if band not in scaled]:
        progress.info(
            f"SCALE and OFFSET leave {listing(others)} alone: they are for spectral bands."
        )
    shifted = [band.name for band in bands if band in scaled and _has_offset(band)]
    if shifted and offset is None:
        progress.warn(f"SCALE also drops the offset of {listing(shifted)}. Set OFFSET too.")
    return [_rescaled(band, scale, offset) if band in scaled else band for band in bands]


def _rescaled(member: StackBand, scale: float | None, offset: float | None) -> StackBand:
    band = member.band
    if not scale:
        scales = {unit.scale for unit in band.units} - {0}
        scale = scales.pop() if member.converts and len(scales) == 1 else member.coding.scale
    possible = [replace(unit, darkest=_FAR_BELOW_ZERO) for unit in units.ANY_SCALE]
    if offset is None and (member.coding.offset or units.why_unknown(band.units)):
        possible += units.WITH_OFFSET  # SCALE alone does not say that there is no offset
    elif offset and abs(offset) < 1:
        possible.append(units.TEN_THOUSANDTHS_WITH_OFFSET)  # it has no effect on unscaled counts
    quantity = "" if band.quantity == units.RADIANCE else band.quantity
    member = member.with_record(units=tuple(possible), quantity=quantity)
    coding = replace(member.coding, scale=scale, offset=offset or 0.0)
    return replace(member, coding=coding, converts=False, scaled_by="SCALE and OFFSET")


def calibrated(scene: Acquisition, needs_units: bool) -> Acquisition:
    """The scene with only the units that its clear pixels allow, and a product's unit applied."""

    def kind(member: StackBand) -> object:
        band, coding = member.band, member.coding
        role = band.is_spectral, band.quantity == units.INDEX
        return role, band.units, member.converts, coding.dtype, coding.scale, coding.offset

    layers = [layer.rule.name for layer in scene.layers]
    level = sentinel_level([member.band for member in scene.members], layers)
    settled = {}
    for alike in grouped(scene.members, kind):
        first, possible, is_unseen = alike[0], alike[0].band.units, False
        # The dates in one file share their scale, though perhaps not their offset.
        needs_scale = needs_units and (first.band.is_spectral or not first.origin.time_step)
        is_unknown = len(possible) > 1 and (first.converts or units.why_unknown(possible))
        if is_unknown or (needs_scale and not scene.is_terrain):
            left = _allowed_by_values(replace(scene, members=tuple(alike)))
            is_unseen = left is None
            possible = possible if left is None else left
        for member in alike:
            known = replace(_with_fill(_in_units(member, possible)), is_unseen=is_unseen)
            if level and known.band.quantity == units.ANY_REFLECTANCE:
                known = known.with_record(quantity=level)
            settled[member] = known
    return replace(scene, members=tuple(settled[member] for member in scene.members))


def _allowed_by_values(scene: Acquisition) -> tuple[Unit, ...] | None:
    """The units that a sample of the scene allows, or None if it has no clear pixel."""
    rank = {colour: index for index, colour in enumerate(_BEST_COLOURS)}
    # Among bands of unknown colour, the last are preferred, because the first may be blue.
    best = sorted(scene.members, key=lambda m: (rank.get(m.band.colour, len(rank)), -m.band.number))
    sampled = tuple(best[:_SAMPLED_BANDS])
    windows = _clear_pixels(replace(scene, members=sampled))
    seen: list[np.ndarray] = []
    for count in _WINDOW_COUNTS:
        seen += islice(windows, count - len(seen))
        if not seen:
            return None
        # An index may be negative all over, as on a lake, so only its size shows its scale.
        sample = [
            (member.band.wavelength, np.abs(values) if member.is_named_as_index else values)
            for member, values in zip(sampled, np.hstack(seen), strict=True)
        ]
        left = units.possible_units(scene.members[0].band.units, sample)
        if len(left) < 2:
            break
    return left


def _clear_pixels(scene: Acquisition) -> Iterator[np.ndarray]:
    """Yields the clear pixels (bands, n) of windows all over the scene. Nodata is NaN."""
    reader = StackReader(scene.members[0].grid)
    raster = reader.raster(scene.members[0].source)
    width, height = raster.tiling(len(raster.bands), pixels=_WINDOW_PIXELS).window
    size = width, min(height, max(_MOST_PIXELS // width, 1))
    for window in islice(stored_windows(raster, raster.grid.window, size), _MOST_TRIED):
        clear = ~reader.hidden(scene, window).any(axis=0)
        if not clear.any():
            continue
        values = reader.read(scene.members, FLOATS, window)
        is_data = np.any(np.isfinite(values) & (values != 0), axis=0)
        if np.any(clear & is_data):
            yield values[:, inner(clear & is_data)]


def _in_units(member: StackBand, possible: tuple[Unit, ...]) -> StackBand:
    """Applies a product's scale if all the `possible` units agree on it, and then its offset."""
    scales = {unit.scale for unit in possible}
    if not member.converts or len(scales) != 1 or units.UNCALIBRATED in possible:
        return member.with_record(units=possible)
    offset = possible[0].offset if len(possible) == 1 else 0.0
    left = tuple(
        replace(unit, scale=1.0, offset=unit.offset - offset, source="") for unit in possible
    )
    coding = replace(member.coding, scale=scales.pop(), offset=offset)
    source = possible[0].source or (member.product.name if member.product else "")
    return replace(member.with_record(units=left), coding=coding, scaled_by=source)


def _has_offset(band: StackBand) -> bool:
    return bool(band.coding.offset or any(u.offset and u.source for u in band.band.units))


def _with_fill(band: StackBand) -> StackBand:
    """Makes the product's fill nodata, but not in floats that are reflectance, where 0 is data."""
    is_counts = band.coding.dtype.kind in "ui" or band.coding.scale != 1
    if band.product and is_counts and len(band.description.bands) != band.product.data_mask:
        return _with_nodata(band, band.product.fill)
    return band


def _with_nodata(band: StackBand, values: tuple[float, ...]) -> StackBand:
    nodata = tuple(dict.fromkeys(band.coding.nodata + values))
    return replace(band, coding=replace(band.coding, nodata=nodata))
