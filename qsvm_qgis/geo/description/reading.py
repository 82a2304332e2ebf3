"""Everything that is known of a raster, worked out once, when it is opened.

A fact is stated by the user, the file, its product's document or its product's specification, in
that order. Otherwise it is unknown, and a step that needs it stops.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from osgeo import gdal

from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.bandnames import code_in_file_name, is_code, read_name, wavelength_in
from qsvm_qgis.core.facts.nametimes import days_in, split_time
from qsvm_qgis.core.facts.periods import Period, common_period
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import (
    on_sensor,
    sentinel_level,
    usual_units,
    with_sensor,
)
from qsvm_qgis.geo.description.bandinfo import read_bands
from qsvm_qgis.geo.description.dates import stated_period
from qsvm_qgis.geo.description.documents import Document, files_in
from qsvm_qgis.geo.description.products import UNKNOWN, Encoding, Product, Recognised, recognise

_SUBDATASET = re.compile(r'\w+:"(.+)":.+|SENTINEL2_\w+:(.+\.xml):\w+:\w+')
_DOCUMENT_DEPTH = 5  # Sentinel-2 keeps its MTD up to four folders above its bands' own

Lister = Callable[[str], list[str]]


@dataclass(frozen=True)
class Stated:
    """The facts that the user gives: SENSOR, QUANTITY, BAND_NAMES and DATE. Empty gives none."""

    sensor: str = ""
    quantity: str = ""
    names: tuple[str, ...] = ()
    period: Period | None = None


@dataclass(frozen=True)
class Description:
    """
    bands: all but alpha
    period: when the whole file was observed. Bands of several dates have their own instead
    scene: the product's name for the acquisition; empty where the user named the file
    calibrated: the numbers of the bands whose units come from the product, and not the sensor
    version: of the dataset, where files of different versions do not mix
    """

    bands: tuple[Band, ...]
    period: Period | None = None
    product: Product = UNKNOWN
    scene: str = ""
    calibrated: frozenset[int] = frozenset()
    version: str = ""

    @property
    def has_data_mask(self) -> bool:
        return len(self.bands) == self.product.data_mask

    def period_of(self, numbers: Sequence[int] = ()) -> Period | None:
        """When these bands, or all, were observed; None if that is unknown, or differs."""
        if self.period:
            return self.period
        dated = [
            band for band in self.bands if band.date and (band.number in numbers or not numbers)
        ]
        return common_period(band.period for band in dated)


def path_of(name: str) -> PurePosixPath:
    return PurePosixPath(file_behind(name))


def file_behind(name: str) -> str:
    """For a name that GDAL opens, which may be that of one variable in a file."""
    if part := _SUBDATASET.fullmatch(name):
        name = part[1] or part[2]
    return name.replace("\\", "/")


def read_description(
    dataset: gdal.Dataset, stated: Stated | None = None, lister: Lister = files_in
) -> Description:
    """`lister` lists a folder. A run that opens many files passes one that remembers."""
    stated, path = stated or Stated(), file_behind(dataset.GetDescription())
    stem = PurePosixPath(path).stem
    bands = read_bands(dataset, stated.names)
    names = [band.name for band in bands] + ([stem] if len(bands) == 1 else [])
    found = recognise(path, names, stated.sensor)
    product, document = found.product, _document(found, path, lister)
    if len(stated.names) != len(bands):
        bands = _with_names(bands, stem, product)
    sensor = stated.sensor or product.sensor
    bands = [on_sensor(band, sensor) for band in bands] if sensor else with_sensor(bands, names)

    described, calibrated = [], set()
    usual, level = (
        usual_units(bands),
        sentinel_level(bands, [*names, "Fmask"] if "HLS" in stem else names),
    )
    for band in bands:
        stored, is_stated = dataset.GetRasterBand(band.number), bool(band.units)
        if not band.quality and (band.sensor or not product.sensor):
            band = _as_product_stores_it(band, stored, path, product, document)
        if band.units and not is_stated:
            calibrated.add(band.number)
        band = replace(band, units=band.units or _usual_units(band, stored, usual))
        if stated.quantity and (band.is_spectral or not band.key):
            band = replace(band, quantity=stated.quantity)
        elif level and band.quantity == units.ANY_REFLECTANCE:
            band = replace(band, quantity=level)
        described.append(band)

    period = stated.period or _period(dataset, bands, found, document)
    version = dataset.GetMetadataItem(product.version) or "" if product.version else ""
    return Description(
        tuple(described), period, product, found.scene, frozenset(calibrated), version
    )


def _with_names(bands: list[Band], stem: str, product: Product) -> list[Band]:
    """A file is named for its one band, and a product's has its bands in a known order."""
    if len(bands) == product.data_mask:
        bands = [*bands[:-1], Band(bands[-1].number, "dataMask", quality=True)]
    measured = [band for band in bands if not band.quality]
    first, names = measured[0].name if measured else "", {}
    # A description is often prose, or the file's whole name with its date.
    if len(measured) == 1 and not (is_code(first) or wavelength_in(first)):
        names = {measured[0]: code_in_file_name(stem) or product.aliases.get(stem) or first}
        if not measured[0].key and Band(0, stem).colour and stem not in product.aliases:
            names = {measured[0]: stem}
    elif not any(band.key for band in measured):
        order = next((order for order in product.order if len(order) == len(measured)), ())
        names = dict(zip(measured, order, strict=False))
    return [replace(band, name=names[band]) if band in names else band for band in bands]


