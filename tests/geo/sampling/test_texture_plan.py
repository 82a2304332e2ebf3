import numpy as np

from qsvm_qgis.geo.sampling.texture import TexturePlan


def test_small_things_get_a_finer_scale_and_less_weight():
    rng = np.random.default_rng(0)
    target = np.repeat([0, 1], 50)
    own = rng.normal(size=(100, 3)) + 4 * target[:, None]
    amid_their_own = TexturePlan.of(own, 4.0 * target[:, None] * np.ones(3), target)
    amid_the_first = TexturePlan.of(own, np.zeros((100, 3)), target)
    assert amid_the_first.cell < amid_their_own.cell
    assert 0 < amid_the_first.weight < amid_their_own.weight / 4
