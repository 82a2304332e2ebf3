"""A simulated orthophoto of a village, for the orthophoto tutorial. Nothing here is measured.

Some roofs are as grey as the roads, and the trees are as green as the grass, so colour alone
confuses them.
"""

from pathlib import Path

import numpy as np
from osgeo import gdal, ogr, osr
from scipy import ndimage

from qsvm_qgis.geo.raster.reader import gdal_errors

WIDTH, HEIGHT, SEED = 840, 640, 1
# Open ocean in reality, so that nobody takes the image for a real village.
EPSG, WEST, NORTH, PIXEL = 32626, 400_000, 4_900_000, 0.2
COVERS = ("roof", "road", "tree", "grass")
ROOF, ROAD, TREE, GRASS = range(len(COVERS))
GREEN, ASPHALT = np.array([92, 122, 66]), np.array([128, 128, 130])
ROOF_COLOURS = np.array([ASPHALT, ASPHALT * 1.1, [165, 98, 76]])
ROAD_HALF_WIDTH = 19  # pixels
SAMPLES_A_CLASS, SAMPLE_HALF_WIDTH = 6, 6
_SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
Y, X = np.mgrid[:HEIGHT, :WIDTH]


@gdal_errors()
def simulate(folder: Path) -> np.ndarray:
    """Writes the image and some polygons. Returns the true map, as indices into COVERS."""
    random = np.random.default_rng(SEED)
    truth = np.full((HEIGHT, WIDTH), GRASS)
    image = GREEN * (1 + 0.07 * _noise(30, random) + 0.02 * _noise(1, random))[..., None]
    _add_roads(image, truth)
    _add_houses(image, truth, random)
    _add_trees(image, truth, random)
    image = ndimage.gaussian_filter(image, (0.6, 0.6, 0)) + random.normal(0, 2, image.shape)
    folder.mkdir(parents=True, exist_ok=True)
    _write_image(folder / "simulated_village.tif", image)
    _write_samples(folder / "village_samples.gpkg", truth, random)
    return truth


def _add_roads(image: np.ndarray, truth: np.ndarray) -> None:
    """Three winding roads, with dashed centre lines."""
    roads = (
        (Y - 180 - 30 * np.sin(X / 190), X),
        (Y - 450 - 0.08 * X, X),
        (X - 470 - 40 * np.sin(Y / 210), Y),
    )
    for across, along in roads:
        surface = np.abs(across) < ROAD_HALF_WIDTH
        image[surface], truth[surface] = ASPHALT, ROAD
        image[(np.abs(across) < 0.7) & (along % 36 < 16)] = 215


def _add_houses(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> None:
    """Tiled roofs with a sunny and a shaded side, wherever there is room beside a road."""
    to_road = ndimage.distance_transform_edt(truth != ROAD)
    rows, columns = np.nonzero((to_road > 55) & (to_road < 75))
    for site in random.choice(len(rows), 120):
        angle = random.normal(0, 0.15) + random.integers(2) * np.pi / 2
        x, y = X - columns[site], Y - rows[site]
        along = x * np.cos(angle) + y * np.sin(angle)
        across = y * np.cos(angle) - x * np.sin(angle)
        to_eaves = np.maximum(np.abs(along) - random.uniform(30, 42), np.abs(across) - 24)
        if (truth[to_eaves < 14] == GRASS).all():
            roof = to_eaves < 0
            light = 1 - 0.1 * np.sign(across) + 0.08 * np.sin(1.3 * across)
            image[np.roll(roof, (3, 3), (0, 1))] *= 0.55
            image[roof], truth[roof] = random.choice(ROOF_COLOURS) * light[roof, None], ROOF


def _add_trees(image: np.ndarray, truth: np.ndarray, random: np.random.Generator) -> None:
    """Groves of round crowns, each lit from the north-west."""
    has_room = ndimage.distance_transform_edt(truth == GRASS) > 20
    rows, columns = np.nonzero(has_room & (_noise(45, random) > 0))
    leaves, ragged = _noise(1.3, random), _noise(3, random)
    for site in random.choice(len(rows), 130):
        x, y, radius = X - columns[site], Y - rows[site], random.uniform(13, 22)
        crown = np.hypot(x, y) < radius + ragged
        light = 0.95 - 0.16 * (x + y) / radius + 0.13 * leaves
        image[crown], truth[crown] = GREEN * light[crown, None], TREE


def _noise(pixels: float, random: np.random.Generator) -> np.ndarray:
    """Noise with patches about this wide, and a standard deviation of 1."""
    noise = ndimage.gaussian_filter(random.normal(size=(HEIGHT, WIDTH)), pixels)
    return noise / noise.std()


def _crs() -> osr.SpatialReference:
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(EPSG)
    return crs


def _write_image(path: Path, image: np.ndarray) -> None:
    with gdal.GetDriverByName("GTiff").Create(str(path), WIDTH, HEIGHT, 3, gdal.GDT_Byte) as file:
        file.SetGeoTransform((WEST, PIXEL, 0, NORTH, 0, -PIXEL))
        file.SetSpatialRef(_crs())
        file.SetMetadataItem("TIFFTAG_IMAGEDESCRIPTION", "Simulated image, not photographed")
        file.WriteArray(np.moveaxis(np.clip(image, 1, 254), -1, 0).astype(np.uint8))


def _write_samples(path: Path, truth: np.ndarray, random: np.random.Generator) -> None:
    """Small squares at random places well inside each cover."""
    path.unlink(missing_ok=True)
    with ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as package:
        layer = package.CreateLayer(path.stem, _crs(), ogr.wkbPolygon)
        layer.CreateField(ogr.FieldDefn("class", ogr.OFTString))
        for index, cover in enumerate(COVERS):
            depth = ndimage.distance_transform_edt(np.pad(truth == index, 1))[1:-1, 1:-1]
            inside = np.argwhere(depth > 2 * SAMPLE_HALF_WIDTH)
            for row, column in random.choice(inside, SAMPLES_A_CLASS):
                corners = (column, row) + SAMPLE_HALF_WIDTH * _SQUARE
                ring = ", ".join(f"{WEST + x * PIXEL} {NORTH - y * PIXEL}" for x, y in corners)
                feature = ogr.Feature(layer.GetLayerDefn())
                feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POLYGON (({ring}))"))
                feature.SetField("class", cover)
                layer.CreateFeature(feature)
