"""The parameters of training, as a request. Those that an algorithm lacks keep their defaults."""

import os
from collections.abc import Mapping, Set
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

_ANNEALED, _QPUS = set(defaults.METHODS) - {"classical"}, {"dwave", "dwave-emulated"}
# By setting, the parameters that take effect with only some of its values.
_SERVES: dict[str, Mapping[str, Set[str]]] = {
    "METHOD": {
        **dict.fromkeys(("SOLVER", "BITS", "XI", "SUBSET_SIZE"), _ANNEALED),
        **dict.fromkeys(("BASE", "EXPONENT", "BETA", "COMBINATION"), frozenset({"ensemble"})),
        "SOLUTIONS": {"ensemble", "multiclass"},
    },
    "SOLVER": {
        "READS": set(defaults.SOLVERS),
        **dict.fromkeys(("CHAIN_STRENGTH", "ANNEALING_TIME"), _QPUS),
        "QPU_BUDGET": {"dwave"},
        "TOPOLOGY": {"dwave-emulated"},
    },
    "KERNEL": {"GAMMA": {"rbf"}},
}
# Parameters that take effect only beside one of these.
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
    return SampleRequest(
        table,
        field,
        read_scene(run) if run.given("INPUT") else None,
        task,
        tuple(run.get("Strings", "FEATURES")) if run.given("FEATURES") else (),
        match_ups=match_ups,
        style=table.style
        if isinstance(table, LabelTable)
        else read_style(run, "SAMPLES", table.find(field) or field),
        more_scenes=read_more_scenes(run),
        **run.named(run.items, "BANDS", "IGNORE_VALUES"),
        **run.named(run.text, "GROUP"),
        **run.named(run.optional_integer, "MAX_SAMPLES"),
        **run.named(run.number, "WAVELENGTH_TOLERANCE"),
    )


def read_settings(run: Run) -> Settings:
    """Of several methods or solvers, this takes the first."""
    solver = SolverSettings(
        name=run.get("EnumStrings", "SOLVER")[0],
        answers_folder=str(Path(QgsApplication.qgisSettingsDirPath()) / "qsvm" / "answers"),
        qpu_budget=run.number("QPU_BUDGET"),
        topology=run.choice("TOPOLOGY"),
        reads=run.optional_integer("READS"),
        **run.named(run.optional_number, "CHAIN_STRENGTH", "ANNEALING_TIME"),
    )
    return Settings(
        solver=solver,
        method=run.get("EnumStrings", "METHOD")[0],
        seed=run.integer("SEED"),
        **run.named(run.choice, "KERNEL", "COMBINATION", "VARIABLE", "OCX", "START_FROM"),
        **run.named(run.flag, "BALANCE"),
        **run.named(run.optional_number, "C", "GAMMA", "EPSILON", "BASE", "XI", "BETA"),
        **run.named(run.optional_integer, "BITS", "EXPONENT", "SUBSET_SIZE", "SOLUTIONS"),
    )


def typed_parameters(run: Run, samples: SampleRequest) -> dict[str, str]:
    """What a report needs to say how to make a model again: the parameters that took effect."""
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
    for setting, served in _SERVES.items():
        if name in served and not served[name] & set(run.get("EnumStrings", setting)):
            return False
    if name in _SERVES["SOLVER"] and not _can_take_effect(run, "SOLVER"):
        return False
    return name not in _NEEDS or any(map(run.given, _NEEDS[name]))


def _is_default(run: Run, name: str, kind: str) -> bool:
    default = run.algorithm.parameterDefinition(name).defaultValue()
    if not run.given(name):
        return True
    read = {"number": run.number, "boolean": run.flag}.get(kind, run.text)
    return bool(read(name) == default)


def _file_name(run: Run, name: str) -> str:
    """Only a file is named by its source: a database's or a service's can hold a password."""
    value = run.parameters[name]
    return Path(value).name if isinstance(value, str) and os.path.isfile(value) else ""  # noqa: PTH113
