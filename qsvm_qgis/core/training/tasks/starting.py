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


@dataclass(frozen=True)
class PreparedCorrection(PreparedValues):
    """`mean_error` is that of the built-in model at the stations, which the link's offset holds."""

    mean_error: float

    def model(self, expansion: Expansion) -> Regressor:
        """Away from the n stations the correction is a constant. Only n / (n + 1) of it is kept."""
        model, link = super().model(expansion), self.link
        constant = self.mean_error + float(expansion.biases[0]) * link.scale
        offset = link.offset - constant / (len(self.samples) + 1)
        return replace(model, link=replace(link, offset=offset))


def possible_starts(
    bands: Sequence[Band], spectra: np.ndarray, settings: Settings
) -> tuple[Regressor, ...]:
    """The built-in models that START_FROM and the bands allow, for spectra (stations, bands)."""
    name = settings.start_from
    names: Sequence[str] = ()
    if name in defaults.BUILT_IN:
        if settings.variable != "chlorophyll":
            raise InputError(f"START_FROM={name} is a chlorophyll model, and VARIABLE is generic.")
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


def prepare_correction(
    task: Task, starts: Sequence[Regressor], samples: Samples
) -> PreparedCorrection:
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
    mean = float(errors.mean())
    # The errors keep their natural scale: a few stations say little of their spread.
    link = replace(link, start=start, scale=1.0, offset=link.offset + mean)
    fit = value_fit(points @ projection, errors - mean, samples, link, link)
    features = replace(base.features, projection=projection)
    return PreparedCorrection(task, samples, features, link, fit, domain, mean)


def _best(starts: Sequence[Regressor], samples: Samples) -> Regressor:
    """The one that sees the red edge, in waters that show it. Else the one that errs least."""
    for model in starts:
        sees_edge = model.domain.waters and model.domain.waters.red_edge
        if sees_edge and shows_red_edge(samples.target):
            return model
    measured = np.log(samples.target)
    return min(starts, key=lambda model: np.abs(model.levels(samples.spectra) - measured).mean())
