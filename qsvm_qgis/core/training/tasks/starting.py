"""Learning from a few stations how a built-in model errs in their waters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.builtin import as_start, lacking
from qsvm_qgis.core.model.chlorophyll import shows_red_edge
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.features import projected
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.units import in_units_of
from qsvm_qgis.core.model.valuelink import Start
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import Task
from qsvm_qgis.core.training.tasks.scaling import (
    PreparedValues,
    limits_of,
    value_fit,
    without_wild_values,
)

_AUTO_STATIONS = 50  # with more, a model of their own does as well
# One lake's spectra fill a small part of a built-in model's range, so its kernel is finer.
_ZOOM = 2.5
# Halfway, in logarithms, to the 1,000 between mg/m³ and mg/L.
_OTHER_UNIT = 30
# The variance of a day's error, over that of the error that a lake has on every day.
_DAY_VARIANCE = 1.0
# The same for how the error varies with the spectrum. A few days' own errors pass for that.
_DAY_PATTERN_VARIANCE = 10.0


@dataclass(frozen=True)
class PreparedCorrection(PreparedValues):
    """
    base: the built-in model
    kept, kept_pattern: the shares to keep of the stations' mean error, and of what the kernel adds.
        The rest is their days' own error, which other days lack
    """

    base: Regressor
    kept: float
    kept_pattern: float

    def uncorrected(self, spectra: np.ndarray) -> np.ndarray:
        return self.base.link.values(self.base.levels(spectra))

    def model(self, expansion: Expansion) -> Regressor:
        uncorrected = self.base.link.offset
        offset = uncorrected + self.kept * (self.link.offset - uncorrected)
        link = replace(self.link, offset=offset, scale=self.kept_pattern)
        return replace(super().model(expansion), link=link)


def possible_starts(
    bands: Sequence[Band], spectra: np.ndarray, settings: Settings
) -> tuple[Regressor, ...]:
    """The built-in models that START_FROM and the bands allow, for spectra (stations, bands)."""
    name = settings.start_from
    names: Sequence[str] = ()
    if name in defaults.BUILT_IN:
        if settings.variable != "chlorophyll":
            raise InputError(
                f"START_FROM={name} is a chlorophyll model, and VARIABLE is {settings.variable}."
            )
        if settings.ocx != "auto":
            raise InputError(
                f"START_FROM={name} has made its own choice of OCx. Leave OCX at auto."
            )
        names = [name]
    elif name == "auto" and settings.variable == "chlorophyll" and settings.ocx == "auto":
        names = defaults.BUILT_IN if len(spectra) < _AUTO_STATIONS else ()
    found = [model for each in names if (model := as_start(each, bands))]
    if name in defaults.BUILT_IN and not found:
        raise InputError(lacking(name, bands))
    sample = [(band.wavelength, values) for band, values in zip(bands, spectra.T, strict=True)]
    return tuple(in_units_of(model, bands, sample, Progress()) for model in found)


def refuse_other_unit(starts: Sequence[Regressor], samples: Samples) -> None:
    """A correction keeps part of the built-in model's level, which is in mg/m³."""
    ratios = [np.median(np.log(samples.target) - model.levels(samples.spectra)) for model in starts]
    nearest = min(ratios, key=abs)
    if abs(nearest) > np.log(_OTHER_UNIT):
        way = "more" if nearest > 0 else "less"
        raise InputError(
            f"The stations have {np.exp(abs(nearest)):,.0f} times {way} "
            "chlorophyll than their spectra show. Give it in mg/m³, which is µg/L: 1 mg/L is 1,000 "
            "of those. For another quantity, set VARIABLE. START_FROM=none takes them as they are."
        )


def prepare_correction(
    task: Task, starts: Sequence[Regressor], samples: Samples, days: int | None
) -> PreparedCorrection:
    """`days` is None for stations without dates, whose groups then count as independent."""
    base = _best(starts, samples)
    link, points = base.link, base.features.points(samples.spectra)
    levels = without_wild_values(link.levels_of(samples.target))
    waters = base.domain.waters and base.domain.waters.including(samples.spectra)
    domain = replace(base.domain.including(points), waters=waters)
    ends = (*link.limits, *limits_of(levels))
    link = replace(link, limits=(min(ends), max(ends)))
    errors = levels - replace(base, domain=domain, link=link).levels(samples.spectra)

    projection = projected(_ZOOM * np.eye(points.shape[1]), base.features.projection)
    start = Start(
        base.about["name"],
        base.about["credit"],
        base.expansion,
        link.scale,
        base.features.projection,
    )
    mean = float(np.average(errors, weights=1 / np.bincount(samples.groups)[samples.groups]))
    # The errors keep their natural scale: a few stations say little of their spread.
    link = replace(link, start=start, scale=1.0, offset=link.offset + mean)
    fit = value_fit(points @ projection, errors - mean, samples, link, link)
    features = replace(base.features, projection=projection)
    count = min(days or samples.group_count, samples.group_count)
    kept = count / (count + _DAY_VARIANCE)
    pattern = count / (count + _DAY_PATTERN_VARIANCE) if days else kept
    return PreparedCorrection(task, samples, features, link, fit, domain, base, kept, pattern)


def _best(starts: Sequence[Regressor], samples: Samples) -> Regressor:
    """The one that sees the red edge, in waters that show it. Else the one that errs least."""
    for model in starts:
        sees_edge = model.domain.waters and model.domain.waters.red_edge
        if sees_edge and shows_red_edge(samples.target):
            return model
    measured = np.log(samples.target)
    return min(starts, key=lambda model: np.abs(model.levels(samples.spectra) - measured).mean())
