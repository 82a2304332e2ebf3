"""An analyst's day, run inside QGIS desktop. Each step returns what the user would see."""

import json
from pathlib import Path

from processing.gui.BatchOutputSelectionPanel import BatchOutputSelectionPanel
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsLayoutExporter,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface

from tests.desktop.driver import (
    here,
    log_of,
    name_at,
    open_dialog,
    press_run,
    run_batch,
    run_dialog,
)

TEMPORARY = "TEMPORARY_OUTPUT"


def looks(layer):
    renderer = layer.renderer()
    kind = renderer.type() if renderer else None
    if kind == "categorizedSymbol":
        legend = [(entry.label(), entry.symbol().color()) for entry in renderer.categories()]
    else:
        legend = layer.legendSymbologyItems() if isinstance(layer, QgsRasterLayer) else []
    colours = {label: colour.name() for label, colour in legend}
    return {"name": layer.name(), "renderer": kind, "legend": colours}


def named(name):
    return QgsProject.instance().mapLayersByName(name)[0]


def training_data():
    return {"INPUT": named("may"), "SAMPLES": named("drawn"), "FIELD": "class"}


def draw():
    scene = iface.addRasterLayer(here("may.tif"), "may")
    [layer], _ = run_dialog(
        "createtraininglayer", INPUT=scene, CLASSES="water, forest, soil", OUTPUT=here("drawn.gpkg")
    )
    ready = layer.isEditable() and iface.actionAddFeature().isChecked()
    for shape, label in json.loads(Path("polygons.json").read_text()):
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(shape))
        feature["class"] = label
        layer.addFeature(feature)
    return {**looks(layer), "ready": ready}


def train():
    # The dialog has to find the layers by itself, and the class field, though fid comes first.
    dialog = open_dialog("trainclassifier", OUTPUT_MODEL=here("cover.qsvm"))
    progress, ticks, timer = [], [], QTimer()
    timer.timeout.connect(lambda: ticks.append(progress[-1] if progress else 0))
    timer.start(10)
    layers = press_run(dialog, progress.append)
    timer.stop()
    seen = {"layers": list(map(looks, layers)), "results": dialog.results(), "log": log_of(dialog)}
    dialog.close()
    saved = named("drawn").dataProvider().featureCount()
    return {**seen, "progress": progress, "progress_at_ticks": ticks, "saved_polygons": saved}


def retrain():
    """Twice into one file, with the scene active, and a class renamed in between."""
    drawn, seen = named("drawn"), {}
    iface.setActiveLayer(named("may"))
    quick = {"OUTPUT": here("again.tif"), "C": 1, "GAMMA": 0.25}
    [layer], _ = run_dialog("trainclassifier", **quick)
    seen["order"] = [node.name() for node in QgsProject.instance().layerTreeRoot().findLayers()]
    seen["active"], seen["before"] = iface.activeLayer().name(), name_at(layer, 55, 5)
    drawn.beginEditCommand("Rename")
    for feature in drawn.getFeatures("class = 'water'"):
        drawn.changeAttributeValue(feature.id(), drawn.fields().lookupField("class"), "bay")
    drawn.endEditCommand()
    seen["added"] = len(run_dialog("trainclassifier", **quick)[0])
    drawn.undoStack().undo()
    return {**seen, "after": [name_at(layer, 55, 5), name_at(layer, 5, 5)]}


def report():
    """Twice, and then again from the layout in a project that was saved and opened."""
    project = QgsProject.instance()
    for _ in range(2):
        run_dialog("reportmap", INPUT=named("Classified map"), TITLE="Bay", OUTPUT=here("bay.pdf"))
    seen = {"layouts": [layout.name() for layout in project.layoutManager().layouts()]}
    project.write(here("bay.qgs"))
    opened = QgsProject()
    opened.read(here("bay.qgs"))
    exporter = QgsLayoutExporter(opened.layoutManager().layoutByName("Bay"))
    exporter.exportToPdf(here("edited.pdf"), QgsLayoutExporter.PdfExportSettings())
    return seen


def batch():
    common = {"MODEL": here("cover.qsvm")}
    rows = [
        {**common, "INPUT": here("may.tif"), "OUTPUT": here("may_map.tif")},
        {**common, "INPUT": here("june.tif"), "OUTPUT": TEMPORARY},
        {**common, "INPUT": here("july.tif"), "OUTPUT": TEMPORARY},
    ]
    if not hasattr(BatchOutputSelectionPanel, "setTemporaryOutput"):  # as in QGIS 3.40
        rows[1]["OUTPUT"], rows[2]["OUTPUT"] = here("june_map.tif"), here("july_map.tif")
    rows[2]["OUTPUT_CONFIDENCE"] = here("july_confidence.tif")
    layers, log = run_batch("classifyraster", rows)
    return {
        "temporary": rows[1]["OUTPUT"] == TEMPORARY,
        "layers": list(map(looks, layers)),
        "log": log,
    }


