"""Applying a regressor to bands that measure the same light in another unit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress

# What each quantity is, for an Rrs of 1.
_FOR_RRS = dict.fromkeys(units.REFLECTANCES, math.pi) | {units.RRS: 1.0}


def in_units_of(
    model: Regressor, offered: Sequence[Band], sample: units.Sample, progress: Progress
) -> Regressor:
    """The regressor for `offered` bands, one for each of its own, of which `sample` has values."""
    _refuse_other_level(model, offered)
    ours, theirs = (
        np.array([_FOR_RRS.get(band.quantity, np.nan) for band in side])
        for side in (model.bands, offered)
    )
    factors = np.nan_to_num(theirs / ours, nan=1.0)
    if np.any(factors != 1):
        place = int(np.argmax(factors != 1))
        progress.info(
            f"The model knows {model.bands[place].quantity} and the input has "
            f"{offered[place].quantity}. They are converted: reflectance is π·Rrs."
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
        own = _scale([(None, np.array(waters.brightness[1:]))])
        low = high = float(factors[green] * own / _scale(sample))
        if np.isnan(ours[green]) != np.isnan(theirs[green]):  # the other side may be either
            low, high = low / math.pi, high * math.pi
        waters = waters.scaled(low, high)
    features = model.features.for_values_times(factors)
    return replace(model, features=features, domain=replace(model.domain, waters=waters))


def refuse_offset(
    possible: Sequence[units.Unit], name: str, model: Regressor | None = None
) -> None:
    """Ratios follow an offset. Only a `model` whose stations all had it too is right for it."""
    waters = model.domain.waters if model else None
    if waters and any(
        unit.offset and waters.is_above(-unit.offset / unit.scale) for unit in possible
    ):
        return
    if advice := units.why_unknown(possible):
        raise InputError(
            f"A model of water needs reflectance that is 0 for black, and the values of {name} may "
            f"not be. {advice} To use them as they are, tick SKIP_RANGE_CHECK."
        )


def require_surface(offered: Sequence[Band], sample: units.Sample) -> None:
    """For a built-in model, which has no stations of the user's to show that it is wrong."""
    is_stated = all(band.quantity in units.SURFACE_QUANTITIES for band in offered)
    if not is_stated and units.could_be_toa(units.Unit(_scale(sample)), sample):
        raise InputError(
            "A built-in model needs reflectance at the surface. Nothing says that the input has "
            "that, and its blue is as bright as at the top of the atmosphere. If it is Level 2, "
            "say so with QUANTITY in Stack bands, or name a table's columns as rhos_560. "
            f"{units.SURFACE_ADVICE}"
        )


def _scale(sample: units.Sample) -> float:
    """Percent is too like bright water's reflectance to be converted."""
    scale = units.possible_units(units.ANY_SCALE, sample)[0].scale
    return 1.0 if scale == units.PERCENT.scale else scale


def _refuse_other_level(model: Regressor, offered: Sequence[Band]) -> None:
    """The air adds most of the light that a satellite sees over water."""
    ours, theirs = ({band.quantity for band in side} for side in (model.bands, offered))
    for one, other, names in ((ours, theirs, "model input"), (theirs, ours, "input model")):
        if units.TOA_REFLECTANCE in one - other and other & set(units.SURFACE_QUANTITIES):
            above, below = names.split()
            raise InputError(
                f"The {above} has reflectance at the top of the atmosphere, and the {below} at the "
                f"surface. {units.SURFACE_ADVICE}"
            )
