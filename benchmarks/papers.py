"""Our results on the two papers' data, beside the published ones and those of random answers.

All annealing is `local`.
"""

from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks import data
from benchmarks.measure import table
from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.accuracy.metrics import Confusion, regression_metrics
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.chlorophyll import find_ocx
from qsvm_qgis.core.model.transforms import KINDS, Bands
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, SolverSettings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.train import train

PUBLISHED_ACCURACY = {"Im16": "94.26%, κ 0.89", "Im40": "78.90%, κ 0.57"}
CLASSIFIERS = (
    "`ensemble`",
    "`joint`",
    "`classical`",
    "Random answers, `ensemble`",
    "Random answers, `joint`",
)
PUBLISHED_MSE = {
    "SVR": 8.3972,
    "inverse-mse": 10.9985,
    "softmax-mse": 10.8751,
    "inverse-log-cosh": 11.0827,
    "softmax-log-cosh": 11.3701,
    "best": 10.6614,
    "mean": 11.4035,
}


def main() -> None:
    table(["5-fold", *PUBLISHED_ACCURACY], classification_rows())
    table(["MSE, split", *PUBLISHED_MSE], table_1_rows())
    table(["Ten splits", "MSE", "MAE", "MAE factor"], default_regressor_rows())


def classification_rows() -> Iterator[list[str]]:
    yield ["Published", *PUBLISHED_ACCURACY.values()]
    columns = [_classified(*data.hyperlabelme(name)) for name in PUBLISHED_ACCURACY]
    yield from map(list, zip(CLASSIFIERS, *columns, strict=True))


def _classified(spectra: np.ndarray, labels: np.ndarray) -> list[str]:
    """The 5-fold figures of each of `CLASSIFIERS`."""
    guesses = np.zeros((len(CLASSIFIERS), len(labels)), int)
    for seen, unseen in StratifiedKFold(5, shuffle=True, random_state=0).split(spectra, labels):
        own = spectra[seen], labels[seen]
        fitted = [
            QSVC(method=method, validate=False).fit(*own)
            for method in ("ensemble", "joint", "classical")
        ]
        # The calibration is slow, and the same for every solver.
        hyper = fitted[0].model_.about["hyperparameters"]
        calibrated = {"gamma": fitted[0].gamma_, "xi": hyper["xi"], **hyper["encoding"]}
        fitted += [
            QSVC(solver="random", validate=False, **settings).fit(*own)
            for settings in ({"method": "ensemble", **calibrated}, {"method": "joint"})
        ]
        guesses[:, unseen] = [each.predict(spectra[unseen]) for each in fitted]
    confusions = (Confusion.of(labels - 1, guess - 1, 2) for guess in guesses)
    return [f"{each.overall_accuracy:.1%}, κ {each.kappa:.2f}" for each in confusions]


def _splits() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(919)
        yield order[:25], order[25:693]


class _Logs(Bands):
    """The logarithm of each band, as in the QSVR paper."""

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        return np.log(spectra, dtype=float)


def table_1_rows() -> Iterator[list[str]]:
    errors = _squared_errors("local")
    for number, split in enumerate(errors, 1):
        yield [str(number), *(f"{error:.2f}" for error in split)]
    yield ["**Average**", *(f"**{error:.2f}**" for error in errors.mean(axis=0))]
    yield ["Published average", *(f"{error:.2f}" for error in PUBLISHED_MSE.values())]
    _, *random = _squared_errors("random").mean(axis=0)  # the SVR has no QUBO
    yield ["Random answers, average", "", *(f"{error:.2f}" for error in random)]


@patch.dict(KINDS, logs=_Logs)
def _squared_errors(solver: str) -> np.ndarray:
    """(splits, columns). As in the paper: logarithms, no OCx, and one C for both kinds of SVR."""
    spectra, measured = data.seabam()
    task = Regression(tuple(Band(number) for number in range(1, 6)), 5, kind="logs")
    errors = []
    for rows, test in _splits():
        samples = Samples.of(spectra[rows], measured[rows])
        for name in PUBLISHED_MSE:
            settings = Settings(method="classical", c=1.56, solver=SolverSettings(solver))
            if name != "SVR":
                settings = replace(settings, method="ensemble", combination=name)
            model = train(task, samples, settings, Progress(), validate=False).model
            estimated = model.link.values(model.levels(spectra[test]))
            errors.append(np.mean((estimated - measured[test]) ** 2))
    return np.reshape(errors, (-1, len(PUBLISHED_MSE)))


def default_regressor_rows() -> Iterator[list[str]]:
    spectra, measured = data.seabam()
    options = {"variable": "chlorophyll", "wavelengths": data.SEABAM_WAVELENGTHS, "validate": False}
    oc4 = np.exp(find_ocx(data.SEABAM_WAVELENGTHS).log_chlorophyll(spectra))
    for name, own in (
        ("Defaults", {"start_from": "auto"}),
        ("With `START_FROM=none`", {"start_from": "none"}),
        ("With `OCX=off`, which starts from nothing", {"ocx": "off"}),
        ("OC4 alone", None),
        ("Random answers, with the defaults", {"solver": "random"}),
    ):
        figures = []
        for rows, test in _splits():
            fitted = own and QSVR(**own, **options).fit(spectra[rows], measured[rows])
            found = regression_metrics(
                measured[test], fitted.predict(spectra[test]) if own else oc4[test]
            )
            figures.append([found["RMSE"] ** 2, found["MAE"], found["MAE_FACTOR"]])
        yield [name, *(f"{figure:.3g}" for figure in np.mean(figures, axis=0))]