def batch_training():
    row = {**training_data(), "OUTPUT_MODEL": here("batch.qsvm"), "C": 1, "GAMMA": 0.25}
    layers, log = run_batch("trainclassifier", [row])
    return {"layers": list(map(looks, layers)), "log": log}


def land_cover_model():
    bands = [here(f"band{number}.tif") for number in (1, 2, 3, 4)]
    layers, _ = run_dialog("landcovermap", bands=bands, samples=named("drawn"), field="class")
    return list(map(looks, layers))


def chlorophyll_model():
    extras = {f"chlorophyll_{name}": TEMPORARY for name in ("lower_bound", "applicability")}
    layers, _ = run_dialog(
        "chlorophyllmap",
        scene=here("sea.tif"),
        stations=here("stations.csv"),
        field="chl",
        **extras,
    )
    return list(map(looks, layers))


def own_model():
    """Outputs of one algorithm as inputs of the next, as the model designer links them."""
    source, model = QgsProcessingModelChildParameterSource, QgsProcessingModelAlgorithm("Chain")
    spectra, trained = ("extractspectra", "OUTPUT"), ("trainclassifier", "OUTPUT_MODEL")
    scene, mapped = here("may.tif"), ("classifyraster", "OUTPUT")
    steps = {
        "extractspectra": {"INPUT": scene, "SAMPLES": named("drawn").id(), "FIELD": "class"},
        "trainclassifier": {"SAMPLES": spectra, "FIELD": "class", "C": 1, "GAMMA": 0.25},
        "classifyraster": {"INPUT": scene, "MODEL": trained},
        "predictfeatures": {"INPUT": spectra, "MODEL": trained},
        "createvalidationpoints": {"INPUT": mapped, "COUNT": 30},
        "assessaccuracy": {"INPUT": mapped, "SAMPLES": spectra, "FIELD": "class"},
        "reportmap": {"INPUT": mapped, "OUTPUT": here("chained.pdf")},
    }
    for name, inputs in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"qsvm:{name}")
        child.setChildId(name)
        for parameter, value in inputs.items():
            is_link = isinstance(value, tuple)
            given = source.fromChildOutput(*value) if is_link else source.fromStaticValue(value)
            child.addParameterSources(parameter, [given])
        if name not in ("trainclassifier", "assessaccuracy", "reportmap"):
            output = QgsProcessingModelOutput(name, name)
            output.setChildId(name)
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({name: output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    layers, results = run_dialog(model)
    accuracy = results["CHILD_RESULTS"]["assessaccuracy"]["OVERALL_ACCURACY"]
    return {"layers": {layer.name(): looks(layer) for layer in layers}, "accuracy": accuracy}


def compare():
    layers, _ = run_dialog(
        "comparemethods", **training_data(), C=1, GAMMA=0.25, BASE=2, BITS=2, XI=1
    )
    return [layer.featureCount() for layer in layers]


def fail():
    dialog = open_dialog("trainclassifier", INPUT=None, SAMPLES=named("drawn"))
    layers, log = press_run(dialog), log_of(dialog)
    dialog.close()
    return {"layers": len(layers), "log": log}


def cancel():
    # The map of an earlier run must not open as if it were this one's.
    outputs = {"OUTPUT": here("may_map.tif"), "OUTPUT_MODEL": here("cancelled.qsvm")}
    # Enough reads that it cannot finish first.
    dialog = open_dialog("trainclassifier", **training_data(), **outputs, READS=5000)
    layers = press_run(dialog, lambda percent: percent > 10 and dialog.cancelButton().click())
    log = log_of(dialog)
    dialog.close()
    return {"layers": len(layers), "log": log}


def every_dialog():
    sizes = {}
    for algorithm in QgsApplication.processingRegistry().providerById("qsvm").algorithms():
        dialog = open_dialog(algorithm.name())
        sizes[algorithm.name()] = (dialog.width(), dialog.height())
        dialog.close()
    return sizes


STEPS = (
    draw,
    train,
    retrain,
    report,
    batch,
    batch_training,
    land_cover_model,
    chlorophyll_model,
    own_model,
    compare,
    fail,
    cancel,
    every_dialog,
)
