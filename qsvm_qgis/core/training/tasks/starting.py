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
from qsvm_qgis.core.training.tasks import scaling
from qsvm_qgis.core.training.tasks.base import Task

_AUTO_STATIONS = 50  # with more, a new model does as well
_ZOOM = 2.5  # one lake's spectra fill a small part of a built-in model's range
_OTHER_UNIT = 30  # halfway, in logarithms, to the factor of 1,000 between mg/m³ and mg/L
# The variance of one day's error, over that of the error that a lake has on every day: for the mean
# error, and for how it varies with the spectrum.
_DAY_VARIANCE, _DAY_PATTERN_VARIANCE = 1.0, 10.0


@dataclass(frozen=True)
class PreparedCorrection(scaling.PreparedValues):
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
    if name in defaults.BUILT_IN:
        if settings.variable != "chlorophyll":
            raise InputError(
                f"START_FROM={name} is a chlorophyll model, and VARIABLE is {settings.variable}."
            )
        if settings.ocx != "auto":
            raise InputError(f"START_FROM={name} decides whether to use OCx. Leave OCX at auto.")
        found = [as_start(name, bands)]
        if not found[0]:
            raise InputError(lacking(name, bands))
    elif name == "auto" and settings.variable == "chlorophyll" and settings.ocx == "auto":
        names = defaults.BUILT_IN if len(spectra) < _AUTO_STATIONS else ()
        found = [as_start(each, bands) for each in names]
    else:
        return ()
    sample = [(band.wavelength, values) for band, values in zip(bands, spectra.T, strict=True)]
    return tuple(in_units_of(model, bands, sample, Progress()) for model in found if model)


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
    levels = scaling.without_outliers(link.levels_of(samples.target))
    domain = base.domain.including(points)
    if base.domain.waters:
        domain = replace(domain, waters=base.domain.waters.including(samples.spectra))
    ends = (*link.limits, *scaling.limits_of(levels))
    link = replace(link, limits=(min(ends), max(ends)))
    errors = levels - replace(base, domain=domain, link=link).levels(samples.spectra)

    projection = projected(_ZOOM * np.eye(points.shape[1]), base.features.projection)
    name, credit = base.about["name"], base.about["credit"]
    start = Start(name, credit, base.expansion, link.scale, base.features.projection)
    mean = float(np.average(errors, weights=1 / np.bincount(samples.groups)[samples.groups]))
    # The errors keep their natural scale: a few stations say little of their spread.
    link = replace(link, start=start, scale=1.0, offset=link.offset + mean)
    fit = scaling.value_fit(points @ projection, errors - mean, samples, link, link)
    features = replace(base.features, projection=projection)
    count = min(days or samples.group_count, samples.group_count)
    kept = count / (count + _DAY_VARIANCE)
    pattern = count / (count + _DAY_PATTERN_VARIANCE) if days else kept
    return PreparedCorrection(task, samples, features, link, fit, domain, base, kept, pattern)


def _best(starts: Sequence[Regressor], samples: Samples) -> Regressor:
    """The one that uses the red edge, if these waters have one; or else the most accurate."""
    for model in starts:
        if model.domain.waters and model.domain.waters.red_edge and shows_red_edge(samples.target):
            return model
    measured = np.log(samples.target)
    return min(starts, key=lambda model: np.abs(model.levels(samples.spectra) - measured).mean())
