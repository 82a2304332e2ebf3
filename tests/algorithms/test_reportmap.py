"""Report map: what its PDF says and shows."""

import json
import sys

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsDistanceArea,
    QgsLayoutItemLegend,
    QgsPointXY,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import QEventLoop

from qsvm_qgis.core import defaults
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.record import without_folders
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.results.mapreport import ReportRequest, report_map
from qsvm_qgis.layers.layout.mapreport import keep_layout
from qsvm_qgis.reports.results.methods import methods
from tests.helpers import covers, pdfs
from tests.helpers.disks import disk_that_holds
from tests.helpers.files import NORTH, WEST, box, point, read_features, write_features, write_raster
from tests.helpers.maps import CLASSES, write_map
from tests.helpers.refusals import refused

STRIPES = np.array([0, 1, 5])[covers.TRUTH - 1]


@pytest.fixture
def report(run, tmp_path):
    def text(path, **more):
        return pdfs.text_of(
            run("reportmap", INPUT=path, OUTPUT=tmp_path / "r.pdf", **more)["OUTPUT"]
        )

    return text


def test_the_methods_follow_the_map_through_its_steps(study, report):
    scene = study.raster(covers.counts(), "farm_2024-06-03.tif", names=covers.NAMES)
    study.train(INPUT=scene, SMOOTHING="strong", MASK=study.features([box(0, 0, 60, 44)], ["in"]))
    fixes = study.features([box(0, 0, 5, 4)], ["water"], **{"class": ["water"]})
    sieved = study.run("sievemap", INPUT=study.map, OUTPUT=study.folder / "sieved.tif")["OUTPUT"]
    final = study.folder / "final.tif"
    study.run("correctmap", INPUT=sieved, CORRECTIONS=fixes, OUTPUT=final)
    text = report(final)
    said = [
        "Image date: 2024-06-03",
        "crop 8.61 32.6% forest 8.81 33.3% water 9.01 34.1% Total 26.42",
        "accuracy was not measured",
        "“farm_2024-06-03” of 2024-06-03, using 4 bands (B2, B3, B4, B8)",
        "trained on 144 ",
        "classical simulated annealing",
        "(setting: strong)",
        "a mask of polygons",
        "Patches of under 10 pixels",
        "1 polygon then changed 20 pixels, 0.8% of the map",
    ]
    assert [words for words in said if words not in text] == []
    assert study.folder.name not in text + json.dumps(
        gdal.Info(str(final), format="json")["metadata"]
    )


def test_the_figures_are_those_of_assess_accuracy(run, report, tmp_path):
    path = write_map(tmp_path / "map.tif", STRIPES)
    rows, columns = np.mgrid[1:48:4, 1:60:4].reshape(2, -1)
    truth = np.where(np.arange(len(rows)) % 7, STRIPES[rows, columns], 1)
    points = write_features(tmp_path / "p.gpkg", list(map(point, columns, rows)), reference=truth)
    outputs = {"OUTPUT_REPORT": tmp_path / "r.html", "OUTPUT_AREAS": tmp_path / "a.gpkg"}
    assessed = run("assessaccuracy", INPUT=path, SAMPLES=points, RANDOM_SAMPLE=True, **outputs)
    text = report(path, CHECK_POINTS=points)
    assert f"Overall accuracy {np.mean(truth == STRIPES[rows, columns]):.1%} (95% interval" in text
    assert "do not record how they were drawn" in text
    for row in read_features(assessed["OUTPUT_AREAS"]):
        figures = "{area_ha:.2f} {area_low:.2f} to {area_high:.2f} {area_max:.2f}".format(**row)
        assert f"9.61 33.3% {figures}" in text

    corner = [point(column, row) for column in range(8) for row in range(8)]
    crowded = write_features(tmp_path / "c.gpkg", corner, reference=[0] * 64)
    assert "accuracy was not measured" in report(path, CHECK_POINTS=crowded)


def test_names_stay_text_and_many_classes_are_all_listed(report, tmp_path):
    names = ["<b>x</b>", "[% 1+1 %]", "$CURRENT_DATE", *(f"cover{n:02}" for n in range(60))]
    classes = [MapClass(code, name, f"#{code * 4:02x}8040") for code, name in enumerate(names)]
    path = write_map(tmp_path / "map.tif", np.tile(np.arange(63), (40, 1)), classes)
    text = report(path, TITLE="[% 2+2 %] <i>y</i>")
    assert text.startswith("[% 2+2 %] <i>y</i>") and "Total" in text and "Methods" in text
    assert [text.count(name) for name in names] == [2] * 63  # the legend, and the table


def test_a_drone_map_is_measured_in_square_metres(report, tmp_path):
    codes = np.pad([[5]], ((0, 99), (0, 99)), constant_values=1)
    text = report(write_map(tmp_path / "m.tif", codes, transform=(WEST, 0.1, 0, NORTH, 0, -0.1)))
    assert "Mapped (m²)" in text and "Forest 100.07" in text and "0.01 under 0.1%" in text


