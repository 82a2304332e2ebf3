"""Opening NetCDF files as rasters. Grids are used as they are, and swaths are put on a grid."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import NamedTuple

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
from qsvm_qgis.geo.stacking.downloads import NETCDF, BandFile, Reading
from qsvm_qgis.geo.stacking.netcdf import swath
from qsvm_qgis.geo.stacking.netcdf.flags import flag_tests
from qsvm_qgis.geo.stacking.netcdf.variables import NetCdf, planes

_VARIABLE = re.compile(r'(?:NETCDF|HDF5):"?(.+\.nc4?)"?:(?:.*/)?(.+)', re.IGNORECASE)
# Sentinel-3 keeps each variable in a file, with the positions and the flags in these.
_POSITIONS, _FLAGS = "geo_coordinates.nc", ("wqsf.nc", "qualityFlags.nc")
_ANNOTATIONS = re.compile(r"(?:tie_\w+|instrument_data|time_coordinates|removed_pixels)\.nc")
_LAYING_OUT = 0.6  # about the share of the time that finding a swath's grid takes
_EVEN = 0.05  # axes in float32 vary by this share of their step


class _Layout(NamedTuple):
    """`nearest` gives each of the grid's pixels a flat index into images of `shape`, or -1."""

    grid: Grid
    nearest: np.ndarray
    shape: tuple[int, ...]


def open_variables(
    sources: Sequence[RasterSource],
    reading: Reading,
    scratch: Path,
    progress: Progress,
    several_swaths: bool,
) -> list[BandFile]:
    """The sources, with each NetCDF file replaced by rasters. Some are written to `scratch`."""
    rasters = []
    # For each file, the source of each variable that was picked. "" stands for the whole file.
    picked: dict[str, dict[str, RasterSource]] = defaultdict(dict)
    for source in sources:
        if variable := _VARIABLE.fullmatch(source.path):
            picked[variable[1]][variable[2]] = source
        elif source.path.lower().endswith(NETCDF):
            picked[source.path][""] = source
        else:
            rasters.append(BandFile(source))
    products = _products(list(picked))
    lacking, swaths = list(reading.variables), 0
    for done, paths in enumerate(products):
        progress.check()
        file = NetCdf([_on_disk(path, scratch) for path in paths])
        layers = {name: layer for path in paths for name, layer in picked.get(path, {}).items()}
        is_whole = "" in layers
        names = file.bands(reading.variables if is_whole else list(layers))
        lacking = [name for name in lacking if name.casefold() not in map(str.casefold, names)]
        if not names and not (reading.variables and is_whole):
            raise InputError(
                f"{file.path} holds no image. For Level 3, take the mapped (L3m) product."
            )
        others = listing(name for name in file.images() if name not in names)
        if is_whole and others:
            progress.info(f"Left out of {Path(file.path).name}, unless in VARIABLES: {others}.")
        if not names:
            continue
        swaths += file.is_swath(names[0])
        if swaths > 1 and not several_swaths:
            raise InputError(
                "Each Level 2 swath has a grid of its own: stack one file at a time, or use "
                "Stack dates."
            )
        chosen = {name: layers.get(name) or layers[""] for name in names}
        part = progress.part(done / len(products), (done + 1) / len(products))
        period = file.period or _period_of_folder(paths[0])
        found = _rasters(file, chosen, reading, scratch, part)
        rasters += [replace(raster, period=period) for raster in found]
    if lacking and picked:
        raise InputError(
            f"{file.path} has no variable {listing(lacking)}. It has {listing(file.images(), 40)}."
        )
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
    file: NetCdf,
    chosen: dict[str, RasterSource],
    reading: Reading,
    scratch: Path,
    progress: Progress,
) -> list[BandFile]:
    """Variables that GDAL can read are used in place. The rest are written to one GeoTIFF."""
    first = next(iter(chosen))
    is_swath = file.is_swath(first)
    if is_swath or file.snap_grid(first):
        pixels = math.prod(file.arrays[first].shape[:2])
        limits.refuse_above(swath.PIXELS, pixels, f"pixels in {file.path}")
        readable = []
    else:
        readable = [name for name in chosen if not file.spectrum(name)]
    tests, masked = flag_tests(file, reading, progress)
    if is_swath and not tests and [flag.upper() for flag in reading.flags] != ["NONE"]:
        progress.warn(f"{file.path} has no flags, so land and cloud are not masked.")
    rasters = [BandFile(_as_raster(file, n, chosen[n]), file.record(n)) for n in readable]
    if readable:
        for name, test in tests.items():
            rule = CloudRule(name, fill=test, rank=None)
            rasters.append(BandFile(_as_raster(file, name, chosen[first]), rule=rule))
    if rest := [name for name in chosen if name not in readable]:
        layout = _lay_out(file, first, progress.part(0, _LAYING_OUT))
        if masked is not None:
            if masked.shape != layout.shape:
                raise InputError(f"{file.path} does not give a position for every pixel.")
            layout.nearest[masked.ravel()[layout.nearest]] = -1
        target = Path(mkdtemp(dir=scratch), f"{Path(file.path).stem}.tif")
        _write(file, rest, layout, target, progress.part(_LAYING_OUT, 1))
        rasters.append(BandFile(RasterSource(target.as_posix())))
    return rasters


