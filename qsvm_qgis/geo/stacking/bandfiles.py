"""From files to the bands and the quality layers that they hold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import code_in_file_name, is_code, read_name
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.facts.quality import (
    PLAIN_CLOUD_NAME,
    PLAIN_CLOUDS,
    QUALITY_WORD,
    UDM2,
    CloudRule,
    cloud_rule,
    udm2_places,
)
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import SENTINEL, with_sensor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.documents import files_in
from qsvm_qgis.geo.description.products import recognise
from qsvm_qgis.geo.description.reading import Lister, Stated, read_description
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.sample import sample_bands
from qsvm_qgis.geo.stacking import downloads
from qsvm_qgis.geo.stacking.downloads import BandFile, path_of
from qsvm_qgis.geo.stacking.members import Origin, QualityLayer, StackBand, grouped


@dataclass
class _Contents:
    """`left_out` names the files and bands that are no measurements."""

    bands: list[StackBand] = field(default_factory=list)
    layers: list[QualityLayer] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read_files(
    files: Sequence[BandFile], stated: Stated, most_bands: int, progress: Progress
) -> tuple[list[StackBand], list[QualityLayer]]:
    """The measurements among the files, and the layers that say where they are cloudy."""
    lister, contents, count = cache(files_in), {}, 0
    files = [_as_plain_mask(file) if len(files) > 1 else file for file in files]
    measured = [file for file in files if not _is_extra(file)]
    limits.refuse_above(most_bands, len(measured), "files to stack")
    facts = dict.fromkeys(measured, stated)
    if 1 < len(measured) == len(stated.names):
        facts = {
            f: replace(stated, names=(n,)) for f, n in zip(measured, stated.names, strict=True)
        }
    for file in files:
        progress.check()
        if file in facts:
            contents[file] = _measurements(file, facts[file], lister)
        else:
            contents[file] = _extra(file, replace(stated, names=()), lister)
        count += len(contents[file].bands)
        limits.refuse_above(most_bands, count, "bands to stack")
    if not count:
        raise InputError("None of the inputs is a band: they are previews or quality layers.")

    # No one file of a scene may show its sensor, and yet their names together do.
    for family in grouped(contents, lambda file: downloads.family_of(path_of(file.source))):
        bands = [band for file in family for band in contents[file].bands]
        if sensor := _sensor_of(bands, [path_of(file.source).stem for file in family]):
            for file in filter(facts.__contains__, family):
                contents[file] = _measurements(file, replace(facts[file], sensor=sensor), lister)

    if left_out := dict.fromkeys(name for own in contents.values() for name in own.left_out):
        progress.info(
            f"Not stacked, as previews, quality layers or documents: {listing(left_out)}."
        )
    bands = [band for own in contents.values() for band in own.bands]
    if stated.names and not any(band.name in map(_plain_name, stated.names) for band in bands):
        raise InputError(
            f"BAND_NAMES has {len(stated.names)} names. Give one for each band of a file, or one "
            "for each file in the order of INPUTS."
        )
    return bands, [layer for own in contents.values() for layer in own.layers]


def _as_plain_mask(file: BandFile) -> BandFile:
    """A file of zeros and ones that is called clouds.tif or the like."""
    is_named = PLAIN_CLOUD_NAME.fullmatch(split_time(path_of(file.source).stem)[0])
    if file.band or file.rule or not is_named or downloads.is_document(file.source.path):
        return file
    values = sample_bands(Raster(file.source), [1], Progress())
    is_mask = PLAIN_CLOUDS.cloud(values[values != 0]).all()
    return replace(file, rule=PLAIN_CLOUDS) if is_mask else file


def _is_extra(file: BandFile) -> bool:
    if file.rule or downloads.is_document(file.source.path):
        return True
    path = path_of(file.source)
    if file.band or not downloads.is_auxiliary(path.stem):
        return False
    if code_in_file_name(path.stem) or recognise(str(path)).scene or path.suffix.lower() == ".jp2":
        return True
    # A user's "masked_by_SCL.tif" is a scene all the same.
    return not any(band.is_spectral and not band.quality for band in Raster(file.source).bands)


def _opened(file: BandFile, stated: Stated, lister: Lister) -> tuple[Raster, Origin]:
    """Its source then carries the description, so that no later reader works it out again."""
    raster = Raster(file.source)
    raster.description = description = read_description(raster.dataset, stated, lister)
    raster.source = replace(file.source, description=description)
    period = stated.period or file.period or description.period
    family = downloads.family_of(path_of(file.source))
    return raster, Origin(description.scene, family, period=period)


def _extra(file: BandFile, stated: Stated, lister: Lister) -> _Contents:
    path, rule = path_of(file.source), file.rule
    left_out = [] if path.suffix in downloads.NETCDF else [path.name]
    if not (rule or downloads.is_document(file.source.path)):
        rule = cloud_rule(path.stem)
    if not rule:
        return _Contents(left_out=left_out)
    raster, origin = _opened(file, stated, lister)
    count = raster.dataset.RasterCount
    if count < rule.band_count:
        raise InputError(
            f"{path.name} has {count} of the {rule.band_count} bands of {rule.name}, so it cannot "
            "mask clouds. Download it again, or set CLOUDS to keep."
        )
    if rule.band_count == 1 and sum(bool(band.date) for band in raster.bands) > 1:
        layers = [_layer(raster, band.number, rule, _dated(origin, band)) for band in raster.bands]
    elif count > rule.band_count + 1:  # one more may be its data mask
        raise InputError(
            f"{path.name} has {count} bands, and no dates that say which masks what. Name each "
            "band for its date, as 2024-07-03, or leave the file out."
        )
    else:
        layers = [_layer(raster, 1, rule, origin)]
    return _Contents(layers=layers, left_out=left_out)


def _layer(raster: Raster, first: int, rule: CloudRule, origin: Origin) -> QualityLayer:
    numbers = tuple(range(first, first + rule.band_count))
    return QualityLayer(raster.source, numbers, raster.grid, rule, origin)


def _measurements(file: BandFile, stated: Stated, lister: Lister) -> _Contents:
    raster, origin = _opened(file, stated, lister)
    records, found, turns = raster.bands, _Contents(), Counter[str]()
    if file.band and file.band.key and len(stated.names) != len(records):
        variable = replace(file.band, quantity=stated.quantity or file.band.quantity)
        records = [replace(variable, number=band.number, date=band.date) for band in records]
    if udm2 := udm2_places([band.name for band in records]):
        found.layers.append(_layer(raster, records[udm2[0]].number, UDM2, origin))
    for band in records:
        rule = cloud_rule(band.name) if band.quality else None
        kind = QUALITY_WORD.findall(band.name)[0] if rule else band.subject
        turns[kind] += 1
        own = _dated(origin, band, turns[kind] if kind else 1) if len(records) > 1 else origin
        if not band.quality:
            found.bands.append(_stack_band(raster, band, own))
            continue
        found.left_out.append(band.name)
        if rule and rule.band_count == 1:
            found.layers.append(_layer(raster, band.number, rule, own))
    return found


def _dated(origin: Origin, band: Band, turn: int = 1) -> Origin:
    """The origin of one of a file's several bands, which may have a date of its own."""
    period = band.period
    if not period or period.first_day == origin.day:
        return replace(origin, turn=str(turn) if turn > 1 else "")
    return replace(origin, turn=str(period.start), period=period if period.has_year else None)


