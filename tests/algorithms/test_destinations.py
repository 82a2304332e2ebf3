"""Vector outputs, through an algorithm that only copies its input."""

import csv
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsVectorLayer,
)

from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.framework.inputs import read_table
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core.errors import Cancelled, QsvmError
from qsvm_qgis.core.inputs.spreadsheets import quoted, unquoted
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.geopackage import add_layers
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.layers.features import with_columns
from qsvm_qgis.layers.tables import plain
from tests.helpers.files import point, read_features, write_features

LABELS = ["=1+1", "+x", "-bare", "@SUM(A1)", "of:=1+1", "-3.5", "forêt 森", "it's"]


class Copy(Algorithm):
    ID = TITLE = TAGS = HELP = "copy"
    GROUP = "prepare"
    PARAMETERS = (declare.features("INPUT", ""),)
    OUTPUTS = (declare.features_output("OUTPUT", ""),)

    def read_layers(self, run):
        self.source = read_table(run, "INPUT")

    def execute(self, run):
        run.write_table("OUTPUT", with_columns(self.source, [], {}, run.progress))
        return {}


@pytest.fixture
def source(tmp_path):
    shapes = [point(index, 0) for index in range(len(LABELS))]
    return write_features(tmp_path / "in.gpkg", shapes, label=LABELS, **{"=head": LABELS})


@pytest.fixture
def copy(qgis_app, source):
    def run_copy(output, origin=source, feedback=None):
        context = QgsProcessingContext()
        output = output if isinstance(output, QgsProcessingOutputLayerDefinition) else str(output)
        values = {"INPUT": str(origin), "OUTPUT": output}
        feedback = feedback or QgsProcessingFeedback()
        results, _ = Copy().create().run(values, context, feedback, {}, False)
        return results["OUTPUT"], context

    return run_copy


def labels_in(uri):
    layer = uri if isinstance(uri, QgsVectorLayer) else QgsVectorLayer(str(uri))
    return [plain(feature["label"]) for feature in layer.getFeatures()]


def with_second_layer(path):
    with gdal.ExceptionMgr():
        other = write_features(path.with_name("other.gpkg"), [point(0, 0)], label=["kept"])
        gdal.VectorTranslate(str(path), str(other), accessMode="update").Close()
    return path


@given(st.text("=+-@'of: 1.a", max_size=6))
def test_quoting_does_not_change_how_a_label_reads(text):
    assert unquoted(quoted(text)) == unquoted(text)
    assert not quoted(text).lstrip().startswith(("=", "@"))


@pytest.mark.parametrize(
    "name", ["out.gpkg", "out.shp", "out.csv", "out.geojson", "é 森.CSV", "out"]
)
def test_labels_positions_and_crs_read_back(copy, tmp_path, name):
    layer = QgsVectorLayer(copy(tmp_path / name)[0])
    assert labels_in(layer) == LABELS
    assert layer.crs().authid() == "EPSG:32633"
    assert next(layer.getFeatures()).geometry().asPoint().x() == 500_005
    assert not list(tmp_path.glob(".qsvm-*"))


