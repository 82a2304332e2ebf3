"""LABELS: a raster of labels as a `Table`, so that it serves wherever features do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from osgeo import ogr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import LabelKey, MapClass, label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.raster.sample import sample_bands
from qsvm_qgis.geo.sampling.tracing import trace
from qsvm_qgis.geo.tables.derived import mover
from qsvm_qgis.geo.tables.table import Feature, Located, Table, point

FIELD = "label"
# A raster is taken whole up to this many labelled pixels, or changes of label along its rows: about
# five seconds of work. Of a larger one, squares are taken from all over it.
MOST_PIXELS, _MOST_EDGES = 16_000_000, 400_000
_SQUARE, _BLOCK = 256, 2048  # pixels a side
_MOST_POINTS = 20_000  # of measured values: four times what a regressor keeps
_PIECES_A_SIDE, _LEAST_PIECE = 8, 32  # a piece is then smaller than a group of validation
_GOLDEN = 0.618034  # its multiples visit a list evenly


@dataclass(frozen=True, eq=False)
class LabelTable(Table):
    """Of classes, a polygon for each connected region. Of measured values, a point for a pixel."""

    source: RasterSource
    shown: Sequence[MapClass]
    named: Sequence[MapClass]  # the classes that have a name other than their code
    are_classes: bool | None
    progress: Progress

    @classmethod
    def of(
        cls,
        name: str,
        source: RasterSource,
        progress: Progress,
        shown: Sequence[MapClass] = (),
        are_classes: bool | None = None,
    ) -> "LabelTable":
        """`shown` is the legend that its layer shows. Whole numbers are classes by default."""
        with gdal_errors():
            labels = ClassMap(source, shown, is_sparse=True)
            named = [one for one in labels.codes.legend().classes if one.name != str(one.code)]
        crs = labels.grid.crs
        return cls(name, [FIELD], 0, crs, True, source, shown, named, are_classes, progress.quiet())

    @property
    def style(self) -> dict[LabelKey, tuple[str, str]]:
        return {entry.code: (entry.name, entry.colour) for entry in self.named}

    def as_on_map(self, codes: Sequence[int], mapped: Sequence[MapClass]) -> list[object]:
        """Names if the two legends share any, since each may number its classes differently."""
        names = {entry.code: entry.name for entry in self.named}
        shared = set(map(label_key, names.values())) & {label_key(entry.name) for entry in mapped}
        return [names.get(code, code) if shared else code for code in codes]

    def features(self, indices: Sequence[int], crs: str | None = None) -> Iterator[Feature]:
        move = mover(self.crs, crs)
        for number, (label, shape) in enumerate(self._content, 1):
            geometry = ogr.CreateGeometryFromWkb(shape)
            west, east, south, north = geometry.GetEnvelope()
            named = Located(number, "a region", (west + east) / 2, (south + north) / 2)
            yield named, [label], move(geometry)

    @cached_property
    def _content(self) -> Sequence[tuple[float, bytes]]:
        labels, are_classes = ClassMap(self.source, self.shown, is_sparse=True), self.are_classes
        if are_classes is None:
            are_classes = not np.any(sample_bands(labels.raster, [1], self.progress) % 1)
        return self._regions(labels) if are_classes else self._points(labels)

    def _points(self, labels: ClassMap) -> list[tuple[float, bytes]]:
        strips = labels.strips(self.progress)
        count = sum(labels.raster.read(strip, [1])[1].sum() for strip in strips)
        if not count:
            raise InputError(f"{self.name} has no labelled pixel.")
        rng, points = np.random.default_rng(0), list[tuple[float, bytes]]()
        for strip in labels.strips(self.progress):
            (values,), valid = labels.raster.read(strip, [1])
            kept = np.flatnonzero(valid)[rng.random(valid.sum()) * count < _MOST_POINTS]
            rows, columns = np.divmod(kept, strip.width)
            centres = map(point, *labels.grid.to_map(columns + 0.5, rows + strip.y + 0.5))
            points += zip(values[kept].tolist(), centres, strict=True)
        return points

    def _regions(self, labels: ClassMap) -> list[tuple[int, bytes]]:
        regions: list[tuple[int, bytes]] = []
        for window in self._windows(labels):
            codes, valid = labels.read(window)
            labelled = labels.classified(codes, valid)
            for piece in _pieces(window, labelled, labels.grid.window):
                own, grid = piece.within(window), labels.grid.crop(piece)
                regions += trace(codes[own], labelled[own], grid, self.progress, 8)
        if not regions:
            raise InputError(
                f"{self.name} has no labelled pixel: it holds only nodata and 0, which means "
                "unlabelled."
            )
        labels.codes.tell(self.progress)
        return regions

    def _windows(self, labels: ClassMap) -> list[Window]:
        """Those that hold labels. Of too many: the first to show each class, then an even share."""
        blocks = list(labels.grid.window.tiles(_BLOCK, _BLOCK))
        squares, sizes, has_new_class, seen = [], [], [], set[int]()
        for block in blocks:
            self.progress.check()
            codes, valid = labels.read(block)
            labelled = labels.classified(codes, valid)
            for square in block.tiles(_SQUARE, _SQUARE):
                own, marked = codes[square.within(block)], labelled[square.within(block)]
                if marked.any():
                    present = set(labels.distinct(own[marked])[0])
                    edges = marked[:, 1:] & (own[:, 1:] != own[:, :-1])
                    squares.append(square)
                    sizes.append((marked.sum(), edges.sum()))
                    has_new_class.append(not present <= seen)
                    seen |= present
                    labels.check_count(len(seen))
        needed = np.array(has_new_class, bool)
        order = np.lexsort((np.arange(len(squares)) * _GOLDEN % 1, ~needed))
        fits = np.cumsum(np.reshape(sizes, (-1, 2))[order], axis=0) <= (MOST_PIXELS, _MOST_EDGES)
        if fits.all():
            return [block for block in blocks if any(map(block.overlap, squares))]
        taken = sorted(order[fits.all(axis=1) | needed[order]])
        self.progress.info(
            f"{self.name} has many labels, so {len(taken):,} of its {len(squares):,} squares of "
            f"{_SQUARE} pixels are used, from all over it and with every class."
        )
        return [squares[index] for index in taken]


def _pieces(window: Window, labelled: np.ndarray, whole: Window) -> Iterable[Window]:
    """Where most pixels are labelled, the window is cut into squares.

    Regions share a class's samples equally, and are held out whole. In a complete map, one region
    may be all the roads, and would count no more than a sliver.
    """
    if labelled.mean() <= 0.5:
        return [window]
    side = max(max(whole.width, whole.height) // _PIECES_A_SIDE, _LEAST_PIECE)
    return window.tiles(side, side)
