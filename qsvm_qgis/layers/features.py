"""Plain results as QGIS's features, ready for any destination."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QDateTime, QMetaType, QTimeZone

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tables.table import NewTable, Table
from qsvm_qgis.layers.tables import LayerTable

_TYPES: dict[type, QMetaType.Type] = {
    int: QMetaType.Type.LongLong,
    float: QMetaType.Type.Double,
    str: QMetaType.Type.QString,
    datetime: QMetaType.Type.QDateTime,
}
_KINDS = {"i": int, "f": float}  # by NumPy's code for the kind of an array


class NewLayer(NamedTuple):
    fields: QgsFields
    features: Iterable[QgsFeature]
    geometry: Qgis.WkbType
    crs: QgsCoordinateReferenceSystem


def features_of(table: NewTable) -> NewLayer:
    fields = _fields(table.fields, table.units)
    has_times = datetime in table.fields.values()

    def features() -> Iterator[QgsFeature]:
        for shape, values in table.rows:
            feature = QgsFeature(fields)
            cells = [None if value != value else value for value in values]  # NaN
            feature.setAttributes([*map(_with_time, cells)] if has_times else cells)
            if shape:
                geometry = QgsGeometry()
                geometry.fromWkb(shape)
                feature.setGeometry(geometry)
            yield feature

    crs = QgsCoordinateReferenceSystem(f"WKT:{table.crs}" if table.crs else "")
    return NewLayer(fields, features(), QgsWkbTypes.parseType(table.geometry), crs)


def outlines(
    table: Table, kinds: Mapping[str, type], values: Mapping[int, Sequence[Any]]
) -> NewLayer:
    """The geometries of some of a table's features, by id and in that order, with attributes."""
    features = table.features([], table.crs)
    shapes = {number: shape for number, _, shape in features if number in values}
    rows = ((shapes[number], attributes) for number, attributes in values.items())
    layer = features_of(NewTable(kinds, rows, "Polygon", table.crs))
    if isinstance(table, LayerTable):
        return layer._replace(geometry=QgsWkbTypes.linearType(table.source.wkbType()))
    return layer


def with_columns(
    table: LayerTable, ids: Sequence[int], added: Mapping[str, np.ndarray], progress: Progress
) -> NewLayer:
    """Every feature, with values in the `added` columns for those among `ids`."""
    kinds = {name: _KINDS.get(cells.dtype.kind, str) for name, cells in added.items()}
    fields = _with_new_fields(table.source.fields(), _fields(kinds, {}))
    columns = [cells.tolist() for cells in added.values()]
    rows = dict(zip(ids, zip(*columns, strict=True), strict=True))
    nothing = [None] * len(added)
    # Text and dates may have been misread, so they are checked.
    checked = [at for at, field in enumerate(table.source.fields()) if not field.isNumeric()]
    table.refuse_undecoded(table.fields)

    def features() -> Iterator[QgsFeature]:
        for feature in progress.each(table.originals(), table.count):
            first = feature.attributeCount()
            table.refuse_undecoded(map(table.plain, map(feature.attribute, checked)))
            # The other attributes stay in C++, which is many times faster than copying them.
            feature.padAttributes(len(added))
            feature.setFields(fields, False)
            for index, value in enumerate(rows.get(feature.id(), nothing), first):
                feature.setAttribute(index, value)
            yield feature

    return NewLayer(fields, features(), table.source.wkbType(), table.source_crs)


def _fields(kinds: Mapping[str, type], units: Mapping[str, str]) -> QgsFields:
    fields = QgsFields()
    for name, kind in kinds.items():
        fields.append(QgsField(name, _TYPES[kind], comment=units.get(name, "")))
    return fields


def _with_time(value: Any) -> Any:
    if isinstance(value, datetime):
        return QDateTime.fromMSecsSinceEpoch(round(value.timestamp() * 1000), QTimeZone.utc())
    return value


def _with_new_fields(existing: QgsFields, new: QgsFields) -> QgsFields:
    """The new fields keep their names; an existing `predicted` becomes `old_predicted`."""
    taken = {name.casefold() for name in existing.names()}
    fields = QgsFields()
    for field in existing.toList():
        name = field.name()
        if name.casefold() in new.names():
            # In front, where a shapefile does not cut it off.
            older = (f"old{number if number > 1 else ''}_{name}" for number in count(1))
            field.setName(next(free for free in older if free.casefold() not in taken))
            taken.add(field.name().casefold())
        fields.append(field)
    fields.extend(new)
    return fields