def test_another_programs_map_claims_no_method(report, tmp_path):
    text = report(write_raster(tmp_path / "theirs.tif", covers.TRUTH.astype(np.uint8), epsg=None))
    assert "Mapped (pixels)" in text and "1 960 33.3%" in text and "date: not recorded" in text
    assert "does not record how it was classified" in text and "support vector" not in text
    with refused("continuous values"):
        report(write_raster(tmp_path / "values.tif", covers.TRUTH / 7))


@pytest.mark.parametrize(
    ("epsg", "transform"),
    [
        (32633, (WEST, 10, 0, NORTH, 0, -10)),
        (4326, (20, 0.001, 0, 65, 0, -0.001)),
        (3857, (1e6, 20, 0, 8.4e6, 0, -20)),
        (2264, (2e6, 30, 0, 7e5, 0, -30)),
    ],
)
def test_the_scale_bar_and_the_legend_are_true(qgis_app, tmp_path, epsg, transform):
    path = write_map(tmp_path / "map.tif", STRIPES, epsg=epsg, transform=transform)
    project = QgsProject()
    name = keep_layout(report_map(ReportRequest(Scene.of(path)), Progress()), str(path), project)
    layout = project.layoutManager().layoutByName(name)
    shown, bar, legend = map(layout.itemById, ("Map", "Scale bar", "Legend"))
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(shown.crs(), project.transformContext())
    ruler.setEllipsoid("EPSG:7030")
    corners = list(shown.visibleExtentPolygon())
    for (start, end), millimetres in zip(
        (corners[:2], corners[1:3]), (180, shown.rect().height()), strict=True
    ):
        metres = ruler.measureLine(*(QgsPointXY(corner) for corner in (start, end)))
        assert 1000 * metres / millimetres == pytest.approx(shown.scale(), rel=0.01)
    assert bar.linkedMap() == shown and isinstance(legend, QgsLayoutItemLegend)
    nodes = legend.model().layerLegendNodes(legend.model().rootGroup().children()[0])
    pairs = [(node.data(0), node.data(1)) for node in nodes]
    colours = [(label, icon.pixmap(9).toImage().pixelColor(4, 4).name()) for label, icon in pairs]
    assert colours == [(entry.name, entry.colour) for entry in CLASSES]


def start_task(qgis_app, tmp_path):
    """As the desktop does. Returns the task, its feedback, and a list that gets its success."""
    parameters = {"INPUT": str(tmp_path / "map.tif"), "OUTPUT": str(tmp_path / "r.pdf")}
    algorithm = qgis_app.processingRegistry().algorithmById("qsvm:reportmap")
    context, feedback, ended = QgsProcessingContext(), QgsProcessingFeedback(), []
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda succeeded, _, alive=context: ended.append(succeeded))
    qgis_app.taskManager().addTask(task)
    return task, feedback, ended


def wait_for(ended):
    while not ended:
        QgsApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    return ended[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_a_background_run_fails_if_its_pdf_does_not_fit_on_the_disk(qgis_app, tmp_path):
    write_map(tmp_path / "map.tif", STRIPES)
    _, feedback, ended = start_task(qgis_app, tmp_path)
    assert wait_for(ended) and "Methods" in pdfs.text_of(tmp_path / "r.pdf")
    earlier = (tmp_path / "r.pdf").read_bytes()
    with disk_that_holds(len(earlier) // 2):
        _, feedback, ended = start_task(qgis_app, tmp_path)
        assert not wait_for(ended)
    assert "Is the disk full?" in feedback.textLog() and "Traceback" not in feedback.textLog()
    assert (tmp_path / "r.pdf").read_bytes() == earlier


def test_a_run_that_waits_for_a_busy_main_thread_can_be_cancelled(qgis_app, tmp_path):
    write_map(tmp_path / "map.tif", STRIPES)
    task, feedback, ended = start_task(qgis_app, tmp_path)
    assert not task.waitForFinished(300)
    task.cancel()
    assert not wait_for(ended) and "Cancelled" in feedback.textLog()
    assert not list(tmp_path.glob("**/*.pdf"))


@pytest.mark.parametrize("solver", defaults.SOLVERS)
def test_only_a_qpu_is_said_to_be_one(solver):
    step = {"step": "updated", "earlier": "old", "bands": ["B2"], "method": "joint"}
    text = methods([{**step, "solver": solver, "annealer": "D-Wave QPU X"}])
    assert ("D-Wave" in text) == (solver == "dwave") and "cannot be read" not in text
    assert ("quantum" in text) == ("simulation of quantum annealing" in text)


def test_a_damaged_record_and_a_path_are_not_repeated():
    assert methods([{"step": "corrected", "pixels": "x"}]).endswith("a step that cannot be read.")
    names = [
        "/home/ann/a.tif",
        r"C:\Users\Ann Lee\a.tif",
        'NETCDF:"/d/e/a.nc":x',
        "2023/24/a",
        "a / b / c",
    ]
    assert list(map(without_folders, names)) == ["a.tif", "a.tif", 'NETCDF:"a.nc":x', *names[3:]]
