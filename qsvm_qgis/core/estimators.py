"""scikit-learn estimators over the same training as the Processing algorithms."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.bandnames import wavelength_in
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass, default_colour
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.predict.prediction import Prediction
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, SolverSettings
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.base import Task
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.train import train

_FLOATS = [np.float64, np.float32]


# scikit-learn reads an estimator's parameters from its `__init__`, which `dataclass` writes.
@dataclass(kw_only=True, repr=False, eq=False)
class _Estimator(BaseEstimator):
    method: str = "joint"
    solver: Any = "local"
    kernel: str = "rbf"
    C: float | None = None
    gamma: float | None = None
    base: float | None = None
    bits: int | None = None
    exponent: int | None = None
    xi: float | None = None
    subset_size: int | None = None
    solutions: int | None = None
    reads: int | None = None
    chain_strength: float | None = None
    annealing_time: float | None = None
    qpu_budget: float = defaults.QPU_BUDGET_SECONDS
    topology: str = "pegasus"
    validate: bool = True
    random_state: Any = 0

    def _train(self, task: Task, spectra: np.ndarray, target: np.ndarray, groups: Any) -> None:
        check_consistent_length(spectra, groups)
        samples = Samples.of(spectra, target, None if groups is None else np.asarray(groups))
        training = train(task, samples, self._settings(), Progress(), self.validate)
        self.model_ = training.model
        self.held_out_ = training.held_out
        self.control_ = training.control
        self.support_vectors_ = training.model.expansion.support_vectors
        self.C_, self.gamma_ = training.tuned.hyper.c, training.tuned.hyper.kernel.gamma
        self.n_qubos_ = training.log.qubos

    def _settings(self) -> Settings:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        given = self.get_params()
        solver = SolverSettings(self.solver, **_fields_of(SolverSettings, given))
        given.update(c=self.C, seed=int(seed), solver=solver)
        return Settings(**_fields_of(Settings, given))

    def _bands(self, wavelengths: Sequence[float] | None = None) -> tuple[Band, ...]:
        names = getattr(self, "feature_names_in_", [""] * self.n_features_in_)
        if wavelengths is None:
            centres = [wavelength_in(name) for name in names]
        elif len(wavelengths) == len(names):
            centres = [float(wavelength) for wavelength in wavelengths]
        else:
            raise InputError(f"There are {len(wavelengths)} wavelengths for {len(names)} bands.")
        return tuple(Band(index + 1, name, centres[index]) for index, name in enumerate(names))

    def _spectra(self, X: Any, finite: bool = False) -> np.ndarray:
        """`_predict` refuses values that are not finite, so most callers need not ask for it."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=_FLOATS, ensure_all_finite=finite)

    def _predict(self, spectra: np.ndarray, familiar: bool = False, **wanted: bool) -> Prediction:
        validate = partial(assert_all_finite, estimator_name=type(self).__name__, input_name="X")
        predictor = Predictor(self.model_, familiar=familiar, validate=validate, **wanted)
        return predictor.predict_rows(spectra, Progress())

    def in_domain(self, X: Any) -> np.ndarray:
        """Whether each row is like the training data."""
        return self._predict(self._spectra(X), familiar=True).familiar


def _fields_of(settings: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {field.name: given[field.name] for field in fields(settings) if field.name in given}


@dataclass(kw_only=True, repr=False, eq=False)
class QSVC(ClassifierMixin, _Estimator):
    """A support vector classifier, trained as QUBOs. Features are standardised for you.

    Parameters are those of `trainclassifier` in lower case; None means tuned, or the method's
    default. `validate` cross-validates by group, which fills `held_out_` and calibrates
    `predict_proba`; without it a fit is several times faster.
    """

    balance: bool = False

    def fit(self, X: Any, y: Any, groups: Any = None) -> "QSVC":
        """Samples that share a value of `groups` stay in one fold."""
        X, y = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(y)
        self.classes_, target = np.unique(y, return_inverse=True)
        numeric = self.classes_.dtype.kind in "iuf"
        classes: list[MapClass] = []
        for number, label in enumerate(self.classes_, 1):
            code = int(label) if numeric else number
            colour = default_colour(str(label), {known.colour for known in classes})
            classes.append(MapClass(code, str(label), colour))
        task = Classification(self._bands(), X.shape[1], tuple(classes), numeric)
        self._train(task, X, target, groups)
        return self

    def predict(self, X: Any) -> np.ndarray:
        winners = self._predict(self._spectra(X)).value
        return self.classes_.take(winners)

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's worst margin against another; for two classes, the second one's."""
        spectra = self._spectra(X, finite=True)
        scores = self.model_.scores(spectra)
        return scores[1] if len(scores) == 2 else scores.T

    def predict_proba(self, X: Any) -> np.ndarray:
        """In float32 for float32 input, and otherwise in float64."""
        spectra = self._spectra(X)
        if spectra.dtype == np.float32:
            return self._predict(spectra, probabilities=True).probabilities.T
        scores = self._predict(spectra, scores=True).scores
        return cast(ClassLink, self.model_.link).probabilities(scores.astype(float)).T


@dataclass(kw_only=True, repr=False, eq=False)
class QSVR(RegressorMixin, _Estimator):
    """A support vector regressor, trained as QUBOs. Features and target are standardised.

    Parameters are those of `trainregressor` in lower case, but `variable` is `generic` by
    default. With `chlorophyll`, OCx needs `wavelengths` in nm, or columns named for them.
    `validate` fills `held_out_` and gives `predict_interval` its width.
    """

    variable: str = "generic"
    wavelengths: Sequence[float] | None = None
    ocx: str = "auto"
    start_from: str = "auto"
    epsilon: float | None = None
    beta: float | None = None
    combination: str = "best"

    def fit(self, X: Any, y: Any, groups: Any = None) -> "QSVR":
        """Samples that share a value of `groups` stay in one fold."""
        X, y = validate_data(self, X, y, dtype=_FLOATS, y_numeric=True)
        task = Regression.of(self._bands(self.wavelengths), X.shape[1], X, y, self._settings())
        if task.is_chlorophyll and not np.all((y > 0) & task.usable(X)):
            raise InputError("Chlorophyll, the green band and one more must be above zero.")
        self._train(task, X, y.astype(float), groups)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """NaN for a spectrum that has no band ratios."""
        levels = self._predict(self._spectra(X)).value
        return cast(ValueLink, self.model_.link).values(levels)

    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds of a 90% interval."""
        prediction, link = self._predict(self._spectra(X)), cast(ValueLink, self.model_.link)
        levels, distances = prediction.value, prediction.mahalanobis
        return link.bound(levels, distances, upper=False), link.bound(levels, distances, upper=True)
