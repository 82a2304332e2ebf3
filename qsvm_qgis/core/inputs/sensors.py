"""Each sensor's bands, and telling the sensor from the band names. B5 differs on each."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.bands import COLOURS, Band, band_of_colour

SENTINEL, LANDSAT_8, LANDSAT_7 = "Sentinel-2", "Landsat 8 or 9", "Landsat 4 to 7"
SUPERDOVE, DOVE, OLCI, MODIS = "PlanetScope", "PlanetScope Dove Classic", "OLCI", "MODIS"

# Nominal centre and full width in nm. The satellites' own centres differ by more than a model's
# tolerance in Sentinel-2's B12.
SENSORS: dict[str, dict[str, tuple[float, float]]] = {
    SENTINEL: {
        "B1": (443, 20), "B2": (490, 65), "B3": (560, 35), "B4": (665, 30), "B5": (705, 15),
        "B6": (740, 15), "B7": (783, 20), "B8": (842, 115), "B8A": (865, 20), "B9": (945, 20),
        "B10": (1375, 30), "B11": (1610, 90), "B12": (2190, 180),
    },
    LANDSAT_8: {
        "B1": (443, 16), "B2": (482, 60), "B3": (561, 57), "B4": (655, 37), "B5": (865, 28),
        "B6": (1609, 85), "B7": (2201, 187), "B8": (590, 172), "B9": (1373, 20),
        "B10": (10895, 590), "B11": (12005, 1010),
    },
    LANDSAT_7: {
        "B1": (485, 70), "B2": (560, 80), "B3": (660, 60), "B4": (830, 140), "B5": (1650, 200),
        "B6": (11450, 2100), "B7": (2215, 270), "B8": (710, 380),
    },
    SUPERDOVE: {
        "coastal_blue": (443, 20), "blue": (490, 50), "green_i": (531, 36), "green": (565, 36),
        "yellow": (610, 20), "red": (665, 31), "rededge": (705, 15), "nir": (865, 40),
    },
    DOVE: {"blue": (485, 60), "green": (545, 90), "red": (630, 80), "nir": (820, 80)},
    MODIS: {
        "B1": (645, 50), "B2": (858, 35), "B3": (469, 20), "B4": (555, 20), "B5": (1240, 20),
        "B6": (1640, 24), "B7": (2130, 50),
    },
    OLCI: {
        "Oa01": (400, 15), "Oa02": (412.5, 10), "Oa03": (442.5, 10), "Oa04": (490, 10),
        "Oa05": (510, 10), "Oa06": (560, 10), "Oa07": (620, 10), "Oa08": (665, 10),
        "Oa09": (673.75, 7.5), "Oa10": (681.25, 7.5), "Oa11": (708.75, 10), "Oa12": (753.75, 7.5),
        "Oa13": (761.25, 2.5), "Oa14": (764.375, 3.75), "Oa15": (767.5, 2.5), "Oa16": (778.75, 15),
        "Oa17": (865, 20), "Oa18": (885, 10), "Oa19": (900, 10), "Oa20": (940, 20),
        "Oa21": (1020, 40),
    },
}  # fmt: skip
_NUMBERED = (LANDSAT_7, LANDSAT_8, SENTINEL)  # users call these sensors' bands just B1, B2 …
# MODIS's narrow ocean bands lie close to its wide land bands, so a centre does not give a width.
_WITH_OWN_WIDTHS = tuple(SENSORS.keys() - {MODIS})
# Words among the names of a scene's bands, layers or files, and the sensors that have them.
_MARKS = {
    "SR_B|QA_PIXEL": {LANDSAT_7, LANDSAT_8},
    "SR_QA_AEROSOL|LC0[89]_": {LANDSAT_8},
    "SR_ATMOS_OPACITY|L[TE]0[457]_": {LANDSAT_7},
    "SCL|QA60|MSK_CL": {SENTINEL},
}
_OFFSET_UNITS = {
    SENTINEL: units.WITH_OFFSET,
    LANDSAT_8: (units.LANDSAT_COUNTS,),
    LANDSAT_7: (units.LANDSAT_COUNTS,),
}
THERMAL_NM = 3000  # beyond this the ground emits more than it reflects
_OWN_CENTRE = 0.03  # a satellite's own centre is within this share of the nominal one
_NEAR_CENTRE = 0.012  # closer, to tell sensors apart: Sentinel-2's B8 is 842 nm, or by ACOLITE 833


def code_on(band: Band, sensor: str) -> str:
    """The sensor's own name for a band, which may be named for its colour; empty if it has none."""
    table = SENSORS.get(sensor, {})
    name = band.code or re.sub("_(?:reflectance|radiance)$", "", band.undated)
    if name in table:
        return name
    if band.code or band.colour not in COLOURS:
        return ""
    # Catalogues call Sentinel-2's narrow B8A nir08.
    codes = ["B8A"] if sensor == SENTINEL and band.subject == "nir08" else list(table)
    found = band_of_colour([Band(0, code, *table[code]) for code in codes], band.colour)
    return found.name if found else ""