def test_no_cell_of_a_csv_is_a_formula(copy, tmp_path):
    copy(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'+x", "'-bare", "'@SUM(A1)", "'=head", "-3.5", "it's"} <= cells


@pytest.mark.parametrize("name", ["out.xlsx", "out.ods"])
def test_no_cell_of_a_workbook_is_a_formula(copy, tmp_path, name):
    assert labels_in(copy(tmp_path / name)[0]) == LABELS
    with zipfile.ZipFile(tmp_path / name) as book:
        content = b"".join(book.read(part) for part in book.namelist())
    assert b"table:formula" not in content
    assert b"<f>" not in content


def test_a_csv_with_geometry_can_be_copied_to_another(copy, tmp_path):
    first, _ = copy(tmp_path / "first.csv")
    layer = QgsVectorLayer(copy(tmp_path / "second.csv", first)[0])
    assert labels_in(layer) == LABELS
    assert next(layer.getFeatures()).geometry().asPoint().x() == 500_005


def test_a_csv_leaves_the_crs_of_a_shapefile_of_its_name(copy, tmp_path):
    degrees = write_features(tmp_path / "degrees.gpkg", ["POINT (1 2)"], 4326, label=["a"])
    copy(tmp_path / "out.shp", degrees)
    copy(tmp_path / "out.csv")
    assert QgsVectorLayer(str(tmp_path / "out.shp")).crs().isGeographic()


@pytest.mark.parametrize("output", ["TEMPORARY_OUTPUT", "memory:"])
def test_a_scratch_layer_holds_the_text_as_it_is(copy, output):
    identifier, context = copy(output)
    assert [feature["label"] for feature in context.getMapLayer(identifier).getFeatures()] == LABELS


def test_a_file_is_loaded_under_the_name_asked_for(copy, tmp_path):
    output = QgsProcessingOutputLayerDefinition(str(tmp_path / "out.csv"), QgsProject.instance())
    output.destinationName = "Mine"
    uri, context = copy(output)
    loaded = context.layersToLoadOnCompletion()
    assert {key: details.name for key, details in loaded.items()} == {uri: "Mine"}


def test_a_geopackage_of_several_layers_is_not_written_over(copy, tmp_path):
    package = with_second_layer(write_features(tmp_path / "two.gpkg", [point(0, 0)], label=["a"]))
    with pytest.raises(QgsProcessingException, match="would lose its layers two, other"):
        copy(package)
    assert labels_in(f"{package}|layername=other") == ["kept"]


@pytest.mark.parametrize("form", ["ogr:dbname='{}' table=\"new\" (geom)", "{}|layername=new"])
@pytest.mark.parametrize("exists", [True, False])
def test_a_layer_is_added_to_a_geopackage(copy, source, tmp_path, form, exists):
    package = source if exists else tmp_path / "fresh.gpkg"
    for _ in range(2):
        uri, _ = copy(form.format(package), f"{source}|layername=in")
        assert labels_in(uri) == LABELS
    assert labels_in(f"{source}|layername=in") == LABELS


def test_an_input_layer_is_not_replaced(copy, source):
    with pytest.raises(QgsProcessingException, match="also an input"):
        copy(f"ogr:dbname='{source}' table=\"in\" (geom)")


def test_cancelling_the_copy_into_a_geopackage_keeps_the_earlier_layer(source, tmp_path):
    (tmp_path / "earlier").mkdir()
    earlier = write_features(tmp_path / "earlier" / "in.gpkg", [point(0, 0)], label=["kept"])
    with gdal.ExceptionMgr(), pytest.raises(Cancelled):
        add_layers(earlier, {"in": source}, Progress(is_cancelled=lambda: True))
    assert read_features(earlier) == [{"label": "kept"}]


@pytest.mark.parametrize("ending", ["nonsense", "dxf", "dgn", "gpx", "dbf", "json", "tsv", "db"])
def test_a_format_that_cannot_be_written_is_refused(copy, tmp_path, ending):
    with pytest.raises(QgsProcessingException, match=r"no vector format.*one of \.gpkg, \.csv"):
        copy(tmp_path / f"out.{ending}")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("ending", ["shp", "sqlite", "fgb", "gpkg", "geojson", "kml", "tab"])
def test_a_table_without_geometry_reads_back(copy, tmp_path, ending):
    (tmp_path / "table.csv").write_text("label,n\nwater,1\nforêt,2\n", encoding="utf-8")
    layer = QgsVectorLayer(copy(tmp_path / f"out.{ending}", tmp_path / "table.csv")[0])
    assert labels_in(layer) == ["water", "forêt"]
    assert all(feature.geometry().isEmpty() for feature in layer.getFeatures())


@pytest.mark.parametrize("ending", ["geojsonl", "tab", "shp", "sqlite"])
def test_a_result_without_features_is_a_file(copy, tmp_path, ending):
    copy(tmp_path / f"out.{ending}", write_features(tmp_path / "none.gpkg", [], label=[]))
    assert (tmp_path / f"out.{ending}").is_file()


def test_a_run_that_is_cancelled_after_writing_a_layer_keeps_the_earlier_one(copy, tmp_path):
    package = write_features(tmp_path / "kept.gpkg", [point(0, 0)], label=["kept"])
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent == 100 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Nothing was written"):
        copy(f"{package}|layername=kept", feedback=feedback)
    assert labels_in(package) == ["kept"]


def test_two_layers_join_a_geopackage_together_or_not_at_all(source, tmp_path):
    (tmp_path / "earlier").mkdir()
    earlier = write_features(tmp_path / "earlier" / "in.gpkg", [point(0, 0)], label=["kept"])
    with gdal_errors(), pytest.raises(QsvmError, match=r"Adding to in\.gpkg failed"):
        add_layers(earlier, {"in": source, "absent": source}, Progress())
    assert read_features(earlier) == [{"label": "kept"}]


@pytest.mark.parametrize("exists", [True, False])
def test_runs_that_add_layers_to_one_geopackage_at_once_all_finish(tmp_path, exists):
    package, names = tmp_path / "all.gpkg", ["a", "b", "c", "d"]
    if exists:
        write_features(package, [point(0, 0)], label=["kept"])
    shapes, together = [point(0, 0)] * 300, threading.Barrier(len(names))

    def add(name):
        file = write_features(tmp_path / f"{name}.gpkg", shapes, label=[name] * len(shapes))
        together.wait()
        with gdal_errors():
            add_layers(package, {name: file}, Progress())

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(add, names))
    with gdal_errors(), gdal.OpenEx(str(package)) as written:
        assert [len(list(written.GetLayerByName(name))) for name in names] == [300] * 4
        assert written.GetLayerCount() == 4 + exists


def test_a_layer_that_joins_a_geopackage_brings_its_style(study):
    uri = f"{study.features()}|layername=spectra"
    for names in (["a", "b", "c"], ["x", "y", "z"]):
        samples = study.features(labels=sorted(names * 3))
        study.run("extractspectra", INPUT=study.scene, SAMPLES=samples, FIELD="cover", OUTPUT=uri)
        layer = QgsVectorLayer(uri)
        assert [category.label() for category in layer.renderer().categories()] == names
