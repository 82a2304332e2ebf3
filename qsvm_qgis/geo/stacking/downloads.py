"""From what the user picked to files: a download's bands, and the quality layer that it keeps."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from osgeo import gdal

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import CODE_IN_FILE_NAME, code_in_file_name
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.quality import (
    PREVIEW_WORD,
    QUALITY_WORD,
    CloudRule,
    cloud_rule,
    is_quality,
)
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.documents import files_in
from qsvm_qgis.geo.description.products import recognise
from qsvm_qgis.geo.description.reading import file_behind
from qsvm_qgis.geo.raster.reader import RasterSource

NETCDF = (".nc", ".nc4")
SENTINEL_LAYER = re.compile(r"SENTINEL2_\w+:(.+\.xml):(\w+):\w+")  # as QGIS opens an MTD
_IMAGES = (".jp2", ".tif", ".tiff")
_DOCUMENTS = re.compile(r".*\.(?:txt|xml|gml|json|html|safe|md5|qml|ovr|tfw|prj|hdr)", re.I)
_ARCHIVES = {".zip": "/vsizip/", ".tar": "/vsitar/", ".tar.gz": "/vsitar/", ".tgz": "/vsitar/"}
_MANIFEST = re.compile(r"MTD_MSIL(?:1C|2A)\.xml|xfdumanifest\.xml|(.+)_MTL\.(?:txt|xml|json)", re.I)


@dataclass(frozen=True)
class BandFile:
    """A raster to be stacked, with what is known of it that GDAL would not say.

    band: the record of its one band
    rule: if it is a quality layer
    """

    source: RasterSource
    band: Band | None = None
    period: Period | None = None
    rule: CloudRule | None = None


def path_of(source: RasterSource) -> PurePosixPath:
    return PurePosixPath(file_behind(source.path))


def is_document(path: str) -> bool:
    layer = SENTINEL_LAYER.fullmatch(path)
    return layer[2] in ("TCI", "PREVIEW") if layer else bool(_DOCUMENTS.fullmatch(path))


def is_auxiliary(stem: str) -> bool:
    """Previews, masks, angles and quality layers, which come with the bands."""
    if re.search(r"^MSK_|(?:^|_)GM_B\d", stem):  # these are named after the band that they mask
        return True
    return not code_in_file_name(stem) and (is_quality(stem) or bool(PREVIEW_WORD.search(stem)))


def unpack(sources: Sequence[RasterSource], progress: Progress) -> list[RasterSource]:
    """Puts its files in the place of a folder, an archive, or a manifest picked without them."""
    folders = {Path(s.path).absolute().parent for s in sources if not is_document(s.path)}
    unpacked: list[RasterSource] = []
    for source in sources:
        path = Path(source.path).absolute()
        manifest = None if path.parent in folders else _MANIFEST.fullmatch(path.name)
        if path.is_dir() or (path.is_file() and (manifest or _reader(path.name))):
            folder = (path.parent if manifest else path).as_posix()
            if path.is_file():
                folder = _reader(path.name) + folder
            found = _contents(folder, (manifest and manifest[1]) or "", progress)
            if not found:
                raise InputError(f"{source.path} holds no GeoTIFF, JPEG 2000 or NetCDF band files.")
            unpacked += map(RasterSource, found)
        else:
            unpacked.append(replace(source, path=path.as_posix()) if path.is_file() else source)
    return list({source.path: source for source in unpacked}.values())


def family_of(path: PurePosixPath) -> str:
    """The path without the band's or the layer's name, and so the same for one scene's files."""
    if path.suffix == ".xml":
        return f"{path.parent}/"
    folder = re.sub(r"/GRANULE/.*|/R\d0m$", "", str(path.parent))  # a product's, not a resolution's
    stem = QUALITY_WORD.sub("", path.stem) if is_auxiliary(path.stem) else path.stem
    stem = CODE_IN_FILE_NAME.sub("", re.sub(r"(?<![A-Za-z\d])(?:S[RT]|TOA|BT)_(?=B\d)", "", stem))
    stem = re.sub(r"(?<![A-Za-z\d])\d0m\b", "", stem)
    return f"{folder}/{stem.strip('_-. ')}"


def layers_beside(sources: Sequence[RasterSource]) -> list[RasterSource]:
    """The cloud masks of the scenes that these files belong to, where they were not picked."""
    scenes: dict[str, set[str]] = defaultdict(set)  # by the folders in which to look
    found: list[str] = []
    for source in sources:
        folder = posixpath.dirname(file_behind(source.path))
        if SENTINEL_LAYER.fullmatch(source.path):
            found += filter(_has_rule, _listed(folder))
        elif source.path.lower().endswith(_IMAGES):
            for step in recognise(source.path).product.layer_folders:
                there = posixpath.dirname(folder) + step[2:] if step != "." else folder
                scenes[there] |= _scene_marks(source.path)
    for folder, marks in scenes.items():
        found += (p for p in files_in(folder) if _has_rule(p) and _scene_marks(p) & marks)
    picked = {source.path for source in sources}
    return [RasterSource(path) for path in dict.fromkeys(found) if path not in picked]


def _scene_marks(path: str) -> set[str]:
    """What a scene's files have in common: its name, or its folder of granules, or their family."""
    granule = re.match(r"(.*/GRANULE/[^/]+)/(?:IMG|QI)_DATA/", path)
    own = recognise(path).scene or family_of(PurePosixPath(path))
    return {own, granule[1]} if granule else {own}


def _has_rule(path: str) -> bool:
    stem = PurePosixPath(path).stem
    return path.lower().endswith(_IMAGES) and is_auxiliary(stem) and bool(cloud_rule(stem))


def _reader(name: str) -> str:
    return next((reader for end, reader in _ARCHIVES.items() if name.lower().endswith(end)), "")


def _listed(folder: str) -> list[str]:
    names = sorted(gdal.ReadDirRecursive(folder) or [])
    # Hidden files are macOS's shadows of the real ones, or another run's unfinished output.
    return [f"{folder}/{name}" for name in names if not re.search(r"(?:^|/)\.[^./]", name)]


def _contents(folder: str, start: str, progress: Progress) -> list[str]:
    """A download's images. Where there are none: its NetCDF files, or its archives' contents."""
    paths = [path for path in _listed(folder) if path.startswith(f"{folder}/{start}")]
    images = [path for path in paths if path.lower().endswith(_IMAGES)]
    bands = {path for path in images if _is_band(path)}
    if not bands and not folder.startswith("/vsi"):
        archives = [_reader(path) + path for path in paths if _reader(path)]
        inside = [path for archive in archives for path in _contents(archive, "", progress)]
        if any(map(_is_band, inside)) or (inside and not images):
            return inside
    if not bands:
        return images or [path for path in paths if path.lower().endswith(NETCDF)]
    others = [p for p in images if p not in bands and not is_auxiliary(PurePosixPath(p).stem)]
    if others:
        names = listing(PurePosixPath(path).name for path in others)
        progress.info(
            f"Skipped, as they are not image bands: {names}. Select them to include them."
        )
    return [path for path in images if path in bands or _has_rule(path)]


def _is_band(path: str) -> bool:
    stem, product = PurePosixPath(path).stem, recognise(path).product
    is_named = code_in_file_name(stem) or product.order or stem in product.aliases
    return bool(is_named) and not is_auxiliary(stem)
