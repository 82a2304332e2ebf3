"""The variables of a NetCDF file, and which of them are bands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from osgeo import gdal

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.bandnames import wavelength_in
from qsvm_qgis.core.facts.units import SURFACE_QUANTITIES, TOA_REFLECTANCE
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import LANDSAT_8, OLCI, SENTINEL, on_sensor, widths_at
from qsvm_qgis.geo.description.bandinfo import quantity_of_unit
from qsvm_qgis.geo.description.dates import stated_period
from qsvm_qgis.geo.raster.grid import Grid

_NO_MEASUREMENT = re.compile(
    r"(tp_)?(lat(itude)?|lon(gitude)?)|palette|qual_.*|wqsf.*|.*(flags?|_bnds|_bounds)"
)
_STATISTIC = re.compile(r"(?<![a-z])(?:unc|err|bias|rmsd|sd|std)(?![a-z])", re.IGNORECASE)
_BLOCK_VALUES = 2**25  # 128 MB as floats
_SENSOR_WORDS = {"_MSI": SENTINEL, "_OLI": LANDSAT_8, "_OLCI": OLCI}


class NetCdf:
    """A product's files: usually one, but OLCI has one for each variable.

    arrays: the numeric variables of every file and group, by their short names
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self.path = paths[0]
        self._datasets = [_open(path) for path in paths]
        self.arrays = {
            array.GetName(): array
            for dataset in reversed(self._datasets)
            for array in _arrays(dataset.GetRootGroup())
            if array.GetDataType().GetClass() == gdal.GEDTC_NUMERIC
        }
        attributes = self._datasets[0].GetRootGroup().GetAttributes()
        texts = {item.GetName().lower(): item.ReadAsString() or "" for item in attributes}
        self.period = stated_period(texts)
        self.is_acolite = "acolite" in " ".join([texts.get("generated_by", ""), *texts]).lower()
        # ACOLITE names its sensor, and gives no widths.
        named = f"{texts.get('sensor', '')} {PurePosixPath(self.path).name}"
        self._sensors = [sensor for word, sensor in _SENSOR_WORDS.items() if word in named]
        self.positions = _positions(self.arrays)

    def bands(self, wanted: Sequence[str]) -> list[str]:
        """The `wanted` variables that it has. By default: its best spectrum, or else all images."""
        images = self.images()
        if wanted:
            return [name for name in images if name.casefold() in map(str.casefold, wanted)]
        records = (self.record(name) for name in images if not _STATISTIC.search(name))
        spectral = {b.name: b.quantity for b in records if b.wavelength or self.spectrum(b.name)}
        for quantity in (*SURFACE_QUANTITIES, TOA_REFLECTANCE):
            if found := [name for name in spectral if spectral[name] == quantity]:
                return found
        return list(spectral) or images

    def record(self, name: str) -> Band:
        """A variable as a band: SNAP gives wavelengths in attributes, and OLCI by band numbers."""
        array = self.arrays[name]
        wavelength = wavelength_in(name) or round(_positive(array, "wavelength"), 3) or None
        width = None
        if wavelength:
            usual_widths = widths_at([wavelength], self._sensors)
            width = _positive(array, "bandwidth") or next(iter(usual_widths), None)
        band = Band(1, name, wavelength, width, quantity=quantity_of_unit(array.GetUnit() or ""))
        return on_sensor(band, OLCI) if name.startswith("Oa") else band

    def is_swath(self, name: str) -> bool:
        if not self.positions or len(self.positions[0].shape) != 2 or self.snap_grid(name):
            return False
        # A projected grid may list each pixel's position too, and GDAL may give a swath a CRS.
        array = self.arrays[name]
        has_axes = all(axis.GetIndexingVariable() for axis in array.GetDimensions()[-2:])
        return not (has_axes and array.GetSpatialRef())

    def images(self) -> list[str]:
        """The variables with a value for each pixel, without SNAP's coarser tie-point grids."""
        shape = self.positions[0].shape if self.positions else ()
        return [
            name
            for name, array in self.arrays.items()
            if array.GetDimensionCount() >= 2 and not _NO_MEASUREMENT.fullmatch(name.lower())
            if len(shape) < 2 or not array.GetDimensions()[0].GetName().startswith("tp_")
        ]

    def snap_grid(self, name: str) -> Grid | None:
        """The map grid that SNAP keeps in a variable named crs, which GDAL does not read."""
        if "crs" not in self.arrays:
            return None
        wkt, matrix = ("".join(map(str, attribute(self.arrays["crs"], k))) for k in ("wkt", "i2m"))
        if not (wkt and re.fullmatch(r"(?: ?-?\d+\.?\d*(?:E-?\d+)?,){6}", matrix + ",")):
            return None
        across, skew_y, skew_x, down, west, north = map(float, matrix.split(","))
        height, width = self.arrays[name].shape[:2]
        return Grid(width, height, (west, across, skew_x, north, skew_y, down), wkt)

    def spectrum(self, name: str) -> list[Band]:
        """The bands of a variable that has a spectrum at each pixel, as PACE's and EMIT's do."""
        dimensions = self.arrays[name].GetDimensions()
        axis, count = dimensions[-1].GetName(), dimensions[-1].GetSize()
        if len(dimensions) != 3 or not axis.lower().startswith(("wavelength", "band")):
            return []
        limits.refuse_above(limits.BANDS, count, f"wavelengths in {self.path}")

        def listed(variable: str) -> list[Any]:
            is_listed = variable in self.arrays and self.arrays[variable].shape == (count,)
            return self.arrays[variable].ReadAsArray().tolist() if is_listed else [None] * count

        centres = listed(axis if axis.lower().startswith("wavelength") else "wavelengths")
        if None in centres:
            raise InputError(f"{self.path} does not list the wavelengths of {name}.")
        record = self.record(name)
        facts = zip(centres, listed("fwhm"), listed("good_wavelengths"), strict=True)
        return [
            replace(record, name=f"{name}_{nm:g}", wavelength=round(nm, 3), width=fwhm, bad=ok == 0)
            for nm, fwhm, ok in facts
        ]


