"""Comparing a map with reference features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.marks import TRAINED_AT, marked_share
from qsvm_qgis.core.accuracy.metrics import Confusion
from qsvm_qgis.core.accuracy.pointdesign import Draw, Survey, Withheld, are_drawn_over
from qsvm_qgis.core.accuracy.referencelabels import match_labels
from qsvm_qgis.core.accuracy.survey import Design, Estimates, estimate
from qsvm_qgis.core.defaults import EXTRACTED_PER_CLASS
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.core.inputs.labels import numbered
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.corrections import corrected_places
from qsvm_qgis.geo.output.legend import Legend, read_legend
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.sampling.extraction import places_of_pixels, report_left_out
from qsvm_qgis.geo.sampling.pixels import Pixels, Sampled, sample_pixels
from qsvm_qgis.geo.sampling.points import is_point

_MOST_PIXELS = 1_000_000  # past this a count changes no figure, and costs time
_NOT_POINTS = (
    "The reference data are polygons, lines or patches of pixels. Those are mostly picked by hand, "
    "where the cover is plain, and their pixels are not independent, so they say little "
    "about the map as a whole. Use Create validation points, and label those."
)
_UNKNOWN_POINTS = (
    "Nothing says how these points were chosen, and hand-picked points would give wrong areas. "
    "If they were drawn at random or on a grid, over the whole map or within each of its classes, "
    "tick RANDOM_SAMPLE and run this again. Otherwise use Create validation points."
)


@dataclass(frozen=True)
class Reference:
    """An unlabelled feature's label is None. `design` holds the DESIGN_FIELDS, or is empty."""

    ids: Sequence[int]
    labels: Sequence[Any]
    shapes: Sequence[bytes | None]
    design: Mapping[str, Sequence[Any]]

    @property
    def are_labelled(self) -> np.ndarray:
        return np.array([label is not None for label in self.labels], bool)

    def labelled(self) -> "Reference":
        """Only the features with a label, and without the design, which needs them all."""
        kept = self.are_labelled
        ids, shapes = list(compress(self.ids, kept)), list(compress(self.shapes, kept))
        return Reference(ids, list(compress(self.labels, kept)), shapes, {})


@dataclass(frozen=True)
class Assessment:
    """`confusion` counts `unit`. Without `accuracy` or `estimates`, `withheld` says why."""

    classes: Sequence[MapClass]
    unclassified: int | None  # its index among the classes
    confusion: Confusion
    unit: str
    withheld: str = ""
    accuracy: MapAccuracy | None = None
    estimates: Estimates | None = None
    mapped_areas: Sequence[float] = ()
    area_unit: str = "ha"

    @property
    def why_withheld(self) -> str:
        what = "areas" if self.accuracy else "area-adjusted accuracy or areas"
        return f"No {what} are given. {self.withheld}"


def is_of_classes(classmap: ClassMap, reference: Reference, progress: Progress) -> bool:
    """Whether a map holds classes: by its legend, or else by the labels and its pixels."""
    if read_legend(classmap.band) or classmap.codes.legend().classes:
        return True
    if classmap.is_scaled or any(isinstance(label_key(one), float) for one in reference.labels):
        return False
    if classmap.dtype.kind != "f":
        return True
    under = sample_pixels(_values_under(classmap, reference), None, 10, progress).spectra
    return bool(np.all(under == np.round(under)))


def assess_classes(
    classmap: ClassMap, features: Reference, is_random: bool, progress: Progress
) -> Assessment:
    """`is_random`: the user says that the points are a random sample."""
    reference = features.labelled()
    are_points = all(map(is_point, filter(None, reference.shapes)))
    pixels = _class_pixels(classmap, reference, are_points, progress.part(0, 0.3))
    codes = classmap.codes_at(pixels.column, pixels.row, progress)
    present = set(codes.tolist())
    classmap.check_count(len(present))
    census = None
    if are_points and (features.design or is_random):
        census = classmap.census(progress.part(0.3, 0.9))
        present.update(census.codes.tolist())
    legend = classmap.codes.legend(present)
    if legend.unclassified not in present:
        legend = Legend(legend.classes)

    shapes, owner, kept = np.unique(pixels.shape, return_inverse=True, return_counts=True)
    indices, classes = match_labels([reference.labels[s] for s in shapes], legend.entries, progress)
    truth, mapped = np.array(indices)[owner], _indices(legend, codes)
    # Where a polygon gave only some of its pixels, those stand for the rest.
    weights = (pixels.tally.usable[shapes] / kept)[owner]
    counts = np.round(Confusion.of(truth, mapped, len(classes), weights).counts).astype(int)
    unclassified = None if legend.unclassified is None else len(legend.classes)
    unit = "points" if are_points else "pixels"
    result = Assessment(classes, unclassified, Confusion(counts), unit)
    if census is None:
        return replace(result, withheld=_UNKNOWN_POINTS if are_points else _NOT_POINTS)

    pixel_areas = classmap.pixel_areas.at(pixels.column, pixels.row)
    by_class = Design(np.searchsorted(census.codes, codes), pixel_areas, census.areas)
    try:
        _refuse_painted_over(classmap, pixels, int(census.pixels.sum()))
        survey = _survey(classmap, features, by_class, is_random, progress.quiet())
        accuracy = MapAccuracy(survey, classes, len(legend.entries), truth, mapped)
        result = replace(result, accuracy=accuracy)
        survey.check_complete()
    except Withheld as reason:
        return replace(result, withheld=str(reason))
    design = survey.design
    if len(design.stratum_areas) == 1 and not by_class.too_small.any():
        design = by_class  # stratifying a simple random sample after the draw narrows its intervals
    else:
        design = replace(design, stratum_areas=design.stratum_areas * by_class.area / design.area)
    estimates = estimate(design, truth, mapped, len(classes), progress)
    areas = np.bincount(_indices(legend, census.codes), census.areas, len(classes)).tolist()
    area_unit = classmap.pixel_areas.unit
    return replace(result, estimates=estimates, mapped_areas=areas, area_unit=area_unit)


