"""Running a training. It loads scikit-learn, so only `execute` may use it, off the main thread."""

from collections.abc import Iterable
from typing import Any

from qsvm_qgis.algorithms.framework.maprequests import map_paths, pixel_counts
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.algorithms.framework.trainrequests import read_settings, typed_parameters
from qsvm_qgis.algorithms.framework.vectoroutputs import write_styled
from qsvm_qgis.core.inputs.columns import SAMPLE_ID
from qsvm_qgis.jobs.gather import SampleRequest
from qsvm_qgis.jobs.map import MapOptions
from qsvm_qgis.jobs.train import TrainRequest, train_model
from qsvm_qgis.layers.features import outlines
from qsvm_qgis.layers.styles import highlight


def run_training(
    run: Run, samples: SampleRequest, options: MapOptions, names: Iterable[str]
) -> dict[str, Any]:
    """Returns the figures of these `names`."""
    # The dialog asks for a temporary map by default, also of a table without a raster.
    if run.output("OUTPUT") and samples.scene is None and run.is_temporary("OUTPUT"):
        run.drop_output("OUTPUT")
    settings, model = read_settings(run), run.required_output("OUTPUT_MODEL")
    report, typed = run.output("OUTPUT_REPORT"), typed_parameters(run, samples)
    maps, qubos = map_paths(run), run.output("OUTPUT_QUBOS")
    asked = run.named(run.flag, "NEIGHBOURHOOD")
    request = TrainRequest(samples, settings, model, report, maps, options, typed, qubos, **asked)
    result = train_model(request, run.progress)
    if run.given("OUTPUT_CONTRADICTED"):
        _write_contradicted(run, samples.table, result.training.held_out, result.gathered.ids)
    known = result.figures
    figures = {name: known.get(name) for name in names}
    return figures | (pixel_counts(run, result.pixels) if result.pixels else {})


def _write_contradicted(run: Run, table: Any, held_out: Any, ids: list[int]) -> None:
    found = {}
    for origin, drawn, seen, share in held_out.contradicted() if held_out else []:
        names = held_out.classes[drawn].name, held_out.classes[seen].name
        found[ids[origin]] = [int(ids[origin]), *names, share]
    fields = {SAMPLE_ID: int, "class": str, "predicted": str, "agreement": float}
    write_styled(run, "OUTPUT_CONTRADICTED", outlines(table, fields, found), highlight)
