"""Settling the unit of an acquisition's bands, and bringing a product's values to reflectance."""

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
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.sample import inner, stored_windows
from qsvm_qgis.geo.raster.validity import FLOATS
from qsvm_qgis.geo.stacking.acquisition import Acquisition
from qsvm_qgis.geo.stacking.downloads import path_of
from qsvm_qgis.geo.stacking.members import StackBand, grouped
from qsvm_qgis.geo.stacking.reader import StackReader

_LOOKS = (2, 24)  # windows with clear pixels: a glance settles most scenes
_WINDOW_PIXELS, _MOST_TRIED = 2**16, 400
_MOST_PIXELS = 2**18  # of a larger block, which may be the whole file
# Plants are darkest in the red, and water at the longest wavelengths.
_TELLING = ("red", "green", "near infrared", "shortwave infrared 2", "shortwave infrared 1")
_LOOKED_AT = 4  # bands
_FAR_BELOW_ZERO = -0.2  # a reflectance that only a mistaken SCALE or OFFSET gives


def with_users_scale(
    bands: list[StackBand],
    scale: float | None,
    offset: float | None,
    nodata: float | None,
    progress: Progress,
) -> list[StackBand]:
    """SCALE and OFFSET are a sensor's, and leave a DEM or an index beside its bands alone."""
    if nodata is not None:
        bands = [_with_nodata(band, (nodata,)) for band in bands]
    if scale is None and offset is None:
        return bands
    ground = [band for band in bands if not band.is_terrain] or bands
    spectral = {
        b for b in ground if b.is_spectral or Band(0, b.name or path_of(b.source).stem).colour
    }
    several = {band for own in grouped(ground, lambda b: b.source) if len(own) > 1 for band in own}
    scaled = spectral or several or set(ground)
    if others := [band.name or band.file for band in bands if band not in scaled]:
        progress.info(f"SCALE and OFFSET leave {listing(others)} alone, as no spectral bands.")

    if offset is None and (shifted := [b.name for b in bands if b in scaled and _has_offset(b)]):
        progress.warn(f"SCALE also drops the offset of {listing(shifted)}. Set OFFSET too.")
    return [_rescaled(band, scale, offset) if band in scaled else band for band in bands]


def _rescaled(member: StackBand, scale: float | None, offset: float | None) -> StackBand:
    band = member.band
    possible = [replace(unit, darkest=_FAR_BELOW_ZERO) for unit in units.ANY_SCALE]
    products = {unit.scale for unit in band.units if member.converts} - {0}
    known = products.pop() if len(products) == 1 else member.coding.scale
    if offset is None and (member.coding.offset or units.why_unknown(band.units)):
        possible += units.WITH_OFFSET  # SCALE alone does not say that there is none
    elif offset and abs(offset) < 1:
        possible.append(units.TEN_THOUSANDTHS_WITH_OFFSET)  # it does nothing to unscaled counts
    quantity = "" if band.quantity == units.RADIANCE else band.quantity
    member = member.with_record(units=tuple(possible), quantity=quantity)
    coding = replace(member.coding, scale=scale or known, offset=offset or 0.0)
    return replace(member, coding=coding, converts=False, scaled_by="SCALE and OFFSET")


def calibrated(scene: Acquisition, needs_units: bool) -> Acquisition:
    """With only the units that its clear pixels allow. A product's are then applied."""

    def kind(member: StackBand) -> object:
        band, coding = member.band, member.coding
        stored_as = (coding.dtype, coding.scale, coding.offset)
        return (
            band.units,
            member.converts,
            band.is_spectral,
            band.quantity == units.INDEX,
            stored_as,
        )

    layers = [layer.rule.name for layer in scene.layers]
    level = sentinel_level([member.band for member in scene.members], layers)
    settled = {}
    for alike in grouped(scene.members, kind):
        possible, is_unseen = alike[0].band.units, False
        # The dates in one file share their scale, though perhaps not their offset.
        needs_scale = needs_units and (alike[0].is_spectral or not alike[0].origin.turn)
        is_open = len(possible) > 1 and (alike[0].converts or units.why_unknown(possible))
        if is_open or (needs_scale and not scene.is_terrain):
            left = _allowed_by_values(replace(scene, members=tuple(alike)))
            possible, is_unseen = (possible, True) if left is None else (left, False)
        for member in alike:
            known = replace(_with_fill(_in_units(member, possible)), is_unseen=is_unseen)
            if level and known.band.quantity == units.ANY_REFLECTANCE:
                known = known.with_record(quantity=level)
            settled[member] = known
    return replace(scene, members=tuple(settled[member] for member in scene.members))


def _allowed_by_values(scene: Acquisition) -> tuple[Unit, ...] | None:
    """None if it has no clear pixel."""
    possible = scene.members[0].band.units
    rank = {colour: index for index, colour in enumerate(_TELLING)}
    # Of bands without wavelengths, the first may be blue.
    members = sorted(
        scene.members, key=lambda m: (rank.get(m.band.colour, len(rank)), -m.band.number)
    )
    scene = replace(scene, members=tuple(members[:_LOOKED_AT]))
    clear = _clear_pixels(scene)
    seen: list[np.ndarray] = []
    for count in _LOOKS:
        seen += islice(clear, count - len(seen))
        if not seen:
            return None
        sample = [
            (m.band.wavelength, row) for m, row in zip(scene.members, np.hstack(seen), strict=True)
        ]
        left = units.possible_units(possible, sample)
        if len(left) < 2:
            break
    return left


def _clear_pixels(scene: Acquisition) -> Iterator[np.ndarray]:
    """(bands, n) for each window of the scene's sample that has any. Nodata is NaN."""
    reader = StackReader(scene.members[0].grid)
    raster = Raster(scene.members[0].source)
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
    """A product's scale is applied if it is sure, and so is its offset."""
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
    """A product's fill is a stored value. In floats that are reflectance already, 0 is data."""
    is_stored = band.coding.dtype.kind in "ui" or band.coding.scale != 1
    if not (band.product and is_stored) or band.description.has_data_mask:
        return band
    return _with_nodata(band, band.product.fill)


def _with_nodata(band: StackBand, values: tuple[float, ...]) -> StackBand:
    nodata = tuple(dict.fromkeys(band.coding.nodata + values))
    return replace(band, coding=replace(band.coding, nodata=nodata))
