"""A layer of suggested sites: its form, and adding what was labelled to the training layer."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsCentroidFillSymbolLayer,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from qsvm_qgis.core.defaults import SUGGESTED_FIELD
from qsvm_qgis.core.errors import InputError, QsvmError
from qsvm_qgis.core.inputs.classes import ALERT_COLOUR, MapClass, label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.jobs.suggest import RANK
from qsvm_qgis.layers.obvious import holds_points
from qsvm_qgis.layers.reloading import reload_layers
from qsvm_qgis.layers.styles import offer_classes
from qsvm_qgis.layers.tables import file_of, path_of, plain
from qsvm_qgis.layers.traininglayer import TrainingLayer
from qsvm_qgis.layers.vectorfiles import DATABASES

_OWN_FIELDS = ("fid", RANK, SUGGESTED_FIELD)

_Sample = tuple[QgsGeometry, dict[str, object]]  # its shape, and its values by field


def offer_suggestions(
    layer: QgsVectorLayer, field: str, choices: Sequence[tuple[str, MapClass]]
) -> None:
    """The class drop-down and colours. A ring marks each site, which is too small to see."""
    offer_classes(layer, field, choices)
    ring = QgsCentroidFillSymbolLayer()
    look = {"color": "0,0,0,0", "outline_color": ALERT_COLOUR}
    ring.setSubSymbol(QgsMarkerSymbol.createSimple({**look, "outline_width": "0.6", "size": "7"}))
    unlabelled: Any = QgsFillSymbol.createSimple(look)
    unlabelled.appendSymbolLayer(ring)
    renderer: Any = layer.renderer()
    renderer.updateCategorySymbol(len(choices), unlabelled)
    layer.setDisplayExpression(f'"{RANK}"')
    fields, form = layer.fields(), layer.editFormConfig()
    for name in (RANK, SUGGESTED_FIELD):
        form.setReadOnly(fields.lookupField(name), True)
    layer.setEditFormConfig(form)


def add_suggestions(
    sites: QgsVectorLayer,
    samples: QgsVectorLayer,
    transforms: QgsCoordinateTransformContext,
    progress: Progress,
) -> int:
    """Adds the labelled sites that `samples` lacks, and returns their number. Main thread only."""
    field = _class_field(sites, samples)
    transform = QgsCoordinateTransform(sites.crs(), samples.crs(), transforms)
    labelled = [site for site in sites.getFeatures() if label_key(plain(site[field])) is not None]
    if not labelled:
        raise InputError(f"No feature of {sites.name()} has a class in {field!r} yet.")
    drawn = [site for site in labelled if site.hasGeometry()]
    new: list[_Sample] = []
    for site in drawn:
        shape = site.geometry().centroid() if holds_points(samples) else site.geometry()
        shape.transform(transform)
        shape = shape.coerceToType(samples.wkbType())[0]
        if not _holds(samples, shape):
            suggested = str(plain(site[SUGGESTED_FIELD]))
            new.append((shape, {field: site[field], SUGGESTED_FIELD: suggested}))
    if new and samples.isEditable():
        _add(samples, field, new)
    elif new and _is_plain_file(samples):
        _save_through_copy(samples, field, new)
    elif new:
        _save(samples, field, new)
    there = f" {len(drawn) - len(new):,} were there already." if len(new) < len(drawn) else ""
    progress.info(f"Added {len(new):,} samples to {samples.name()}.{there}")
    return len(new)


def _class_field(sites: QgsVectorLayer, samples: QgsVectorLayer) -> str:
    names = sites.fields().names()
    others = [name for name in names if name.casefold() not in _OWN_FIELDS]
    if RANK not in names or SUGGESTED_FIELD not in names or not others:
        raise InputError(f"{sites.name()} is not an output of Suggest samples.")
    if sites.source() == samples.source():
        raise InputError("SAMPLES must be the training layer, not the suggestions themselves.")
    if not samples.isSpatial():
        raise InputError(f"{samples.name()} is a table, so it cannot hold polygons or points.")
    if samples.fields().lookupField(others[0]) < 0:
        raise InputError(f"{samples.name()} has no field {others[0]!r} to take the classes.")
    return str(others[0])


def _holds(samples: QgsVectorLayer, shape: QgsGeometry) -> bool:
    near = QgsFeatureRequest().setFilterRect(shape.boundingBox()).setNoAttributes()
    return any(feature.geometry().isGeosEqual(shape) for feature in samples.getFeatures(near))


def _is_plain_file(layer: QgsVectorLayer) -> bool:
    is_file = layer.providerType() == "ogr" and path_of(layer).exists()
    return is_file and layer.supportsEditing() and layer.storageType() not in DATABASES


def _save_through_copy(samples: QgsVectorLayer, field: str, new: Sequence[_Sample]) -> None:
    """GDAL rewrites a plain file where it is, and on a full disk ruins it without an error."""
    path = file_of(samples)[0]
    with _replaced_whole(Path(path)) as copied:
        source = samples.source().replace(path, str(copied), 1)
        expected = _count_samples(source, field) + len(new)
        copy: Any = samples.clone()  # with its fields' default values
        copy.setDataSource(source, samples.name(), "ogr")
        copy.setProviderEncoding(samples.dataProvider().encoding())
        try:
            _save(copy, field, new)
        finally:
            sip.delete(copy)  # some formats are written only on closing
        if _count_samples(source, field) < expected:
            raise QsvmError(
                f"{samples.name()} could not be saved with the new samples, and is as it was. If "
                "the disk is not full, export it to a GeoPackage, and choose that."
            )
    samples.reload()
    if project := samples.project():  # which may show the file more than once
        reload_layers(project, [Path(path)])


@contextmanager
def _replaced_whole(path: Path) -> Iterator[Path]:
    """A copy of a vector file and its companions, which replaces them if the block succeeds."""
    with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
        files = [file for file in map(Path, dataset.GetFileList()) if file.is_file()]
    with TemporaryDirectory(prefix=".qsvm-", dir=path.parent, ignore_cleanup_errors=True) as folder:
        copies = {file: Path(folder, file.relative_to(path.parent)) for file in files}
        for file, copy in copies.items():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(file, copy)
        yield Path(folder, path.name)
        for file, copy in copies.items():
            if not copy.exists():  # an index that is out of date
                file.unlink()
        for copy in [file for file in Path(folder).rglob("*") if file.is_file()]:
            # Where a file cannot be replaced, as an open one on Windows, this writes over it.
            shutil.move(copy, (path.parent / copy.relative_to(folder)).resolve())


def _add(layer: QgsVectorLayer, field: str, new: Sequence[_Sample]) -> None:
    training = TrainingLayer(layer, field)
    with training.editing(f"Add to {layer.name()}"):
        for shape, values in new:
            training.add(shape, values)


def _save(layer: QgsVectorLayer, field: str, new: Sequence[_Sample]) -> None:
    _add(layer, field, new)
    if not layer.commitChanges():
        reasons = " ".join(layer.commitErrors())
        layer.rollBack()
        raise QsvmError(f"{layer.name()} did not take the new samples. {reasons}".strip())


def _count_samples(source: str, field: str) -> int:
    """The features of a file that have both a class and a geometry."""
    layer = QgsVectorLayer(source)
    layer.setSubsetString("")
    if layer.fields().lookupField(field) < 0:
        return 0
    return sum(one.hasGeometry() and plain(one[field]) is not None for one in layer.getFeatures())
