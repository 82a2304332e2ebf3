"""Spectra as they come from a raster or a table, before a task makes samples of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.training.groups import equal_rows, independent_groups
from qsvm_qgis.core.training.samples import Samples


@dataclass(frozen=True)
class Records:
    """Spectra, from pixels or from a table's rows, each tied to the feature that it came from.

    spectra: (records, bands), float32
    feature: (records,), indices into the lists that describe the features
    polygon: (records,), equal for the records of one polygon
    places: (records, 2), in metres or thereabouts; NaN where unknown
    labels: by feature, its class or its value
    pixels: as in `Samples`
    given_groups: by feature, if the user gave them
    days: (records,), equal for those of one day or one scene, where that is known
    """

    bands: tuple[Band, ...]
    source_bands: int
    spectra: np.ndarray
    feature: np.ndarray
    polygon: np.ndarray
    places: np.ndarray
    labels: Sequence[Any]
    pixels: np.ndarray | None = None
    given_groups: np.ndarray | None = None
    days: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Records":
        return replace(
            self,
            spectra=self.spectra[rows],
            feature=self.feature[rows],
            polygon=self.polygon[rows],
            places=self.places[rows],
            pixels=None if self.pixels is None else self.pixels[rows],
            days=None if self.days is None else self.days[rows],
        )

    def groups(self, classes: np.ndarray | None = None) -> np.ndarray:
        """Equal for the records that stay in one fold. `classes` go by record."""
        if self.given_groups is not None:
            return self.given_groups[self.feature]
        return independent_groups(self.places, self.polygon, self.spectra, classes)

    def samples(self, target: np.ndarray, groups: np.ndarray) -> Samples:
        return Samples(self.spectra, target, groups, self.feature, self.pixels).canonical()

    def medians(self, values: np.ndarray) -> "Records":
        """One record for each polygon or match-up window, in each scene. `values` go by feature."""
        if len(np.unique(self.polygon)) == len(self.polygon):
            return self
        scene = self.polygon if self.pixels is None else self.pixels[:, 0]
        members = equal_rows(np.column_stack([self.polygon, values[self.feature], scene]))
        spectra, places = (
            np.array([np.median(table[rows], axis=0) for rows in members])
            for table in (self.spectra, self.places)
        )
        firsts = np.array([rows[0] for rows in members])
        return replace(self[firsts], spectra=spectra, places=places)
