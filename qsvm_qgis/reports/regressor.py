"""What a regressor's report says of its held-out samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from qsvm_qgis.core.model.chlorophyll import find_ocx
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.training.baselines import CONSTANT, baselines
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.tasks.starting import PreparedCorrection
from qsvm_qgis.core.training.tasks.values import HeldOutValues
from qsvm_qgis.core.training.train import Training
from qsvm_qgis.reports import page
from qsvm_qgis.reports.accuracy import scatter_section
from qsvm_qgis.reports.page import Html

_OURS = "This model"
_LOG_SPAN = 30  # over a narrower range, the ticks of a logarithmic axis crowd each other
_MOST_STATIONS = 200


def sections(training: Training, held_out: HeldOutValues) -> list[Html]:
    """The headline comes first."""
    task, link = cast(Regression, training.task), cast(ValueLink, training.model.link)
    spectra, measured = held_out.samples.spectra, held_out.samples.target
    rivals = baselines(held_out, training.folds)
    if isinstance(training.prepared, PreparedCorrection):
        name = f"{training.prepared.base.about['name']}, uncorrected"
        uncorrected = replace(held_out, predicted=training.prepared.uncorrected(spectra))
        rivals = {name: uncorrected} | rivals
    published = {}
    ocx = find_ocx([band.wavelength for band in task.bands]) if task.is_chlorophyll else None
    if ocx:
        estimates = np.exp(ocx.log_chlorophyll(spectra))
        published[f"OCx ({ocx.sensor})"] = replace(held_out, predicted=estimates)
    plotted = {name: each.predicted for name, each in rivals.items() if name != CONSTANT}
    unit = link.water_variable.unit if link.water_variable else ""
    least = min(measured.min(), held_out.predicted.min())
    is_log = link.logarithmic and bool(0 < _LOG_SPAN * least < measured.max())
    return [
        _headline(held_out, rivals, training),
        _beside(held_out, rivals | published),
        scatter_section(measured, {_OURS: held_out.predicted, **plotted}, is_log, unit),
        _trust(training, link, held_out, has_ocx=ocx is not None),
    ]


def stations_section(training: Training, ids: Sequence[int]) -> Html:
    """For a correction: each station beside the built-in model, and beside the corrected one."""
    prepared, held_out = training.prepared, training.held_out
    if not isinstance(prepared, PreparedCorrection):
        return Html()
    samples, name = held_out.samples if held_out else training.samples, prepared.base.about["name"]
    if held_out:
        corrected, note = held_out.predicted, "Each station was corrected without its own group."
    else:
        model = cast(Regressor, training.model)
        corrected = model.link.values(model.levels(samples.spectra))
        note = "The correction was fitted to these stations, so its residuals are no test of it."
    estimates = prepared.uncorrected(samples.spectra), corrected
    rows = []
    for row in np.argsort(samples.origin, kind="stable")[:_MOST_STATIONS]:
        measured = samples.target[row]
        rows.append([ids[samples.origin[row]], page.number(measured)])
        for each in estimates:
            rows[-1] += [page.number(each[row]), f"×\u00a0{measured / each[row]:.2f}"]
    header = ["Feature id", "Measured", "Uncorrected", "Residual", "Corrected", "Residual"]
    return page.section(
        "Each station",
        page.table(header, rows),
        page.note(
            f"Values are in mg/m³. A residual is the measurement divided by the estimate. {note} "
            f"Some of the difference from the built-in model {name} is due to the day of sampling, "
            f"so the model keeps {prepared.kept:.0%} of their mean residual. Stations from more "
            "days raise that share."
        ),
        page.note(f"These are the first {_MOST_STATIONS}.") if len(samples) > len(rows) else "",
    )


def _error(held_out: HeldOutValues) -> str:
    error = held_out.figures()[held_out.metric]
    return f"×\u00a0{error:.2f}" if held_out.logarithmic else page.number(error)


def _headline(
    held_out: HeldOutValues, rivals: Mapping[str, HeldOutValues], training: Training
) -> Html:
    which = "training" if training.log.is_on_own_samples else "held-out"
    _, low, high = held_out.score()
    what = (
        f"typical error on {which} stations, as a factor"
        if held_out.logarithmic
        else f"mean absolute error on {which} samples"
    )
    what += f" (95% interval {page.number(low)} to {page.number(high)})."
    if held_out.has_skill:
        beside = (f" {name}: {_error(rival)}." for name, rival in rivals.items())
        headline = page.headline(_error(held_out), what, *beside)
    else:
        verdict = "Skill not shown:" if held_out.is_undecided else "No skill:"
        constant = f" One constant value has {_error(rivals[CONSTANT])}."
        headline = page.headline(verdict, f"{_error(held_out)} {what}", constant)
    note = page.note(
        f"Each of the {held_out.samples.group_count:,} places, days or groups "
        "was predicted by a model that was scaled, tuned and fitted without it."
    )
    is_of_table = held_out.samples.pixels is None and cast(Regression, training.task).is_of_water
    spectra = page.note(
        "This is the error on the table's own spectra. If they were measured in the field, expect "
        "a larger error on satellite images, because of the atmosphere."
    )
    return page.join([headline, note, spectra if is_of_table else ""])


def _beside(held_out: HeldOutValues, rivals: Mapping[str, HeldOutValues]) -> Html:
    tie = 1 if held_out.logarithmic else 0
    rows = [[_OURS, "", _error(held_out)]]
    for name, rival in rivals.items():
        _, low, high = held_out.against(rival)
        verdict = "worse" if high < tie else "better" if low > tie else "not clearly different"
        rows.append([name, verdict, _error(rival)])
    return page.section(
        "Beside simpler estimates",
        page.table(["Estimate", "Compared with this model", "Error"], rows, text_columns=2),
        page.note(
            "The constant and the refitted ratios were fitted on the same folds as this model. "
            "Better or worse means that the 95% interval of the difference excludes zero."
        ),
    )


def _trust(training: Training, link: ValueLink, held_out: HeldOutValues, has_ocx: bool) -> Html:
    least, most = (page.number(value) for value in link.values(np.array(link.limits)))
    levels = link.levels_of(np.quantile(training.samples.target, [0.1, 0.5, 0.9]))
    typical = float(np.median(held_out.mahalanobis))
    columns = [link.values(levels), *(link.bound(levels, typical, end) for end in (False, True))]
    lines = [
        "The interval is wider for an unusual spectrum. It holds for spectra like the training "
        "data, which the applicability layer marks.",
        f"Estimates are kept between {least} and {most}.",
        *_foundation(training, link, has_ocx),
    ]
    return page.section(
        "How far to trust the map",
        page.table(
            ["Estimate", "90% interval: from", "to"],
            [list(map(page.number, row)) for row in zip(*columns, strict=True)],
            text_columns=0,
        ),
        page.bullets(lines),
    )


def _foundation(training: Training, link: ValueLink, has_ocx: bool) -> list[str]:
    """What the model builds on."""
    if link.start:
        return [
            f"The model corrects the built-in model {link.start.name}. "
            f"{link.start.credit} If your stations are among those, the "
            "figures above are too good: train with START_FROM=none."
        ]
    if link.ocx:
        return [f"The model learns the residual from OCx with {link.ocx.sensor} coefficients."]
    if has_ocx:
        is_off = training.settings.ocx == "off"
        why = "it was switched off" if is_off else "it does not suit these waters"
        return [f"The model does not build on OCx: {why}."]
    if link.logarithmic and link.generic:
        return ["The variable is skewed, so the model learns its logarithm."]
    return []
