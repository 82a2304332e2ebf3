"""The chlorophyll models that come with the plugin. Each has a form for several sets of bands.

They are kept as JSON, since QGIS's plugin repository takes no binary files.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.bands import Band, nearest_band
from qsvm_qgis.core.inputs.sensors import SENSORS, possible_sensors
from qsvm_qgis.core.model.chlorophyll import RedEdge
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.stored import check_parts, from_plain
from qsvm_qgis.paths import RESOURCES

FOLDER = RESOURCES / "chlorophyll"
_TOLERANCE_NM = 13.5  # from the models' green band, 560 nm, to MODIS's at 547


def built_in(name: str, bands: Sequence[Band]) -> Regressor:
    """The best form of a built-in model for these bands."""
    found = _best_form(name, bands)
    if not found:
        raise InputError(lacking(name, bands))
    model, places = found
    # The model takes the input's wavelengths, so that its bands match within any tolerance.
    pairs = zip(model.bands, places, strict=True)
    adopted = tuple(replace(own, wavelength=bands[place].wavelength) for own, place in pairs)
    return replace(model, bands=adopted)


def for_paired(name: str, paired: Sequence[Band], progress: Progress) -> Regressor:
    """The form for the bands that BAND_ORDER lists: that of their wavelengths, or else the best."""
    sized = [model for model in forms(name) if len(model.bands) == len(paired)]
    if not sized:
        lists = (", ".join(band.label for band in model.bands) for model in forms(name))
        raise InputError(
            f"BAND_ORDER has {len(paired)} bands, but {name} takes {'; or '.join(lists)}."
        )
    stated = [band.wavelength for band in paired]
    # Bands that are named by code may be those of any sensor that has such codes.
    by_sensor = [
        [SENSORS[sensor].get(band.code, (None,))[0] for band in paired]
        for sensor in possible_sensors(paired, False)
    ]
    for wavelengths, model in product([stated, *by_sensor], sized):
        pairs = zip(wavelengths, model.bands, strict=True)
        if all(nm and abs(nm - (own.wavelength or 0)) <= _TOLERANCE_NM for nm, own in pairs):
            return model
    if len(sized) > 1 or any(stated):
        progress.warn(
            f"BAND_ORDER's bands are taken to lie at {_wavelengths(sized[0].bands)}. If they do "
            "not, the map is wrong: stack them with SENSOR, and leave BAND_ORDER empty."
        )
    return sized[0]


def as_start(name: str, bands: Sequence[Band]) -> Regressor | None:
    """Like `built_in`, but the model reads spectra of all these bands, and picks out its own."""
    found = _best_form(name, bands)
    if not found:
        return None
    model, places = found

    def moved(own: Sequence[int]) -> tuple[int, ...]:
        return tuple(places[place] for place in own)

    features, link, waters = model.features, model.link, model.domain.waters
    features = replace(
        features, reference=places[features.reference], places=moved(features.places)
    )
    if ocx := link.ocx:
        link = replace(link, ocx=replace(ocx, blue=moved(ocx.blue), green=places[ocx.green]))
    if waters:
        if edge := waters.red_edge:
            edge = RedEdge(places[edge.red], places[edge.edge])
        waters = replace(waters, places=moved(waters.places), red_edge=edge)
    own = tuple(replace(band, quantity=model.bands[0].quantity) for band in bands)
    domain = replace(model.domain, waters=waters)
    return replace(model, features=features, link=link, domain=domain, bands=own)


def lacking(name: str, bands: Sequence[Band]) -> str:
    """The message that says why no form of the model suits these bands."""
    usable = _at_surface(bands)
    if not usable and any(band.quantity == units.TOA_REFLECTANCE for band in bands):
        return (
            f"The input has no surface reflectance, which the built-in model {name} needs. It has "
            f"reflectance at the top of the atmosphere. {units.SURFACE_ADVICE}"
        )
    need = f"The built-in model {name} needs bands near {_wavelengths(forms(name)[-1].bands)}"
    if usable:
        return f"{need}, and the input has {_wavelengths(usable)}."
    return (
        f"{need}, and the input has no surface reflectance with a wavelength. Give BAND_ORDER, or "
        "stack it with SENSOR."
    )


@cache
def forms(name: str) -> tuple[Regressor, ...]:
    """The model's forms, with the best first."""
    models = []
    for form in json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")):
        arrays = {path: np.array(values) for path, values in form.pop("arrays").items()}
        models.append(from_plain(form, Regressor, arrays))
        check_parts(models[-1], models[-1].sizes)
    return tuple(models)


def _best_form(name: str, bands: Sequence[Band]) -> tuple[Regressor, list[int]] | None:
    """The best form that these bands allow, and the index among them of each of its bands."""
    usable = _at_surface(bands)
    wavelengths = [band.wavelength if band in usable else None for band in bands]
    for model in forms(name):
        found = {
            nearest_band(wavelengths, nm, (nm - _TOLERANCE_NM, nm + _TOLERANCE_NM))
            for nm in (band.wavelength or 0 for band in model.bands)
        }
        places = [place for place in found if place is not None]
        if len(places) == len(model.bands):
            return model, sorted(places, key=lambda place: wavelengths[place] or 0)
    return None


def _wavelengths(bands: Sequence[Band]) -> str:
    return listing((f"{band.wavelength:g}" for band in bands), 20) + " nm"


def _at_surface(bands: Sequence[Band]) -> list[Band]:
    """The bands that have a wavelength, and that may hold reflectance at the surface."""
    allowed = ("", units.ANY_REFLECTANCE, *units.SURFACE_QUANTITIES)
    return [b for b in bands if b.wavelength and b.is_feature and b.quantity in allowed]
