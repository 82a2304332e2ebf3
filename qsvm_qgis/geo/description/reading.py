"""Everything that is known about a raster, worked out once, when it is opened.

A fact comes from the user, the file, its product's metadata file or its product's specification,
in that order. Otherwise it is unknown, and a step that needs it stops.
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
from qsvm_qgis.core.inputs.sensors import on_sensor, sentinel_level, usual_units, with_sensor
from qsvm_qgis.geo.description.bandinfo import read_bands
from qsvm_qgis.geo.description.dates import stated_period
from qsvm_qgis.geo.description.documents import Document, files_in
from qsvm_qgis.geo.description.products import UNKNOWN, Encoding, Product, Recognised, recognise

_SUBDATASET = re.compile(r'\w+:"(.+)":.+|SENTINEL2_\w+:(.+\.xml):\w+:\w+')
_DOCUMENT_DEPTH = 5  # Sentinel-2 keeps its MTD up to four folders above its bands' own

Lister = Callable[[str, str], list[str]]


@dataclass(frozen=True)
class Stated:
    """The facts that the user gives in SENSOR, QUANTITY, BAND_NAMES and DATE. Each may be empty."""

    sensor: str = ""
    quantity: str = ""
    names: tuple[str, ...] = ()
    period: Period | None = None


@dataclass(frozen=True)
class Description:
    """What is known about a raster.

    bands: all but alpha
    period: when the whole file was observed. Bands of several dates have their own instead
    scene: the product's name for the acquisition; empty where the user named the file
    calibrated: the numbers of the bands whose units come from the product, and not the sensor
    version: the dataset's version, where files of different versions must not be mixed
    """

    bands: tuple[Band, ...]
    period: Period | None = None
    product: Product = UNKNOWN
    scene: str = ""
    calibrated: frozenset[int] = frozenset()
    version: str = ""

    def period_of(self, numbers: Sequence[int] = ()) -> Period | None:
        """When these bands, or all, were observed; None if that is unknown, or differs."""
        chosen = [band for band in self.bands if band.number in numbers or not numbers]
        return self.period or common_period(band.period for band in chosen if band.date)


def path_of(name: str) -> PurePosixPath:
    return PurePosixPath(file_behind(name))


def file_behind(name: str) -> str:
    """The file for a name that GDAL opens, which may be that of one variable in a file."""
    if part := _SUBDATASET.fullmatch(name):
        name = part[1] or part[2]
    return name.replace("\\", "/")


def read_description(
    dataset: gdal.Dataset, stated: Stated | None = None, lister: Lister = files_in
) -> Description:
    """A run that opens many files passes a `lister` that caches `files_in`."""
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

    usual = usual_units(bands)
    level = sentinel_level(bands, [*names, "Fmask"] if "HLS" in stem else names)
    described, calibrated = [], set()
    for band in bands:
        stored, states_units = dataset.GetRasterBand(band.number), bool(band.units)
        if not band.quality and (band.sensor or not product.sensor):
            band = _as_product_stores_it(band, stored, path, product, document)
        if not band.units:
            # A processor's name for a band, such as rhos_560, implies that it has no offset.
            is_raw = band.is_spectral and not (stored.GetOffset() or read_name(band.name).quantity)
            band = replace(band, units=tuple(unit for unit in usual if is_raw or not unit.offset))
        elif not states_units:
            calibrated.add(band.number)
        if stated.quantity and (band.is_spectral or not band.key):
            band = replace(band, quantity=stated.quantity)
        elif level and band.quantity == units.ANY_REFLECTANCE:
            band = replace(band, quantity=level)
        described.append(band)

    period = stated.period or _period(dataset, bands, found, document)
    version = dataset.GetMetadata().get(product.version, "")
    return Description(
        tuple(described), period, product, found.scene, frozenset(calibrated), version
    )


def _with_names(bands: list[Band], stem: str, product: Product) -> list[Band]:
    """Names a lone band after its file, and several unnamed bands by the product's order."""
    if len(bands) == product.data_mask:
        bands = [*bands[:-1], Band(bands[-1].number, "dataMask", quality=True)]
    measured, names = [band for band in bands if not band.quality], {}
    if len(measured) == 1:
        names = {measured[0]: _name_of_lone_band(measured[0], stem, product)}
    elif not any(band.key for band in measured):
        order = next((order for order in product.order if len(order) == len(measured)), ())
        names = dict(zip(measured, order, strict=False))
    return [replace(band, name=names[band]) if band in names else band for band in bands]


