"""Opening the files of a stack, and sorting their bands into measurements and quality layers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts import quality
from qsvm_qgis.core.facts.bandnames import code_in_file_name, is_code, read_name
from qsvm_qgis.core.facts.nametimes import split_time
from qsvm_qgis.core.facts.quality import CloudRule, cloud_rule
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.sensors import SENTINEL, with_sensor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.documents import files_in
from qsvm_qgis.geo.description.products import recognise
from qsvm_qgis.geo.description.reading import Lister, Stated, read_description
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.sample import sample_bands
from qsvm_qgis.geo.stacking import downloads
from qsvm_qgis.geo.stacking.downloads import BandFile
from qsvm_qgis.geo.stacking.members import Origin, QualityLayer, StackBand, grouped


@dataclass
class _Contents:
    """What one file holds. `left_out` names the file or its bands, if they are not stacked."""

    bands: list[StackBand] = field(default_factory=list)
    layers: list[QualityLayer] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def read_files(
    files: Sequence[BandFile], stated: Stated, most_bands: int, progress: Progress
) -> tuple[list[StackBand], list[QualityLayer]]:
    """The measurements among the files, and the layers that say where they are cloudy."""
    if len(files) > 1:
        files = [_with_plain_mask_rule(file) for file in files]
    measured = [file for file in files if not _is_auxiliary(file)]
    limits.refuse_above(most_bands, len(measured), "files to stack")
    stated_for = dict.fromkeys(measured, stated)
    if 1 < len(measured) == len(stated.names):  # BAND_NAMES has a name for each file
        for file, name in zip(measured, stated.names, strict=True):
            stated_for[file] = replace(stated, names=(name,))
    lister, contents, count = cache(files_in), {}, 0
    for file in files:
        progress.check()
        if file in stated_for:
            contents[file] = _read_measurements(file, stated_for[file], lister)
        else:
            contents[file] = _read_auxiliary(file, replace(stated, names=()), lister)
        count += len(contents[file].bands)
        limits.refuse_above(most_bands, count, "bands to stack")
    if not count:
        raise InputError("None of the inputs is a band: they are previews or quality layers.")

    # The names of a scene's files can together show a sensor that no single one shows.
    for family in grouped(contents, lambda file: downloads.family_of(file.path)):
        bands = [band for file in family for band in contents[file].bands]
        if sensor := _sensor_of(bands, [file.path.stem for file in family]):
            for file in stated_for.keys() & family:
                with_it = replace(stated_for[file], sensor=sensor)
                contents[file] = _read_measurements(file, with_it, lister)

    if left_out := dict.fromkeys(name for own in contents.values() for name in own.left_out):
        progress.info(f"These files are not image bands, and were skipped: {listing(left_out)}.")
    bands = [band for own in contents.values() for band in own.bands]
    if stated.names and not any(band.name in map(_plain_name, stated.names) for band in bands):
        raise InputError(
            f"BAND_NAMES has {len(stated.names)} names. Give one for each band of a file, or one "
            "for each file in the order of INPUTS."
        )
    return bands, [layer for own in contents.values() for layer in own.layers]


def _with_plain_mask_rule(file: BandFile) -> BandFile:
    """Makes a cloud mask of a file of zeros and ones that has a name such as clouds.tif."""
    is_named = quality.PLAIN_CLOUD_NAME.fullmatch(split_time(file.path.stem)[0])
    if file.band or file.rule or not is_named or downloads.is_document(file.source.path):
        return file
    values = sample_bands(Raster(file.source), [1], Progress())
    is_mask = quality.PLAIN_CLOUDS.cloud(values[values != 0]).all()
    return replace(file, rule=quality.PLAIN_CLOUDS) if is_mask else file


def _is_auxiliary(file: BandFile) -> bool:
    if file.rule or downloads.is_document(file.source.path):
        return True
    path = file.path
    if file.band or not downloads.is_auxiliary(path.stem):
        return False
    if code_in_file_name(path.stem) or recognise(str(path)).scene or path.suffix.lower() == ".jp2":
        return True
    # A user's "masked_by_SCL.tif" is a scene, in spite of its name.
    return not any(band.is_spectral and not band.quality for band in Raster(file.source).bands)


def _open(file: BandFile, stated: Stated, lister: Lister) -> tuple[Raster, Origin]:
    """The raster's source carries its CRS and description, so that reopening it is quick."""
    raster = Raster(file.source)
    raster.description = description = read_description(raster.dataset, stated, lister)
    raster.source = replace(file.source, crs=raster.grid.crs, description=description)
    period = stated.period or file.period or description.period
    return raster, Origin(description.scene, downloads.family_of(file.path), period=period)


