"""Points from a table's longitude and latitude, and moving geometries to another CRS."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from osgeo import gdal, ogr, osr

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.numbers import numbers
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.crs import transformation, turns
from qsvm_qgis.geo.tables.table import Feature, Rows, Table, point

_HALF_TURN = 180.01  # degrees, with room for rounding at the edges of a global shape


@dataclass(frozen=True, eq=False)
class PointTable(Table):
    """A table's rows, as points at their longitude and latitude."""

    table: Table

    @classmethod
    def where_possible(cls, table: Table) -> Table:
        """Points, if the table has positions and no geometry, or else the table itself."""
        if table.has_geometry or not position_columns(table):
            return table
        return cls(table.name, table.fields, table.count, osr.SRS_WKT_WGS84_LAT_LONG, True, table)

    def features(self, indices: Sequence[int], crs: str | None = None) -> Iterator[Feature]:
        if crs is None:
            yield from self.table.features(indices)
            return
        position, move = position_columns(self.table), mover(self.crs, crs)
        points = degrees(self.table.rows(position, Progress()), position).tolist()
        for (number, values, _), (x, y) in zip(self.table.features(indices), points, strict=True):
            geometry = None if np.isnan(x + y) else ogr.CreateGeometryFromWkb(point(x, y))
            yield number, values, move(geometry)

    def plain(self, value: Any) -> Any:
        return self.table.plain(value)


def position_columns(table: Table) -> list[str]:
    """The columns of longitude and latitude, if the table has both."""
    east, north = table.find("lon", "long", "longitude", "lng"), table.find("lat", "latitude")
    return [east, north] if east and north else []


def degrees(rows: Rows, position: Sequence[str]) -> np.ndarray:
    """(rows, 2) from the `position_columns`, with NaN for an empty cell."""
    # Degrees have no thousands, so a comma marks decimals.
    columns = {
        name: [c.replace(",", ".") if isinstance(c, str) else c for c in rows.columns[name]]
        for name in position
    }
    try:
        positions = np.column_stack([numbers(name, cells) for name, cells in columns.items()])
    except InputError as error:
        raise InputError(f"{error} Give positions in decimal degrees, or set GROUP.") from None
    wrong = np.flatnonzero((np.abs(positions) > (360, 90)).any(axis=1))
    if len(wrong):
        (east, north), row = positions[wrong[0]], rows.ids[wrong[0]]
        raise InputError(
            f"The row with id {row} has {position[0]} {east:g} and {position[1]} {north:g}, which "
            "is no position in degrees."
        )
    return positions


def mover(source: str, target: str | None) -> Callable[[ogr.Geometry | None], bytes | None]:
    """A function that gives a geometry as WKB in `target`, or None if it is empty or unmappable."""
    change = transformation(source, target) if source and target and source != target else None

    def move(geometry: ogr.Geometry | None) -> bytes | None:
        if target is None or geometry is None or geometry.IsEmpty():
            return None
        straight = geometry.GetLinearGeometry()
        if change:
            with ogr.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
                if straight.Transform(change) != ogr.OGRERR_NONE:
                    return None
                if len(turns(target)) > 1:
                    west, east, south, north = geometry.GetEnvelope()
                    middle = change.TransformPoint((west + east) / 2, (south + north) / 2)
                    keep_together(straight, middle[0])
        return bytes(straight.ExportToIsoWkb())

    return move


def keep_together(geometry: ogr.Geometry, middle: float) -> None:
    """Shifts longitudes to within 180° of `middle`, so that a shape across ±180° is not torn."""
    west, east, _, _ = geometry.GetEnvelope()
    if not np.isfinite(middle) or middle - _HALF_TURN <= west <= east <= middle + _HALF_TURN:
        return
    for part in geometry:
        keep_together(part, middle)
    if geometry.GetGeometryCount():
        return
    for index in range(geometry.GetPointCount()):
        x, y = geometry.GetPoint_2D(index)
        if abs(x - middle) > _HALF_TURN:
            geometry.SetPoint_2D(index, x + np.sign(middle - x) * 360, y)
