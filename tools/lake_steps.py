"""docs/lake.md, step by step. Runs inside QGIS desktop, and saves pictures."""

from qgis.core import QgsProject
from qgis.utils import iface

from examples.lake import DATES, SAMPLED
from tests.desktop.driver import here, run_batch, run_dialog
from tools.tutorial_steps import node_of, shoot_dialog, shoot_report, shoot_window


def lake():
    iface.newProject(False)
    scene = iface.addRasterLayer(here(f"lake_{SAMPLED}.tif"), f"lake_{SAMPLED}")
    node_of(scene).setExpanded(False)
    [first], _ = shoot_dialog("estimate-built-in", "estimateraster", INPUT=scene, BUILT_IN="lakes")
    QgsProject.instance().removeMapLayer(first)
    stations = iface.addVectorLayer(here("lake_stations.csv"), "", "ogr")
    model = here("lake.qsvm")
    run_dialog("trainregressor", INPUT=scene, SAMPLES=stations, FIELD="chl", OUTPUT_MODEL=model)
    shoot_window("lake", scene)
    rows = [
        {"INPUT": here(f"lake_{date}.tif"), "MODEL": model}
        | {name: here(f"{name}_{date}.tif") for name in ("OUTPUT", "OUTPUT_LOWER", "OUTPUT_UPPER")}
        for date in DATES
    ]
    maps, _ = run_batch("estimateraster", rows)
    zones = iface.addVectorLayer(here("lakes.gpkg"), "", "ogr")
    _, results = run_dialog("timeseries", INPUTS=maps, ZONES=zones)
    shoot_report("lake-series", results["OUTPUT_REPORT"], 820)


def coast():
    iface.newProject(False)
    scene = iface.addRasterLayer(here("simulated_rrs.tif"), "simulated_rrs")
    stations = iface.addVectorLayer(here("simulated_stations.csv"), "", "ogr")
    node_of(scene).setExpanded(False)
    [first], results = shoot_dialog(
        "train-regressor", "trainregressor", 680, INPUT=scene, SAMPLES=stations, FIELD="chl"
    )
    shoot_report("regressor-report", results["OUTPUT_REPORT"], 740)
    QgsProject.instance().removeMapLayer(first)
    extras = {f"OUTPUT_{name}": "TEMPORARY_OUTPUT" for name in ("LOWER", "UPPER", "APPLICABILITY")}
    layers, _ = run_dialog("estimateraster", INPUT=scene, MODEL=results["OUTPUT_MODEL"], **extras)
    for bound in layers[1:3]:
        node_of(bound).setExpanded(False)
    shoot_window("chlorophyll", scene)


STEPS = (lake, coast)
