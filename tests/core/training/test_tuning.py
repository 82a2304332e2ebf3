import numpy as np
from sklearn.svm import SVC

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tuning import default_gamma, tune


def prepared_of(points, target, groups=None):
    bands = tuple(Band(number + 1, "", None) for number in range(points.shape[1]))
    classes = tuple(MapClass(code, str(code), "#000000") for code in range(target.max() + 1))
    task = Classification(bands, len(bands), classes)
    return task.prepare(Samples.of(points, target, groups), Settings())


def tuned(points, target):
    """The chosen γ as a multiple of the default, and C."""
    prepared = prepared_of(points, target)
    hyper = tune(prepared, Settings(), Progress()).hyper
    return hyper.kernel.gamma / default_gamma(prepared), hyper.c


def test_the_default_kernel_is_wider_where_samples_spread_in_many_directions():
    rng, target = np.random.default_rng(0), np.arange(400) % 2
    flat = prepared_of(rng.normal(size=(400, 2)) @ rng.normal(size=(2, 50)), target)
    assert default_gamma(flat) == 2 / 50
    assert 1 / 50 < default_gamma(prepared_of(rng.normal(size=(400, 50)), target)) < 1.2 / 50


def test_a_fine_pattern_gets_a_narrower_kernel():
    points = np.random.default_rng(0).random((500, 2))
    assert tuned(points, (points * 5).astype(int).sum(axis=1) % 2)[0] > 1.5


def test_where_labels_are_noise_the_defaults_mostly_stay():
    rng = np.random.default_rng(0)
    found = [tuned(rng.random((60, 2)), rng.integers(2, size=60)) for _ in range(8)]
    assert found.count((1, 5)) >= 4


def test_a_setting_that_gives_up_a_class_of_one_polygon_is_not_chosen():
    """The other two are told apart best by a wide kernel, which cannot enclose the third."""
    rng = np.random.default_rng(0)
    target = np.repeat([0, 1, 2], [240, 240, 120])
    points = rng.normal(size=(600, 2)) * np.array([1, 1, 0.02])[target, None]
    points[:, 0] += np.array([-1, 1, -1])[target]
    groups = np.where(target == 2, -1, np.arange(600) // 10)
    prepared = prepared_of(points, target, groups)
    chosen = tune(prepared, Settings(), Progress())
    svm = SVC(C=chosen.hyper.c, gamma=chosen.hyper.kernel.gamma).fit(prepared.fit.points, target)
    assert np.mean(svm.predict(prepared.fit.points[target == 2]) == 2) > 0.9
    assert len(chosen.trial.losses) == len(target)
