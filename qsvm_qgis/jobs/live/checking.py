"""Check the map: the random points to label next, and the accuracy's trend at those labelled."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qsvm_qgis.core.accuracy.mapaccuracy import MapAccuracy, clear_change
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.checkpoints import CheckPoints, PointReader
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Window

BATCH = 20  # points: few enough that the first comes at once
_MOST_TRIES = 20_000  # random pixels that are tried for one batch
_HISTORY = 30  # as many maps as the chart has room for


class Point(NamedTuple):
    """`x` and `y` are the centre of its pixel, in the scene's CRS."""

    number: int
    x: float
    y: float


@dataclass
class Batch:
    points: list[Point] = field(default_factory=list)  # those to label, in order
    # Those that the layer has yet to get, each with the values of its DESIGN_FIELDS.
    drawn: list[tuple[Point, tuple[float, ...]]] = field(default_factory=list)


def next_batch(
    points: CheckPoints, reader: PointReader, after: int | None, progress: Progress
) -> Batch:
    """The unlabelled points on data whose numbers come `after` one, or after the last labelled.

    A simple random sample of the whole scene grows as it is used up. Any other sample, once its
    last point is labelled, offers the skipped ones again.
    """
    numbers, filled, batch = points.draw.numbers, points.are_filled, Batch()
    if after is None:
        batch = next_batch(points, reader, int(numbers[filled].max(initial=0)), progress)
        return batch if batch.points else next_batch(points, reader, 0, progress)
    waiting = np.flatnonzero((numbers > after) & ~filled)
    for row in waiting[np.argsort(numbers[waiting])]:
        progress.check()
        pixel = reader.pixel_at(*points.places[row])
        if pixel and reader.has_data(pixel):
            batch.points.append(_point(int(numbers[row]), pixel, reader))
        if len(batch.points) == BATCH:
            break
    if batch.points:
        return batch
    taken = {reader.pixel_at(x, y) for x, y in points.places}
    areas = points.draw.design.stratum_areas
    # Only a simple random sample of exactly this scene may be added to.
    if None in taken or not all(math.isclose(area, reader.area) for area in areas):
        return batch
    area = float(areas[0]) if len(areas) else reader.area
    return _draw(reader, taken, int(numbers.max(initial=0)), area, progress)


def _draw(
    reader: PointReader, taken: set[Window | None], last: int, area: float, progress: Progress
) -> Batch:
    """Points without data are kept too. They show what the sample covers, to any later map."""
    grid, batch = reader.grid, Batch()
    pixel_areas, rng = PixelAreas(grid), np.random.default_rng(last)
    tries = min(grid.window.pixels, _MOST_TRIES)
    for position in rng.choice(grid.window.pixels, tries, replace=False).tolist():
        progress.check()
        row, column = divmod(position, grid.width)
        pixel = Window(column, row, 1, 1)
        if pixel in taken:
            continue
        point = _point(last + 1 + len(batch.drawn), pixel, reader)
        [pixel_area] = pixel_areas.at(np.array([column]), np.array([row])).tolist()
        batch.drawn.append((point, (point.number, 0, area, pixel_area)))
        if reader.has_data(pixel):
            batch.points.append(point)
        if len(batch.points) == BATCH:
            break
    is_used_up = tries < _MOST_TRIES and bool(taken)
    if not batch.points and not is_used_up:
        raise InputError("Hardly any of the raster has data. Clip it to the part that has.")
    return batch


def _point(number: int, pixel: Window, reader: PointReader) -> Point:
    x, y = reader.grid.to_map(pixel.x + 0.5, pixel.y + 0.5)
    return Point(number, float(x), float(y))


@dataclass
class Trend:
    """Successive maps at the same labelled points. It starts again when those change.

    points: a digest of the points and their labels
    maps: for each map, a 1 at each point where it was right and a 0 elsewhere. The first stays
    """

    points: str = ""
    maps: list[str] = field(default_factory=list)

    def add(self, accuracy: MapAccuracy, is_new_map: bool) -> None:
        labels = [label_key(accuracy.classes[index].name) for index in accuracy.reference]
        described = repr((np.flatnonzero(accuracy.survey.used).tolist(), labels))
        points = hashlib.sha256(described.encode()).hexdigest()
        if points != self.points:
            self.points, self.maps = points, []
        right = "".join(map(str, accuracy.right.astype(int)))
        if is_new_map or self.maps[-1:] != [right]:
            self.maps.append(right)
        if len(self.maps) > _HISTORY:
            del self.maps[1]

    def values(self, accuracy: MapAccuracy) -> list[float]:
        """`accuracy` is the latest that was added, here and in `changes`."""
        return [float(accuracy.shares @ right) for right in self._right()]

    def changes(self, accuracy: MapAccuracy) -> tuple[float, float]:
        """The clear gain over the map before, and over the first; 0 where there is none."""
        maps = self._right()
        before, first, latest = maps[max(len(maps) - 2, 0)], maps[0], maps[-1]
        shares = accuracy.shares
        return clear_change(before, latest, shares), clear_change(first, latest, shares)

    def _right(self) -> list[np.ndarray]:
        return [np.array([digit == "1" for digit in right]) for right in self.maps]
