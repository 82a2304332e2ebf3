"""Applying a regressor to bands that measure the same light in another unit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.inputs.bands import RRS, SURFACE_QUANTITIES, Band
from qsvm_qgis.core.inputs.water import COUNTS, unit_of
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress

# What each quantity is, for an Rrs of 1.
_FOR_RRS = dict.fromkeys(SURFACE_QUANTITIES, math.pi) | {RRS: 1.0}


def in_units_of(
    model: Regressor, offered: Sequence[Band], unit: float, progress: Progress
) -> Regressor:
    """The regressor for `offered` bands, one for each of its own, whose values have this `unit`."""
    ours, theirs = (
        np.array([_FOR_RRS.get(band.measures, np.nan) for band in side])
        for side in (model.bands, offered)
    )
    factors = np.nan_to_num(theirs / ours, nan=1.0)
    if np.any(factors != 1):
        place = int(np.argmax(factors != 1))
        progress.info(
            f"The model knows {model.bands[place].measures} and the input has "
            f"{offered[place].measures}. They are converted: reflectance is π·Rrs."
        )
    is_unsure = (np.isnan(ours) & (theirs == 1)) | (np.isnan(theirs) & (ours == 1))
    if is_unsure.any() and not model.features.transform.by_shape:
        progress.warn(
            "Only one of the model and the input says that it has Rrs, so both are taken to. If "
            "the other has reflectance, which is π·Rrs, name its bands as rhow_560."
        )
    waters = model.domain.waters
    if waters:
        green = model.features.reference
        own = unit_of(np.array(waters.brightness[1:]))
        # Percent is too like bright water's reflectance to be converted.
        counts = unit / own if {unit, own} == {1.0, COUNTS} else 1.0
        low, high = np.array(waters.brightness) * factors[green] * counts
        if np.isnan(ours[green]) != np.isnan(theirs[green]):  # the other side may be either
            low, high = low / math.pi, high * math.pi
        waters = replace(waters, brightness=(float(low), float(high)))
    features = model.features.for_values_times(factors)
    return replace(model, features=features, domain=replace(model.domain, waters=waters))
