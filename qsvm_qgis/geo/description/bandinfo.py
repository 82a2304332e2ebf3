"""A band's record, as a raster file holds it."""

import math
import re
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.bandnames import is_code, read_name, wavelength_in
from qsvm_qgis.core.facts.nametimes import days_in, split_time
from qsvm_qgis.core.facts.quality import is_quality, udm2_places
from qsvm_qgis.core.inputs.bands import Band

_ALPHA_ROWS = 5  # enough rows to tell a mask from an image, and few enough to read at once
_LONGEST_MICROMETRES = 100  # no sensor has a band under 100 nm, or an optical one over 100 µm
_RESOLVING_POWER = 4000  # no imager's band is narrower than its wavelength over this
_NAME_ITEMS = ("bandname", "band_name", "name", "description", "netcdf_varname", "long_name")
_DATE_ITEMS = ("date", "acquisition_date", "acquisitiondatetime", "start_time", "time")

_PER_STERADIAN = re.compile(r"sr ?\^?\{?-1\}?|1 ?/ ?sr|sr⁻¹|per steradian", re.IGNORECASE)
# What the item `calibration` says of the values. Without it, the product and the sensor say.
_CALIBRATIONS = {
    "no offset": units.ANY_SCALE,
    "offset unknown": units.ANY_SCALE + units.WITH_OFFSET,
    "counts": (units.UNCALIBRATED,),
}


def read_bands(dataset: gdal.Dataset, names: Sequence[str] = ()) -> list[Band]:
    """What a raster states of each band but alpha. `names` replace its own, if there are as many.

    A band's `units` are empty unless it states them.
    """
    stored = [dataset.GetRasterBand(n + 1) for n in range(dataset.RasterCount)]
    items = [{key.lower(): text for key, text in band.GetMetadata().items()} for band in stored]
    header = {key.lower(): text for key, text in (dataset.GetMetadata("ENVI") or {}).items()}
    for key in header.keys() & {"bbl", "fwhm"}:  # ENVI lists these for the whole file
        if len(listed := header[key].strip("{ }").split(",")) == len(stored):
            items = [{key: text} | own for text, own in zip(listed, items, strict=True)]
    shown = [n for n, band in enumerate(stored) if n == 0 or not is_alpha(band)]
    stored, items = [stored[n] for n in shown], [items[n] for n in shown]
    if len(names) != len(stored):
        names = _names(stored, items, dataset.GetDriver().ShortName)
    for index in udm2_places(names):
        items[index]["quality_layer"] = "yes"
    epoch = dataset.GetMetadataItem("time#units") or ""
    return [_record(*band, epoch) for band in zip(stored, names, items, strict=True)]


def describe(target: gdal.Band, band: Band) -> None:
    """Writes the record, so that `read_bands` gives it back."""
    target.SetDescription(band.name)
    first, _, last = band.date.partition("/")
    items = {"sensor": band.sensor, "quantity": band.quantity, "date": first, "last_date": last}
    if band.wavelength:
        items |= {"wavelength": f"{band.wavelength:g}", "wavelength_units": "nm"}
    if band.width:
        items["fwhm"] = f"{band.width:g}"
    if band.quality:
        items["quality_layer"] = "yes"
    if band.bad:
        items["bbl"] = "0"
    if band.is_composite:
        items["composite"] = "yes"
    if band.clear_share is not None:
        items["clear_share"] = f"{band.clear_share:.2f}"
    if units.UNCALIBRATED in band.units or not band.units:
        items["calibration"] = "counts"
    elif band.is_spectral:
        items["calibration"] = "offset unknown" if units.why_unknown(band.units) else "no offset"
    for key, text in items.items():
        if text:
            target.SetMetadataItem(key, text)


def quantity_of_unit(unit: str) -> str:
    """Only Rrs shows in a unit. OLCI's later collections hold it under the name reflectance."""
    return units.RRS if _PER_STERADIAN.fullmatch(unit.strip()) else ""