def on_sensor(band: Band, sensor: str) -> Band:
    """The band with the wavelength and the width that it has on this sensor."""
    code = code_on(band, sensor)
    if not code or band.quality:
        return band
    nm, width = SENSORS[sensor][code]
    return replace(band, sensor=sensor, wavelength=band.wavelength or nm, width=band.width or width)


def with_sensor(bands: Sequence[Band], others: Sequence[str] = ()) -> list[Band]:
    """One scene's bands, with their sensor's wavelengths where the names allow only one.

    others: the names of the scene's files and quality layers
    """
    if any(band.sensor in SENSORS for band in bands):
        return list(bands)
    sensor = _certain_sensor(bands, [*(band.name for band in bands), *others])
    return [on_sensor(band, sensor) for band in bands]


def sentinel_level(bands: Sequence[Band], names: Sequence[str]) -> str:
    """The quantity of a Sentinel-2 scene, if its bands or the `names` of its layers show it.

    Apart from HLS, only Level 1C has B10. Only Level 2A has a scene classification.
    """
    codes = {band.code for band in bands if band.sensor == SENTINEL}
    if "B10" in codes and not any("fmask" in name.lower() for name in names):
        return units.TOA_REFLECTANCE
    is_level_2 = any(re.search("SCL|AOT|WVP|Fmask", name) for name in names)
    return units.REFLECTANCE if codes and is_level_2 else ""


def usual_units(bands: Sequence[Band]) -> tuple[units.Unit, ...]:
    """The units that a scene's spectral bands could be in, judging by the bands alone."""
    sensors = {band.sensor for band in bands if band.sensor} or set(possible_sensors(bands))
    if not sensors:
        if any(band.colour and not band.wavelength for band in bands):
            return *units.ANY_SCALE, units.LANDSAT_COUNTS  # Landsat's is the only offset to expect
        centres = sorted({band.wavelength for band in bands if band.wavelength})
        is_sentinel = len(centres) > 1 and widths_at(centres, [SENTINEL])
        return units.ANY_SCALE + units.WITH_OFFSET if is_sentinel else units.ANY_SCALE
    with_offset = {unit for sensor in sensors for unit in _OFFSET_UNITS.get(sensor, ())}
    return units.FRACTION, units.TEN_THOUSANDTHS, *with_offset


def possible_sensors(bands: Sequence[Band], whole: bool = True) -> list[str]:
    """The sensors that fit these bands' codes. `whole` says that the source has no other bands."""
    coded = {band.code: band for band in bands if band.code}
    sensors = [s for s in _NUMBERED if coded and all(_fits(band, s) for band in coded.values())]
    if whole and {"B5", "B7"} <= coded.keys():
        # Users leave out Landsat 7's B6, which is thermal. They do not leave out Landsat 8's B6,
        # or both of Sentinel-2's near-infrared bands.
        needed = {LANDSAT_7: {"B5"}, LANDSAT_8: {"B6"}, SENTINEL: {"B8", "B8A"}}
        return [sensor for sensor in sensors if needed[sensor] & coded.keys()]
    return sensors


def _certain_sensor(bands: Sequence[Band], names: Sequence[str]) -> str:
    if {"coastal_blue", "green_i"} <= set(names):
        return SUPERDOVE
    codes, text = {band.code for band in bands}, " ".join(names).upper()
    marked = [sensors for words, sensors in _MARKS.items() if re.search(words, text)]
    if "B8A" in codes or {"B8", "B11", "B12"} <= codes:
        marked.append({SENTINEL})
    elif "FMASK" in text and {"B1", "B5", "B9", "B10"} <= codes and not {"B8", "B12"} & codes:
        marked.append({LANDSAT_8})  # HLS L30 has no B8
    sensors = set(possible_sensors(bands)).intersection(*marked)
    return sensors.pop() if marked and len(sensors) == 1 else ""


def _fits(band: Band, sensor: str) -> bool:
    if band.code not in SENSORS[sensor]:
        return False
    centre = SENSORS[sensor][band.code][0]
    ruled_out = units.REFLECTANCE if centre > THERMAL_NM else units.TEMPERATURE
    is_near = band.wavelength is None or abs(band.wavelength - centre) <= _OWN_CENTRE * centre
    return is_near and band.quantity != ruled_out


def widths_at(centres: Sequence[float], among: Iterable[str] = _WITH_OWN_WIDTHS) -> list[float]:
    """The widths of the bands near these centres, if exactly one sensor has such bands."""
    fitting = []
    for sensor in among:
        bands = SENSORS[sensor].values()
        nearest = {c: min(bands, key=lambda band: abs(band[0] - c)) for c in centres}
        is_near = all(abs(band[0] - c) <= _NEAR_CENTRE * c for c, band in nearest.items())
        if is_near and len(set(nearest.values())) == len(nearest):
            fitting.append([nearest[centre][1] for centre in centres])
    return fitting[0] if len(fitting) == 1 else []