def _read_auxiliary(file: BandFile, stated: Stated, lister: Lister) -> _Contents:
    name, rule = file.path.name, file.rule or cloud_rule(file.path.stem)
    found = _Contents(left_out=[] if file.path.suffix in downloads.NETCDF else [name])
    if not rule or downloads.is_document(file.source.path):
        return found
    raster, origin = _open(file, stated, lister)
    count = raster.dataset.RasterCount
    if count < rule.band_count:
        raise InputError(
            f"{name} has {count} of the {rule.band_count} bands of {rule.name}, so it cannot "
            "mask clouds. Download it again, or set CLOUDS to keep."
        )
    if rule.band_count == 1 and sum(bool(band.date) for band in raster.bands) > 1:
        found.layers = [_layer(raster, b.number, rule, _origin_of(b, origin)) for b in raster.bands]
    elif count > rule.band_count + 1:  # one more may be its data mask
        raise InputError(
            f"{name} has {count} bands, and no dates that say which masks what. Name each "
            "band for its date, as 2024-07-03, or leave the file out."
        )
    else:
        found.layers = [_layer(raster, 1, rule, origin)]
    return found


def _read_measurements(file: BandFile, stated: Stated, lister: Lister) -> _Contents:
    raster, origin = _open(file, stated, lister)
    records, found, copies = raster.bands, _Contents(), Counter[str]()
    if file.band and file.band.key and len(stated.names) != len(records):
        variable = replace(file.band, quantity=stated.quantity or file.band.quantity)
        records = [replace(variable, number=band.number, date=band.date) for band in records]
    if udm2 := quality.udm2_positions([band.name for band in records]):
        found.layers.append(_layer(raster, records[udm2[0]].number, quality.UDM2, origin))
    for band in records:
        rule = cloud_rule(band.name) if band.quality else None
        kind = quality.QUALITY_WORD.findall(band.name)[0] if rule else band.subject
        if kind:
            copies[kind] += 1
        own = _origin_of(band, origin, copies[kind]) if len(records) > 1 else origin
        if band.quality:
            found.left_out.append(band.name)
        else:
            found.bands.append(_stack_band(raster, band, own))
        if rule and rule.band_count == 1:
            found.layers.append(_layer(raster, band.number, rule, own))
    return found


def _origin_of(band: Band, origin: Origin, copy: int = 1) -> Origin:
    """One of a file's bands may have its own date, or be a later `copy` of an earlier band."""
    period = band.period
    if not period or period.first_day == origin.day:
        return replace(origin, time_step=str(copy) if copy > 1 else "")
    return replace(origin, time_step=str(period.start), period=period if period.has_year else None)


def _layer(raster: Raster, first: int, rule: CloudRule, origin: Origin) -> QualityLayer:
    numbers = tuple(range(first, first + rule.band_count))
    return QualityLayer(raster.source, numbers, raster.grid, rule, origin)


def _stack_band(raster: Raster, band: Band, origin: Origin) -> StackBand:
    product, coding = raster.description.product, raster.coding(band.number)
    return StackBand(
        raster.source,
        replace(band, name=_plain_name(band.name)),
        raster.grid,
        coding,
        origin,
        product if product.name and (band.sensor or band.code) else None,
        converts=band.number in raster.description.calibrated,
        scaled_by="the file" if coding.is_scaled else "",
    )


def _plain_name(name: str) -> str:
    """Turns SR_B04 into B4. A placeholder such as Band 4 becomes empty."""
    parts = read_name(name)
    if is_code(name):
        return parts.code
    return name if parts.key else ""


def _sensor_of(bands: list[StackBand], stems: list[str]) -> str:
    """The sensor of a scene whose bands have none yet, from their codes and its files' names."""
    coded = [member for member in bands if member.band.code]
    if all(member.band.sensor for member in coded):
        return ""
    if sensor := with_sensor([replace(m.band, sensor="") for m in coded], stems)[0].sensor:
        return sensor
    # Landsat's B8 has finer pixels than its B4.
    sizes = {member.grid.transform[1] for member in coded if member.band.code in ("B4", "B8")}
    if len(sizes) > 1 or any(member.product or member.band.wavelength for member in bands):
        return ""
    # Only Sentinel-2 writes B04, and only there do B4 and B8 go together without B5 to B7.
    codes = {member.band.code for member in coded}
    is_padded = all(re.fullmatch(r"B(?:0\d|8A|1[12])", member.path.stem) for member in coded)
    if codes <= {"B1", "B2", "B3", "B4", "B8", "B11", "B12"}:
        return SENTINEL if is_padded or {"B4", "B8"} <= codes else ""
    return SENTINEL if is_padded and "B8" in codes else ""
