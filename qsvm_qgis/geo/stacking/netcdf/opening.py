"""NetCDF files as rasters: grids as they are, and swaths put on a grid."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

import numpy as np
from osgeo import gdal, osr

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.quality import CloudRule
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.bandinfo import describe
from qsvm_qgis.geo.description.dates import parse_period
from qsvm_qgis.geo.description.documents import files_in
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.tiling import TILE
from qsvm_qgis.geo.stacking.downloads import NETCDF, BandFile
from qsvm_qgis.geo.stacking.netcdf import swath
from qsvm_qgis.geo.stacking.netcdf.flags import flag_tests
from qsvm_qgis.geo.stacking.netcdf.variables import NetCdf, planes

_VARIABLE = re.compile(r'(?:NETCDF|HDF5):"?(.+\.nc4?)"?:(?:.*/)?(.+)', re.IGNORECASE)
# Sentinel-3 keeps each variable in a file, with the positions and the flags in these.
_POSITIONS, _FLAGS = "geo_coordinates.nc", ("wqsf.nc", "qualityFlags.nc")
_ANNOTATIONS = re.compile(r"(?:tie_\w+|instrument_data|time_coordinates|removed_pixels)\.nc")
_LAYING_OUT = 0.6  # about the share of the time that finding a swath's grid takes
_EVEN = 0.05  # axes in float32 vary by this share of their step


@dataclass(frozen=True)
class Choice:
    """The variables to stack and the flags to mask. Empty means the usual ones."""

    variables: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    masks_clouds: bool = True
    several_swaths: bool = False


def open_variables(
    sources: Sequence[RasterSource], choice: Choice, scratch: Path, progress: Progress
) -> list[BandFile]:
    """The sources, with rasters in the place of NetCDF. Some are written to `scratch`."""
    rasters = []
    picked: dict[str, dict[str, RasterSource]] = defaultdict(dict)  # by file, then by variable
    for source in sources:
        if variable := _VARIABLE.fullmatch(source.path):
            picked[variable[1]][variable[2]] = source
        elif source.path.lower().endswith(NETCDF):
            picked[source.path][""] = source
        else:
            rasters.append(BandFile(source))
    products = _products(list(picked))
    unseen, swaths = list(choice.variables), 0
    for done, paths in enumerate(products):
        progress.check()
        path, *companions = (_on_disk(path, scratch) for path in paths)
        file = NetCdf(path, companions)
        layers = {name: layer for path in paths for name, layer in picked.get(path, {}).items()}
        names = file.bands(choice.variables if "" in layers else list(layers))
        unseen = [name for name in unseen if name.casefold() not in map(str.casefold, names)]
        if not names and not (choice.variables and "" in layers):
            raise InputError(f"{path} holds no image. For Level 3, take the mapped (L3m) product.")
        if "" in layers and (others := [name for name in file.images() if name not in names]):
            progress.info(f"Left out of {Path(path).name}, unless in VARIABLES: {listing(others)}.")
        swaths += bool(names) and _is_swath(file, names[0])
        if swaths > 1 and not choice.several_swaths:
            raise InputError(
                "Each Level 2 swath has a grid of its own: stack one file at a time, or use "
                "Stack dates."
            )
        if names:
            chosen = {name: layers.get(name) or layers[""] for name in names}
            part = progress.part(done / len(products), (done + 1) / len(products))
            period = file.period or _period_of_folder(paths[0])
            found = _rasters(file, chosen, choice, scratch, part)
            rasters += [replace(raster, period=period) for raster in found]
    if unseen and picked:
        raise file.lacking(unseen)
    return rasters


def _products(paths: list[str]) -> list[list[str]]:
    """Each product's files: one, or a Sentinel-3 folder's with their positions and flags."""
    products, by_folder = [], defaultdict(list)
    for path in paths:
        by_folder[path.rpartition("/")[0]].append(path)
    for folder, own in by_folder.items():
        beside = {PurePosixPath(path).name: path for path in files_in(folder)}
        if _POSITIONS in beside:
            own = [path for path in own if not _ANNOTATIONS.fullmatch(PurePosixPath(path).name)]
            needed = [beside[name] for name in (_POSITIONS, *_FLAGS) if name in beside]
            products.append(list(dict.fromkeys(own + needed)))
        elif any(re.search(r"/Oa\d\d_\w+\.nc$", path) for path in own):
            raise InputError(f"The OLCI bands in {folder} need their {_POSITIONS} beside them.")
        else:
            products += [[path] for path in own]
    return products


def _on_disk(path: str, scratch: Path) -> str:
    """The NetCDF library cannot read inside an archive, except on some Linux systems."""
    if not path.startswith(("/vsizip/", "/vsitar/")):
        return path
    copy = Path(mkdtemp(dir=scratch), PurePosixPath(path).name).as_posix()
    gdal.CopyFile(path, copy)
    return copy


def _period_of_folder(path: str) -> Period | None:
    """Sentinel-3's folders are named for their start, their end and their processing."""
    start = re.search(r"/S3\w_\w+?_(\d{8}T\d{6})[^/]*/[^/]+$", path)
    return parse_period(start[1]) if start else None