def _refuse_painted_over(classmap: ClassMap, points: Pixels, with_data: int) -> None:
    grid = classmap.grid
    x, y = grid.to_map(points.column + 0.5, points.row + 0.5)
    under, area = np.zeros(len(x), bool), 0.0
    for west, east, south, north in corrected_places(classmap.raster.dataset.GetMetadata()):
        under |= (west < x) & (x < east) & (south < y) & (y < north)
        area += (east - west) * (north - south)
    share = area / grid.outline(Window(0, 0, 1, 1)).Area() / with_data
    if are_drawn_over(int(under.sum()), len(under), lambda: share):
        raise Withheld(
            f"The map was corrected at {under.sum():,} of the points, far more than chance would "
            "give, so they no longer represent the rest of it. Draw new ones."
        )


def _survey(
    classmap: ClassMap, features: Reference, by_class: Design, is_random: bool, progress: Progress
) -> Survey:
    """`by_class` has the labelled points on the map, with the map's classes as their strata."""
    if not features.design and not by_class.is_proportional:  # so drawn within each class
        every = np.ones(len(by_class.stratum), bool)
        return Draw(np.arange(1, len(every) + 1), by_class).survey(every, every)
    draw = Draw.recorded(features.design) if features.design else Draw.simple(len(features.ids))
    on_map = sample_pixels(_codes_under(classmap, features), None, 1, progress).tally.usable > 0
    survey = draw.survey(features.are_labelled, on_map, is_random)
    if features.design:
        survey.check_covers(by_class.area)
    return survey


def paired_values(
    classmap: ClassMap, reference: Reference, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's measured value, and the mean of a continuous map under it."""
    keys = [label_key(label) for label in reference.labels]
    if texts := [key for key in keys if isinstance(key, str)]:
        raise InputError(
            f"The map holds continuous values, but the reference field holds text: {texts[0]!r}."
        )
    limit = max(_MOST_PIXELS // len(keys), 1)
    pixels = sample_pixels(_values_under(classmap, reference), None, limit, progress)
    _report_unused(reference, pixels, progress)
    shapes, owner, sizes = np.unique(pixels.shape, return_inverse=True, return_counts=True)
    return np.array(keys, float)[shapes], np.bincount(owner, pixels.spectra[:, 0]) / sizes


def trained_share(classmap: ClassMap, reference: Reference, progress: Progress) -> float:
    """About how much of the reference trained the map; 0 for a map that does not say."""
    marks, grid = classmap.raster.dataset.GetMetadataItem(TRAINED_AT), classmap.grid
    if not marks:
        return 0.0
    # These are the very pixels that training would take from these features.
    sampled, classes = _codes_under(classmap, reference), numbered(reference.labels)
    pixels = sample_pixels(sampled, classes, EXTRACTED_PER_CLASS, progress)
    return marked_share(marks, places_of_pixels(pixels, grid, grid.crs))


def _class_pixels(
    classmap: ClassMap, reference: Reference, are_points: bool, progress: Progress
) -> Pixels:
    """Each point is a sample of its own, but a pixel under several polygons counts once."""
    sampled, classes = _codes_under(classmap, reference), numbered(reference.labels)
    count = int(classes.max()) + 1
    if are_points or count > limits.CLASSES:  # `match_labels` refuses so many
        pixels = sample_pixels(sampled, None, 1, progress)
    else:
        pixels = sample_pixels(sampled, classes, _MOST_PIXELS // count, progress)
    _report_unused(reference, pixels, progress)
    if len(pixels.shape) < pixels.tally.usable.sum():
        progress.warn(f"The counts are scaled up from a sample of {len(pixels.shape):,} pixels.")
    return pixels


def _codes_under(classmap: ClassMap, reference: Reference) -> Sampled:
    return Sampled(classmap.coded, classmap.raster.bands, reference.shapes, classmap.mask)


def _values_under(classmap: ClassMap, reference: Reference) -> Sampled:
    """In a map of values, 0 is a value like any other."""
    return Sampled(classmap.raster, classmap.raster.bands, reference.shapes, classmap.mask)


def _report_unused(reference: Reference, pixels: Pixels, progress: Progress) -> None:
    if not len(pixels.shape):
        raise InputError("No labelled feature lies on a pixel of the map that has data.")
    placed = np.array([shape is not None for shape in reference.shapes])
    report_left_out(reference.ids, placed, pixels.tally, progress)


def _indices(legend: Legend, codes: np.ndarray) -> np.ndarray:
    """Each code's index among the legend's entries."""
    known = np.array([entry.code for entry in legend.entries])
    order = np.argsort(known)
    return order[np.searchsorted(known[order], codes)]
