"""The chlorophyll tutorial's lake, step by step. Runs inside QGIS desktop, and saves pictures."""

from qgis.core import QgsProject
from qgis.utils import iface

from examples.lake import DATES, SAMPLED
from tests.desktop.driver import here, run_dialog
from tools.tutorial_steps import node_of, shoot_dialog, shoot_report, shoot_window


def lake():
    iface.newProject(False)
    scene = iface.addRasterLayer(here(f"lake_{SAMPLED}.tif"), f"lake_{SAMPLED}")
    node_of(scene).setExpanded(False)
    [first], _ = shoot_dialog("estimate-built-in", "estimateraster", INPUT=scene, BUILT_IN="lakes")
    QgsProject.instance().removeMapLayer(first)
    stations = iface.addVectorLayer(here("lake_stations.csv"), "", "ogr")
    _, results = run_dialog("trainregressor", INPUT=scene, SAMPLES=stations, FIELD="chl")
    shoot_window("lake", scene)
    maps = []
    for date in DATES:
        inputs = {"INPUT": here(f"lake_{date}.tif"), "MODEL": results["OUTPUT_MODEL"]}
        bounds = dict.fromkeys(("OUTPUT_LOWER", "OUTPUT_UPPER"), "TEMPORARY_OUTPUT")
        maps += run_dialog("estimateraster", **inputs, **bounds)[0]
    zones = iface.addVectorLayer(here("lakes.gpkg"), "", "ogr")
    _, results = run_dialog("timeseries", INPUTS=maps, ZONES=zones)
    shoot_report("lake-series", results["OUTPUT_REPORT"], 820)


STEPS = (lake,)
