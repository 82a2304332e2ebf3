"""Comparing a map with reference features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from osgeo import ogr

from qsvm_qgis.core import limits
from qsvm_qgis.core.accuracy import survey
from qsvm_qgis.core.accuracy.marks import TRAINED_AT, marked_share
from qsvm_qgis.core.accuracy.metrics import Confusion
from qsvm_qgis.core.accuracy.pointdesign import Withheld, check_sizes, recorded_design
from qsvm_qgis.core.accuracy.referencelabels import match_labels
from qsvm_qgis.core.defaults import EXTRACTED_PER_CLASS
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.core.inputs.labels import numbered
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.output.legend import Legend, read_legend
from qsvm_qgis.geo.sampling.extraction import metres_a_unit, report_left_out
from qsvm_qgis.geo.sampling.pixels import Pixels, sample_pixels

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
    """Labelled features. `design` holds their DESIGN_FIELDS, or is empty."""

    ids: Sequence[int]
    labels: Sequence[Any]
    shapes: Sequence[bytes | None]
    design: Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Assessment:
    """`confusion` counts `unit`. Without `estimates`, `withheld` says why."""

    classes: Sequence[MapClass]
    unclassified: int | None  # its index among the classes
    confusion: Confusion
    unit: str
    withheld: str = ""
    estimates: survey.Estimates | None = None
    mapped_areas: Sequence[float] = ()
    area_unit: str = "ha"


def holds_classes(classmap: ClassMap, reference: Reference, progress: Progress) -> bool:
    """Whether a map is of classes, by its legend, or else by the labels and its pixel type."""
    if read_legend(classmap.band) or classmap.legend().classes:
        return True
    keys = {label_key(label) for label in reference.labels}
    if classmap.is_scaled or any(isinstance(key, float) for key in keys):
        return False
    if classmap.dtype.kind != "f":
        return True
    under = _under(classmap, reference, None, 10, progress).spectra
    return bool(np.all(under == np.round(under)))


def assess_classes(
    classmap: ClassMap, reference: Reference, vouched: bool, progress: Progress
) -> Assessment:
    """`vouched`: the user says that the points are a random sample."""
    points = all(map(_is_point, filter(None, reference.shapes)))
    pixels = _class_pixels(classmap, reference, points, progress.part(0, 0.3))
    codes = classmap.codes_at(pixels.column, pixels.row, progress)
    present = set(codes.tolist())
    classmap.check_count(len(present))
    withheld = "" if reference.design or vouched else _UNKNOWN_POINTS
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
    try:
        if reference.design:
            area = float(census.areas.sum())
            design = recorded_design(reference.design, pixels.shape, area, vouched)
        else:
            areas = classmap.pixel_areas.at(pixels.column, pixels.row)
            design = survey.Design(np.searchsorted(census.codes, codes), areas, census.areas)
            check_sizes(design, [classes[i].name for i in _indices(legend, census.codes)])
    except Withheld as reason:
        return replace(plain, withheld=str(reason))
    return replace(
        plain,
        estimates=survey.estimate(design, truth, mapped, len(classes), progress),
        mapped_areas=np.bincount(
            _indices(legend, census.codes), census.areas, len(classes)
        ).tolist(),
        area_unit=classmap.pixel_areas.unit,
    )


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
    pixels = _under(classmap, reference, None, limit, progress)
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
) -> Pixels:
    shapes, mask = reference.shapes, classmap.mask
    return sample_pixels(classmap.raster, [1], shapes, classes, limit, progress, mask)


def _note_unused(reference: Reference, pixels: Pixels, progress: Progress) -> None:
    if not len(pixels.shape):
        raise InputError("No labelled feature lies on a pixel of the map that has data.")
    placed = np.array([shape is not None for shape in reference.shapes])
    report_left_out(reference.ids, placed, pixels.tally, progress)


def _indices(legend: Legend, codes: np.ndarray) -> np.ndarray:
    known = np.array([entry.code for entry in legend.entries])
    order = np.argsort(known)
    return order[np.searchsorted(known[order], codes)]


def _is_point(shape: bytes) -> bool:
    geometry = ogr.CreateGeometryFromWkb(shape)
    return bool(geometry.GetDimension() == 0 and geometry.GetGeometryCount() <= 1)
