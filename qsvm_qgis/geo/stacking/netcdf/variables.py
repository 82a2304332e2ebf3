"""The variables of a NetCDF file, and which of them are bands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from osgeo import gdal

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import wavelength_in
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.units import SURFACE_QUANTITIES, TOA_REFLECTANCE
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import LANDSAT_8, OLCI, SENTINEL, on_sensor, widths_at
from qsvm_qgis.geo.description.bandinfo import quantity_of_unit
from qsvm_qgis.geo.description.dates import stated_period
from qsvm_qgis.geo.raster.grid import Grid

_LATITUDE, _LONGITUDE = ("latitude", "lat"), ("longitude", "lon")
_NO_MEASUREMENT = re.compile(
    r"(tp_)?(lat(itude)?|lon(gitude)?)|palette|qual_.*|wqsf.*|.*(flags?|_bnds|_bounds)"
)
_STATISTIC = re.compile(r"(?<![a-z])(?:unc|err|bias|rmsd|sd|std)(?![a-z])", re.IGNORECASE)
_BLOCK_VALUES = 2**25  # 128 MB as floats
_SENSOR_WORDS = {"_MSI": SENTINEL, "_OLI": LANDSAT_8, "_OLCI": OLCI}


class NetCdf:
    """`arrays` holds the numeric variables of every group, by their short names.

    companions: further files of the product. OLCI has one for each variable
    """

    def __init__(self, path: str, companions: Sequence[str] = ()) -> None:
        self.path = path
        self._datasets = [_open(file) for file in (path, *companions)]
        self.arrays = {
            array.GetName(): array
            for dataset in reversed(self._datasets)
            for array in _arrays(dataset.GetRootGroup())
            if array.GetDataType().GetClass() == gdal.GEDTC_NUMERIC
        }
        self._own = {
            item.GetName().lower(): item
            for item in self._datasets[0].GetRootGroup().GetAttributes()
        }

    @property
    def is_acolite(self) -> bool:
        return "acolite" in f"{self._text('generated_by')} {' '.join(self._own)}".lower()

    @property
    def period(self) -> Period | None:
        return stated_period({name: self._text(name) for name in self._own})

    def bands(self, wanted: Sequence[str]) -> list[str]:
        """Those of `wanted` that the file has; with none wanted, its best spectrum, or else all."""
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
        wavelength, width = (
            next((float(v) for v in attribute(self.arrays[name], key) if _is_positive(v)), None)
            for key in ("wavelength", "bandwidth")
        )
        wavelength = wavelength_in(name) or (wavelength and round(wavelength, 3))
        if wavelength and not width:  # ACOLITE names its sensor, and no widths
            named = f"{self._text('sensor')} {PurePosixPath(self.path).name}"
            sensors = [sensor for word, sensor in _SENSOR_WORDS.items() if word in named]
            width = next(iter(widths_at([wavelength], sensors)), None)
        quantity = quantity_of_unit(self.arrays[name].GetUnit() or "")
        band = Band(1, name, wavelength, width if wavelength else None, "", quantity)
        return on_sensor(band, OLCI) if name.startswith("Oa") else band

    def images(self) -> list[str]:
        """The variables with a value for each pixel, without SNAP's coarser tie-point grids."""
        positions = self.positions()
        shape = positions[0].shape if positions else ()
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

    def positions(self) -> tuple[gdal.MDArray, gdal.MDArray] | None:
        """Longitude and latitude: one a pixel in a swath, one a column and a row in a grid."""
        by_name = {name.lower(): array for name, array in self.arrays.items()}
        for longitude, latitude in zip(_LONGITUDE, _LATITUDE, strict=True):
            if longitude in by_name and latitude in by_name:
                return by_name[longitude], by_name[latitude]
        return None

    def spectrum(self, name: str) -> list[Band]:
        """The bands of a variable that has a spectrum at each pixel, as PACE's and EMIT's do."""
        dimensions = self.arrays[name].GetDimensions()
        axis, count = dimensions[-1].GetName(), dimensions[-1].GetSize()
        if len(dimensions) != 3 or not axis.lower().startswith(("wavelength", "band")):
            return []
        limits.refuse_above(limits.BANDS, count, f"wavelengths in {self.path}")

        def listed(*names: str) -> list[Any]:
            found = (self.arrays[n] for n in names if n in self.arrays)
            fitting = (array.ReadAsArray().tolist() for array in found if array.shape == (count,))
            return next(fitting, [None] * count)

        record = self.record(name)
        centres = listed(axis) if axis.lower().startswith("wavelength") else listed("wavelengths")
        if None in centres:
            raise InputError(f"{self.path} does not list the wavelengths of {name}.")
        return [
            replace(
                record, name=f"{name}_{nm:g}", wavelength=round(nm, 3), width=width, bad=good == 0
            )
            for nm, width, good in zip(
                centres, listed("fwhm"), listed("good_wavelengths"), strict=True
            )
        ]

    def lacking(self, names: Sequence[str]) -> InputError:
        return InputError(
            f"{self.path} has no variable {listing(names)}. It has {listing(self.images(), 40)}."
        )

    def _text(self, name: str) -> str:
        return (self._own[name].ReadAsString() or "") if name in self._own else ""


def _open(path: str) -> gdal.Dataset:
    try:
        return gdal.OpenEx(path, gdal.OF_MULTIDIM_RASTER | gdal.OF_VERBOSE_ERROR)
    except RuntimeError as error:
        raise InputError(f"Cannot open the NetCDF file {path}: {error}") from error


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and 0 < value < np.inf


def attribute(array: gdal.MDArray, name: str) -> list[Any]:
    """An attribute's values; none if the variable lacks it."""
    value = next((a.Read() for a in array.GetAttributes() if a.GetName() == name), ())
    return list(value) if isinstance(value, tuple | list) else [value]


def planes(array: gdal.MDArray) -> Iterator[np.ndarray]:
    """Each (rows, columns) image of a variable as stored, in floats, with NaN for no data."""
    height, width, *depth = array.shape
    low, high = attribute(array, "valid_range") or (
        (attribute(array, "valid_min") or [-np.inf])[0],
        (attribute(array, "valid_max") or [np.inf])[0],
    )
    fills = [array.GetNoDataValueAsDouble(), *attribute(array, "missing_value")]
    step = max(_BLOCK_VALUES // (height * width), 1)
    for start in range(0, depth[0] if depth else 1, step):
        block = (array[:, :, start : min(start + step, depth[0])] if depth else array).ReadAsArray()
        for stored in np.moveaxis(block.reshape(height, width, -1), 2, 0):
            plane = stored.astype(np.promote_types(stored.dtype, np.float32))
            missing = np.isin(plane, np.array([f for f in fills if f is not None], plane.dtype))
            plane[missing | (plane < low) | (plane > high)] = np.nan
            yield plane


def _arrays(group: gdal.Group) -> Iterator[gdal.MDArray]:
    for name in group.GetMDArrayNames(["SHOW_ZERO_DIM=YES"]) or []:
        yield group.OpenMDArray(name)
    for name in group.GetGroupNames() or []:
        yield from _arrays(group.OpenGroup(name))
