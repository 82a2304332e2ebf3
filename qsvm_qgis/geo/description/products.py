"""The known products: how their files are named, and what their values mean.

To add a product, add a row to `PRODUCTS`, and a rule for its quality layer to `facts.quality`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from qsvm_qgis.core.facts import units
from qsvm_qgis.core.facts.units import Unit
from qsvm_qgis.core.inputs import sensors
from qsvm_qgis.geo.description.documents import Document, Mtd, Mtl, PlanetXml


class Encoding(NamedTuple):
    """One way in which a product stores a band as integers.

    pattern: searched for in "<path> <type> nodata=<value> <band name>"
    units: the units that the product may use. With none, the values are left as they are
    is_fixed: whether the product's specification fixes the first unit
    has_document: whether the product's metadata file, if it is found, gives this band's unit
    """

    pattern: str = ""
    quantity: str = ""
    units: tuple[Unit, ...] = ()
    is_fixed: bool = True
    has_document: bool = False


@dataclass(frozen=True)
class Product:
    """A family of files that are named and stored alike.

    pattern: searched for in "<folder name>/<file name>". Its group `scene` is the same for all the
        files of one acquisition, and its group `time` holds the date
    bands: replaces `pattern` for files that users name, and is searched for in the bands' names
    encodings: the first that fits a band is used
    levels: the quantity, if the encoding has none. The pattern found last in the path wins
    fill: stored values that mean no data, declared or not
    document: the reader of its metadata file, and that file's name, in which {} is the scene
    layer_folders: folders beside that of its bands, which may also hold its quality layer
    order: the possible lists of band names, for a file that does not name its bands
    aliases: the band code for each file name that has none
    needs_sensor: whether the row applies only once something else has shown the sensor
    data_mask: in a file of this many bands, the last says where there is data
    squared: the data type in which embeddings are stored as signed square roots
    version: the metadata item that must be the same in all the files of a mosaic
    """

    name: str
    sensor: str = ""
    pattern: str = ""
    encodings: tuple[Encoding, ...] = ()
    bands: str = ""
    levels: Mapping[str, str] = field(default_factory=dict, compare=False)
    fill: tuple[float, ...] = (0,)
    document: tuple[type[Document], str] | None = None
    layer_folders: tuple[str, ...] = ()
    order: tuple[tuple[str, ...], ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict, compare=False)
    needs_sensor: bool = False
    data_mask: int = 0
    squared: str = ""
    version: str = ""


UNKNOWN = Product("", fill=())
_NO_OFFSET, _COUNTS = (units.TEN_THOUSANDTHS,), (units.UNCALIBRATED,)
_WITH_OFFSET = (units.TEN_THOUSANDTHS_WITH_OFFSET, units.TEN_THOUSANDTHS)
_MAYBE_OFFSET = Encoding(units=_WITH_OFFSET, is_fixed=False, has_document=True)
_SENTINEL_LEVELS = {
    r"L1C(?![a-z\d])|T\d{6}_B\w\w\.jp2": units.TOA_REFLECTANCE,
    r"L2A(?![a-z\d])|[_/]R?[126]0m(?![a-z\d])": units.REFLECTANCE,
}
_MTD = Mtd, r"MTD_MSIL(?:1C|2A)\.xml|product_metadata\.xml"
_SINCE_25_JANUARY_2022 = r"(?:202201(?:2[5-9]|3\d)|2022(?!01)\d{4}|20(?:2[3-9]|[3-9]\d)\d{4})"
_ASSETS = "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir16 swir22"
_ASSET_BANDS = dict(zip(_ASSETS.split(), sensors.SENSORS[sensors.SENTINEL], strict=True))
_ASSET, _BAND_FILE = "|".join(_ASSET_BANDS), r"B(?:0\d|8A|1[0-2])"

_LANDSAT, _KELVIN = units.LANDSAT_COUNTS, Unit(0.00341802, 149.0, darkest=160)
_LANDSAT_ENCODINGS = (
    Encoding(r"[/_. ]SR_B\d", units.REFLECTANCE, (_LANDSAT,), has_document=True),
    Encoding(r"[/_. ]ST_B\d", units.TEMPERATURE, (_KELVIN,), has_document=True),
    Encoding(r"[/_. ]TOA_B\d", units.TOA_REFLECTANCE, (_LANDSAT,)),
    Encoding(r"[/_. ]BT_B\d", "brightness temperature", (_KELVIN,)),
    Encoding(r"_sr_band\d", units.REFLECTANCE),  # Collection 1
    Encoding(r"_toa_band\d", units.TOA_REFLECTANCE),
    Encoding(r"(?:_T[12]|_RT|[A-Z]{3}\d\d)_B\d[^/]*$", units=_COUNTS, has_document=True),
    # The user's own stack of a scene's bands, or the assets of a catalogue.
    Encoding(
        r"_L2S[PR]_.* (?:B[1-7]|[a-z]+\d*)$", units.REFLECTANCE, (_LANDSAT, units.TEN_THOUSANDTHS)
    ),
    Encoding(r"_L1[A-Z]{2}_.* (?:B\d+|[a-z]+\d*)$", units=_COUNTS),
)
_HLS_ENCODINGS = (
    Encoding(r"HLS\.?L30.* int16 .* B1[01]$", "brightness temperature", (Unit(0.01),)),
    Encoding(r"HLS\.?L30.* B1[01]$", "brightness temperature"),
    Encoding("", units.REFLECTANCE, _NO_OFFSET),
)
_PLANET_ENCODINGS = (
    Encoding("_SR[^/]*$", units.REFLECTANCE, _NO_OFFSET),
    Encoding("_toar[^/]*$", units.TOA_REFLECTANCE, _NO_OFFSET),
    Encoding(" uint16 ", units.RADIANCE, (Unit(0.01),), has_document=True),
    Encoding(units=_COUNTS),
)


def _landsat(sensor: str, craft: str) -> Product:
    pattern = (
        rf"(?P<scene>L{craft}(?:_L[12]\w\w_|_[A-Z]{{2}}_)?\d{{6}}_?(?P<time>\d{{7,8}})"
        r"(?:_\d{8}_\d\d(?:_(?:T[12]|RT))?|[A-Z]{3}\d\d))"
        r"(?:/(?:qa_pixel|[a-z]+\d*)\.tif$)?"  # as tools name the assets of a catalogue
    )
    document = Mtl, r"{}_MTL\.(?:txt|xml|json)"
    return Product("Landsat", sensor, pattern, _LANDSAT_ENCODINGS, document=document)


def _appeears(name: str, sensor: str, start: str, encodings: tuple[Encoding, ...]) -> Product:
    """Files that are named by NASA's AppEEARS or by the R package MODIStsp."""
    pattern = rf"(?P<scene>{start})[\w.]*_(?:doy)?(?P<time>\d{{4}}_?\d{{3}}(?!\d)|\d{{8}}T\d{{6}})"
    return Product(name, sensor, pattern, encodings, fill=(-9999, -28672))


