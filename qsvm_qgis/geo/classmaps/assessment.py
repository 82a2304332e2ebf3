"""Comparing a map with reference features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.accuracy import survey
from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.marks import TRAINED_AT, marked_share
from qsvm_qgis.core.accuracy.metrics import Confusion
from qsvm_qgis.core.accuracy.pointdesign import (
    Draw,
    Survey,
    Withheld,
    are_drawn_over,
    is_proportional,
)
from qsvm_qgis.core.accuracy.referencelabels import match_labels
from qsvm_qgis.core.defaults import EXTRACTED_PER_CLASS
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.core.inputs.labels import numbered
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.corrections import corrected_places
from qsvm_qgis.geo.output.legend import Legend, read_legend
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.sampling.extraction import metres_a_unit, report_left_out
from qsvm_qgis.geo.sampling.pixels import Pixels, sample_pixels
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
    """A feature without a label has None. `design` holds their DESIGN_FIELDS, or is empty."""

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
    estimates: survey.Estimates | None = None
    mapped_areas: Sequence[float] = ()
    area_unit: str = "ha"

    @property
    def why_withheld(self) -> str:
        what = "areas" if self.accuracy else "area-adjusted accuracy or areas"
        return f"No {what} are given. {self.withheld}"


def holds_classes(classmap: ClassMap, reference: Reference, progress: Progress) -> bool:
    """Whether a map is of classes, by its legend, or else by the labels and its pixel type."""
    if read_legend(classmap.band) or classmap.legend().classes:
        return True
    keys = {label_key(label) for label in reference.labels}
    if classmap.is_scaled or any(isinstance(key, float) for key in keys):
        return False
    if classmap.dtype.kind != "f":
        return True
    under = _under(classmap, reference, None, 10, progress, coded=False).spectra
    return bool(np.all(under == np.round(under)))


def assess_classes(
    classmap: ClassMap, features: Reference, vouched: bool, progress: Progress
) -> Assessment:
    """`vouched`: the user says that the points are a random sample."""
    reference = features.labelled()
    points = all(map(is_point, filter(None, reference.shapes)))
    pixels = _class_pixels(classmap, reference, points, progress.part(0, 0.3))
    codes = classmap.codes_at(pixels.column, pixels.row, progress)
    present = set(codes.tolist())
    classmap.check_count(len(present))
    withheld = "" if features.design or vouched else _UNKNOWN_POINTS
    withheld = withheld if points else _NOT_POINTS
    census = None if withheld else classmap.census(progress.part(0.3, 0.9))
    present.update(census.codes.tolist() if census else ())
    legend = classmap.legend(present)
    if legend.unclassified not in present:
        legend = Legend(legend.classes)

    shapes, owner, kept = np.unique(pixels.shape, return_inverse=True, return_counts=True)
    indices, classes = match_labels([reference.labels[s] for s in shapes], legend.entries, progress)
    truth, mapped = np.array(indices)[owner], _indices(legend, codes)
    # Where a polygon gave only some of its pixels, those stand for the rest.
    weights = (pixels.usable[shapes] / kept)[owner]
    cells = Confusion.of(truth, mapped, len(classes), weights).counts
    plain = Assessment(
        classes,
        None if legend.unclassified is None else len(legend.classes),
        Confusion(np.round(cells).astype(int)),
        "points" if points else "pixels",
        withheld,
    )
    if census is None:
        return plain
    class_of_code = _indices(legend, census.codes)
    pixel_areas = classmap.pixel_areas.at(pixels.column, pixels.row)
    by_class = survey.Design(np.searchsorted(census.codes, codes), pixel_areas, census.areas)
    result = plain
    try:
        _refuse_painted_over(classmap, pixels, int(census.pixels.sum()))
        sample = _survey(classmap, features, by_class, vouched, progress.quiet())
        accuracy = MapAccuracy(sample, classes, len(legend.entries), truth, mapped)
        result = replace(plain, accuracy=accuracy)
        design = _for_areas(sample, by_class)
    except Withheld as reason:
        return replace(result, withheld=str(reason))
    return replace(
        result,
        estimates=survey.estimate(design, truth, mapped, len(classes), progress),
        mapped_areas=np.bincount(class_of_code, census.areas, len(classes)).tolist(),
        area_unit=classmap.pixel_areas.unit,
    )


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
            "give, so they no longer stand for the rest of it. Draw new ones."
        )


def _survey(
    classmap: ClassMap,
    features: Reference,
    by_class: survey.Design,
    vouched: bool,
    progress: Progress,
) -> Survey:
    """`by_class` has the labelled points on the map, with the map's classes as their strata."""
    if not features.design and not is_proportional(by_class):  # so drawn within each class
        every = np.ones(len(by_class.stratum), bool)
        return Draw(np.arange(1, len(every) + 1), by_class).survey(every, every)
    count = len(features.labels)
    draw = Draw.recorded(features.design) if features.design else Draw.simple(count)
    on_map = _under(classmap, features, None, 1, progress).usable > 0
    found = draw.survey(features.are_labelled, on_map, vouched)
    if features.design:
        found.check_covers(by_class.area)
    return found


