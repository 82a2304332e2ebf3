"""Delivering a report through QGIS's layouts, which must stay on the main thread."""

from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import QgsApplication, QgsProcessingContext
from qgis.PyQt.QtCore import QThread

from qsvm_qgis.algorithms.framework.postprocessing import own_project
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.layers.layout.mapreport import keep_layout, write_pdf
from qsvm_qgis.reports.results.mapreport import MapReport


def deliver_report(run: Run, report: MapReport) -> None:
    """Writes OUTPUT, of the map INPUT. From a worker thread, that waits for the run's last step.

    Otherwise it does not wait, since QGIS counts a run as a success whatever fails in that step.
    """

    def deliver(context: QgsProcessingContext, path: Path) -> None:
        layer: Any = run.algorithm.parameterAsRasterLayer(run.parameters, "INPUT", context)
        with Staging() as staging:
            write_pdf(report, layer, staging.stage(path))
        if utils.iface and (project := own_project(context)):
            name = keep_layout(report, layer, project)
            run.progress.info(f"To edit the report, open “{name}” under Project > Layouts.")

    if QThread.currentThread() == QgsApplication.instance().thread():
        deliver(run.context, run.required_output("OUTPUT"))
    else:
        run.last_step = lambda context: deliver(context, run.targets()["OUTPUT"])