def _as_raster(file: NetCdf, name: str, source: RasterSource) -> RasterSource:
    variable = file.arrays[name].GetFullName()
    variable = variable if variable.count("/") > 1 else name
    source = replace(source, path=f'NETCDF:"{file.path}":{variable}')
    raster = Raster(source)
    if raster.dataset.GetGeoTransform(can_return_null=True) is None:
        raise InputError(f"{name} in {file.path} has neither a regular grid nor positions.")
    # Level 3 files give their degrees and name no CRS.
    in_degrees = not raster.grid.crs and file.positions is not None
    return replace(source, crs=osr.SRS_WKT_WGS84_LAT_LONG) if in_degrees else source


def _lay_out(file: NetCdf, name: str, progress: Progress) -> _Layout:
    if grid := file.snap_grid(name):
        nearest = np.arange(grid.window.pixels, dtype=np.int32).reshape(grid.height, grid.width)
        return _Layout(grid, nearest, nearest.shape)
    if file.positions is None:
        raise InputError(f"{file.path} has no latitudes and longitudes.")
    if not file.is_swath(name):
        return _regular_layout(file.path, *file.positions)
    longitude, latitude = (
        next(planes(axis)) * (axis.GetScale() or 1.0) + (axis.GetOffset() or 0.0)
        for axis in file.positions
    )
    if latitude.shape != longitude.shape:
        raise InputError(f"{file.path} does not give a position for every pixel.")
    return _Layout(*swath.grid_swath(longitude, latitude, progress), latitude.shape)


def _regular_layout(path: str, longitude: gdal.MDArray, latitude: gdal.MDArray) -> _Layout:
    shape = latitude.shape + longitude.shape
    limits.refuse_above(swath.PIXELS, math.prod(shape), f"pixels in {path}")
    east, north = (axis.ReadAsArray().astype(float) for axis in (longitude, latitude))

    def step_of(axis: np.ndarray) -> float:
        step = (axis[-1] - axis[0]) / max(len(axis) - 1, 1)
        if not step or not np.allclose(np.diff(axis), step, rtol=_EVEN, atol=0):
            raise InputError(f"The latitudes or longitudes of {path} are not evenly spaced.")
        return abs(float(step))

    across, down = step_of(east), step_of(north)
    transform = (east.min() - across / 2, across, 0.0, north.max() + down / 2, 0.0, -down)
    grid = Grid(len(east), len(north), transform, osr.SRS_WKT_WGS84_LAT_LONG)
    return _Layout(grid, np.argsort(-north)[:, None] * len(east) + np.argsort(east), shape)


def _write(file: NetCdf, names: list[str], layout: _Layout, path: Path, progress: Progress) -> None:
    """Writes the variables as one GeoTIFF, in order of quantity and wavelength."""
    grid, nearest, shape = layout
    records = {}
    for name in names:
        array, spectrum = file.arrays[name], file.spectrum(name)
        if (array.shape[:2] if spectrum else array.shape) != shape:
            raise InputError(f"{name} in {file.path} does not have one value for each position.")
        records[name] = spectrum or [file.record(name)]

    def rank(name: str) -> tuple[object, ...]:
        first = records[name][0]
        return not first.wavelength, first.quantity, first.wavelength, name

    count, done = sum(map(len, records.values())), 0
    with GeoTiff(path, grid, np.float32, math.nan, count) as output:
        for name in sorted(names, key=rank):
            array = file.arrays[name]
            for record, plane in zip(records[name], planes(array), strict=True):
                band = output.dataset.GetRasterBand(done + 1)
                describe(band, record)
                band.SetScale(array.GetScale() or 1.0)
                band.SetOffset(array.GetOffset() or 0.0)
                values = np.append(plane, np.float32("nan"))  # so that index -1 gives nodata
                for top in range(0, grid.height, TILE):
                    progress.update((done + top / grid.height) / count)
                    band.WriteArray(values[nearest[top : top + TILE]], 0, top)
                    output.dataset.FlushCache()
                done += 1
