"""Every algorithm on a small and a large input, through qgis_process, PyQGIS and its dialog."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from osgeo import gdal

from benchmarks import data
from benchmarks.measure import WORK, command, qsvm, seconds, table
from benchmarks.training import squares
from examples.ocean import simulate
from tests.desktop.launch import run_in_desktop

SIZES = (("small", 400, 50), ("large", 4000, 500))
START = """
import time
import qgis.core, qgis.gui, processing
application = qgis.core.QgsApplication([], False)
application.initQgis()
start = time.perf_counter()
import qsvm_qgis
plugin = qsvm_qgis.classFactory(None)
plugin.initProcessing()
print(time.perf_counter() - start)
plugin.unload()
"""


def main() -> None:
    from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback

    from qsvm_qgis import classFactory

    starts = sorted(float(command([sys.executable, "-c", START]).output) for _ in range(5))
    print(f"The plugin adds {1000 * starts[2]:.0f} ms to QGIS's start.\n")
    application, plugin = QgsApplication([], False), classFactory(None)
    application.initQgis()
    plugin.initProcessing()

    def in_process(name: str, parameters: dict) -> None:
        algorithm = application.processingRegistry().createAlgorithmById(f"qsvm:{name}")
        given = {key: os.fspath(v) if isinstance(v, Path) else v for key, v in parameters.items()}
        algorithm.run(given, QgsProcessingContext(), QgsProcessingFeedback(), {}, False)

    columns = []
    for size, side, polygons in SIZES:
        jobs, line, python = [], [], []
        for job in _jobs(size, side, polygons):
            jobs.append(job)
            line.append(qsvm(job[1], **job[2]).seconds)
            python.append(seconds(lambda: in_process(*job[1:]), 1))  # noqa: B023
        columns += [line, python, _in_dialogs(jobs)]
    ways = ("`qgis_process`", "PyQGIS", "dialog")
    names = [f"`{name}` {special}".strip() for special, name, _ in jobs]
    table(
        ["Seconds", *(f"{size.title()}, {way}" for size, *_ in SIZES for way in ways)],
        (
            [name, *(f"{value:.1f}" for value in times)]
            for name, *times in zip(names, *columns, strict=True)
        ),
    )
    plugin.unload()


def _in_dialogs(jobs: list[tuple[str, str, dict]]) -> list[float]:
    """A dialog also makes the outputs that it offers by default, such as the report."""
    folder = WORK / "dialogs"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "plan.json").write_text(json.dumps(jobs, default=str))
    seen = run_in_desktop("benchmarks.dialog_steps", folder)
    times = [seen[str(place)] for place in range(len(jobs))]
    if errors := [found["error"] for found in times if isinstance(found, dict)]:
        raise SystemExit("\n".join(errors))
    return times


def _dated(source: Path, folder: Path, name: str) -> list[str]:
    """Four copies of a raster, a month apart."""
    paths = [str(folder / f"{name}_{month}.tif") for month in range(5, 9)]
    for month, path in enumerate(paths, 5):
        metadata = [f"time_coverage_start=2024-0{month}-10T10:00:00Z"]
        gdal.Translate(
            path, str(source), metadataOptions=metadata, creationOptions=["TILED=YES"]
        ).Close()
    return paths


def _whole(raster: Path) -> Path:
    """A polygon around a raster's data."""
    path = raster.with_suffix(".gpkg")
    path.unlink(missing_ok=True)
    gdal.Footprint(str(path), str(raster), convexHull=True).Close()
    return path