def _positions(arrays: dict[str, gdal.MDArray]) -> tuple[gdal.MDArray, gdal.MDArray] | None:
    """Longitude and latitude: for each pixel of a swath, or each column and row of a grid."""
    by_name = {name.lower(): array for name, array in arrays.items()}
    for longitude, latitude in (("longitude", "latitude"), ("lon", "lat")):
        if longitude in by_name and latitude in by_name:
            return by_name[longitude], by_name[latitude]
    return None


def _open(path: str) -> gdal.Dataset:
    try:
        return gdal.OpenEx(path, gdal.OF_MULTIDIM_RASTER | gdal.OF_VERBOSE_ERROR)
    except RuntimeError as error:
        raise InputError(f"Cannot open the NetCDF file {path}: {error}") from error


def _positive(array: gdal.MDArray, name: str) -> float:
    """The first positive number in an attribute, or 0."""
    numbers = [value for value in attribute(array, name) if isinstance(value, int | float)]
    return next((float(number) for number in numbers if 0 < number < np.inf), 0.0)


def attribute(array: gdal.MDArray, name: str) -> list[Any]:
    """An attribute's values; none if the variable lacks it."""
    value = next((a.Read() for a in array.GetAttributes() if a.GetName() == name), ())
    return list(value) if isinstance(value, tuple | list) else [value]


def planes(array: gdal.MDArray) -> Iterator[np.ndarray]:
    """Each (rows, columns) image of a variable as stored, in floats, with NaN for no data."""
    height, width = array.shape[:2]
    depth = array.shape[2] if len(array.shape) > 2 else 1
    low, high = attribute(array, "valid_range") or (
        (attribute(array, "valid_min") or [-np.inf])[0],
        (attribute(array, "valid_max") or [np.inf])[0],
    )
    fills = [array.GetNoDataValueAsDouble(), *attribute(array, "missing_value")]
    step = max(_BLOCK_VALUES // (height * width), 1)
    for start in range(0, depth, step):
        block = array[:, :, start : min(start + step, depth)] if len(array.shape) > 2 else array
        for stored in np.moveaxis(block.ReadAsArray().reshape(height, width, -1), 2, 0):
            plane = stored.astype(np.promote_types(stored.dtype, np.float32))
            missing = np.isin(plane, np.array([f for f in fills if f is not None], plane.dtype))
            plane[missing | (plane < low) | (plane > high)] = np.nan
            yield plane


def _arrays(group: gdal.Group) -> Iterator[gdal.MDArray]:
    for name in group.GetMDArrayNames(["SHOW_ZERO_DIM=YES"]) or []:
        yield group.OpenMDArray(name)
    for name in group.GetGroupNames() or []:
        yield from _arrays(group.OpenGroup(name))