def _rasters(
    file: NetCdf, chosen: dict[str, RasterSource], choice: Choice, scratch: Path, progress: Progress
) -> list[BandFile]:
    first = next(iter(chosen))
    is_swath, snap_grid = _is_swath(file, first), file.snap_grid(first)
    if is_swath or snap_grid:
        pixels = math.prod(file.arrays[first].shape[:2])
        limits.refuse_above(swath.PIXELS, pixels, f"pixels in {file.path}")
    tests, masked = flag_tests(file, choice.flags, choice.masks_clouds, progress)
    if is_swath and not tests and [flag.upper() for flag in choice.flags] != ["NONE"]:
        progress.warn(f"{file.path} has no flags, so land and cloud are not masked.")
    as_they_are = [] if is_swath or snap_grid else [n for n in chosen if not file.spectrum(n)]
    rasters = [BandFile(_as_raster(file, n, chosen[n]), file.record(n)) for n in as_they_are]
    for name, test in tests.items() if as_they_are else ():
        rule = CloudRule(name, fill=test, rank=None)
        rasters.append(BandFile(_as_raster(file, name, chosen[first]), rule=rule))
    if not (rewritten := [name for name in chosen if name not in as_they_are]):
        return rasters
    if snap_grid:
        grid, nearest = snap_grid, np.arange(pixels, dtype=np.int32).reshape(snap_grid.height, -1)
        shape: tuple[int, ...] = nearest.shape
    else:
        grid, nearest, shape = _lay_out(file, is_swath, progress.part(0, _LAYING_OUT))
    if masked is not None:
        if masked.shape != shape:
            raise InputError(f"{file.path} does not give a position for every pixel.")
        nearest[masked.ravel()[nearest]] = -1
    target = Path(mkdtemp(dir=scratch), f"{Path(file.path).stem}.tif")
    _write(file, rewritten, shape, grid, nearest, target, progress.part(_LAYING_OUT, 1))
    return [*rasters, BandFile(RasterSource(target.as_posix()))]


def _is_swath(file: NetCdf, name: str) -> bool:
    positions = file.positions()
    if not positions or positions[0].GetDimensionCount() != 2 or file.snap_grid(name):
        return False
    # A projected grid may list each pixel's position too, and GDAL may give a swath a CRS.
    array = file.arrays[name]
    has_axes = all(axis.GetIndexingVariable() for axis in array.GetDimensions()[-2:])
    return not (has_axes and array.GetSpatialRef())


