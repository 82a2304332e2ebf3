"""Spectra under labelled geometries, with an account of what was left out."""

from collections.abc import Sequence

import numpy as np
from osgeo import osr

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.geo.description.dates import advice_on_gaps
from qsvm_qgis.geo.raster.crs import transformation
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.sampling.pixels import Pixels, Sampled, Tally, sample_pixels

METRES_PER_DEGREE = 111_000.0
# Seasons change a scene's brightness a few times over. Counts against reflectance are 255 or more.
_OTHER_UNITS = 30


def extract(
    scenes: Sequence[Sampled],
    ids: Sequence[int],
    labels: Sequence[object],
    limit: int,
    progress: Progress,
    classes: np.ndarray | None = None,
    window: int = 1,
    least_valid: float = 0.0,
) -> Records:
    """The records have the first scene's bands, and places in its CRS.

    limit, classes: as in `sample_pixels`, for each scene
    window, least_valid: a point's match-up square, and the share of it that must have data
    """
    first, found, places, cells = scenes[0], [], [], []
    crs = first.raster.grid.crs
    for index, scene in enumerate(scenes):
        part = progress.part(index / len(scenes), (index + 1) / len(scenes))
        pixels = sample_pixels(scene, classes, limit, part, window)
        found.append(pixels)
        places.append(places_of_pixels(pixels, scene.raster.grid, crs))
        cells.append(np.column_stack([np.full_like(pixels.row, index), pixels.row, pixels.column]))
    tally = Tally(*np.sum([pixels.tally for pixels in found], axis=0))
    if not tally.usable.any():
        raise InputError(_why_nothing(first, tally, progress))
    placed = np.any([[shape is not None for shape in scene.shapes] for scene in scenes], axis=0)
    report_left_out(ids, placed, tally, progress)
    if tally.nodata.any() and advice_on_gaps(first.bands):
        progress.warn(advice_on_gaps(first.bands))
    if len(scenes) > 1:
        _compare_scenes(scenes, found, progress)

    feature = np.concatenate([pixels.shape for pixels in found])
    enough = np.concatenate(
        [(each.tally.usable >= least_valid * each.tally.covered)[each.shape] for each in found]
    )
    sparse = np.isin(np.arange(len(ids)), np.setdiff1d(feature, feature[enough]))
    report_skipped(ids, sparse, f"with under {least_valid:.0%} of valid pixels", progress)
    return Records(
        bands=tuple(first.bands),
        source_bands=len(first.raster.bands),
        spectra=np.concatenate([pixels.spectra for pixels in found]),
        feature=feature,
        polygon=feature,
        places=np.concatenate(places),
        labels=labels,
        pixels=np.concatenate(cells),
    )[enough]


def places_of_pixels(pixels: Pixels, grid: Grid, crs: str) -> np.ndarray:
    """(pixels, 2): their centres in `crs`, scaled roughly to metres."""
    places = np.column_stack(grid.to_map(pixels.column + 0.5, pixels.row + 0.5))
    if grid.crs != crs and len(places):
        places = np.array(transformation(grid.crs, crs).TransformPoints(places.tolist()))[:, :2]
    return places * metres_per_unit(crs)


def metres_per_unit(crs: str) -> float:
    """Rough, but enough to find neighbours: feet count as metres, and degrees as at the equator."""
    return METRES_PER_DEGREE if crs and osr.SpatialReference(crs).IsGeographic() else 1.0


def report_left_out(
    ids: Sequence[int], placed: np.ndarray, tally: Tally, progress: Progress
) -> None:
    """Names the features that gave no pixel, with the cause. Those `placed` have a geometry."""
    report_skipped(ids, ~placed, "without geometry", progress)
    report_skipped(ids, placed & (tally.covered == 0), "outside the raster", progress)
    causes = {
        "over nodata": tally.nodata,
        "under the mask": tally.masked,
        "whose pixels also belong to another class": tally.overlaps,
        "inside other features of the same class": tally.covered > 0,  # if nothing else applies
    }
    commonest = np.argmax(list(causes.values()), axis=0)
    lost = (tally.covered > 0) & (tally.usable == 0)
    for index, why in enumerate(causes):
        report_skipped(ids, lost & (commonest == index), why, progress)
    for counts, why in (
        (tally.nodata, "with nodata in a band"),
        (tally.masked, "that the mask covers"),
        (tally.shared, "that features of different classes share"),
    ):
        if counts.any():
            progress.info(f"Left out {counts.sum():,} pixels {why}.")


def _compare_scenes(scenes: Sequence[Sampled], found: Sequence[Pixels], progress: Progress) -> None:
    levels = {}
    for scene, pixels in zip(scenes, found, strict=True):
        if len(pixels.shape):
            levels[scene.raster.source.path] = float(np.median(np.abs(pixels.spectra)))
        else:
            progress.warn(f"No sample has a usable pixel in {scene.raster.source.path}.")
    low, high = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
    if levels[high] > _OTHER_UNITS * levels[low] > 0:
        raise InputError(
            f"The scenes are in different units: a typical value is {levels[low]:.4g} in {low}, "
            f"and {levels[high]:.4g} in {high}. Give them one scale with Stack bands."
        )


def _why_nothing(scene: Sampled, tally: Tally, progress: Progress) -> str:
    if not tally.covered.any():
        return (
            "No sample lies on the raster. Check that each layer has the right CRS. If the spectra "
            "are in the samples' own columns, name those with FEATURES."
        )
    if not tally.nodata.any():
        why = "masked" if tally.masked.any() else "shared by features of different classes"
        return f"Every pixel under the samples is {why}."
    if advice := advice_on_gaps(scene.bands):
        return f"Every pixel under the samples is nodata on some date. {advice}"
    one_class, empty = np.zeros(len(scene.shapes), int), []
    for band in scene.bands:
        alone = Sampled(scene.raster, [band], scene.shapes)
        if not len(sample_pixels(alone, one_class, 1, progress.quiet()).shape):
            empty.append(band.label)
    if 0 < len(empty) < len(scene.bands):
        return (
            f"There is only nodata under the samples in {listing(empty)}. Choose the other bands "
            "with BANDS."
        )
    return "Every pixel under the samples is nodata in one band or more."
