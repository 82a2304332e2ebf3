import numpy as np

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification, band_weights
from qsvm_qgis.core.training.train import train


def bands(*shares):
    return tuple(Band(number, clear_share=share) for number, share in enumerate(shares, 1))


def test_only_differences_between_periods_count():
    for shares in ((None, None), (0.3, 0.3, None), (0.0, 0.0)):
        assert (band_weights(bands(*shares)) == 1).all()


def test_haze_that_happens_to_follow_the_samples_does_not_decide():
    rng, target = np.random.default_rng(0), np.repeat([0, 1], 20)
    spectra = target[:, None] + rng.normal(0, 0.1, (40, 4))
    elsewhere = np.column_stack([spectra[:, 0], 1 - spectra[:, 1:]])
    classes = (MapClass(1, "a", "#000000"), MapClass(2, "b", "#ffffff"))
    for shares, right in (((1, 0, 0.1, 0.2), 1), ((1, 1, 1, 1), 0)):
        task, samples = Classification(bands(*shares), 4, classes), Samples.of(spectra, target)
        model = train(task, samples, Settings(c=1, gamma=0.25), Progress(), validate=False).model
        assert np.mean(model.scores(elsewhere).argmax(axis=0) == target) == right