def _name_of_lone_band(band: Band, stem: str, product: Product) -> str:
    # Any other description is often prose, or the file's whole name with its date.
    if is_code(band.name) or wavelength_in(band.name):
        return band.name
    if not band.key and Band(0, stem).colour and stem not in product.aliases:
        return stem
    return code_in_file_name(stem) or product.aliases.get(stem) or band.name


def _document(found: Recognised, path: str, lister: Lister) -> Document | None:
    if not found.product.document:
        return None
    reader, pattern = found.product.document
    is_nested = re.search(r"/GRANULE/|/R\d0m/", path)
    folder = path
    for _ in range(_DOCUMENT_DEPTH if is_nested else 1):
        folder = posixpath.dirname(folder)
        files = lister(folder or ".", pattern.format(re.escape(found.scene)))
        for file in sorted(files, key=lambda file: file.lower().endswith("json")):
            document = reader(file)
            if document.is_about(found.scene, _product_time(found.time)):
                return document
    return None


def _as_product_stores_it(
    band: Band, stored: gdal.Band, path: str, product: Product, document: Document | None
) -> Band:
    """The band with the product's quantity and units, where the file itself states none."""
    kind = gdal.GetDataTypeName(stored.DataType).lower().replace("byte", "uint8")
    nodata = stored.GetNoDataValue()
    text = f"{path} {kind} nodata={nodata if nodata is None else format(nodata, 'g')} {band.name}"
    fitting = (each for each in product.encodings if re.search(each.pattern, text, re.IGNORECASE))
    encoding = next(fitting, Encoding())
    quantity, possible = band.quantity, list(encoding.units)
    if quantity in ("", units.ANY_REFLECTANCE):
        quantity = encoding.quantity or _level_in(path, product)
    if possible and encoding.is_fixed:
        possible[0] = replace(possible[0], source=product.name)
    if document and encoding.has_document:
        calibration = document.calibration(replace(band, quantity=quantity))
        if calibration:
            quantity, possible = calibration[0], [calibration[1]]
    is_scaled = (stored.GetScale() or 1, stored.GetOffset() or 0) != (1, 0)
    if band.units or is_scaled:
        possible = list(band.units)
    elif possible and kind.startswith("float") and units.FRACTION not in possible:
        possible.append(units.FRACTION)  # the user may have scaled the values
        if units.TEN_THOUSANDTHS_WITH_OFFSET in possible:
            possible.append(units.FRACTION_WITH_OFFSET)
    return replace(band, quantity=quantity or band.quantity, units=tuple(possible))


def _level_in(path: str, product: Product) -> str:
    """The quantity of the processing level that the path names last."""
    found = [
        (match.end(), quantity)
        for pattern, quantity in product.levels.items()
        for match in re.finditer(pattern, path)
    ]
    return max(found)[1] if found else ""


def _period(
    dataset: gdal.Dataset, bands: Sequence[Band], found: Recognised, document: Document | None
) -> Period | None:
    dates = {band.date: band.period for band in bands if band.date}
    if len(dates) > 1:
        return None
    metadata = dataset.GetMetadata() | (dataset.GetMetadata("IMAGERY") or {})
    return (
        stated_period(metadata)
        or (document.period if document else None)
        or _product_time(found.time)
        or next(iter(dates.values()), None)
        or days_in(path_of(dataset.GetDescription()).stem)
    )


def _product_time(text: str) -> Period | None:
    """Reads the group `time` of a product's pattern, such as 20240507_101010 or 2024128."""
    day, _, clock = re.sub(r"(?<=\d{8})_", "T", text).replace("_", "").partition("T")
    prefix = "A" if len(day) == len("2024128") else ""  # MODIS's mark for a day of the year
    return split_time(f"{prefix}{day}T{clock}".rstrip("T"))[1]
