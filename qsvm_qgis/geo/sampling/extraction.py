"""Spectra under labelled geometries, with an account of what was left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from osgeo import osr

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.inputs.labels import report_skipped
from qsvm_qgis.core.inputs.water import WaterTest
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.geo.description.dates import advice_on_gaps
from qsvm_qgis.geo.raster.crs import transformation
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.geo.sampling.pixels import Pixels, sample_pixels

METRES_A_DEGREE = 111_000.0
# Seasons change a scene's brightness a few times over. Counts against reflectance are 255 or more.
_OTHER_UNITS = 30


@dataclass(frozen=True)
class Sampled:
    """A raster, the bands to read of it, and the shapes in its CRS; None for one to pass over."""

    raster: Raster
    bands: tuple[Band, ...]
    shapes: Sequence[bytes | None]
    mask: Mask | None = None
    water: WaterTest | None = None

    @property
    def scene(self) -> SceneBands:
        return SceneBands(self.raster.source, tuple(band.number for band in self.bands), self.mask)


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
    found = []
    for index, scene in enumerate(scenes):
        share = progress.part(index / len(scenes), (index + 1) / len(scenes))
        options = (limit, share, scene.mask, window, scene.water)
        numbers = [band.number for band in scene.bands]
        found.append(sample_pixels(scene.raster, numbers, scene.shapes, classes, *options))
    tally, first = np.sum([pixels.tally for pixels in found], axis=0), scenes[0]
    if not any(len(pixels.shape) for pixels in found):
        raise InputError(_why_nothing(first, tally, progress))
    placed = np.any([[shape is not None for shape in scene.shapes] for scene in scenes], axis=0)
    report_left_out(ids, placed, tally, progress)
    _, _, nodata, *_ = tally
    if nodata.any() and (advice := advice_on_gaps(first.bands)):
        progress.warn(advice)
    if len(scenes) > 1:
        _compare_scenes(scenes, found, progress)

    feature = np.concatenate([pixels.shape for pixels in found])
    enough = np.concatenate([(p.usable >= least_valid * p.covered)[p.shape] for p in found])
    sparse = np.isin(np.arange(len(ids)), np.setdiff1d(feature, feature[enough]))
    report_skipped(ids, sparse, f"with under {least_valid:.0%} of valid pixels", progress)
    crs = first.raster.grid.crs
    places = [_centres(scene.raster, p, crs) for scene, p in zip(scenes, found, strict=True)]
    cells = [
        np.column_stack([np.full_like(p.row, at), p.row, p.column]) for at, p in enumerate(found)
    ]
    return Records(
        first.bands,
        len(first.raster.bands),
        np.concatenate([pixels.spectra for pixels in found]),
        feature,
        feature,
        np.concatenate(places) * metres_a_unit(crs),
        labels,
        np.concatenate(cells),
    )[enough]


def metres_a_unit(crs: str) -> float:
    """Near enough to tell neighbours: feet count as metres, and a degree as at the equator."""
    return METRES_A_DEGREE if crs and osr.SpatialReference(crs).IsGeographic() else 1.0


def report_left_out(
    ids: Sequence[int], placed: np.ndarray, tally: np.ndarray, progress: Progress
) -> None:
    """Names the features that gave no pixel, each with its cause. `tally` is that of `Pixels`."""
    covered, usable, nodata, masked, contested, disputed = tally
    causes = ("over nodata", "under the mask", "under features of another class")
    commonest = np.argmax([nodata, masked, disputed], axis=0)
    lost = (usable == 0) & (nodata + masked + disputed > 0)
    report_skipped(ids, ~placed, "without geometry", progress)
    report_skipped(ids, placed & (covered == 0), "outside the raster", progress)
    for cause, why in enumerate(causes):
        report_skipped(ids, lost & (commonest == cause), why, progress)
    repeated = (covered > 0) & (usable == 0) & ~lost
    report_skipped(ids, repeated, "inside other features of the same class", progress)
    for counts, why in (
        (nodata, "with nodata in a band"),
        (masked, "that the mask covers"),
        (contested, "that features of different classes share"),
    ):
        if counts.any():
            progress.info(f"Left out {counts.sum():,} pixels {why}.")


def report_lost_classes(labels: Sequence[object], kept: np.ndarray, progress: Progress) -> None:
    """Names the classes of which none of the `kept` features is."""
    present = {label_key(labels[row]) for row in np.unique(kept)}
    lost = {key: str(label).strip() for label in labels if (key := label_key(label)) not in present}
    if lost:
        progress.warn(
            f"No usable pixels, and so no class, for {listing(map(repr, lost.values()))}."
        )


def _centres(raster: Raster, pixels: Pixels, crs: str) -> np.ndarray:
    places = np.column_stack(raster.grid.to_map(pixels.column + 0.5, pixels.row + 0.5))
    if raster.grid.crs == crs or not len(places):
        return places
    return np.array(transformation(raster.grid.crs, crs).TransformPoints(places.tolist()))[:, :2]


def _compare_scenes(scenes: Sequence[Sampled], found: Sequence[Pixels], progress: Progress) -> None:
    levels = {}
    for scene, pixels in zip(scenes, found, strict=True):
        if len(pixels.shape):
            levels[scene.raster.source.path] = float(np.median(np.abs(pixels.spectra)))
        else:
            progress.warn(f"{scene.raster.source.path} gives no sample.")
    low, high = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
    if levels[high] > _OTHER_UNITS * levels[low] > 0:
        raise InputError(
            f"The scenes are in different units: a typical value is {levels[low]:.4g} in {low}, "
            f"and {levels[high]:.4g} in {high}. Stack bands can scale them alike."
        )


def _why_nothing(scene: Sampled, tally: np.ndarray, progress: Progress) -> str:
    covered, _, nodata, masked, *_ = tally.any(axis=1)
    if not covered:
        return (
            "No sample lies on the raster. Check both layers' CRS; if the spectra are in the "
            "samples' own columns, name those with FEATURES."
        )
    if not nodata:
        why = "masked" if masked else "shared by features of different classes"
        return f"Every pixel under the samples is {why}."
    if advice := advice_on_gaps(scene.bands):
        return f"Every pixel under the samples is nodata on some date. {advice}"
    everything = np.zeros(len(scene.shapes), int)
    empty = [
        band.label
        for band in scene.bands
        if not sample_pixels(
            scene.raster, [band.number], scene.shapes, everything, 1, progress.quiet()
        ).usable.any()
    ]
    if 0 < len(empty) < len(scene.bands):
        return f"There is only nodata under the samples in {listing(empty)}. Leave out with BANDS."
    return "Every pixel under the samples is nodata in one band or more."