def _names(stored: list[gdal.Band], items: list[dict[str, str]], driver: str) -> list[str]:
    """The descriptions or, where they say nothing, an item that tells the bands apart."""
    names = [band.GetDescription().strip() for band in stored]
    if driver == "SENTINEL2" or not any(read_name(name).key for name in names):
        for key in _NAME_ITEMS:
            stated = [own.get(key, "").strip() for own in items]
            if len({read_name(name).key for name in stated} - {""}) >= min(len(stored), 2):
                return stated
    return names


def _record(band: gdal.Band, name: str, items: dict[str, str], epoch: str) -> Band:
    wavelength = wavelength_of(band) or wavelength_in(name)
    width = _positive(items.get("fwhm") or items.get("bandwidth"))
    width = width or _positive(band.GetMetadataItem("FWHM_UM", "IMAGERY"))
    if width and wavelength and width * _RESOLVING_POWER < wavelength:
        width = round(width * 1000, 3)  # it was in micrometres
    texts = [*(items.get(key, "") for key in _DATE_ITEMS), _netcdf_day(items, epoch)]
    if "last_date" in items:
        texts[0] += f"/{items['last_date']}"
    periods = filter(None, [*(split_time(text)[1] for text in texts), days_in(name)])
    return Band(
        band.GetBand(),
        name,
        wavelength,
        width if wavelength else None,
        items.get("sensor", ""),
        items.get("quantity") or quantity_of_unit(band.GetUnitType() or items.get("units", "")),
        next((period.text for period in periods if period.has_year), ""),
        quality="quality_layer" in items or (is_quality(name) and not read_name(name).code),
        bad="bbl" in items and not _positive(items["bbl"]),
        units=_CALIBRATIONS.get(items.get("calibration", ""), ()),
        is_composite="composite" in items,
        clear_share=(_positive(items["clear_share"]) or 0.0) if "clear_share" in items else None,
    )


def _netcdf_day(items: dict[str, str], epoch: str) -> str:
    """Of a slice of a cube whose time is in units such as "days since 1970-01-01"."""
    match = re.match(r"(days|hours|minutes|seconds) since (\d{4})-(\d\d?)-(\d\d?)", epoch)
    if not (match and "netcdf_dim_time" in items):
        return ""
    try:
        elapsed = timedelta(**{match[1]: float(items["netcdf_dim_time"])})
        return str(date(int(match[2]), int(match[3]), int(match[4])) + elapsed)
    except (ValueError, OverflowError):
        return ""


def _positive(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if 0 < number < math.inf else None


def is_alpha(band: gdal.Band) -> bool:
    """GDAL calls the last of four 8-bit bands alpha unless told otherwise, near infrared too."""
    if band.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return False
    if wavelength_of(band) or is_code(band.GetDescription()):
        return False
    # Real alpha has one value wherever the image shows, but for its edges.
    tops = np.unique(np.linspace(0, band.YSize - 1, _ALPHA_ROWS + 2)[1:-1].astype(int))
    values = np.concatenate([band.ReadAsArray(0, int(top), band.XSize, 1)[0] for top in tops])
    shown = values[values > 0]
    return bool(2 * np.sum(shown == shown.max(initial=0)) >= len(shown))


def wavelength_of(band: gdal.Band) -> float | None:
    """In nm, from the band's metadata (GDAL's, ENVI's or NetCDF's), or else from its name."""
    metadata = {key.lower(): value for key, value in band.GetMetadata().items()}
    stated = (
        metadata.get("wavelength")
        or metadata.get("radiation_wavelength")
        or band.GetMetadataItem("CENTRAL_WAVELENGTH_UM", "IMAGERY")
    )
    wavelength = _positive(stated)
    if wavelength is None:
        return wavelength_in(band.GetDescription() or metadata.get("netcdf_varname", ""))
    return round(wavelength * 1000 if wavelength < _LONGEST_MICROMETRES else wavelength, 3)
