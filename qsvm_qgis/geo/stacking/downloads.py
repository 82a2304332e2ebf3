"""Finding the band files and the quality layers in what the user picked."""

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
from qsvm_qgis.core.facts.quality import PREVIEW_WORD, QUALITY_WORD, CloudRule, cloud_rule
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.description.documents import files_in
from qsvm_qgis.geo.description.products import recognise
from qsvm_qgis.geo.description.reading import Stated, file_behind, path_of
from qsvm_qgis.geo.raster.reader import RasterSource

NETCDF = (".nc", ".nc4")
SENTINEL_LAYER = re.compile(r"SENTINEL2_\w+:(.+\.xml):(\w+):\w+")  # as QGIS opens an MTD
_IMAGES = (".jp2", ".tif", ".tiff")
_DOCUMENTS = re.compile(r".*\.(?:txt|xml|gml|json|html|safe|md5|qml|ovr|tfw|prj|hdr)", re.I)
_ARCHIVES = {".zip": "/vsizip/", ".tar": "/vsitar/", ".tar.gz": "/vsitar/", ".tgz": "/vsitar/"}
_MANIFEST = re.compile(r"MTD_MSIL(?:1C|2A)\.xml|xfdumanifest\.xml|(.+)_MTL\.(?:txt|xml|json)", re.I)


@dataclass(frozen=True)
class Reading:
    """The parameters that say how the inputs are read. With None or (), the files decide."""

    clouds: str = "mask"
    scale: float | None = None
    offset: float | None = None
    nodata: float | None = None
    variables: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    stated: Stated = Stated()  # noqa: RUF009

    def __post_init__(self) -> None:
        check_choice("CLOUDS", self.clouds, ("mask", "keep"))
        if self.scale == 0:
            raise InputError("SCALE is 0, which would erase the bands. Leave it empty for none.")


@dataclass(frozen=True)
class BandFile:
    """A raster to be stacked, and the facts about it that GDAL does not report.

    band: the record of its one band
    rule: set if it is a quality layer
    """

    source: RasterSource
    band: Band | None = None
    period: Period | None = None
    rule: CloudRule | None = None

    @property
    def path(self) -> PurePosixPath:
        return path_of(self.source.path)


def is_document(path: str) -> bool:
    layer = SENTINEL_LAYER.fullmatch(path)
    return layer[2] in ("TCI", "PREVIEW") if layer else bool(_DOCUMENTS.fullmatch(path))


def is_auxiliary(stem: str) -> bool:
    """Whether a file of this name is a preview, a mask, an angle or a quality layer."""
    if re.search(r"^MSK_|(?:^|_)GM_B\d", stem):  # these are named after the band that they mask
        return True
    has_word = QUALITY_WORD.search(stem) or PREVIEW_WORD.search(stem)
    return bool(has_word) and not code_in_file_name(stem)


def unpack(sources: Sequence[RasterSource], progress: Progress) -> list[RasterSource]:
    """Replaces each folder, archive or manifest with its files, unless those were picked too."""
    picked_folders = {Path(s.path).absolute().parent for s in sources if not is_document(s.path)}
    unpacked: list[RasterSource] = []
    for source in sources:
        path = Path(source.path).absolute()
        manifest, prefix = _MANIFEST.fullmatch(path.name), _archive_prefix(path.name)
        if path.is_dir():
            found = _contents(path.as_posix(), "", progress)
        elif path.is_file() and manifest and path.parent not in picked_folders:
            found = _contents(path.parent.as_posix(), manifest[1] or "", progress)
        elif path.is_file() and prefix:
            found = _contents(prefix + path.as_posix(), "", progress)
        else:
            unpacked.append(replace(source, path=path.as_posix()) if path.is_file() else source)
            continue
        if not found:
            raise InputError(f"{source.path} holds no GeoTIFF, JPEG 2000 or NetCDF band files.")
        unpacked += map(RasterSource, found)
    return list({source.path: source for source in unpacked}.values())


def family_of(path: PurePosixPath) -> str:
    """The path without the band's or the layer's name, which is the same for a scene's files."""
    if path.suffix == ".xml":
        return f"{path.parent}/"
    folder = re.sub(r"/GRANULE/.*|/R\d0m$", "", str(path.parent))  # Sentinel-2's subfolders
    stem = QUALITY_WORD.sub("", path.stem) if is_auxiliary(path.stem) else path.stem
    stem = CODE_IN_FILE_NAME.sub("", re.sub(r"(?<![A-Za-z\d])(?:S[RT]|TOA|BT)_(?=B\d)", "", stem))
    stem = re.sub(r"(?<![A-Za-z\d])\d0m\b", "", stem)
    return f"{folder}/{stem.strip('_-. ')}"


def layers_beside(sources: Sequence[RasterSource]) -> list[RasterSource]:
    """The cloud masks of the scenes that these files belong to, where they were not picked."""
    scenes: dict[str, set[str]] = defaultdict(set)  # for each folder to look in, the scenes' ids
    found: list[str] = []
    for source in sources:
        folder = posixpath.dirname(file_behind(source.path))
        if SENTINEL_LAYER.fullmatch(source.path):
            found += filter(_has_rule, _listed(folder))
        elif source.path.lower().endswith(_IMAGES):
            beside, ids = recognise(source.path).product.layer_folders, _scene_ids(source.path)
            for there in (folder, *(f"{posixpath.dirname(folder)}/{name}" for name in beside)):
                scenes[there] |= ids
    for folder, ids in scenes.items():
        found += (p for p in files_in(folder) if _has_rule(p) and _scene_ids(p) & ids)
    picked = {source.path for source in sources}
    return [RasterSource(path) for path in dict.fromkeys(found) if path not in picked]


def _scene_ids(path: str) -> set[str]:
    """Ids that a scene's files share: the scene's name or their family, and their granule."""
    granule = re.match(r"(.*/GRANULE/[^/]+)/(?:IMG|QI)_DATA/", path)
    own = recognise(path).scene or family_of(PurePosixPath(path))
    return {own, granule[1]} if granule else {own}


def _has_rule(path: str) -> bool:
    stem = PurePosixPath(path).stem
    return path.lower().endswith(_IMAGES) and is_auxiliary(stem) and bool(cloud_rule(stem))


def _archive_prefix(name: str) -> str:
    """The prefix with which GDAL reads inside this file; empty if it is not an archive."""
    return next((prefix for end, prefix in _ARCHIVES.items() if name.lower().endswith(end)), "")


def _listed(folder: str) -> list[str]:
    names = sorted(gdal.ReadDirRecursive(folder) or [])
    # Hidden files are macOS's shadows of the real ones, or another run's unfinished output.
    return [f"{folder}/{name}" for name in names if not re.search(r"(?:^|/)\.[^./]", name)]


def _contents(folder: str, start: str, progress: Progress) -> list[str]:
    """A download's images whose names begin with `start`, or else its archives' or NetCDF files."""
    paths = [path for path in _listed(folder) if path.startswith(f"{folder}/{start}")]
    images = [path for path in paths if path.lower().endswith(_IMAGES)]
    bands = {path for path in images if _is_band(path)}
    if not bands and not folder.startswith("/vsi"):
        archives = [_archive_prefix(path) + path for path in paths if _archive_prefix(path)]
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
