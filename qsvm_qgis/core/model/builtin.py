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
    if not (found := _suited(name, bands)):
        raise InputError(lacking(name, bands))
    model, places = found
    # It takes on their wavelengths, so that they match within any tolerance.
    pairs = zip(model.bands, (bands[place] for place in places), strict=True)
    return replace(model, bands=tuple(replace(a, wavelength=b.wavelength) for a, b in pairs))


def for_paired(name: str, paired: Sequence[Band], progress: Progress) -> Regressor:
    """The form for the bands that BAND_ORDER lists: that of their wavelengths, or else the best."""
    sized = [model for model in forms(name) if len(model.bands) == len(paired)]
    if not sized:
        lists = (", ".join(band.label for band in model.bands) for model in forms(name))
        raise InputError(
            f"BAND_ORDER has {len(paired)} bands, but {name} takes {'; or '.join(lists)}."
        )
    readings = [[band.wavelength for band in paired]]
    for sensor in possible_sensors(paired, False):
        readings.append([SENSORS[sensor].get(band.code, (None,))[0] for band in paired])
    for wavelengths, model in product(readings, sized):
        pairs = zip(wavelengths, model.bands, strict=True)
        if all(nm and abs(nm - (own.wavelength or 0)) <= _TOLERANCE_NM for nm, own in pairs):
            return model
    if len(sized) > 1 or any(readings[0]):
        taken = listing(f"{band.wavelength:g}" for band in sized[0].bands)
        progress.warn(
            f"BAND_ORDER's bands are taken to lie at {taken} nm. If they do not, the map is wrong: "
            "stack them with SENSOR, and leave BAND_ORDER empty."
        )
    return sized[0]


def as_start(name: str, bands: Sequence[Band]) -> Regressor | None:
    """As `built_in`, but it reads spectra of all these bands, and picks its own out of them."""
    if not (found := _suited(name, bands)):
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
        edge = waters.red_edge and RedEdge(*moved((waters.red_edge.red, waters.red_edge.edge)))
        waters = replace(waters, places=moved(waters.places), red_edge=edge)
    own = tuple(replace(band, quantity=model.bands[0].quantity) for band in bands)
    domain = replace(model.domain, waters=waters)
    return replace(model, features=features, link=link, domain=domain, bands=own)


def lacking(name: str, bands: Sequence[Band]) -> str:
    """Why these bands do not serve."""
    needed = listing(f"{band.wavelength:g}" for band in forms(name)[-1].bands)
    if any(band.quantity == units.TOA_REFLECTANCE for band in bands) and not _at_surface(bands):
        return (
            f"The input has no surface reflectance, which the built-in model {name} needs, but "
            f"that of the top of the atmosphere. {units.SURFACE_ADVICE}"
        )
    known = [f"{band.wavelength:g}" for band in _at_surface(bands)]
    has = f"has {listing(known, 20)} nm"
    if not known:
        has = (
            "has no surface reflectance with a wavelength. Give BAND_ORDER, or stack it with SENSOR"
        )
    return f"The built-in model {name} needs bands near {needed} nm, and the input {has}."


@cache
def forms(name: str) -> tuple[Regressor, ...]:
    """The best first."""
    models = []
    for form in json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")):
        arrays = {path: np.array(values) for path, values in form.pop("arrays").items()}
        models.append(from_plain(form, Regressor, arrays))
        check_parts(models[-1], models[-1].sizes)
    return tuple(models)


def _suited(name: str, bands: Sequence[Band]) -> tuple[Regressor, list[int]] | None:
    """A form, and the place among `bands` of each of its own."""
    usable = _at_surface(bands)
    wavelengths = [band.wavelength if band in usable else None for band in bands]
    for model in forms(name):
        centres = (band.wavelength or 0 for band in model.bands)
        found = {
            nearest_band(wavelengths, nm, (nm - _TOLERANCE_NM, nm + _TOLERANCE_NM))
            for nm in centres
        }
        places = sorted((p for p in found if p is not None), key=lambda p: wavelengths[p] or 0)
        if len(places) == len(model.bands):
            return model, places
    return None


def _at_surface(bands: Sequence[Band]) -> list[Band]:
    """Those with a wavelength that are at the surface, or may be."""
    allowed = ("", units.ANY_REFLECTANCE, *units.SURFACE_QUANTITIES)
    return [b for b in bands if b.wavelength and b.is_feature and b.quantity in allowed]