def _for_areas(sample: Survey, by_class: survey.Design) -> survey.Design:
    """A simple random sample is stratified after the draw, which narrows its areas' intervals."""
    sample.check_complete()
    design = sample.design
    if len(design.stratum_areas) == 1 and not by_class.too_small.any():
        return by_class
    return replace(design, stratum_areas=design.stratum_areas * by_class.area / design.area)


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
    pixels = _under(classmap, reference, None, limit, progress, coded=False)
    _note_unused(reference, pixels, progress)
    shapes, owner, sizes = np.unique(pixels.shape, return_inverse=True, return_counts=True)
    return np.array(keys, float)[shapes], np.bincount(owner, pixels.spectra[:, 0]) / sizes


def trained_share(classmap: ClassMap, reference: Reference, progress: Progress) -> float:
    """About how much of the reference trained the map; 0 for a map that does not say."""
    if not (marks := classmap.raster.dataset.GetMetadataItem(TRAINED_AT)):
        return 0.0
    # The very pixels that training would take from these features.
    pixels = _under(classmap, reference, numbered(reference.labels), EXTRACTED_PER_CLASS, progress)
    places = np.column_stack(classmap.grid.to_map(pixels.column + 0.5, pixels.row + 0.5))
    return marked_share(marks, places * metres_a_unit(classmap.grid.crs))


def _class_pixels(
    classmap: ClassMap, reference: Reference, points: bool, progress: Progress
) -> Pixels:
    """Each point is a sample of its own, but a pixel under several polygons counts once."""
    groups = numbered(reference.labels)
    count = int(groups.max()) + 1
    if not points and count <= limits.CLASSES:  # `match_labels` refuses more
        classes, limit = groups, _MOST_PIXELS // count
    else:
        classes, limit = None, 1
    pixels = _under(classmap, reference, classes, limit, progress)
    _note_unused(reference, pixels, progress)
    if len(pixels.shape) < pixels.usable.sum():
        progress.warn(f"The counts are scaled up from a sample of {len(pixels.shape):,} pixels.")
    return pixels


def _under(
    classmap: ClassMap,
    reference: Reference,
    classes: np.ndarray | None,
    limit: int,
    progress: Progress,
    coded: bool = True,
) -> Pixels:
    """Unless `coded`, the map may hold values, of which 0 is one like any other."""
    shapes, mask = reference.shapes, classmap.mask
    raster = classmap.coded if coded else classmap.raster
    return sample_pixels(raster, [1], shapes, classes, limit, progress, mask)


def _note_unused(reference: Reference, pixels: Pixels, progress: Progress) -> None:
    if not len(pixels.shape):
        raise InputError("No labelled feature lies on a pixel of the map that has data.")
    placed = np.array([shape is not None for shape in reference.shapes])
    report_left_out(reference.ids, placed, pixels.tally, progress)


def _indices(legend: Legend, codes: np.ndarray) -> np.ndarray:
    known = np.array([entry.code for entry in legend.entries])
    order = np.argsort(known)
    return order[np.searchsorted(known[order], codes)]
