"""Runs a training job. Importing it is slow, so only `execute` may, off the main thread."""

from typing import Any

from qsvm_qgis.algorithms.framework.maprequests import map_paths, pixel_counts
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.algorithms.framework.trainrequests import read_settings, typed_parameters
from qsvm_qgis.algorithms.framework.vectoroutputs import write_styled
from qsvm_qgis.core.inputs.columns import SAMPLE_ID
from qsvm_qgis.core.training.tasks.doubtful import doubtful_polygons
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.gather import SampleRequest
from qsvm_qgis.jobs.map import MapOptions
from qsvm_qgis.jobs.train import TrainRequest, TrainResult, train_model
from qsvm_qgis.layers.features import outlines
from qsvm_qgis.layers.styles import highlight


def run_training(
    run: Run, samples: SampleRequest, options: MapOptions, check_points: Table | None = None
) -> dict[str, Any]:
    """Returns every number among the algorithm's results, as None where this run gives none."""
    # The dialog asks for a temporary map by default, even if there is no raster to map.
    if run.output("OUTPUT") and samples.scene is None and run.is_temporary("OUTPUT"):
        run.drop_output("OUTPUT")
    request = TrainRequest(
        samples,
        read_settings(run),
        model=run.output("OUTPUT_MODEL"),
        report=run.output("OUTPUT_REPORT"),
        maps=map_paths(run),
        options=options,
        typed=typed_parameters(run, samples),
        qubos=run.output("OUTPUT_QUBOS"),
        check_points=check_points,
        **run.named(run.flag, "NEIGHBOURHOOD"),
        **run.named(run.choice, "TEXTURE"),
    )
    result = train_model(request, run.progress)
    if run.given("OUTPUT_CONTRADICTED"):
        _write_doubtful(run, samples.table, result)
    outputs = run.algorithm.outputDefinitions()
    figures = dict.fromkeys(each.name() for each in outputs if each.type() == "outputNumber")
    return figures | result.figures | (pixel_counts(result.pixels) if result.pixels else {})


def _write_doubtful(run: Run, table: Table, result: TrainResult) -> None:
    held_out: Any = result.training.held_out
    ids, classes, found = result.gathered.ids, result.gathered.task.classes, {}
    for origin, drawn, resembled in doubtful_polygons(result.training.samples):
        names = classes[drawn].name, classes[resembled].name
        agreement = held_out.agreement_of(origin) if held_out else None
        found[ids[origin]] = [int(ids[origin]), *names, agreement]
    fields = {SAMPLE_ID: int, "class": str, "predicted": str, "agreement": float}
    write_styled(run, "OUTPUT_CONTRADICTED", outlines(table, fields, found), highlight)
