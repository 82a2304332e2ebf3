"""The parameters of training, as a request. Those that an algorithm lacks keep their defaults."""

import os
from pathlib import Path

from qgis.core import QgsApplication

from qsvm_qgis.algorithms.framework.inputs import (
    read_more_scenes,
    read_samples,
    read_scene,
    read_style,
)
from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.core import defaults
from qsvm_qgis.core.settings import Settings, SolverSettings
from qsvm_qgis.geo.classmaps.labeltable import LabelTable
from qsvm_qgis.geo.sampling.matchups import MatchUps
from qsvm_qgis.jobs.gather import SampleRequest

_ANNEALED = set(defaults.METHODS) - {"classical"}
# Parameters that take effect only if another one has one of these values.
_APPLIES_WITH: dict[str, tuple[str, set[str]]] = {
    **dict.fromkeys(("SOLVER", "READS", "BITS", "XI", "SUBSET_SIZE"), ("METHOD", _ANNEALED)),
    **dict.fromkeys(("BASE", "EXPONENT", "BETA", "COMBINATION"), ("METHOD", {"ensemble"})),
    "SOLUTIONS": ("METHOD", {"ensemble", "multiclass"}),
    **dict.fromkeys(("CHAIN_STRENGTH", "ANNEALING_TIME"), ("SOLVER", {"dwave", "dwave-emulated"})),
    "QPU_BUDGET": ("SOLVER", {"dwave"}),
    "TOPOLOGY": ("SOLVER", {"dwave-emulated"}),
    "GAMMA": ("KERNEL", {"rbf"}),
}
# Parameters that take effect only if one of these is given.
_NEEDS = {
    "MASK_INVERT": ("MASK",),
    "FIELD": ("SAMPLES",),
    **dict.fromkeys(("MASK", "CLOUDS", "SMOOTHING", "FORCE_CLASS"), ("INPUT", "MORE_INPUTS")),
}
# These say what kind of model it is, so they are listed at their defaults too.
_ALWAYS_LISTED = ("METHOD", "SOLVER", "TOPOLOGY", "KERNEL", "VARIABLE", "SMOOTHING", "SEED")


def sample_request(run: Run, task: str) -> SampleRequest:
    """Call it from `read_layers`."""
    table, field = read_samples(run, {"classification": True, "regression": False}.get(task))
    match_ups = MatchUps(
        run.integer("WINDOW") or 1,
        run.number("MIN_VALID"),
        **run.named(run.text, "DATE_FIELD", "SCENE_DATE"),
        **run.named(run.optional_number, "DATE_TOLERANCE"),
        **run.named(run.flag, "IGNORE_DATES"),
        **run.named(run.choice, "WATER_MASK"),
    )
    if isinstance(table, LabelTable):
        style = table.style
    else:
        style = read_style(run, "SAMPLES", table.find(field) or field)
    return SampleRequest(
        table,
        field,
        read_scene(run) if run.given("INPUT") else None,
        task,
        run.fields("FEATURES"),
        match_ups=match_ups,
        style=style,
        more_scenes=read_more_scenes(run),
        **run.named(run.items, "BANDS", "IGNORE_VALUES"),
        **run.named(run.text, "GROUP"),
        **run.named(run.optional_integer, "MAX_SAMPLES"),
        **run.named(run.number, "WAVELENGTH_TOLERANCE"),
    )


def read_settings(run: Run) -> Settings:
    """If several methods or solvers are chosen, it takes the first."""
    solver = SolverSettings(
        name=run.strings("SOLVER")[0],
        answers_folder=str(Path(QgsApplication.qgisSettingsDirPath()) / "qsvm" / "answers"),
        qpu_budget=run.number("QPU_BUDGET"),
        topology=run.choice("TOPOLOGY"),
        reads=run.optional_integer("READS"),
        **run.named(run.optional_number, "CHAIN_STRENGTH", "ANNEALING_TIME"),
    )
    return Settings(
        solver=solver,
        method=run.strings("METHOD")[0],
        seed=run.integer("SEED"),
        **run.named(run.choice, "KERNEL", "COMBINATION", "VARIABLE", "OCX", "START_FROM"),
        **run.named(run.flag, "BALANCE"),
        **run.named(run.optional_number, "C", "GAMMA", "EPSILON", "BASE", "XI", "BETA"),
        **run.named(run.optional_integer, "BITS", "EXPONENT", "SUBSET_SIZE", "SOLUTIONS"),
    )


def typed_parameters(run: Run, samples: SampleRequest) -> dict[str, str]:
    """The parameters that took effect, as text, so that a report can say how to repeat the run."""
    given = "LABELS" if run.given("LABELS") else "SAMPLES"
    parameters = {given: _file_name(run, given) or samples.table.name}
    if samples.more_scenes:
        parameters["MORE_INPUTS"] = ",".join(scene.name for scene in samples.more_scenes)
    if samples.scene:
        parameters["INPUT"] = _file_name(run, "INPUT") or samples.scene.name
    for definition in run.algorithm.parameterDefinitions():
        name, kind = definition.name(), definition.type()
        if not _can_take_effect(run, name):
            continue
        if (kind == "layer" or name in ("CHECK_POINTS", "CORRECTIONS")) and run.given(name):
            parameters[name] = _file_name(run, name) or "(a layer)"
        elif kind in ("enum", "field", "string", "number", "boolean"):
            value = run.parameters.get(name) if run.given(name) else definition.defaultValue()
            text = ",".join(map(str, value)) if isinstance(value, list) else run.text(name)
            if text and (name in _ALWAYS_LISTED or not _is_default(run, name, kind)):
                parameters[name] = text
    return parameters


def _can_take_effect(run: Run, name: str) -> bool:
    if name in _APPLIES_WITH:
        other, values = _APPLIES_WITH[name]
        return not values.isdisjoint(run.strings(other)) and _can_take_effect(run, other)
    return name not in _NEEDS or any(map(run.given, _NEEDS[name]))


def _is_default(run: Run, name: str, kind: str) -> bool:
    default = run.algorithm.parameterDefinition(name).defaultValue()
    read = {"number": run.number, "boolean": run.flag}.get(kind, run.text)
    return not run.given(name) or read(name) == default


def _file_name(run: Run, name: str) -> str:
    """Empty unless it is a file: the source of a database or a service can hold a password."""
    value = run.parameters[name]
    return Path(value).name if isinstance(value, str) and os.path.isfile(value) else ""  # noqa: PTH113
