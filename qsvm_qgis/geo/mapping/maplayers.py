"""The layers that a model can draw: their pixel types, values and styles."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
from osgeo import gdal

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.model.model import Classifier, Model, Regressor
from qsvm_qgis.core.predict.predictor import Prediction, Predictor
from qsvm_qgis.core.predict.smoothing import Smoother
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.classmaps.corrections import Correction
from qsvm_qgis.geo.output import ramps
from qsvm_qgis.geo.output.legend import Legend, code_type, write_legend

MAIN = "main"
CONFIDENCE = "confidence"
PROBABILITIES = "probabilities"
LOWER = "lower"
UPPER = "upper"
APPLICABILITY = "applicability"

_APPLICABILITY_LEGEND = Legend(
    (
        MapClass(0, "Unlike the training data", "#d55e00"),
        MapClass(1, "Like the training data", "#dfe8e3"),
    )
)


@dataclass(frozen=True)
class MapLayers(ABC):
    """`names` are the layers to draw, out of the `KNOWN` ones.

    corrections: of a map of classes. A `Corrector` paints them over what the model draws
    """

    model: Model
    names: tuple[str, ...]
    corrections: tuple[Correction, ...] = field(default=(), kw_only=True)

    KNOWN: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for name in self.names:
            check_choice("A layer of this model", name, self.KNOWN)
        if MAIN not in self.names:
            raise InputError("OUTPUT needs a file name.")

    @property
    def legend(self) -> Legend:
        """That of the main layer."""
        return Legend(())

    @property
    @abstractmethod
    def unfamiliar_outcome(self) -> str:
        """What becomes of unfamiliar pixels, for the log."""

    def predictor(self) -> Predictor | Smoother:
        return Predictor(self.model)

    def layout(self, name: str) -> tuple[np.dtype, float, int]:
        """A layer's pixel type, its nodata value and its number of bands."""
        if name == APPLICABILITY:
            return np.dtype(np.uint8), 255, 1
        return np.dtype(np.float32), np.nan, 1

    @abstractmethod
    def values(self, name: str, prediction: Prediction) -> np.ndarray:
        """A layer's values (n,), or (bands, n), for the pixels that were predicted."""

    def describe(self, name: str, dataset: gdal.Dataset, path: Path, sample: np.ndarray) -> None:
        """Names the layer's bands and writes its style. `sample` has some of the main values."""
        band, target = dataset.GetRasterBand(1), str(self.model.about.get("target", "value"))
        band.SetDescription(target if name == MAIN else name)
        if name == APPLICABILITY:
            write_legend(band, _APPLICABILITY_LEGEND)
        else:
            self._style(name, dataset, path, sample)

    @abstractmethod
    def _style(self, name: str, dataset: gdal.Dataset, path: Path, sample: np.ndarray) -> None: ...


@dataclass(frozen=True)
class ClassLayers(MapLayers):
    """`force` gives a class to unfamiliar pixels too; one under `least_confidence` gets none."""

    model: Classifier
    force: bool = False
    least_confidence: float = 0.0
    smoothing: str = defaults.SMOOTHINGS[0]

    KNOWN: ClassVar[tuple[str, ...]] = (MAIN, CONFIDENCE, PROBABILITIES, APPLICABILITY)

    @property
    def classes(self) -> tuple[MapClass, ...]:
        """Those that a prediction's values are indices into."""
        return self.model.link.classes

    @property
    def legend(self) -> Legend:
        in_order = sorted(self.classes, key=lambda entry: entry.code)
        return Legend(tuple(in_order), code_type(in_order)[2])

    @property
    def unfamiliar_outcome(self) -> str:
        if not self.force:
            return "they are unclassified"
        if self.least_confidence:
            return "their confidence is 0, so MIN_CONFIDENCE unclassifies them despite FORCE_CLASS"
        return "they were given a class all the same"

    def predictor(self) -> Predictor | Smoother:
        chances = bool({CONFIDENCE, PROBABILITIES} & set(self.names)) or self.least_confidence > 0
        if self.smoothing == "off":
            return Predictor(self.model, probabilities=chances)
        return Smoother(self.model, self.smoothing, self.model.link if chances else None)

    def layout(self, name: str) -> tuple[np.dtype, float, int]:
        if name == MAIN:
            return *code_type(self.classes)[:2], 1
        if name == PROBABILITIES:
            return np.dtype(np.float32), np.nan, len(self.model.link.classes)
        return super().layout(name)

    def values(self, name: str, prediction: Prediction) -> np.ndarray:
        if name == APPLICABILITY:
            return prediction.familiar
        if name == PROBABILITIES:
            return np.asarray(prediction.probabilities * prediction.familiar)
        if name == CONFIDENCE:
            return prediction.confidence
        classes = self.classes
        dtype, _, unclassified = code_type(classes)
        codes = np.array([entry.code for entry in classes], dtype).take(prediction.value)
        if not self.force:
            codes[~prediction.familiar] = unclassified
        if self.least_confidence:
            codes[prediction.confidence < self.least_confidence] = unclassified
        return codes

    def _style(self, name: str, dataset: gdal.Dataset, path: Path, sample: np.ndarray) -> None:
        if name == MAIN:
            write_legend(dataset.GetRasterBand(1), self.legend)
        else:
            ramps.write_ramp(path, np.linspace(0, 1, 5), ramps.SEQUENTIAL)
        if name == PROBABILITIES:
            for number, entry in enumerate(self.model.link.classes, 1):
                dataset.GetRasterBand(number).SetDescription(entry.name)


@dataclass(frozen=True)
class ValueLayers(MapLayers):
    """A variable of water has no value at unfamiliar pixels, unless `force` keeps it."""

    model: Regressor
    force: bool = False

    KNOWN = (MAIN, LOWER, UPPER, APPLICABILITY)

    @property
    def keeps_unfamiliar(self) -> bool:
        return self.force or not self.model.link.water_variable

    @property
    def unfamiliar_outcome(self) -> str:
        if self.keeps_unfamiliar:
            return "their estimates are kept, but cannot be trusted. See OUTPUT_APPLICABILITY"
        return "they are not applicable, and are left out of the map. FORCE_VALUE keeps them"

    def values(self, name: str, prediction: Prediction) -> np.ndarray:
        if name == APPLICABILITY:
            return np.where(np.isnan(prediction.value), 255, prediction.familiar)
        levels = prediction.value
        if not self.keeps_unfamiliar:
            levels = np.where(prediction.familiar, levels, np.nan)
        if name == MAIN:
            return self.model.link.values(levels)
        return self.model.link.bound(levels, prediction.mahalanobis, name == UPPER)

    def _style(self, name: str, dataset: gdal.Dataset, path: Path, sample: np.ndarray) -> None:
        link, unit = self.model.link, ""
        if variable := link.water_variable:
            dataset.GetRasterBand(1).SetUnitType(variable.file_unit)
            unit = f" {variable.unit}"
        span = sample if len(sample) else link.values(np.array(link.limits))
        stops = ramps.stops(span, link.logarithmic)
        ramps.write_ramp(path, stops, ramps.colours_of(self.model), unit)
