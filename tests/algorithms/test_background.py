"""An algorithm as a background task, as a dialog runs it."""

import os
import subprocess
import sys

from tests.helpers.covers import TRUTH
from tests.helpers.files import ROOT, read_raster

SCRIPT = """
import os, sys
from qgis.core import *
from qgis.PyQt.QtCore import QEventLoop
import qsvm_qgis

scene, samples, output = sys.argv[1:]
application = QgsApplication([], False)
application.initQgis()
plugin = qsvm_qgis.classFactory(None)
plugin.initProcessing()
layer = QgsProject.instance().addMapLayer(QgsVectorLayer(samples))
context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
context.setProject(QgsProject.instance())
algorithm = application.processingRegistry().createAlgorithmById("qsvm:trainclassifier")
parameters = dict(INPUT=scene, SAMPLES=layer.id(), FIELD="cover", METHOD="classical", OUTPUT=output)
task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
task.executed.connect(loop.quit)
application.taskManager().addTask(task)
loop.exec()
os._exit(0)
"""


def test_opening_the_results_uses_no_freed_memory(study):
    # glibc then overwrites what is freed, so that using it crashes at once.
    strict = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    command = [sys.executable, "-c", SCRIPT, study.scene, study.features(), study.map]
    subprocess.run(command, cwd=ROOT, env=os.environ | strict, check=True)
    assert (read_raster(study.map) == TRUTH).all()