def _stack_band(raster: Raster, band: Band, origin: Origin) -> StackBand:
    description, coding = raster.description, raster.coding(band.number)
    is_products = description.product.name and (band.sensor or band.code)
    return StackBand(
        raster.source,
        replace(band, name=_plain_name(band.name)),
        raster.grid,
        coding,
        origin,
        description.product if is_products else None,
        converts=band.number in description.calibrated,
        scaled_by="the file" if (coding.scale, coding.offset) != (1, 0) else "",
    )


def _plain_name(name: str) -> str:
    """B4 for SR_B04, and none for Band 4, which says nothing."""
    parts = read_name(name)
    if is_code(name):
        return parts.code
    return name if parts.key else ""


def _sensor_of(bands: list[StackBand], stems: list[str]) -> str:
    """Of one scene's bands that have none yet, by their codes and the names of its files."""
    records = [band.band for band in bands if band.band.code]
    if all(record.sensor for record in records):
        return ""
    if sensor := with_sensor([replace(record, sensor="") for record in records], stems)[0].sensor:
        return sensor
    # Only Sentinel-2 writes B04, and only there do B4 and B8 go together without B5 to B7.
    codes = {record.code for record in records}
    own = [path_of(band.source).stem for band in bands if band.band.code]
    is_padded = all(re.fullmatch(r"B(?:0\d|8A|1[12])", stem) for stem in own)
    has_no_other = codes <= {"B1", "B2", "B3", "B4", "B8", "B11", "B12"}
    is_sentinel = (is_padded and "B8" in codes) or (
        has_no_other and (is_padded or {"B4", "B8"} <= codes)
    )
    # Landsat's B8 has finer pixels than its B4.
    sizes = {band.grid.transform[1] for band in bands if band.band.code in ("B4", "B8")}
    is_free = len(sizes) < 2 and not any(band.product or band.band.wavelength for band in bands)
    return SENTINEL if is_sentinel and is_free else ""
