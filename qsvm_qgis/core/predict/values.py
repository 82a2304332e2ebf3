"""A regressor's levels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.features import projected
from qsvm_qgis.core.model.kernels import lifted
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.predict.familiar import Familiarity
from qsvm_qgis.core.predict.kernelsum import KernelSum, summed_within
from qsvm_qgis.core.predict.prediction import Prediction

# Of a logarithmic value, or of the target's spread. It keeps a scene's worst within a thousandth.
_TOLERANCE = 3e-4


class ValuePredictor:
    def __init__(self, model: Regressor, validate: Callable[[np.ndarray], None] | None) -> None:
        self._validate = validate
        link, prototypes = model.link, model.domain.prototypes

        def summed(expansion: Expansion, scale: float, projection: np.ndarray | None) -> KernelSum:
            tolerance = _TOLERANCE / (max(abs(scale), 1) if link.logarithmic else 1)
            return summed_within(expansion, projected(prototypes, projection), tolerance)[0]

        own, start = summed(model.expansion, link.scale, model.features.projection), link.start
        base = summed(start.expansion, start.scale, start.projection) if start else None
        self.kernel_sum = base if base and base.size > own.size else own
        decide_start = base.decide if base else None
        self._estimator = replace(model.estimator, decide=own.decide, decide_start=decide_start)
        self._familiarity = Familiarity(model.domain)

    def blank(self, count: int, familiar: np.ndarray) -> Prediction:
        return Prediction(np.empty(count), familiar, mahalanobis=np.zeros(count, np.float32))

    def fill(
        self, values: np.ndarray, out: Prediction, chunk: int, check: Callable[[], None]
    ) -> None:
        """For values (bands, n), `chunk` at a time."""
        for start in range(0, values.shape[1], chunk):
            check()
            self._fill_chunk(values[:, start : start + chunk], out[start : start + chunk])

    def _fill_chunk(self, values: np.ndarray, out: Prediction) -> None:
        if self._validate:
            self._validate(values)
        usable = self._estimator.features.usable(values.T)
        kept = slice(None) if usable.all() else usable
        spectra = values[:, kept].T
        found = self._estimator(spectra)
        out.value[:] = np.nan
        out.value[kept], out.mahalanobis[kept] = found.levels, found.mahalanobis
        if out.familiar.size:
            inside = np.empty(len(spectra), bool)
            borderline = self._familiarity.mark(lifted(found.points).astype(np.float32), inside)
            inside[borderline] = self._estimator.domain.contains(found.points[borderline])
            out.familiar[:] = False
            out.familiar[kept] = inside & self._estimator.is_plausible(spectra, found)