def _hls(sensor: str, letter: str) -> Product:
    pattern = rf"(?P<scene>HLS\.{letter}30\.T\w{{5}}\.(?P<time>\d{{7}}(?:T\d{{6}})?))"
    return Product("HLS", sensor, pattern, _HLS_ENCODINGS, fill=(-9999,))


def _planet(sensor: str, hundredths: str) -> Product:
    return Product(
        "PlanetScope",
        sensor,
        rf"(?P<scene>(?P<time>\d{{8}}_\d{{6}})_{hundredths}[\da-f]{{4}})_3B_",
        _PLANET_ENCODINGS,
        document=(PlanetXml, r"{}.*_metadata.*\.xml"),
        order=tuple(tuple(sensors.SENSORS[kind]) for kind in (sensors.DOVE, sensors.SUPERDOVE)),
    )


# The first row that fits is a file's product.
PRODUCTS = (
    _landsat(sensors.LANDSAT_8, "[COT]0?[89]"),
    _landsat(sensors.LANDSAT_7, "[TE]0?[457]"),
    _landsat("", r"M0?\d"),  # MSS numbers its bands anew on each satellite
    _appeears("Landsat", sensors.LANDSAT_8, r"L0[89]\.002", _LANDSAT_ENCODINGS),
    _appeears("Landsat", sensors.LANDSAT_7, r"L0[457]\.002", _LANDSAT_ENCODINGS),
    _hls(sensors.LANDSAT_8, "L"),
    _hls(sensors.SENTINEL, "S"),
    _appeears("HLS", sensors.LANDSAT_8, "HLSL30", _HLS_ENCODINGS),
    _appeears("HLS", sensors.SENTINEL, "HLSS30", _HLS_ENCODINGS),
    _appeears(
        "MODIS", sensors.MODIS, r"M[OYC]D(?:09|13|43)[A-Z\d]*", (Encoding("", units.REFLECTANCE),)
    ),
    _planet(sensors.SUPERDOVE, r"\d\d_"),
    _planet(sensors.DOVE, r"(?:\d_)?"),
    Product(
        "FORCE",
        pattern=r"(?P<scene>(?P<time>\d{8})_LEVEL2_\w{5})_[A-Z]{3}\.",
        encodings=(
            Encoding(r"_BOA\.", units.REFLECTANCE),
            Encoding(r"_TOA\.", units.TOA_REFLECTANCE),
        ),
        fill=(),
    ),
    Product(
        "EnMAP",
        pattern=r"(?P<scene>ENMAP01-_+L[12][A-C]-DT\d+_(?P<time>\d{8}T\d{6})Z_\d+)",
        encodings=(Encoding("_L2A-DT", units.REFLECTANCE), Encoding(units=_COUNTS)),
        fill=(),
    ),
    Product(
        "Copernicus Browser",
        sensors.SENTINEL,
        r"(?P<scene>(?P<time>\d{4}-\d\d-\d\d)[-\d_: ]*Sentinel-2[_ ]L[12][AC])[_ ]\w+[_ ]\(Raw\)",
        # It stretches reflectance from 0 to 1 over the whole of the type.
        (
            Encoding(" uint8 ", units=(Unit(1 / 255),)),
            Encoding(" uint16 ", units=(Unit(1 / 65535),)),
            Encoding(units=_COUNTS),
        ),
        levels=_SENTINEL_LEVELS,
        data_mask=2,
    ),
    Product(
        "Sentinel-2",
        sensors.SENTINEL,
        r"(?<!S2[A-D]_)(?P<scene>T\d\d[A-Z]{3}_(?P<time>\d{8}T\d{6}))",
        # The offset came with baseline 04.00, which ESA has since applied to older dates too.
        (
            Encoding(r"_N0[0-3]\d\d_R\d{3}_", units=_NO_OFFSET, has_document=True),
            Encoding(r"_N0[4-8]\d\d_R\d{3}_", units=_WITH_OFFSET, has_document=True),
            Encoding(
                rf"_{_SINCE_25_JANUARY_2022}T\d{{6}}_{_BAND_FILE}[^/]*$",
                units=_WITH_OFFSET,
                has_document=True,
            ),
            _MAYBE_OFFSET,
        ),
        levels=_SENTINEL_LEVELS,
        document=_MTD,
        layer_folders=("R20m", "QI_DATA"),
    ),
    Product(
        "Earth Search, collection 1",
        sensors.SENTINEL,
        r"(?P<scene>S2[A-D]_T\d\d[A-Z]{3}_(?P<time>\d{8}T\d{6})_L2A)[/_][a-z\d]+\.tif",
        (Encoding("", units.REFLECTANCE, _WITH_OFFSET),),
        aliases=_ASSET_BANDS,
    ),
    Product(
        "Earth Search",  # which took the offset off most of its scenes
        sensors.SENTINEL,
        r"(?P<scene>S2[A-D]_\d\d?[A-Z]{3}_(?P<time>\d{8})_\d+_L2A)[/_][a-z\d]+\.tif",
        (
            Encoding(rf"_(?!{_SINCE_25_JANUARY_2022})\d{{8}}_0_L2A", units.REFLECTANCE, _NO_OFFSET),
            Encoding("", units.REFLECTANCE, _WITH_OFFSET, is_fixed=False),
        ),
        aliases=_ASSET_BANDS,
    ),
    Product(
        "Sentinel-2",  # as AWS keeps its tiles, and as QGIS opens an MTD
        sensors.SENTINEL,
        rf"/(?:{_BAND_FILE}|SCL|MSK_CLASSI_B00)(?:_\d0m)?\.jp2$|/MTD_MSIL(?:1C|2A)\.xml$",
        (_MAYBE_OFFSET,),
        levels=_SENTINEL_LEVELS,
        document=_MTD,
        layer_folders=("R20m",),
    ),
    Product(
        "Sentinel-2",  # files that were renamed keep no trace of their source but their nodata
        sensors.SENTINEL,
        rf"/{_BAND_FILE}\.tiff?$",
        (Encoding(" uint16 nodata=0 ", units=_WITH_OFFSET, is_fixed=False, has_document=True),),
        levels=_SENTINEL_LEVELS,
        fill=(),
        document=_MTD,
        needs_sensor=True,
    ),
    Product(
        "Earth Engine",
        sensors.SENTINEL,
        bands=r"QA60|MSK_CL|TCI_[RGB]",
        encodings=(_MAYBE_OFFSET,),
        levels=_SENTINEL_LEVELS,
        fill=(),
    ),
    Product(
        "Landsat",  # as Earth Engine names its bands. Users may have scaled them
        bands=r"(?:S[RT]|TOA|BT)_B\d",
        encodings=(
            Encoding(r"SR_B\d\S*$", units.REFLECTANCE, (_LANDSAT, units.TEN_THOUSANDTHS)),
            Encoding(r"TOA_B\d\S*$", units.TOA_REFLECTANCE, (_LANDSAT, units.TEN_THOUSANDTHS)),
            Encoding(r"ST_B\d\S*$", units.TEMPERATURE, (_KELVIN, units.UNCALIBRATED)),
            *_LANDSAT_ENCODINGS,
        ),
    ),
    Product(
        "Sentinel-2",  # a user's own file, named after its scene
        sensors.SENTINEL,
        rf"(?<![a-z\d])(?:S2[A-D]_|Sentinel-?2)[^/]*$|S2[A-D]_[^/]*/(?:{_ASSET})\.tif$",
        (Encoding(has_document=True),),
        levels=_SENTINEL_LEVELS,
        document=_MTD,
    ),
    Product("AlphaEarth", bands=r"^A(?:[0-5]\d|6[0-3])$", fill=(), squared="int8"),
    Product("TESSERA", bands=r"^Tessera_Band_\d", fill=(), version="TESSERA_DATASET_VERSION"),
)


class Recognised(NamedTuple):
    """A file's product, and the `scene` and the `time` in its name, if it has them."""

    product: Product
    scene: str = ""
    time: str = ""


def recognise(path: str, names: Sequence[str] = (), sensor: str = "") -> Recognised:
    """Finds a file's product by its path or its bands' `names`. Give the `sensor` if known."""
    folder, name = f"/{path}".split("/")[-2:]
    for product in PRODUCTS:
        if product.needs_sensor and sensor != product.sensor:
            continue
        if product.bands:
            if any(re.search(product.bands, band) for band in names):
                return Recognised(product)
            continue
        for match in re.finditer(product.pattern, f"{folder}/{name}", re.IGNORECASE):
            if match.end() > len(folder):  # a scene's folder may hold files of any kind
                scene, time = (match.groupdict().get(group, "") for group in ("scene", "time"))
                return Recognised(product, scene if time in scene else f"{scene} {time}", time)
    return Recognised(UNKNOWN)
