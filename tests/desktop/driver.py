"""Runs inside QGIS desktop, and works its dialogs as a user does."""

import faulthandler
import importlib
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsGeometry,
    QgsNetworkAccessManager,
    QgsNetworkRequestParameters,
    QgsProject,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QApplication, QMessageBox, QTextEdit
from qgis.utils import iface

from tests.helpers.files import point

_patience = 0  # seconds


def start(script, checkout, patience):
    global _patience
    _patience = patience
    faulthandler.enable(sys.__stderr__)
    QTimer.singleShot(0, lambda: _run_steps(script, checkout))


def _run_steps(script, checkout):
    seen = {"uncaught": [], "requests": []}
    # QGIS would show these in a box and wait.
    sys.excepthook = lambda *error: seen["uncaught"].append(traceback.format_exception(*error))
    QgsNetworkAccessManager.instance().requestAboutToBeCreated[QgsNetworkRequestParameters].connect(
        lambda request: seen["requests"].append(request.request().url().toString())
    )
    watch = QTimer()
    watch.timeout.connect(lambda: _dismiss_box(seen["uncaught"]))
    watch.start(500)
    try:
        iface.mainWindow().setGeometry(0, 0, 1366, 768)
        sys.path.remove(checkout)  # or the plugin might be imported from there
        pyplugin_installer.instance().installFromZipFile(here("plugin.zip"))
        sys.path.append(checkout)
        seen["plugin"] = sys.modules["qsvm_qgis"].__file__
        module = importlib.import_module(script)
        for step in module.STEPS:
            # A frozen window ends the run, with every thread's stack in the log.
            faulthandler.dump_traceback_later(_patience + 5, exit=True, file=sys.__stderr__)
            try:
                seen[step.__name__] = step()
            except Exception:
                seen[step.__name__] = {"error": traceback.format_exc()}
                traceback.print_exc(file=sys.__stderr__)  # a later step may hang because of it
                iface.mainWindow().grab().save(f"failed-{step.__name__}.png")
        Path("seen.json").write_text(json.dumps(seen, default=str))
        if getattr(module, "IS_KILLED", False):
            os.kill(os.getpid(), signal.SIGKILL)
        if getattr(module, "QUITS", False):
            QgsProject.instance().setDirty(False)
            iface.actionExit().trigger()
            return
    except Exception:
        traceback.print_exc(file=sys.__stderr__)
    os._exit(0)


def _dismiss_box(messages):
    if box := QApplication.activeModalWidget():
        messages.append(box.text() if isinstance(box, QMessageBox) else box.windowTitle())
        box.reject()


def here(name):
    return str(Path(name).absolute())


def pause(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def wait_until(holds, every=0.02):
    deadline = time.monotonic() + _patience
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError
        pause(every)


def open_dialog(algorithm, **parameters):
    """`algorithm` is one of the plugin's, by name, or a model."""
    algorithm = f"qsvm:{algorithm}" if isinstance(algorithm, str) else algorithm
    dialog = processing.createAlgorithmDialog(algorithm, parameters)
    dialog.show()
    return dialog


def press_run(dialog, on_progress=None):
    """The layers that the run added to the project, from the top down."""
    before, finished = set(QgsProject.instance().mapLayers()), []
    dialog.runButton().click()
    if dialog.runButton().isEnabled():
        raise RuntimeError(f"The dialog refused to run: {dialog.messageBar().currentItem().text()}")
    dialog.algorithmFinished.connect(lambda *_: finished.append(True))
    if on_progress:
        dialog.feedback.progressChanged.connect(on_progress)
    wait_until(lambda: finished or dialog.runButton().isEnabled())
    return _added_since(before)


def run_dialog(algorithm, **parameters):
    """The new layers and the results of a run that has to succeed."""
    dialog = open_dialog(algorithm, **parameters)
    layers = press_run(dialog)
    results = dialog.results()
    if not results:
        raise RuntimeError(log_of(dialog))
    dialog.close()
    return layers, results


def open_batch(name, rows):
    """Cells that `rows` leave out stay empty."""
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"qsvm:{name}")
    dialog = BatchAlgorithmDialog(algorithm, iface.mainWindow())
    panel = dialog.mainWidget()
    panel.addRow(len(rows) - panel.batchRowCount())
    for row, values in enumerate(rows):
        for parameter, value in values.items():
            column = panel.parameter_to_column[parameter]
            if wrapper := panel.wrappers[row][column]:
                wrapper.setParameterValue(value, dialog.processingContext())
            elif value == "TEMPORARY_OUTPUT":
                panel.tblParameters.cellWidget(row + 1, column).setTemporaryOutput(True)
            else:
                panel.tblParameters.cellWidget(row + 1, column).setValue(value)
    panel.checkLoadLayersOnCompletion.setChecked(True)
    dialog.show()
    return dialog


def run_batch(name, rows):
    before, dialog = set(QgsProject.instance().mapLayers()), open_batch(name, rows)
    dialog.runButton().click()
    wait_until(dialog.runButton().isEnabled)
    log = log_of(dialog)
    dialog.close()
    return _added_since(before), log


def name_at(layer, column, row):
    """The legend's name for the pixel of a map at this place of the tests' grid."""
    code, _ = layer.dataProvider().sample(QgsGeometry.fromWkt(point(column, row)).asPoint(), 1)
    return next((entry.label for entry in layer.renderer().classes() if entry.value == code), None)


def log_of(dialog):
    return dialog.findChild(QTextEdit, "txtLog").toPlainText()


def _added_since(before):
    layers = (node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers())
    return [layer for layer in layers if layer.id() not in before]
