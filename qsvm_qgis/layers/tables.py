"""A vector layer as a `Table`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import ogr
from qgis.core import (  # type: ignore[attr-defined]
    NULL,
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProcessingFeatureSource,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime

from qsvm_qgis.core.inputs.spreadsheets import unquoted
from qsvm_qgis.geo.tables.derived import keep_together
from qsvm_qgis.geo.tables.table import Feature, Located, Table


@dataclass(frozen=True, eq=False)
class LayerTable(Table):
    """`source` is a Processing source, or a layer's `QgsVectorLayerFeatureSource`."""

    source: Any
    source_crs: QgsCoordinateReferenceSystem
    transforms: QgsCoordinateTransformContext

    @classmethod
    def of(
        cls, layer: Any, transforms: QgsCoordinateTransformContext, source: Any = None
    ) -> "LayerTable":
        """Call it on the main thread. A vector layer needs a `source`, to be read on another."""
        return cls(
            layer.sourceName(),
            layer.fields().names(),
            layer.featureCount(),
            wkt(layer.sourceCrs()),
            has_geometry=layer.wkbType() != Qgis.WkbType.NoGeometry,
            source=layer if source is None else source,
            source_crs=layer.sourceCrs(),
            transforms=transforms,
        )

    def originals(self, request: QgsFeatureRequest | None = None) -> Iterator[QgsFeature]:
        """Includes features with invalid geometry: a bow-tie polygon still covers pixels."""
        request = request or QgsFeatureRequest()
        if isinstance(self.source, QgsProcessingFeatureSource):
            unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
            yield from self.source.getFeatures(request, unchecked)
        else:
            yield from self.source.getFeatures(request)

    def features(self, indices: Sequence[int], crs: str | None = None) -> Iterator[Feature]:
        request = QgsFeatureRequest().setSubsetOfAttributes(list(indices))
        if crs is None:
            request.setFlags(request.flags() | Qgis.FeatureRequestFlag.NoGeometry)
        target = QgsCoordinateReferenceSystem.fromWkt(crs or "")
        transform = QgsCoordinateTransform(self.source_crs, target, self.transforms)
        for feature in self.originals(request):
            number = feature.id()
            if number < 0 and feature.hasGeometry():  # QGIS does not show such an id
                centre = feature.geometry().boundingBox().center()
                number = Located(number, "unsaved", centre.x(), centre.y())
            shape = None if crs is None else shape_of(feature.geometry(), transform)
            yield number, feature.attributes(), shape

    def plain(self, value: Any) -> Any:
        if self.dated_from_1904 and isinstance(value, QDate | QDateTime):
            value = value.toString("yyyy/MM/dd")
        return super().plain(value) if isinstance(value, str) else plain(value)


def snapshot(layer: QgsVectorLayer) -> LayerTable:
    """The features as they are now, unsaved edits included, for another thread to read."""
    return LayerTable.of(layer, layer.transformContext(), QgsVectorLayerFeatureSource(layer))


def file_of(layer: QgsMapLayer) -> tuple[str, str]:
    """The path by which GDAL opens a layer, and the name of the layer in it. Each may be empty."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = "".join(parts.get(key) or "" for key in ("vsiPrefix", "path", "vsiSuffix"))
    return path, parts.get("layerName") or ""


def path_of(layer: QgsMapLayer) -> Path:
    return Path(file_of(layer)[0])


def wkt(crs: QgsCoordinateReferenceSystem) -> str:
    return str(crs.toWkt(Qgis.CrsWktVariant.Preferred)) if crs.isValid() else ""


def shape_of(geometry: QgsGeometry, transform: QgsCoordinateTransform) -> bytes | None:
    """WKB in the target CRS, in one piece across 180°. None if empty or outside that CRS."""
    if geometry.isEmpty():
        return None
    geometry.convertToStraightSegment()
    middle = geometry.boundingBox().center()
    try:
        geometry.transform(transform)
        if transform.destinationCrs().isGeographic() and geometry.boundingBox().width() > 180:
            torn = ogr.CreateGeometryFromWkb(bytes(geometry.asWkb()))
            keep_together(torn, transform.transform(middle).x())
            return bytes(torn.ExportToIsoWkb())
    except QgsCsException:
        return None
    return bytes(geometry.asWkb())


def plain(value: Any) -> Any:
    """An attribute as a Python value: NULL as None, dates and times as ISO text."""
    if isinstance(value, str):
        return unquoted(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, QDate | QDateTime | QTime):
        return value.toString(Qt.DateFormat.ISODate) or None
    return None if value is None or value == NULL else str(value)
