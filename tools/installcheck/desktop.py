"""Runs inside QGIS desktop: "Install from ZIP", then algorithms as their dialogs run them.

It reads desktop-job.json and writes desktop-result.json, in the current folder.
"""

import json
import os
import traceback
from pathlib import Path

import pyplugin_installer
from pyplugin_installer.installer_data import plugins
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsSettings,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer


def install_from_zip(path):
    pyplugin_installer.instance().installFromZipFile(path)
    QgsSettings().sync()
    entry = plugins.all()["qsvm_qgis"]
    if entry["error"] or not Path(entry["icon"]).is_file():
        raise RuntimeError(f"The plugin manager does not accept the plugin: {entry}")


def run_on_worker_thread(name, parameters):
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"qsvm:{name}")
    if algorithm is None:
        raise RuntimeError(f"QGIS does not have qsvm:{name}")
    context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    outcome = {}
    task.executed.connect(lambda ok, results: (outcome.update(results, ok=ok), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    if not outcome["ok"]:
        raise RuntimeError(feedback.textLog())
    return outcome


def main():
    try:
        job = json.loads(Path("desktop-job.json").read_text())
        install_from_zip(job["zip"])
        reply = {"results": [run_on_worker_thread(*run) for run in job["runs"]]}
    except Exception:
        reply = {"error": traceback.format_exc()}
    Path("desktop-result.json").write_text(json.dumps(reply, default=str))
    os._exit(0)


QTimer.singleShot(0, main)
