"""A classifier's map at check points, without mapping the rest of the scene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from osgeo import ogr

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy
from qsvm_qgis.core.accuracy.metrics import wilson_limits
from qsvm_qgis.core.accuracy.pointdesign import (
    AREA_TOLERANCE,
    DESIGN_FIELDS,
    REFERENCE,
    Draw,
    Withheld,
    are_drawn_over,
    check_spread,
)
from qsvm_qgis.core.accuracy.referencelabels import match_labels, reference_labels
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import thread_map
from qsvm_qgis.core.training.groups import equal_rows
from qsvm_qgis.geo.classmaps.corrections import Corrector
from qsvm_qgis.geo.mapping.maplayers import MAIN, ClassLayers
from qsvm_qgis.geo.mapping.tiles import Painter
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.scene import Chip, SceneBands, SceneReader
from qsvm_qgis.geo.sampling.points import is_point
from qsvm_qgis.geo.sampling.surroundings import Cluster
from qsvm_qgis.geo.tables.derived import PointTable
from qsvm_qgis.geo.tables.table import Georeferenced, Table

_CELL = 64  # pixels a side: the points in one are mapped together, and share their halo
_LATTICE = 20  # pixels a side: they give the share of a scene that has data to about 5%


@dataclass(frozen=True)
class CheckPoints:
    """
    cells: each point's label as the layer has it
    places: (points, 2), x and y in the scene's CRS; NaN for a point without a geometry
    is_recorded: whether the layer says how it was drawn. If not, it is a simple random sample
    """

    cells: Sequence[object]
    places: np.ndarray
    draw: Draw
    is_recorded: bool

    @classmethod
    def read(cls, table: Table, scene: Georeferenced, progress: Progress) -> "CheckPoints":
        table = PointTable.where_possible(table)
        if not table.has_geometry:
            raise InputError(f"{table.name} has no geometry, but check points need their places.")
        is_recorded = all(map(table.find, DESIGN_FIELDS))
        fields = [REFERENCE, *DESIGN_FIELDS] if is_recorded else [REFERENCE]
        rows = table.rows(fields, progress, scene)
        places = np.array([_place(table.name, shape) for shape in rows.shapes]).reshape(-1, 2)
        draw = Draw.recorded(rows.columns) if is_recorded else Draw.simple(len(places))
        return cls(rows.columns[REFERENCE], places, draw, is_recorded)

    @property
    def are_filled(self) -> np.ndarray:
        """(points,): those whose label is not empty."""
        return np.array([label_key(cell) is not None for cell in self.cells], bool)


class PointReader:
    """Reads a scene at scattered places. Threads may share it."""

    def __init__(self, scene: SceneBands, region: Window | None = None) -> None:
        """`region` is the part of the scene that is mapped, if not all."""
        self._reader = SceneReader(scene)
        self.grid = self._reader.raster.grid
        self.region = region or self.grid.window
        self._has_data: dict[Window, bool] = {}

    def read(self, window: Window, halo: int) -> Chip:
        with gdal_errors():
            return self._reader.read(window, halo)

    def pixel_at(self, x: float, y: float) -> Window | None:
        """None outside the region."""
        pixel = self.grid.showing((x, y, x, y))
        return self.region.overlap(pixel._replace(width=1, height=1)) if pixel else None

    def has_data(self, pixel: Window | None) -> bool:
        if pixel is None:
            return False
        if pixel not in self._has_data:
            with gdal_errors():
                self._has_data[pixel] = bool(self._reader.read(pixel).valid.all())
        return self._has_data[pixel]

    @cached_property
    def area(self) -> float:
        """Of the region, with data or without, in the unit of `PixelAreas`."""
        columns, rows = np.array([pixel[:2] for pixel in self._lattice()]).T
        return float(PixelAreas(self.grid).at(columns, rows).mean() * self.region.pixels)

    def least_data_share(self, progress: Progress) -> float:
        """A lower limit of the share of the region that has data."""
        share = len(self.lattice_with_data(progress)) / _LATTICE**2
        # As if from fewer pixels: a lattice is no random sample, and this limit must seldom fail.
        return float(wilson_limits(np.array(share), _LATTICE**2 / 3)[0])

    def lattice_with_data(self, progress: Progress) -> np.ndarray:
        """(n, 2): the rows and columns of regular pixels all over the map."""
        pixels = filter(self.has_data, progress.each(self._lattice(), _LATTICE**2))
        return np.array([(pixel.y, pixel.x) for pixel in pixels]).reshape(-1, 2)

    def _lattice(self) -> list[Window]:
        region, shares = self.region, (np.arange(_LATTICE) + 0.5) / _LATTICE
        return [
            Window(
                region.x + int(across * region.width), region.y + int(down * region.height), 1, 1
            )
            for down in shares
            for across in shares
        ]


def accuracy_at(
    points: CheckPoints,
    reader: PointReader,
    layers: ClassLayers,
    trained: np.ndarray | None,
    progress: Progress,
    names: Mapping[int, str] | None = None,
) -> MapAccuracy:
    """Of the map that `layers` would give. Raises `Withheld` if the points cannot measure it.

    trained: (samples, 2), the row and column of the pixels that trained the model on this scene
    names: by code, for classes that have other names now than in the model
    """
    classes = [
        replace(entry, name=(names or {}).get(entry.code, entry.name))
        for entry in layers.model.link.classes
    ]
    legend = replace(layers.legend, classes=tuple(classes))
    labels = reference_labels(REFERENCE, points.cells, (), classes, legend.unclassified)
    labelled = np.array([label is not None for label in labels], bool)
    pixels = np.zeros((len(labels), 2), int)
    inside, on_map = np.zeros((2, len(labels)), bool)
    reached = points.draw.reached(labelled)
    for row in np.flatnonzero(reached):
        progress.check()
        if pixel := reader.pixel_at(*points.places[row]):
            pixels[row], inside[row], on_map[row] = (pixel.y, pixel.x), True, reader.has_data(pixel)

    corrector = Corrector(layers.corrections, legend.entries, reader.grid, progress)
    usable, quiet = labelled & on_map, progress.quiet()
    drawn_over = _on_training(pixels, usable, trained, reader, quiet)
    drawn_over |= _on_corrections(pixels, usable, corrector, reader, quiet)
    survey = points.draw.survey(labelled & ~drawn_over, on_map)
    spans_region = points.draw.design.area >= (1 - AREA_TOLERANCE) * reader.area
    if points.is_recorded and not (spans_region and inside[reached].all()):
        survey.check_covers(reader.area * reader.least_data_share(progress.quiet()))
    if not points.is_recorded:
        check_spread(pixels[survey.used], reader.lattice_with_data(progress.quiet()))
    used = [labels[row] for row in np.flatnonzero(survey.used)]
    reference, all_classes = match_labels(used, legend.entries, progress)
    codes = _codes_at(reader, replace(layers, names=(MAIN,)), pixels[survey.used], progress)
    for (row, column), code in zip(pixels[survey.used].tolist(), codes[:, None, None], strict=True):
        corrector.paint(Window(column, row, 1, 1), code, np.ones((1, 1), bool))
    index_of = {entry.code: index for index, entry in enumerate(legend.entries)}
    mapped = np.array([index_of[code] for code in codes.tolist()])
    return MapAccuracy(
        survey, all_classes, len(legend.entries), np.array(reference), mapped, int(drawn_over.sum())
    )


def _codes_at(
    reader: PointReader, layers: ClassLayers, pixels: np.ndarray, progress: Progress
) -> np.ndarray:
    """A pixel's class depends only on its halo, so these are the whole map's very codes."""
    painter, codes = Painter(layers), np.zeros(len(pixels), np.int64)

    def paint(cluster: Cluster) -> None:
        window = cluster.window
        tile = painter.paint(reader.read(window, painter.halo), window, progress.check)
        codes[cluster.rows] = tile.layers[MAIN][0, cluster.indices_in(window)]

    clusters = [Cluster(0, rows, pixels[rows]) for rows in equal_rows(pixels // _CELL)]
    thread_map(paint, clusters, progress)
    return codes


def _on_training(
    pixels: np.ndarray,
    usable: np.ndarray,
    trained: np.ndarray | None,
    reader: PointReader,
    progress: Progress,
) -> np.ndarray:
    if trained is None:
        return np.zeros(len(pixels), bool)
    steps = (reader.grid.width, 1)
    under = usable & np.isin(pixels @ steps, trained @ steps)
    return _drawn_over(under, usable, len(trained), "trained the map", reader, progress)


def _on_corrections(
    pixels: np.ndarray,
    usable: np.ndarray,
    corrector: Corrector,
    reader: PointReader,
    progress: Progress,
) -> np.ndarray:
    covered = [corrector.covers(Window(column, row, 1, 1)) for row, column in pixels.tolist()]
    under = usable & np.array(covered, bool)
    return _drawn_over(under, usable, corrector.size, "were corrected", reader, progress)


def _drawn_over(
    under: np.ndarray,
    usable: np.ndarray,
    size: float,
    what: str,
    reader: PointReader,
    progress: Progress,
) -> np.ndarray:
    """(points,): those `under` polygons of `size` pixels, if chance would put far fewer there."""

    def share() -> float:
        return size / max(reader.region.pixels * reader.least_data_share(progress), 1)

    if not are_drawn_over(int(under.sum()), int(usable.sum()), share):
        return np.zeros(len(under), bool)
    if under.sum() > usable.sum() / 2:
        raise Withheld(
            f"Most of the check points lie on pixels that {what}, so they cannot measure it. "
            "Draw new ones at random, and do not draw polygons over them."
        )
    return np.asarray(under)


def _place(name: str, shape: bytes | None) -> tuple[float, float]:
    if shape is None:
        return np.nan, np.nan
    if not is_point(shape):
        raise InputError(
            f"{name} holds polygons, lines or sets of points. Only single points that were drawn "
            "at random can measure a map: use Check the map, or Create validation points."
        )
    x, _, y, _ = ogr.CreateGeometryFromWkb(shape).GetEnvelope()
    return x, y
