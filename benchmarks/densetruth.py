"""Scenes whose true classes are known, small samples drawn on them, and a map's score."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from osgeo import gdal, ogr
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from benchmarks import data
from qsvm_qgis.geo.raster.reader import Raster, RasterSource

FIELD = "class"
_LEAST_PIXELS = 50  # of a class, so that something is left to score beside its samples
_GAP = 2  # pixels around a sample that are not scored
_MAJORITY = 5  # the side of the usual majority filter

Footprint = tuple[np.ndarray, np.ndarray]  # rows and columns


@dataclass(frozen=True)
class KnownScene:
    """`truth` is 0 where a pixel is not scored; `values` is (bands, rows, columns).

    reach: of a sample, from its middle pixel
    """

    path: Path
    values: np.ndarray
    truth: np.ndarray
    reach: int = 1

    @classmethod
    def of(cls, name: str, reach: int = 1, least_share: float = 0.0) -> "KnownScene":
        """A class with under `least_share` of the known pixels is left out."""
        raster = Raster(RasterSource(str(path := data.path(name))))
        truth = gdal.Open(str(path.with_name("truth.tif"))).ReadAsArray()
        numbers = [band.number for band in raster.bands if not band.bad]
        values, valid = raster.read(raster.grid.window, numbers)
        truth *= valid.reshape(truth.shape)
        least = max(_LEAST_PIXELS, least_share * np.count_nonzero(truth))
        truth *= np.bincount(truth.ravel())[truth] >= least
        return cls(path, values.reshape(-1, *truth.shape), truth, reach)

    @property
    def codes(self) -> list[int]:
        return np.unique(self.truth[self.truth > 0]).tolist()

    @property
    def thin(self) -> np.ndarray:
        """Cover under three pixels wide: what no square of 3 × 3 pixels of one class holds."""
        is_middle = ndimage.minimum_filter(self.truth, 3) == ndimage.maximum_filter(self.truth, 3)
        return (self.truth > 0) & ~ndimage.maximum_filter(is_middle, 3)

    def patch(self, row: int, column: int, reach: int | None = None) -> Footprint:
        """The square around a pixel, clipped to its class."""
        reach = self.reach if reach is None else reach
        top, left = max(row - reach, 0), max(column - reach, 0)
        own = (
            self.truth[top : row + reach + 1, left : column + reach + 1] == self.truth[row, column]
        )
        rows, columns = np.nonzero(own)
        return rows + top, columns + left

    def drawn(self, each: int, seed: int) -> list[Footprint]:
        rng = np.random.default_rng(seed)
        places = [rng.permutation(np.argwhere(self.truth == code))[:each] for code in self.codes]
        return [self.patch(*place) for place in np.vstack(places)]

    def at_sites(self, path: Path) -> list[Footprint]:
        """A patch at the centre of each polygon of a file."""
        inverse = gdal.InvGeoTransform(gdal.Open(str(self.path)).GetGeoTransform())
        with ogr.Open(str(path)) as source:
            centres = [site.geometry().Centroid().GetPoint_2D() for site in source.GetLayer()]
        places = (gdal.ApplyGeoTransform(inverse, *centre) for centre in centres)
        return [self.patch(int(row), int(column)) for column, row in places]

    def write_patches(self, path: Path, patches: list[Footprint]) -> Path:
        raster = gdal.Open(str(self.path))
        transform, corners = raster.GetGeoTransform(), ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))
        path.unlink(missing_ok=True)
        with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as package:
            layer = package.CreateLayer("samples", raster.GetSpatialRef(), ogr.wkbMultiPolygon)
            layer.CreateField(ogr.FieldDefn(FIELD, ogr.OFTInteger))
            layer.StartTransaction()
            for rows, columns in patches:
                squares = ogr.Geometry(ogr.wkbMultiPolygon)
                for y, x in zip(rows.tolist(), columns.tolist(), strict=True):
                    ring = (gdal.ApplyGeoTransform(transform, x + a, y + b) for a, b in corners)
                    text = ", ".join(f"{east} {north}" for east, north in ring)
                    squares.AddGeometry(ogr.CreateGeometryFromWkt(f"POLYGON (({text}))"))
                feature = ogr.Feature(layer.GetLayerDefn())
                feature.SetGeometry(ogr.ForceToMultiPolygon(squares.UnionCascaded()))
                feature[FIELD] = int(self.truth[rows[0], columns[0]])
                layer.CreateFeature(feature)
            layer.CommitTransaction()
        return path

    def write_points(self, path: Path, pixels: np.ndarray, field: str) -> Path:
        """A point with the true class in each of the pixels (n, 2), row first."""
        raster = gdal.Open(str(self.path))
        path.unlink(missing_ok=True)
        with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as package:
            layer = package.CreateLayer("points", raster.GetSpatialRef(), ogr.wkbPoint)
            layer.CreateField(ogr.FieldDefn(field, ogr.OFTInteger))
            layer.StartTransaction()
            for row, column in pixels.tolist():
                x, y = gdal.ApplyGeoTransform(raster.GetGeoTransform(), column + 0.5, row + 0.5)
                feature = ogr.Feature(layer.GetLayerDefn())
                feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POINT ({x} {y})"))
                feature[field] = int(self.truth[row, column])
                layer.CreateFeature(feature)
            layer.CommitTransaction()
        return path

    def write_mask(self, path: Path) -> Path:
        """The pixels whose class is known: only there can a suggestion be answered."""
        with gdal.Translate(str(path), str(self.path.with_name("truth.tif"))) as mask:
            mask.WriteArray((self.truth > 0).astype(np.uint8))
        return path

    def sampled(self, patches: list[Footprint]) -> np.ndarray:
        marked = np.zeros(self.truth.shape, bool)
        for patch in patches:
            marked[patch] = True
        return marked

    def scored(self, patches: list[Footprint]) -> np.ndarray:
        return (self.truth > 0) & ~ndimage.maximum_filter(self.sampled(patches), 2 * _GAP + 1)

    def score(self, codes: np.ndarray, scored: np.ndarray) -> tuple[float, float]:
        """Accuracy and mean F1. Unclassified is wrong."""
        truth, found = self.truth[scored], codes[scored]
        f1 = f1_score(truth, found, labels=np.unique(truth), average="macro", zero_division=0)
        return float(np.mean(truth == found)), float(f1)

    def forest(self, sampled: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The map of scikit-learn's default forest, and that map after a majority filter."""
        pixels = np.nan_to_num(self.values.reshape(len(self.values), -1).T)
        forest = RandomForestClassifier(random_state=seed)
        forest.fit(pixels[sampled.ravel()], self.truth[sampled])
        codes = forest.predict(pixels).reshape(self.truth.shape)
        shares = [ndimage.uniform_filter(1.0 * (codes == c), _MAJORITY) for c in forest.classes_]
        return codes, forest.classes_[np.argmax(shares, axis=0)]


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and the share that is right, over ten bins of confidence."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
