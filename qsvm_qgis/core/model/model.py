"""A trained model: everything needed to apply it, and how it was made."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.model.domain import Domain
from qsvm_qgis.core.model.estimates import Estimator
from qsvm_qgis.core.model.expansion import Expansion
from qsvm_qgis.core.model.features import Features, projected
from qsvm_qgis.core.model.landmarks import Landmarks
from qsvm_qgis.core.model.neighbourhood import Neighbourhood
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.stored import Sizes, require
from qsvm_qgis.core.texture.recipe import Texture


@dataclass(frozen=True)
class _Model:
    """What classifiers and regressors share.

    bands: those that it reads, out of the `source_bands` that its training source had
    about: the settings, the validation figures and the target's name, as plain JSON values
    neighbourhood: how a scene's spectra are smoothed before the model reads them
    texture: how the planes are made that it reads after the bands
    """

    features: Features
    expansion: Expansion
    domain: Domain
    link: ClassLink | ValueLink
    bands: tuple[Band, ...]
    source_bands: int
    about: dict[str, Any] = field(default_factory=dict)
    landmarks: Landmarks | None = None
    neighbourhood: Neighbourhood | None = None
    texture: Texture | None = None

    @property
    def sizes(self) -> Sizes:
        planes = self.texture.planes if self.texture else 0
        return Sizes(len(self.bands), len(self.features.mean), self.expansion.class_count, planes)

    def with_usual_texture(self, spectra: np.ndarray) -> np.ndarray:
        """Adds the mean training texture to spectra (n, bands), for a check of the bands alone."""
        if not self.texture:
            return spectra
        usual = self.features.mean[len(self.bands) :]
        return np.hstack([spectra, np.tile(usual, (len(spectra), 1))])

    def check(self, sizes: Sizes) -> None:
        # An alpha band has a number, and is not counted among the source's bands.
        numbers = {band.number for band in self.bands if 1 <= band.number <= limits.BANDS}
        require(len(numbers) == sizes.bands <= self.source_bands <= limits.BANDS, "band numbers")
        require(all((band.wavelength or 0) >= 0 for band in self.bands), "wavelengths")
        if self.texture:
            require(isinstance(self.link, ClassLink) and not self.neighbourhood, "use of texture")

    def scores(self, spectra: np.ndarray) -> np.ndarray:
        """(classes, n) in float64: the exact scores, with which a fast predictor must agree."""
        points = self.features.points(spectra)
        return self.expansion.scores(projected(points, self.features.projection))


@dataclass(frozen=True)
class Classifier(_Model):
    link: ClassLink

    def check(self, sizes: Sizes) -> None:
        super().check(sizes)
        require(self.features.kind == "bands", "kind of features")


@dataclass(frozen=True)
class Regressor(_Model):
    link: ValueLink

    @property
    def estimator(self) -> Estimator:
        return Estimator(self.features, self.domain, self.link, self.expansion.decide)

    def levels(self, spectra: np.ndarray) -> np.ndarray:
        """`ValueLink.levels` in float64."""
        return self.estimator(spectra).levels


Model = Classifier | Regressor
