"""An orthophoto of two covers that have the same colours, and differ only in their pattern."""

import numpy as np

from tests.helpers.files import NORTH, WEST, write_features, write_raster

ROWS, COLUMNS, METRES = 190, 420, 0.5
ORCHARD, CROP = 1, 2
TRUTH = np.where(np.add.outer(np.arange(ROWS) // 95, np.arange(COLUMNS) // 140) % 2, CROP, ORCHARD)


def picture(truth=TRUTH):
    """(3, rows, columns): dots in the orchard and rows in the crop, each on half of the ground."""
    rows, columns = np.indices(truth.shape)
    is_green = np.where(truth == CROP, columns // 4, columns // 6 + rows // 6) % 2
    colours = np.array([[150, 120, 90], [60, 110, 50]])[is_green]
    colours = colours + np.random.default_rng(0).normal(0, 6, colours.shape)
    return np.moveaxis(colours, -1, 0).astype(np.uint8)


def write_photo(path, values=None, metres=METRES, **options):
    transform = (WEST, metres, 0.0, NORTH, 0.0, -metres)
    return write_raster(
        path, picture() if values is None else values, transform=transform, **options
    )


def write_samples(path):
    """Three squares in each of the first four fields."""
    corners = [
        (x + step, y + step // 2) for x in (20, 160) for y in (10, 115) for step in (0, 40, 80)
    ]
    shapes = []
    for column, row in corners:
        west, north, side = WEST + column * METRES, NORTH - row * METRES, 12 * METRES
        ring = [(0, 0), (side, 0), (side, -side), (0, -side), (0, 0)]
        shapes.append(f"POLYGON (({', '.join(f'{west + x} {north + y}' for x, y in ring)}))")
    return write_features(path, shapes, cover=[int(TRUTH[row, column]) for column, row in corners])
