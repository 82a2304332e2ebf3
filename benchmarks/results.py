"""What is made from a finished map, on a whole Sentinel-2 tile, beside GDAL's own tools."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from osgeo import gdal, ogr

from benchmarks import data
from benchmarks.measure import WORK, command, qsvm, table
from tests.helpers.files import write_features

SIDES = (3_472, 10_980)  # a tenth of a tile, and a whole one
SOURCE, ENLARGED = "north_carolina/truth.tif", 3  # its pixels are 28.5 m
PEERS = """
import sys
from osgeo import gdal, ogr
gdal.UseExceptions()
tool, source, target = sys.argv[1:]
source = gdal.Open(source)
band = source.GetRasterBand(1)
if tool == "sievemap":
    copy = gdal.GetDriverByName("GTiff").CreateCopy(target + ".tif", source)
    gdal.SieveFilter(band, band.GetMaskBand(), copy.GetRasterBand(1), 10)
else:
    package = ogr.GetDriverByName("GPKG").CreateDataSource(target + ".gpkg")
    layer = package.CreateLayer("patches")
    layer.CreateField(ogr.FieldDefn("code", ogr.OFTInteger))
    layer.StartTransaction()
    gdal.Polygonize(band, band.GetMaskBand(), layer, 0)
    layer.CommitTransaction()
"""


def land_cover(side: int, shift: int = 0) -> Path:
    """A real map at 10 m, mirrored over a square."""
    path = WORK / f"cover_{side}_{shift}.tif"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        codes = gdal.Open(str(data.path(SOURCE))).ReadAsArray().astype(np.uint8)
        codes = codes.repeat(ENLARGED, 0).repeat(ENLARGED, 1)[shift:]
        codes = np.pad(codes, [(0, side - length) for length in codes.shape], "symmetric")
        options = ["TILED=YES", "COMPRESS=DEFLATE"]
        with gdal.GetDriverByName("GTiff").Create(str(path), side, side, options=options) as cover:
            cover.SetGeoTransform((300_000, 10, 0, 4_000_000, 0, -10))
            cover.SetProjection("EPSG:32617")
            cover.GetRasterBand(1).SetNoDataValue(0)
            cover.WriteArray(codes)
    return path


def corrections(side: int, count: int = 1000) -> Path:
    """Discs of up to 100 pixels across, all over the map."""
    path, rng = WORK / f"corrections_{side}.gpkg", np.random.default_rng(0)
    places = rng.uniform(0, 10 * side, (count, 2)) * (1, -1) + (300_000, 4_000_000)
    discs = [
        ogr.CreateGeometryFromWkt(f"POINT ({x} {y})").Buffer(rng.uniform(20, 500)).ExportToWkt()
        for x, y in places
    ]
    path.unlink(missing_ok=True)
    return write_features(path, discs, 32617, **{"class": rng.integers(1, 7, count)})


def main() -> None:
    def rows() -> Iterator[list[str]]:
        for side in SIDES:
            cover = land_cover(side)
            for name, ending, inputs in (
                ("classareas", "csv", {"INPUT": cover}),
                ("mapchange", "tif", {"BEFORE": cover, "AFTER": land_cover(side, 5)}),
                ("sievemap", "tif", {"INPUT": cover}),
                ("correctmap", "tif", {"INPUT": cover, "CORRECTIONS": corrections(side)}),
                ("reportmap", "pdf", {"INPUT": cover}),
                ("vectorizemap", "gpkg", {"INPUT": cover}),
            ):
                ours, peer = qsvm(name, **inputs, OUTPUT=WORK / f"result.{ending}"), "–"
                if name in ("sievemap", "vectorizemap"):
                    (WORK / f"peer.{ending}").unlink(missing_ok=True)
                    theirs = command([sys.executable, "-c", PEERS, name, cover, WORK / "peer"])
                    peer = f"{theirs.seconds:.1f} s, {theirs.megabytes:.0f} MB"
                figures = (f"{ours.seconds:.1f}", f"{ours.megabytes:.0f}", peer)
                yield [f"`{name}`, {side:,} × {side:,}", *figures]

    table(["Run", "Seconds", "Peak MB", "GDAL alone"], rows())
