"""What a regressor's report says of its held-out samples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from qsvm_qgis.core.model.chlorophyll import find_ocx
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.training.baselines import CONSTANT, baselines
from qsvm_qgis.core.training.samples import Samples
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


def ocx_estimates(task: Regression, samples: Samples) -> dict[str, np.ndarray]:
    """NASA's band ratio for the same samples, by its name, where the wavelengths allow."""
    ocx = find_ocx([band.wavelength for band in task.bands]) if task.is_chlorophyll else None
    return {f"OCx ({ocx.sensor})": np.exp(ocx.log_chlorophyll(samples.spectra))} if ocx else {}


def sections(
    training: Training, held_out: HeldOutValues, warnings: Sequence[Html], ids: Sequence[int]
) -> list[Callable[[], Html]]:
    task, link = cast(Regression, training.task), cast(ValueLink, training.model.link)
    refitted = baselines(held_out, training.folds)
    published = ocx_estimates(task, held_out.samples)
    rivals = refitted | {name: replace(held_out, predicted=v) for name, v in published.items()}
    if isinstance(prepared := training.prepared, PreparedCorrection):
        uncorrected = replace(held_out, predicted=prepared.uncorrected(held_out.samples.spectra))
        name = f"{prepared.base.about['name']}, uncorrected"
        refitted, rivals = {name: uncorrected} | refitted, {name: uncorrected} | rivals
    drawn = {name: each.predicted for name, each in refitted.items() if name != CONSTANT}
    unit = link.water_variable.unit if link.water_variable else ""
    least = min(held_out.samples.target.min(), held_out.predicted.min())
    is_log = link.logarithmic and bool(0 < _LOG_SPAN * least < held_out.samples.target.max())
    return [
        lambda: page.join([_headline(held_out, refitted, training), *warnings]),
        lambda: _beside(held_out, rivals),
        lambda: scatter_section(
            held_out.samples.target, {_OURS: held_out.predicted, **drawn}, is_log, unit
        ),
        lambda: _trust(training, link, held_out, bool(published)),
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
        note = "The correction has seen these stations, so its residuals are no test of it."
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
            f"In mg/m³. A residual is the measurement over the estimate. {note} Part of the "
            "stations' error is that of their days, so the model keeps "
            f"{prepared.kept:.0%} of their mean residual from the built-in model {name}. More days "
            "raise that share."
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
    groups = len(np.unique(held_out.samples.groups))
    note = page.note(
        f"Each of the {groups:,} places, days or groups "
        "was predicted by a model that was scaled, tuned and fitted without it."
    )
    is_of_table = held_out.samples.pixels is None and cast(Regression, training.task).is_of_water
    spectra = page.note(
        "This is the error on the table's own spectra. If they are from the field, a satellite's "
        "haze will add to it."
    )
    return page.join([headline, note, spectra if is_of_table else ""])


def _beside(held_out: HeldOutValues, rivals: Mapping[str, HeldOutValues]) -> Html:
    even = 1 if held_out.logarithmic else 0
    rows = [[_OURS, "", _error(held_out)]]
    for name, rival in rivals.items():
        _, low, high = held_out.against(rival)
        verdict = "better" if high < even else "worse" if low > even else "not clearly different"
        rows.append([name, verdict, _error(rival)])
    return page.section(
        "Beside simpler estimates",
        page.table(["Estimate", "This model is", "Error"], rows, text_columns=2),
        page.note(
            "The constant and the refitted ratios learnt from the same samples as this model, fold "
            "by fold. Better or worse means that the 95% interval of the difference excludes zero."
        ),
    )


def _trust(training: Training, link: ValueLink, held_out: HeldOutValues, has_ocx: bool) -> Html:
    least, most = (page.number(value) for value in link.values(np.array(link.limits)))
    levels = link.levels_of(np.quantile(training.samples.target, [0.1, 0.5, 0.9]))
    oddness = float(np.median(held_out.oddness))
    columns = [link.values(levels), *(link.bound(levels, oddness, end) for end in (False, True))]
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
        why = (
            "it was switched off"
            if training.settings.ocx == "off"
            else "it does not suit these waters"
        )
        return [f"The model does not build on OCx: {why}."]
    if link.logarithmic and link.generic:
        return ["The variable is skewed, so the model learns its logarithm."]
    return []
