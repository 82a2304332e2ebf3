"""Writes a map's PDF on the main thread, where QGIS's layouts must run."""

from concurrent.futures import Future, wait
from pathlib import Path

from qgis import utils
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot

from qsvm_qgis.algorithms.framework.postprocessing import own_project
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.core.threads import result_of
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.layers.layout.mapreport import keep_layout, write_pdf
from qsvm_qgis.reports.results.mapreport import MapReport


class PdfWriter(QObject):
    """Create it in `read_layers`, so that it lives on the main thread.

    The run waits for it: QGIS counts a run as a success whatever fails in its post-processing.
    """

    _requested = pyqtSignal(object, object, object)

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._source = run.layer("RasterLayer", "INPUT").source()
        self._project = own_project(run.context) if utils.iface else None
        self._progress = run.progress
        self._requested.connect(self._write)

    def write(self, report: MapReport, path: Path) -> None:
        written: Future[None] = Future()
        self._requested.emit(report, path, written)
        try:
            result_of(written, self._progress.check)
        finally:
            if not written.cancel():  # it has begun, and has the file open
                wait([written])

    @pyqtSlot(object, object, object)
    def _write(self, report: MapReport, path: Path, written: Future[None]) -> None:
        if not written.set_running_or_notify_cancel():
            return
        try:
            with gdal_errors():
                write_pdf(report, self._source, path)
                if self._project:
                    name = keep_layout(report, self._source, self._project)
                    self._progress.info(f"To edit the report, open “{name}” in Project > Layouts.")
            written.set_result(None)
        except Exception as error:
            written.set_exception(error)
