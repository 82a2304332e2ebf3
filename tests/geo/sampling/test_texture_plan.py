import numpy as np

from qsvm_qgis.geo.sampling.texture import cell_and_weight


def test_small_things_get_a_finer_scale_and_less_weight():
    rng = np.random.default_rng(0)
    target = np.repeat([0, 1], 50)
    own = rng.normal(size=(100, 3)) + 4 * target[:, None]
    usual_cell, usual_weight = cell_and_weight(own, 4.0 * target[:, None] * np.ones(3), target)
    cell, weight = cell_and_weight(own, np.zeros((100, 3)), target)  # all lie amid the first class
    assert cell < usual_cell and 0 < weight < usual_weight / 4
