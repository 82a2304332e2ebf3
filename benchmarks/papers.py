"""Our results on the two papers' data, beside the published ones. All annealing is `local`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks import data
from benchmarks.measure import table
from qsvm_qgis.core import QSVC, QSVR
from qsvm_qgis.core.accuracy.metrics import Confusion, regression_metrics
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.chlorophyll import find_ocx
from qsvm_qgis.core.model.transforms import KINDS, Bands
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.train import train

PUBLISHED_ACCURACY = {"Im16": "94.26%, κ 0.89", "Im40": "78.90%, κ 0.57"}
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
    methods = ("ensemble", "joint", "classical")
    table(["5-fold", "Published", *(f"`{name}`" for name in methods)], _accuracies(methods))
    table(["MSE, split", *PUBLISHED_MSE], _table_1())
    table(["Ten splits", "MSE", "MAE", "MAE factor"], _defaults())


def _accuracies(methods: tuple[str, ...]) -> Iterator[list[str]]:
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, published in PUBLISHED_ACCURACY.items():
        spectra, labels = data.hyperlabelme(name)
        cells = []
        for method in methods:
            guess = cross_val_predict(
                QSVC(method=method, validate=False), spectra, labels, cv=folds
            )
            confusion = Confusion.of(labels - 1, guess - 1, 2)
            cells.append(f"{confusion.overall_accuracy:.1%}, κ {confusion.kappa:.2f}")
        yield [name, published, *cells]


def _splits() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for seed in range(10):
        order = np.random.default_rng(seed).permutation(919)
        yield order[:25], order[25:693]


class _Logs(Bands):
    """The logarithm of each band, as in the QSVR paper."""

    def raw(self, spectra: np.ndarray) -> np.ndarray:
        return np.log(spectra, dtype=float)


def _table_1() -> Iterator[list[str]]:
    """As in the paper: logarithms of the five bands, no OCx, and one C for both kinds of SVR."""
    spectra, measured = data.seabam()
    KINDS["logs"] = _Logs
    task = Regression(tuple(Band(number) for number in range(1, 6)), 5, kind="logs")
    errors = []
    for number, (rows, test) in enumerate(_splits(), 1):
        samples, errors_here = Samples.of(spectra[rows], measured[rows]), []
        for name in PUBLISHED_MSE:
            settings = Settings(method="classical", c=1.56)
            if name != "SVR":
                settings = replace(settings, method="ensemble", combination=name)
            model = train(task, samples, settings, Progress(), validate=False).model
            estimated = model.link.values(model.levels(spectra[test]))
            errors_here.append(np.mean((estimated - measured[test]) ** 2))
        errors.append(errors_here)
        yield [str(number), *(f"{error:.2f}" for error in errors_here)]
    yield ["**Average**", *(f"**{error:.2f}**" for error in np.mean(errors, axis=0))]
    yield ["Published average", *(f"{error:.2f}" for error in PUBLISHED_MSE.values())]


def _defaults() -> Iterator[list[str]]:
    spectra, measured = data.seabam()
    options = {"variable": "chlorophyll", "wavelengths": data.SEABAM_WAVELENGTHS, "validate": False}
    oc4 = np.exp(find_ocx(data.SEABAM_WAVELENGTHS).log_chlorophyll(spectra))
    for name, own in (
        ("Defaults", {"start_from": "auto"}),
        ("With `START_FROM=none`", {"start_from": "none"}),
        ("With `OCX=off`, which starts from nothing", {"ocx": "off"}),
        ("OC4 alone", None),
    ):
        figures = []
        for rows, test in _splits():
            fitted = own and QSVR(**own, **options).fit(spectra[rows], measured[rows])
            found = regression_metrics(
                measured[test], fitted.predict(spectra[test]) if own else oc4[test]
            )
            figures.append([found["RMSE"] ** 2, found["MAE"], found["MAE_FACTOR"]])
        yield [name, *(f"{figure:.3g}" for figure in np.mean(figures, axis=0))]
