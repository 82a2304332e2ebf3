"""Comparing methods and solvers on the user's own samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from qsvm_qgis.core import defaults
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.comparison import Comparison, compare
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.geo.tables.table import NewTable
from qsvm_qgis.jobs.files import writing
from qsvm_qgis.jobs.gather import SampleRequest, gather
from qsvm_qgis.jobs.texture import uses_texture, with_texture
from qsvm_qgis.reports.comparison import write_comparison_report
from qsvm_qgis.reports.training import Provenance


@dataclass(frozen=True)
class CompareRequest:
    """The parameters of Compare methods. `typed` is as in `TrainRequest`."""

    samples: SampleRequest
    methods: tuple[str, ...]
    solvers: tuple[str, ...]
    settings: Settings = field(default_factory=Settings)
    report: Path | str | None = None
    typed: Mapping[str, str] = field(default_factory=dict)
    texture: str = defaults.TEXTURES[0]


def compare_methods(request: CompareRequest, progress: Progress) -> NewTable:
    """Returns a row for each method and solver."""
    progress, log = progress.logged()
    settings, fitting = request.settings, progress.part(0.05, 0.95)
    methods, solvers = list(dict.fromkeys(request.methods)), list(dict.fromkeys(request.solvers))
    with writing({"report": request.report}, request) as paths:
        found = gather(request.samples, settings, progress.part(0, 0.05))
        grids = [scene.open().grid for scene in request.samples.drawn_on] if found.scenes else []
        has_classes = isinstance(found.task, Classification)
        if has_classes and uses_texture(request.texture, grids, progress):
            found = with_texture(found, settings.seed, progress.quiet())
        comparison = compare(found.task, found.samples, settings, methods, solvers, fitting)
        if request.report:
            provenance = Provenance(found.field, request.typed, found.ids, *log)
            write_comparison_report(paths["report"], comparison, provenance)
    return _table(comparison)


def _table(comparison: Comparison) -> NewTable:
    metric = comparison.baseline.metric.lower().removeprefix("overall_")
    other = "KAPPA" if "KAPPA" in comparison.baseline.figures() else "RMSE"
    figures = (metric, "low", "high", other.lower(), "seconds", "support_vectors")
    fields = {"method": str, "solver": str, **dict.fromkeys(figures, float), "qubos": int}
    fields |= {"solver_seconds": float, "control": float}
    rows = []
    for entry in comparison.contenders:
        row = [entry.method, entry.solver or None, *entry.held_out.score().tolist()]
        row += [entry.held_out.figures()[other], entry.seconds, entry.support_vectors, entry.qubos]
        row.append(entry.stages[-1].seconds if entry.stages else None)
        row += entry.control.figures().values() if entry.control else [None]
        rows.append((None, row))
    return NewTable(fields, rows)
