"""Writes scene.tif and samples.gpkg in the current folder: three strips of cover, with noise."""

import numpy as np

from tests.helpers.files import box, write_features, write_raster

SPECTRA = {"forest": (3, 6, 4, 35), "soil": (14, 18, 22, 28), "water": (6, 5, 3, 1)}
STRIP = 20

if __name__ == "__main__":
    columns = np.repeat(list(SPECTRA.values()), STRIP, axis=0).T
    noise = np.random.default_rng(0).normal(size=(4, 60, columns.shape[1]))
    write_raster("scene.tif", ((columns[:, None, :] + noise) / 100).astype(np.float32))
    places = [(index, row) for index in range(len(SPECTRA)) for row in range(2, 60, 10)]
    write_features(
        "samples.gpkg",
        [box(STRIP * index + 8, row, 4, 3) for index, row in places],
        cover=[list(SPECTRA)[index] for index, _ in places],
    )
