import numpy as np

from qsvm_qgis.core.training.groups import regions


def test_a_line_of_the_grid_does_not_part_the_stations_of_a_lake():
    lakes = 300_000.0 * np.argwhere(np.ones((6, 6)))
    places = np.repeat(lakes, 3, axis=0) + np.tile([[-600, 5], [600, 5], [600, -4000]], (36, 1))
    groups = regions(places, np.arange(len(places))).reshape(-1, 3)
    assert np.all(groups == groups[:, :1]) and len(np.unique(groups)) == 36
