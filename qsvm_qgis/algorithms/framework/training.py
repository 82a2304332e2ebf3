"""Running a training. It loads scikit-learn, so only `execute` may use it, off the main thread."""

from collections.abc import Iterable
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
    run: Run,
    samples: SampleRequest,
    options: MapOptions,
    names: Iterable[str],
    check_points: Table | None = None,
) -> dict[str, Any]:
    """Returns the figures of these `names`."""
    # The dialog asks for a temporary map by default, also of a table without a raster.
    if run.output("OUTPUT") and samples.scene is None and run.is_temporary("OUTPUT"):
        run.drop_output("OUTPUT")
    settings, model = read_settings(run), run.output("OUTPUT_MODEL")
    report, typed = run.output("OUTPUT_REPORT"), typed_parameters(run, samples)
    maps, qubos = map_paths(run), run.output("OUTPUT_QUBOS")
    asked = run.named(run.flag, "NEIGHBOURHOOD") | run.named(run.choice, "TEXTURE")
    request = TrainRequest(
        samples,
        settings,
        model,
        report,
        maps,
        options,
        typed,
        qubos,
        check_points=check_points,
        **asked,
    )
    result = train_model(request, run.progress)
    if run.given("OUTPUT_CONTRADICTED"):
        _write_doubtful(run, samples.table, result)
    known = result.figures
    figures = {name: known.get(name) for name in names}
    return figures | (pixel_counts(run, result.pixels) if result.pixels else {})


def _write_doubtful(run: Run, table: Table, result: TrainResult) -> None:
    held_out: Any = result.training.held_out
    ids, classes, found = result.gathered.ids, result.gathered.task.classes, {}
    for origin, drawn, resembled in doubtful_polygons(result.training.samples):
        names = classes[drawn].name, classes[resembled].name
        agreement = held_out.agreement_of(origin) if held_out else None
        found[ids[origin]] = [int(ids[origin]), *names, agreement]
    fields = {SAMPLE_ID: int, "class": str, "predicted": str, "agreement": float}
    write_styled(run, "OUTPUT_CONTRADICTED", outlines(table, fields, found), highlight)