def _document(found: Recognised, path: str, lister: Lister) -> Document | None:
    if not found.product.document:
        return None
    reader, pattern = found.product.document
    name = re.compile(pattern.format(re.escape(found.scene)), re.IGNORECASE)
    is_nested = re.search(r"/GRANULE/|/R\d0m/", path)
    folder = path
    for _ in range(_DOCUMENT_DEPTH if is_nested else 1):
        folder = posixpath.dirname(folder)
        files = lister(folder or ".")
        own = [file for file in files if name.fullmatch(file.rpartition("/")[2])]
        for file in sorted(own, key=lambda file: file.lower().endswith("json")):
            document = reader(file)
            if document.is_about(found.scene, _product_time(found.time)):
                return document
    return None


def _as_product_stores_it(
    band: Band, stored: gdal.Band, path: str, product: Product, document: Document | None
) -> Band:
    """With the product's quantity and units, where the file itself states none."""
    kind = gdal.GetDataTypeName(stored.DataType).lower().replace("byte", "uint8")
    nodata = stored.GetNoDataValue()
    text = f"{path} {kind} nodata={nodata if nodata is None else format(nodata, 'g')} {band.name}"
    fitting = (each for each in product.encodings if re.search(each.pattern, text, re.IGNORECASE))
    encoding = next(fitting, Encoding())
    quantity = encoding.quantity or _last_found(product, path)
    if band.quantity not in ("", units.ANY_REFLECTANCE):
        quantity = band.quantity
    own = list(encoding.units or ())
    if own and encoding.is_fixed:
        own[0] = replace(own[0], source=product.name)
    if document and encoding.has_document:
        calibration = document.calibration(replace(band, quantity=quantity))
        if calibration:
            quantity, own = calibration[0], [calibration[1]]
    if band.units or _is_scaled(stored):
        own = list(band.units)
    elif own and kind.startswith("float") and units.FRACTION not in own:
        own.append(units.FRACTION)  # the user may have scaled them
        own += [units.FRACTION_WITH_OFFSET] if units.TEN_THOUSANDTHS_WITH_OFFSET in own else []
    return replace(band, quantity=quantity or band.quantity, units=tuple(own))


def _last_found(product: Product, path: str) -> str:
    found = [
        (match.end(), quantity)
        for pattern, quantity in product.levels.items()
        for match in re.finditer(pattern, path)
    ]
    return max(found)[1] if found else ""


def _is_scaled(stored: gdal.Band) -> bool:
    return (stored.GetScale() or 1, stored.GetOffset() or 0) != (1, 0)


def _usual_units(
    band: Band, stored: gdal.Band, usual: tuple[units.Unit, ...]
) -> tuple[units.Unit, ...]:
    """Of a band that no product speaks for. A processor's name, as rhos_560, implies no offset."""
    if band.is_spectral and not (stored.GetOffset() or read_name(band.name).quantity):
        return usual
    return tuple(unit for unit in usual if not unit.offset)


def _period(
    dataset: gdal.Dataset, bands: Sequence[Band], found: Recognised, document: Document | None
) -> Period | None:
    dates = {band.date: band.period for band in bands if band.date}
    if len(dates) > 1:
        return None
    metadata = dataset.GetMetadata() | (dataset.GetMetadata("IMAGERY") or {})
    named = _product_time(found.time)
    return (
        stated_period(metadata)
        or (document.period if document else None)
        or named
        or next(iter(dates.values()), None)
        or days_in(path_of(dataset.GetDescription()).stem)
    )


def _product_time(text: str) -> Period | None:
    """Of seven digits, the last three are the day of the year."""
    day, _, clock = re.sub(r"(?<=\d{8})_", "T", text).replace("_", "").partition("T")
    start = "A" if len(day) == len("2024128") else ""
    return split_time(f"{start}{day}T{clock}".rstrip("T"))[1]
