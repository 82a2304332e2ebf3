"""Files that QGIS would read only in part, or wrongly."""

import zipfile

import pytest
from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingContext, QgsProject, QgsVectorLayer

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.tables.files import FileTable
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")


@gdal_errors()
def in_layers(study, ending, **conditions):
    """The study's samples, in a layer for each condition."""
    samples, path = str(study.features()), study.folder / f"parts.{ending}"
    parts = str(study.folder / "all.gpkg")
    for name, where in conditions.items():
        gdal.VectorTranslate(parts, samples, layerName=name, where=where, accessMode="append")
    gdal.VectorTranslate(str(path), parts).Close()
    return path


@pytest.mark.parametrize("ending", ["kml", "kmz", "gpkg", "sqlite", "gml"])
def test_a_file_of_several_layers_needs_one_named(study, ending):
    path = in_layers(study, ending, north="fid < 3", south="fid >= 3")
    with refused("features in 'north', 'south'"):
        study.extract(SAMPLES=path)
    with pytest.raises(InputError, match="features in 'north', 'south'"):
        FileTable.of(path)
    rows, _ = study.extract(SAMPLES=f"{path}|layername=south")
    assert len({row["sample_id"] for row in rows}) == 7
    assert FileTable.of(f"{path}|layername=south").count == FileTable.of(path, "south").count == 7


def test_a_mask_of_several_layers_needs_one_named(study):
    with refused("several layers"):
        study.train(MASK=in_layers(study, "gpkg", north="fid < 3", south="fid >= 3"))


def test_empty_layers_do_not_count_and_a_project_shows_its_layer(study):
    path = in_layers(study, "kml", drawn="fid > 0", empty="fid < 0")
    assert len({row["sample_id"] for row in study.extract(SAMPLES=path)[0]}) == 9
    path = in_layers(study, "gpkg", more="fid < 3")
    shown = QgsProject.instance().addMapLayer(QgsVectorLayer(str(path)))
    assert len({row["sample_id"] for row in study.extract(SAMPLES=shown.id())[0]}) == 9


def test_a_zipped_training_file_is_to_be_unzipped(study):
    path = study.folder / "training.scp"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(study.features(), "rois.gpkg")
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("qsvm:trainclassifier")
    values = {"INPUT": str(study.scene), "SAMPLES": str(path), "FIELD": "cover"}
    accepted, message = algorithm.checkParameterValues(values, QgsProcessingContext())
    assert not accepted and "Unzip it, and give rois.gpkg" in message
    with pytest.raises(InputError, match="Unzip it"):
        FileTable.of(path)


@gdal_errors()
def workbook(folder, flag):
    rows = "".join(f"2020-07-02,{n / 9},{n % 3 + n / 99},{1 + n}\n" for n in range(30))
    (folder / "rows.csv").write_text(f"date,Rrs443,Rrs560,chl\n{rows}")
    table = gdal.OpenEx(str(folder / "rows.csv"), open_options=["AUTODETECT_TYPE=YES"])
    gdal.VectorTranslate(str(folder / "plain.xlsx"), table).Close()
    path = folder / f"book_{flag}.xlsx"
    setting = f'<workbookPr date1904="{flag}"/><sheets>'.encode()
    with zipfile.ZipFile(folder / "plain.xlsx") as plain, zipfile.ZipFile(path, "w") as book:
        for part in plain.namelist():
            book.writestr(part, plain.read(part).replace(b"<sheets>", setting))
    return path


@pytest.mark.parametrize("flag", ["1", "true"])
def test_dates_counted_from_1904_stop_only_what_reads_them(study, flag):
    path = workbook(study.folder, flag)
    given = {"SAMPLES": path, "FIELD": "chl", "VARIABLE": "generic", "OUTPUT_MODEL": study.model}
    study.run("trainregressor", **given)
    with refused("from 1904"):
        study.run("trainregressor", **given, GROUP="date")
    with refused("from 1904"):
        study.run("predictfeatures", INPUT=path, MODEL=study.model, OUTPUT=study.folder / "o.csv")
    with pytest.raises(InputError, match="from 1904"):
        FileTable.of(path).rows(["date"], Progress())


def test_dates_counted_from_1900_are_read(tmp_path):
    rows = FileTable.of(workbook(tmp_path, "false")).rows(["date"], Progress())
    assert set(rows.columns["date"]) == {"2020/07/02"}
