"""Match scene: adjusts a scene to the radiometry of a reference scene of the same place."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.radiometry import LEAST_PIXELS, MOST_MISFIT, Radiometry, fit_radiometry
from qsvm_qgis.geo.mapping.overlap import same_ground
from qsvm_qgis.geo.output.stack import StackWriter
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader, date_items
from qsvm_qgis.geo.raster.validity import FLOATS
from qsvm_qgis.jobs.files import Scene, writing

_FITTING = 0.2  # about the share of the time that finding the gains takes
_DOUBTFUL_SHARE = 0.3  # if less of the ground is unchanged, one cover may have set the gains


@dataclass(frozen=True)
class MatchRequest:
    """`matching` finds the reference's bands in the scene. Masks choose the ground to compare."""

    scene: Scene
    reference: Scene
    output: Path | str
    matching: Matching = field(default_factory=Matching)


def match_scene(request: MatchRequest, progress: Progress) -> Radiometry:
    """Writes the scene on its own grid, with the reference's bands and in the reference's units."""
    with writing({"scene": request.output}, request) as paths:
        pairs = _paired_bands(request, progress)
        scene = _bands_of(request.scene, pairs.values())
        fit = _fitted(scene, _bands_of(request.reference, pairs), progress.part(0, _FITTING))
        lines = zip(pairs, fit.gain, fit.offset, strict=True)
        text = listing((f"{b.label} × {gain:.4g} {offset:+.4g}" for b, gain, offset in lines), 16)
        progress.info(f"Matched on {np.count_nonzero(fit.unchanged):,} unchanged pixels: {text}.")
        records = [_record(reference, own) for reference, own in pairs.items()]
        _write(replace(scene, mask=None), fit, records, paths["scene"], progress.part(_FITTING, 1))
    return fit


def _bands_of(scene: Scene, bands: Iterable[Band]) -> SceneBands:
    return SceneBands(scene.source, tuple(band.number for band in bands), scene.mask)


def _fitted(scene: SceneBands, reference: SceneBands, progress: Progress) -> Radiometry:
    spectra, wanted = same_ground(scene, reference, progress)
    if len(spectra) < LEAST_PIXELS:
        raise InputError(
            f"INPUT and REFERENCE both have data at {len(spectra)} of the pixels compared, and "
            f"{LEAST_PIXELS} are needed. They must overlap, and show the ground there."
        )
    fit = fit_radiometry(spectra, wanted)
    if fit.misfit > MOST_MISFIT:
        raise InputError(
            "No unchanged ground was found: the pixels of INPUT do not follow those of REFERENCE. "
            "Check that the two line up, that their bands agree, and that neither is all cloud."
        )
    if fit.share < _DOUBTFUL_SHARE:
        progress.warn(f"Only {fit.share:.0%} of the ground is unchanged. Check the result by eye.")
    return fit


def _paired_bands(request: MatchRequest, progress: Progress) -> dict[Band, Band]:
    """The scene's band for each of the reference's that it has."""
    known, offered = (Raster(one.source).bands for one in (request.reference, request.scene))
    wanted = [band for band in known if not (band.quality or band.bad)]
    try:
        shared = request.matching.shared(wanted, len(known), offered)
    except InputError:
        shared = {}
    if not shared:
        raise InputError(
            f"The bands of INPUT ({listing((band.label for band in offered), 14)}) cannot be "
            f"paired with those of REFERENCE ({listing((band.label for band in wanted), 14)}). "
            "Name them alike, or give INPUT's band for each of REFERENCE's in BAND_ORDER."
        )
    if lacking := [band.label for band in wanted if band not in shared]:
        progress.warn(f"INPUT lacks {listing(lacking)} of REFERENCE.")
    pairs = (f"{band.label} ← {own.label}" for band, own in shared.items())
    progress.info(f"Bands matched (reference ← input): {listing(pairs, 16)}.")
    if spare := [band.label for band in offered if not (band.quality or band in shared.values())]:
        progress.info(f"Leaving out {listing(spare)}, which REFERENCE does not have.")
    return shared


def _record(reference: Band, own: Band) -> Band:
    """The output's band, named as in the reference so that the reference's models find it."""
    if reference.key or reference.wavelength:
        return replace(reference, date=own.date)
    return replace(own, units=reference.units, quantity=reference.quantity)


def _write(
    scene: SceneBands, fit: Radiometry, records: list[Band], output: Path, progress: Progress
) -> None:
    reader = SceneReader(scene)
    raster, dates = reader.raster, date_items(reader.raster, scene.numbers)
    gain, offset = (part.astype(np.float32)[:, None, None] for part in (fit.gain, fit.offset))
    with StackWriter(output, raster.grid, records, [FLOATS] * len(records), dates) as file:
        for window in raster.windows(len(records)):
            progress.update(window.y / raster.grid.height)
            # Band by band: a gap in one that a model does not use must not cost it the pixel.
            stored, valid = raster.read_bands(window, scene.numbers)
            valid &= reader.kept(window)
            values = np.empty(stored.shape, np.float32)
            for number, *planes in zip(scene.numbers, stored, valid, values, strict=True):
                raster.coding(number).recode(FLOATS, *planes)
            values *= gain
            values += offset
            file.write(window, values)
