"""Reading a band's record from a raster file, and writing it there."""

import math
import re
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.bandnames import is_code, read_name, wavelength_in
from qsvm_qgis.core.facts.nametimes import days_in, split_time
from qsvm_qgis.core.facts.quality import is_quality, udm2_positions
from qsvm_qgis.core.inputs.bands import Band

_ALPHA_ROWS = 5  # enough rows to tell a mask from an image, and few enough to read at once
_LONGEST_MICROMETRES = 100  # no sensor has a band under 100 nm, or an optical one over 100 µm
_RESOLVING_POWER = 4000  # no imager's band is narrower than its wavelength over this
_NAME_ITEMS = ("bandname", "band_name", "name", "description", "netcdf_varname", "long_name")
_DATE_ITEMS = ("date", "acquisition_date", "acquisitiondatetime", "start_time", "time")

_PER_STERADIAN = re.compile(r"sr ?\^?\{?-1\}?|1 ?/ ?sr|sr⁻¹|per steradian", re.IGNORECASE)
# The units for each value of the item `calibration`. Without it, the product and the sensor decide.
_CALIBRATIONS = {
    "no offset": units.ANY_SCALE,
    "offset unknown": units.ANY_SCALE + units.WITH_OFFSET,
    "counts": (units.UNCALIBRATED,),
}


def read_bands(dataset: gdal.Dataset, names: Sequence[str] = ()) -> list[Band]:
    """What a raster states about each band but alpha. `units` are empty unless it states them.

    names: these replace the raster's own names, if there is one for each band
    """
    stored = [dataset.GetRasterBand(n + 1) for n in range(dataset.RasterCount)]
    stored = [band for band in stored if band.GetBand() == 1 or not _is_alpha(band)]
    items = [_lower_keys(band.GetMetadata()) for band in stored]
    header = _lower_keys(dataset.GetMetadata("ENVI") or {})
    for key in header.keys() & {"bbl", "fwhm"}:  # ENVI lists these for the whole file
        listed = header[key].strip("{ }").split(",")
        if len(listed) == dataset.RasterCount:
            for band, own in zip(stored, items, strict=True):
                own.setdefault(key, listed[band.GetBand() - 1])
    if len(names) != len(stored):
        names = _names(stored, items, dataset.GetDriver().ShortName)
    for index in udm2_positions(names):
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
    items["fwhm"] = f"{band.width:g}" if band.width else ""
    items["quality_layer"] = "yes" if band.quality else ""
    items["bbl"] = "0" if band.bad else ""
    items["composite"] = "yes" if band.is_composite else ""
    items["clear_share"] = "" if band.clear_share is None else f"{band.clear_share:.2f}"
    if units.UNCALIBRATED in band.units or not band.units:
        items["calibration"] = "counts"
    elif band.is_spectral:
        items["calibration"] = "offset unknown" if units.why_unknown(band.units) else "no offset"
    for key, text in items.items():
        if text:
            target.SetMetadataItem(key, text)


def quantity_of_unit(unit: str) -> str:
    """Rrs, if the unit is per steradian. OLCI's later collections call their Rrs reflectance."""
    return units.RRS if _PER_STERADIAN.fullmatch(unit.strip()) else ""


def _lower_keys(metadata: dict[str, str]) -> dict[str, str]:
    return {key.lower(): text for key, text in metadata.items()}


def _names(stored: list[gdal.Band], items: list[dict[str, str]], driver: str) -> list[str]:
    """The bands' descriptions. If they are placeholders, a metadata item that tells them apart."""
    names = [band.GetDescription().strip() for band in stored]
    if driver == "SENTINEL2" or not any(read_name(name).key for name in names):
        for key in _NAME_ITEMS:
            stated = [own.get(key, "").strip() for own in items]
            if len({read_name(name).key for name in stated} - {""}) >= min(len(stored), 2):
                return stated
    return names


def _record(band: gdal.Band, name: str, items: dict[str, str], epoch: str) -> Band:
    wavelength = _wavelength(band) or wavelength_in(name)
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
    """The day of a NetCDF cube's slice. `epoch` is in the form "days since 1970-01-01"."""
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


def _is_alpha(band: gdal.Band) -> bool:
    """GDAL calls the last of four 8-bit bands alpha by default, even if it is near infrared."""
    if band.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return False
    if _wavelength(band) or is_code(band.GetDescription()):
        return False
    # Real alpha has one value wherever the image is visible, except at its edges.
    rows = np.unique(np.linspace(0, band.YSize - 1, _ALPHA_ROWS + 2)[1:-1].astype(int))
    values = np.concatenate([band.ReadAsArray(0, int(row), band.XSize, 1)[0] for row in rows])
    visible = values[values > 0]
    return bool(2 * np.sum(visible == visible.max(initial=0)) >= len(visible))


def _wavelength(band: gdal.Band) -> float | None:
    """In nm, from the band's metadata (GDAL's, ENVI's or NetCDF's), or else from its name."""
    items = _lower_keys(band.GetMetadata())
    stated = items.get("wavelength") or items.get("radiation_wavelength")
    wavelength = _positive(stated or band.GetMetadataItem("CENTRAL_WAVELENGTH_UM", "IMAGERY"))
    if wavelength is None:
        return wavelength_in(band.GetDescription() or items.get("netcdf_varname", ""))
    return round(wavelength * 1000 if wavelength < _LONGEST_MICROMETRES else wavelength, 3)