def _jobs(size: str, side: int, polygons: int) -> Iterator[tuple[str, str, dict]]:
    """(what is special, algorithm, parameters), each after those whose outputs it takes."""
    folder = WORK / size
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    scene = data.noisy_scene(f"para_{size}", "para_landsat5/lsat.tif", (side, side), 64)
    bands = [str(folder / f"B{number}.tif") for number in range(1, 8)]
    for number, band in enumerate(bands, 1):
        gdal.Translate(band, str(scene), bandList=[number])
    samples = {"INPUT": scene, "SAMPLES": squares(scene, polygons), "FIELD": "class"}
    report = {"OUTPUT_REPORT": folder / "report.html"}
    model, spectra, result = folder / "land.qsvm", folder / "spectra.gpkg", folder / "map.tif"

    yield "", "stackbands", {"INPUTS": bands, "OUTPUT": folder / "stack.tif"}
    dates = _dated(scene, folder, "scene")
    yield "of 4 dates", "stackdates", {"INPUTS": dates, "OUTPUT": folder / "series.tif"}
    yield (
        "",
        "matchscene",
        {"INPUT": dates[0], "REFERENCE": scene, "OUTPUT": folder / "matched.tif"},
    )
    yield "", "createtraininglayer", {"INPUT": scene, "CLASSES": "a,b", "OUTPUT": folder / "t.gpkg"}
    yield "", "extractspectra", {**samples, "OUTPUT": spectra}
    yield "with report", "extractspectra", {**samples, "OUTPUT": spectra, **report}
    yield "", "trainclassifier", {**samples, "OUTPUT_MODEL": model}
    yield "with report", "trainclassifier", {**samples, "OUTPUT_MODEL": model, **report}
    yield "", "suggestsamples", {**samples, "OUTPUT": folder / "suggested.gpkg"}
    mapping = {"INPUT": scene, "MODEL": model, "OUTPUT": result}
    yield "", "classifyraster", mapping
    more = {
        f"OUTPUT_{n}": folder / f"{n}.tif" for n in ("CONFIDENCE", "PROBABILITIES", "APPLICABILITY")
    }
    yield "with every layer", "classifyraster", mapping | more
    yield "", "predictfeatures", {"INPUT": spectra, "MODEL": model, "OUTPUT": folder / "p.gpkg"}
    yield "", "sievemap", {"INPUT": result, "MIN_PIXELS": 8, "OUTPUT": folder / "sieved.tif"}
    sieved, zones = folder / "sieved.tif", samples["SAMPLES"]
    yield (
        "",
        "mapchange",
        {"BEFORE": result, "AFTER": sieved, "OUTPUT": folder / "change.tif", **report},
    )
    by_zone = {"ZONES": zones, "OUTPUT_ZONES": folder / "zones.gpkg"}
    yield "by zone", "classareas", {"INPUT": result, "OUTPUT": folder / "areas.csv", **by_zone}
    yield "", "vectorizemap", {"INPUT": sieved, "OUTPUT": folder / "patches.gpkg"}
    yield "", "createvalidationpoints", {"INPUT": result, "COUNT": 500, "OUTPUT": folder / "v.gpkg"}
    later = {"INPUT": dates[0], "MAP": result, "OUTPUT": folder / "updated.tif"}
    yield "", "updatemap", later
    corrected = {"INPUT": result, "CORRECTIONS": zones, "OUTPUT": folder / "corrected.tif"}
    yield "", "correctmap", corrected
    yield "", "reportmap", {"INPUT": result, "OUTPUT": folder / "report.pdf"}
    yield "", "assessaccuracy", {**samples, "INPUT": result, **report}
    yield "", "comparemethods", {**samples, "METHOD": ["joint"], **report}

    ocean, stations = simulate(folder)
    gdal.Translate(
        str(sea := folder / "sea.tif"), str(ocean), width=side, height=side, resampleAlg="bilinear"
    )
    model = folder / "sea.qsvm"
    training = {"SAMPLES": stations, "FIELD": "chl", "OUTPUT_MODEL": model}
    yield "with report", "trainregressor", training | report
    mapping = {"INPUT": sea, "MODEL": model, "OUTPUT": folder / "estimate.tif"}
    yield "", "estimateraster", mapping
    more = {f"OUTPUT_{n}": folder / f"{n}.tif" for n in ("LOWER", "UPPER", "APPLICABILITY")}
    yield "with every layer", "estimateraster", mapping | more
    built_in = {"INPUT": sea, "BUILT_IN": "ocean", "OUTPUT": folder / "built_in.tif"}
    yield "with BUILT_IN", "estimateraster", built_in
    maps = _dated(folder / "estimate.tif", folder, "estimate")
    by_date = {"ZONES": _whole(sea), "OUTPUT": folder / "by_date.csv", **report}
    yield "of 4 maps", "timeseries", {"INPUTS": maps, **by_date}
    source = data.path(
        f"seabass/{'tara_absorption.sb' if size == 'small' else 'seawifs_validation.csv'}"
    )
    yield "", "importseabass", {"INPUT": source, "OUTPUT": folder / "stations.gpkg"}
    yield "", "checksetup", report