def _as_raster(file: NetCdf, name: str, source: RasterSource) -> RasterSource:
    variable = file.arrays[name].GetFullName()
    variable = variable if variable.count("/") > 1 else name
    source = replace(source, path=f'NETCDF:"{file.path}":{variable}')
    raster = Raster(source)
    if raster.dataset.GetGeoTransform(can_return_null=True) is None:
        raise InputError(f"{name} in {file.path} has neither a regular grid nor positions.")
    # Level 3 files give their degrees and name no CRS.
    in_degrees = not raster.grid.crs and file.positions()
    return replace(source, crs=osr.SRS_WKT_WGS84_LAT_LONG) if in_degrees else source


def _lay_out(
    file: NetCdf, is_swath: bool, progress: Progress
) -> tuple[Grid, np.ndarray, tuple[int, ...]]:
    """A grid; for each of its pixels a flat index into the file's images, or -1; their shape."""
    positions = file.positions()
    if positions is None:
        raise InputError(f"{file.path} has no latitudes and longitudes.")
    if not is_swath:
        shape = positions[1].shape + positions[0].shape
        limits.refuse_above(swath.PIXELS, math.prod(shape), f"pixels in {file.path}")
        return *_regular_grid(file.path, *(a.ReadAsArray().astype(float) for a in positions)), shape
    longitude, latitude = (
        next(planes(axis)) * (axis.GetScale() or 1.0) + (axis.GetOffset() or 0.0)
        for axis in positions
    )
    if latitude.shape != longitude.shape:
        raise InputError(f"{file.path} does not give a position for every pixel.")
    return *swath.grid_swath(longitude, latitude, progress), latitude.shape


def _regular_grid(path: str, east: np.ndarray, north: np.ndarray) -> tuple[Grid, np.ndarray]:
    steps = [(axis[-1] - axis[0]) / max(len(axis) - 1, 1) for axis in (east, north)]
    for axis, step in zip((east, north), steps, strict=True):
        if not step or not np.allclose(np.diff(axis), step, rtol=_EVEN, atol=0):
            raise InputError(f"The latitudes or longitudes of {path} are not evenly spaced.")
    across, down = (abs(float(step)) for step in steps)
    transform = (east.min() - across / 2, across, 0.0, north.max() + down / 2, 0.0, -down)
    indices = np.argsort(-north)[:, None] * len(east) + np.argsort(east)
    return Grid(len(east), len(north), transform, osr.SRS_WKT_WGS84_LAT_LONG), indices


def _write(
    file: NetCdf,
    names: list[str],
    shape: tuple[int, ...],
    grid: Grid,
    nearest: np.ndarray,
    path: Path,
    progress: Progress,
) -> None:
    """The variables as one GeoTIFF, in order of quantity and wavelength."""
    records = {}
    for name in names:
        array, spectrum = file.arrays[name], file.spectrum(name)
        if (array.shape[:2] if spectrum else array.shape) != shape:
            raise InputError(f"{name} in {file.path} does not have one value for each position.")
        records[name] = spectrum or [file.record(name)]
    firsts = {name: bands[0] for name, bands in records.items()}
    names = sorted(
        names, key=lambda n: (not firsts[n].wavelength, firsts[n].quantity, firsts[n].wavelength, n)
    )
    count, done = sum(map(len, records.values())), 0
    with GeoTiff(path, grid, np.float32, math.nan, count) as output:
        for name in names:
            array = file.arrays[name]
            for record, plane in zip(records[name], planes(array), strict=True):
                band = output.dataset.GetRasterBand(done + 1)
                describe(band, record)
                band.SetScale(array.GetScale() or 1.0)
                band.SetOffset(array.GetOffset() or 0.0)
                values = np.append(plane, np.float32("nan"))  # what index -1 finds
                for top in range(0, grid.height, TILE):
                    progress.update((done + top / grid.height) / count)
                    band.WriteArray(values[nearest[top : top + TILE]], 0, top)
                    output.dataset.FlushCache()
                done += 1
