"""Every algorithm on a small and a large input, through qgis_process and through PyQGIS."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from osgeo import gdal

from benchmarks import data
from benchmarks.measure import WORK, command, qsvm, seconds, table
from benchmarks.training import squares
from examples.ocean import simulate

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

    def rows() -> Iterator[list[str]]:
        for small, large in zip(_jobs("small", 400, 50), _jobs("large", 4000, 500), strict=True):
            times = []
            for _, name, parameters in (small, large):
                times += [qsvm(name, **parameters).seconds]
                times += [seconds(lambda: in_process(name, parameters), 1)]  # noqa: B023
            yield [f"`{small[1]}` {small[0]}".strip(), *(f"{value:.1f}" for value in times)]

    sizes = [
        f"{size}, {way}" for size in ("Small", "Large") for way in ("`qgis_process`", "PyQGIS")
    ]
    table(["Seconds", *sizes], rows())
    plugin.unload()


def _jobs(size: str, side: int, polygons: int) -> Iterator[tuple[str, str, dict]]:
    """(what is special, algorithm, parameters), each after those whose outputs it takes."""
    folder = WORK / size
    folder.mkdir(parents=True, exist_ok=True)
    scene = data.noisy_scene(f"para_{size}", "para_landsat5/lsat.tif", (side, side), 64)
    bands = [str(folder / f"B{number}.tif") for number in range(1, 8)]
    for number, band in enumerate(bands, 1):
        gdal.Translate(band, str(scene), bandList=[number])
    samples = {"INPUT": scene, "SAMPLES": squares(scene, polygons), "FIELD": "class"}
    report = {"OUTPUT_REPORT": folder / "report.html"}
    model, spectra, result = folder / "land.qsvm", folder / "spectra.gpkg", folder / "map.tif"

    yield "", "stackbands", {"INPUTS": bands, "OUTPUT": folder / "stack.tif"}
    yield "", "createtraininglayer", {"INPUT": scene, "CLASSES": "a,b", "OUTPUT": folder / "t.gpkg"}
    yield "", "extractspectra", {**samples, "OUTPUT": spectra}
    yield "with report", "extractspectra", {**samples, "OUTPUT": spectra, **report}
    yield "", "trainclassifier", {**samples, "OUTPUT_MODEL": model}
    yield "with report", "trainclassifier", {**samples, "OUTPUT_MODEL": model, **report}
    mapping = {"INPUT": scene, "MODEL": model, "OUTPUT": result}
    yield "", "classifyraster", mapping
    more = {
        f"OUTPUT_{n}": folder / f"{n}.tif" for n in ("CONFIDENCE", "PROBABILITIES", "APPLICABILITY")
    }
    yield "with every layer", "classifyraster", mapping | more
    yield "", "predictfeatures", {"INPUT": spectra, "MODEL": model, "OUTPUT": folder / "p.gpkg"}
    yield "", "sievemap", {"INPUT": result, "MIN_PIXELS": 8, "OUTPUT": folder / "sieved.tif"}
    yield "", "createvalidationpoints", {"INPUT": result, "COUNT": 500, "OUTPUT": folder / "v.gpkg"}
    yield "", "assessaccuracy", {**samples, "INPUT": result, **report}
    yield "", "comparemethods", {**samples, "METHOD": ["joint"], **report}

    ocean, stations = simulate(folder)
    gdal.Translate(
        str(sea := folder / "sea.tif"), str(ocean), width=side, height=side, resampleAlg="bilinear"
    )
    model = folder / "sea.qsvm"
    training = {"SAMPLES": stations, "FIELD": "chl", "OUTPUT_MODEL": model}
    yield "with report", "trainregressor", training | report
    mapping = {"INPUT": sea, "MODEL": model, "OUTPUT": result}
    yield "", "estimateraster", mapping
    more = {f"OUTPUT_{n}": folder / f"{n}.tif" for n in ("LOWER", "UPPER", "APPLICABILITY")}
    yield "with every layer", "estimateraster", mapping | more
    source = data.path(
        f"seabass/{'tara_absorption.sb' if size == 'small' else 'seawifs_validation.csv'}"
    )
    yield "", "importseabass", {"INPUT": source, "OUTPUT": folder / "stations.gpkg"}
    yield "", "checksetup", report
