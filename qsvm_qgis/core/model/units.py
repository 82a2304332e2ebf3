"""Applying a regressor to bands that measure the same light in another unit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress

# The value of each quantity where Rrs is 1.
_FOR_RRS = dict.fromkeys(units.REFLECTANCES, math.pi) | {units.RRS: 1.0}


def in_units_of(
    model: Regressor, offered: Sequence[Band], sample: units.Sample, progress: Progress
) -> Regressor:
    """The regressor, converted to the units of `offered`: a band for each of its own."""
    _refuse_other_level(model, offered)
    of_model = np.array([_FOR_RRS.get(band.quantity, np.nan) for band in model.bands])
    of_input = np.array([_FOR_RRS.get(band.quantity, np.nan) for band in offered])
    factors = np.nan_to_num(of_input / of_model, nan=1.0)
    if np.any(factors != 1):
        place = int(np.argmax(factors != 1))
        progress.info(
            f"The model was trained on {model.bands[place].quantity} and the input has "
            f"{offered[place].quantity}. They are converted: reflectance is π·Rrs."
        )
    is_half_known = np.isnan(of_model) != np.isnan(of_input)
    is_rrs = (of_model == 1) | (of_input == 1)
    if np.any(is_half_known & is_rrs) and not model.features.transform.by_shape:
        progress.warn(
            "Only one of the model and the input says that it has Rrs, so both are taken to have "
            "it. If the other has reflectance, which is π·Rrs, name its bands like rhow_560."
        )
    waters = model.domain.waters
    if waters:
        green, (_, brightest) = model.features.reference, waters.brightness
        model_scale = _scale([(None, np.array([brightest]))])
        factor = float(factors[green] * model_scale / _scale(sample))
        slack = math.pi if is_half_known[green] else 1  # the other may be Rrs or reflectance
        waters = waters.scaled(factor / slack, factor * slack)
    features = model.features.for_values_times(factors)
    return replace(model, features=features, domain=replace(model.domain, waters=waters))


def refuse_offset(
    possible: Sequence[units.Unit], name: str, model: Regressor | None = None
) -> None:
    """An offset changes band ratios. It is accepted only if all the `model`'s stations had it."""
    waters = model.domain.waters if model else None
    black_values = [-unit.offset / unit.scale for unit in possible if unit.offset]
    if waters and any(waters.is_above(black) for black in black_values):
        return
    if advice := units.why_unknown(possible):
        raise InputError(
            f"A model of water needs reflectance that is 0 for black, and the values of {name} may "
            f"not be. {advice} To use them as they are, tick SKIP_RANGE_CHECK."
        )


def require_surface(offered: Sequence[Band], sample: units.Sample) -> None:
    """For a built-in model, where the user has no stations that would reveal the mistake."""
    is_stated = all(band.quantity in units.SURFACE_QUANTITIES for band in offered)
    if not is_stated and units.could_be_toa(units.Unit(_scale(sample)), sample):
        raise InputError(
            "A built-in model needs reflectance at the surface. Nothing says that the input has "
            "that, and its blue is as bright as at the top of the atmosphere. If it is Level 2, "
            "say so with QUANTITY in Stack bands, or name a table's columns as rhos_560. "
            f"{units.SURFACE_ADVICE}"
        )


def _scale(sample: units.Sample) -> float:
    """The likeliest scale. Percent cannot be told from bright water, so it is not converted."""
    scale = units.possible_units(units.ANY_SCALE, sample)[0].scale
    return 1.0 if scale == units.PERCENT.scale else scale


def _refuse_other_level(model: Regressor, offered: Sequence[Band]) -> None:
    """The air adds most of the light that a satellite sees over water."""
    quantities = {
        "model": {band.quantity for band in model.bands},
        "input": {band.quantity for band in offered},
    }
    for above, below in permutations(quantities):
        is_above = units.TOA_REFLECTANCE in quantities[above] - quantities[below]
        if is_above and quantities[below].intersection(units.SURFACE_QUANTITIES):
            raise InputError(
                f"The {above} has reflectance at the top of the atmosphere, and the {below} at the "
                f"surface. {units.SURFACE_ADVICE}"
            )
