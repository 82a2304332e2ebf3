"""Corrections: polygons that say "this is class X", or "here, change A to X"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from osgeo import ogr

from qsvm_qgis.core.accuracy.referencelabels import class_positions, described
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.record import with_step
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.shapes import Shapes
from qsvm_qgis.geo.tables.table import Georeferenced, Table

CLASS, ONLY = "class", "only"
_LISTED_CLASSES = 40  # the right spelling should be among them
_CORRECTED_AT = "QSVM_CORRECTED_AT"  # the item of a map's metadata with the corrections' bounds
_RECORDED_BOXES = 1000  # the smallest are kept, since those may mend single check points


@dataclass(frozen=True)
class Correction:
    """`shape` is WKB. `label` and `only` are each a name or a code; `only` may be None."""

    id: str
    shape: bytes | None
    label: object
    only: object = None

    @property
    def labels(self) -> list[object]:
        return [self.label] if self.only is None else [self.label, self.only]


def read_corrections(table: Table, on: Georeferenced, progress: Progress) -> tuple[Correction, ...]:
    """In the order in which they were drawn, and in the CRS of what they are laid `on`."""
    if not table.has_geometry:
        raise InputError(f"{table.name} has no geometry, but corrections are polygons.")
    if not table.count:  # an empty GeoJSON has no fields
        return ()
    rows = table.rows([CLASS, ONLY] if table.find(ONLY) else [CLASS], progress, on)
    replaced = rows.columns.get(ONLY, [None] * len(rows.ids))
    found = zip(rows.ids, rows.shapes, rows.columns[CLASS], replaced, strict=True)
    corrections = []
    # QGIS numbers unsaved features down from -1, and lists them before the saved ones.
    for number, shape, label, only in sorted(found, key=lambda row: (row[0] < 0, abs(row[0]))):
        if label_key(label) is None:
            raise InputError(f"The correction with id {number} has nothing in its field {CLASS}.")
        if shape and ogr.CreateGeometryFromWkb(shape).GetDimension() < 2:
            raise InputError(f"{table.name} holds points or lines, but corrections are polygons.")
        only = None if label_key(only) is None else only
        corrections.append(Correction(str(number), shape, label, only))
    return tuple(corrections)


def codes_of(
    corrections: Sequence[Correction], classes: Sequence[MapClass]
) -> list[tuple[int, int | None]]:
    """Each one's new code, and the one code that it replaces, or None for any."""
    code_of = _codes_by_label(corrections, classes)
    for one in corrections:
        if lacking := [label for label in one.labels if label not in code_of]:
            raise InputError(
                f"The correction with id {one.id} names {lacking[0]!r}, which is not a class of "
                f"the map. Its classes are {listing(map(described, classes), _LISTED_CLASSES)}."
            )
    return [(code_of[one.label], code_of.get(one.only)) for one in corrections]


def applicable(
    corrections: Sequence[Correction], classes: Sequence[MapClass]
) -> tuple[tuple[Correction, ...], list[object]]:
    """Those that name classes of the map, and the labels that it lacks."""
    code_of = _codes_by_label(corrections, classes)
    lacking = {label for one in corrections for label in one.labels if label not in code_of}
    usable = tuple(one for one in corrections if lacking.isdisjoint(one.labels))
    return usable, sorted(lacking, key=str)


def _codes_by_label(
    corrections: Sequence[Correction], classes: Sequence[MapClass]
) -> dict[object, int]:
    keys = {label: label_key(label) for one in corrections for label in one.labels}
    index = class_positions(keys.values(), classes)
    return {label: classes[index[key]].code for label, key in keys.items() if key in index}


def corrected_places(metadata: Mapping[str, str]) -> np.ndarray:
    """(n, 4): west, east, south and north of the corrections that a map records."""
    try:
        return np.array(metadata.get(_CORRECTED_AT, "").split(), float).reshape(-1, 4)
    except ValueError:
        return np.zeros((0, 4))


class Corrector:
    """Paints corrections on windows of a map, each over those before it. For one thread at a time.

    classes: the entries of the map's legend, with that for unclassified pixels
    changed: how many pixels it has given another code so far
    """

    def __init__(
        self,
        corrections: Sequence[Correction],
        classes: Sequence[MapClass],
        grid: Grid,
        progress: Progress,
    ) -> None:
        self._corrections, self._codes = corrections, codes_of(corrections, classes)
        self._shapes = Shapes([one.shape for one in corrections], grid, progress)
        self._applied = np.zeros(len(corrections), bool)
        self._grid, self.changed = grid, 0

    @property
    def size(self) -> float:
        """About how many pixels the polygons cover."""
        shapes = (ogr.CreateGeometryFromWkb(one.shape) for one in self._corrections if one.shape)
        pixel_area = self._grid.outline(Window(0, 0, 1, 1)).Area()
        return float(sum(max(shape.Area() / pixel_area, 1) for shape in shapes))

    def covers(self, window: Window) -> bool:
        return any(covered.any() for _, _, covered in self._shapes.covered(window))

    def paint(self, window: Window, codes: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Changes `codes` (rows, columns) where `valid`. Returns where a correction applied."""
        before, corrected = codes.copy(), np.zeros(codes.shape, bool)
        for index, box, covered in self._shapes.covered(window):
            inside = box.within(window)
            code, only = self._codes[index]
            applies = covered & valid[inside]
            if only is not None:
                applies &= codes[inside] == only
            codes[inside][applies] = code
            corrected[inside] |= applies
            self._applied[index] |= applies.any()
        self.changed += int(np.count_nonzero(codes[corrected] != before[corrected]))
        return corrected

    def recorded(self, metadata: Mapping[str, str], with_data: int) -> dict[str, str]:
        """A map's `metadata` with this step, once all of its pixels `with_data` are painted."""
        boxes = sorted(self._shapes.boxes, key=lambda box: box.pixels)[:_RECORDED_BOXES]
        outlines = (self._grid.outline(box).GetEnvelope() for box in boxes)
        places = [*corrected_places(metadata).tolist(), *outlines]
        metadata = {**metadata, _CORRECTED_AT: " ".join(f"{x:.10g}" for x in np.ravel(places))}
        applied, share = int(self._applied.sum()), self.changed / max(with_data, 1)
        return with_step(metadata, "corrected", polygons=applied, pixels=self.changed, share=share)

    def tell(self, with_data: int, progress: Progress) -> None:
        share = self.changed / max(with_data, 1)
        progress.info(f"The corrections changed {self.changed:,} pixels: {share:.2%} of the map.")
        if idle := [one.id for one in compress(self._corrections, ~self._applied)]:
            progress.warn(
                "These corrections had no effect, since they lie off the map, on nodata, or on "
                f"none of the class in their field {ONLY}: id {listing(idle)}."
            )
