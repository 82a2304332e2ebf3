"""docs/crops-and-change.md, step by step. Runs inside QGIS desktop, and saves pictures."""

from pathlib import Path

from qgis.core import QgsProject
from qgis.utils import iface

from tests.desktop.driver import here, run_dialog
from tools.tutorial_steps import node_of, shoot_dialog, shoot_report, shoot_window


def scenes(year):
    return sorted(map(str, Path(here(f"farmland_{year}")).glob("*.tif")))


def show_only(shown):
    for layer in QgsProject.instance().mapLayers().values():
        node_of(layer).setExpanded(layer is shown)
        node_of(layer).setItemVisibilityChecked(layer is shown)


def crops():
    iface.newProject(False)
    options = {"INDICES": ["NDVI"], "OUTPUT": here("series_2023.tif")}
    [series], _ = shoot_dialog("stack-dates", "stackdates", 560, INPUTS=scenes(2023), **options)
    survey = iface.addVectorLayer(here("survey.gpkg"), "survey", "ogr")
    inputs = {"INPUT": series, "SAMPLES": survey, "FIELD": "crop"}
    [spectra], _ = run_dialog("extractspectra", **inputs, OUTPUT_REPORT=here("seasons.html"))
    QgsProject.instance().removeMapLayer(spectra)
    shoot_report("seasons-report", here("seasons.html"), 830)
    [earlier], _ = run_dialog("trainclassifier", **inputs, OUTPUT=here("crops_2023.tif"))

    fields = iface.addVectorLayer(here("fields.gpkg"), "fields", "ogr")
    layers, _ = run_dialog("classareas", INPUT=earlier, ZONES=fields)
    show_only(next(layer for layer in layers if layer.isSpatial()))
    shoot_window("crop-fields", series)

    options["OUTPUT"] = here("series_2024.tif")
    [following], _ = run_dialog("stackdates", INPUTS=scenes(2024), **options)
    applying = {"MAP": earlier, "OUTPUT": here("crops_2024.tif")}
    [later], _ = run_dialog("updatemap", INPUT=following, **applying)
    before, after = (
        run_dialog("sievemap", INPUT=mapped, MIN_HECTARES=0.25, OUTPUT=here(f"{year}.tif"))[0][0]
        for mapped, year in ((earlier, "sieved_2023"), (later, "sieved_2024"))
    )
    layers, results = run_dialog("mapchange", BEFORE=before, AFTER=after)
    for layer in (earlier, later, survey, fields):
        QgsProject.instance().removeMapLayer(layer)
    show_only(next(layer for layer in layers if layer.isSpatial()))
    shoot_window("crop-change", series)
    shoot_report("change-report", results["OUTPUT_REPORT"], 725)


STEPS = (crops,)
