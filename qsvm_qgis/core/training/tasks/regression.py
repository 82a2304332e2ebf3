"""Learning a measured value, such as chlorophyll."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.variables import WATER_VARIABLES, refuse_faulty_values
from qsvm_qgis.core.model import chlorophyll
from qsvm_qgis.core.model.domain import MOST_AXES, Domain, Waters
from qsvm_qgis.core.model.estimates import Estimator
from qsvm_qgis.core.model.features import Features, projected
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.transforms import KINDS
from qsvm_qgis.core.model.valuelink import ValueLink
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.folds import value_folds
from qsvm_qgis.core.training.groups import regions
from qsvm_qgis.core.training.records import Records
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks import scaling, starting
from qsvm_qgis.core.training.tasks.base import Prepared, Task
from qsvm_qgis.core.training.tasks.pilot import shared_errors, steep_directions
from qsvm_qgis.core.training.tasks.scaling import PreparedValues, without_outliers
from qsvm_qgis.core.training.tasks.values import HeldOutValues

_LEAST_STATIONS = 5  # one for each validation fold
_LEAST_TO_CORRECT = 3  # the fewest among which one faulty station stands out
_SKEWED = 1.0  # the usual threshold for a clearly skewed distribution
_INFRARED_NM, _LONGEST_NM = 735, 900  # water is dark beyond the first, and black beyond the second
_MOST_NEIGHBOURS = 20  # with more bands, neighbouring ones differ mostly by noise
_SHAPE_STATIONS = 50  # without a red edge, spectral shapes need this many to beat plain ratios


@dataclass(frozen=True)
class Regression(Task):
    """`kind`, `reference` and `places` are as in `Features`.

    ocx: the band ratio that the model learns to correct
    starts: built-in models, one of which it corrects instead
    skewed: whether a target other than chlorophyll suits logarithms, whatever `kind` is
    variable: as in `ValueLink`
    rival_kind: features that replace `kind` if validation clearly prefers them
    days: the number of days on which the stations were sampled, if that is known
    """

    kind: str = "bands"
    reference: int = 0
    ocx: chlorophyll.Ocx | None = None
    places: tuple[int, ...] = ()
    starts: tuple[Regressor, ...] = ()
    skewed: bool = False
    variable: str = ""
    rival_kind: str = ""
    days: int | None = None

    @property
    def logarithmic(self) -> bool:
        return self.kind != "bands"

    @property
    def is_chlorophyll(self) -> bool:
        return self.logarithmic and not self.skewed

    @property
    def is_of_water(self) -> bool:
        return self.is_chlorophyll or bool(self.variable)

    @classmethod
    def of(
        cls,
        bands: tuple[Band, ...],
        source_bands: int,
        spectra: np.ndarray,
        target: np.ndarray,
        settings: Settings,
    ) -> "Regression":
        starts = starting.possible_starts(bands, spectra, settings)
        if settings.variable == "generic":
            skewed = _is_skewed(target)
            return cls(bands, source_bands, "softlogs" if skewed else "bands", skewed=skewed)
        if settings.variable != "chlorophyll":
            return cls(bands, source_bands, "softlogs", skewed=True, variable=settings.variable)
        if len(bands) < 2:
            raise InputError("Chlorophyll comes from band ratios, which need two bands or more.")
        wavelengths = [band.wavelength for band in bands]
        ocx = None if settings.ocx == "off" else chlorophyll.find_ocx(wavelengths)
        if settings.ocx == "on" and ocx is None:
            raise InputError("OCx needs bands named for wavelengths near 443, 490 and 555 nm.")
        reference, places = chlorophyll.reference_band(spectra, wavelengths), _water_bands(bands)
        red_edge = chlorophyll.find_red_edge(wavelengths)
        if red_edge and settings.ocx == "auto" and chlorophyll.shows_red_edge(target):
            ocx = None  # it is a poor guide in such waters, and worst for unusual spectra
        is_enough = red_edge is not None or len(target) >= _SHAPE_STATIONS
        kind = "shapes" if is_enough and 2 < len(places) <= _MOST_NEIGHBOURS else "ratios"
        task = cls(bands, source_bands, kind, reference, ocx, places, starts)
        if kind != "shapes" or ocx or not red_edge:
            return task
        # An infrared band shows haze and glint, so with one, steps lose nothing on clean spectra.
        if (wavelengths[places[-1]] or 0) >= _INFRARED_NM:
            return replace(task, kind="steps", rival_kind="shapes")
        return replace(task, rival_kind="steps")

    @classmethod
    def gathered(
        cls, records: Records, limit: int, settings: Settings, progress: Progress
    ) -> tuple["Regression", Samples]:
        """Up to `limit` samples, each the median of a feature, which is its `origin`."""
        values = np.array(records.labels, float)
        records = records.medians(values)
        target = values[records.feature]
        if not len(target):
            raise InputError(f"Only 0 samples are usable; a regressor needs {_LEAST_STATIONS}.")
        task = cls.of(records.bands, records.source_bands, records.spectra, target, settings)
        records = records[task._kept(records.spectra, target, progress)]
        target = values[records.feature]
        task._vet_values(target, limit, settings, progress)
        groups = records.groups()
        if records.given_groups is None:
            groups = regions(records.places, groups)
        if records.days is not None and task.is_of_water:
            task = replace(task, days=len(np.unique(records.days)))
            if task.starts and (records.given_groups is None or task.days == 1):
                groups = records.days
        task._tell_of_days(progress)
        samples = records.samples(target, groups)
        if len(samples) > limit:
            progress.info(f"Using {limit:,} of {len(samples):,} samples.")
        return task, samples.capped(np.zeros(len(samples), int), limit, settings.seed)

    def check(self, samples: Samples, settings: Settings) -> None:
        limits.refuse_large_model(len(samples), len(self.bands), 0, settings.kernel)
        if self.variable and samples.target.min() <= 0:
            raise InputError(f"With VARIABLE={self.variable}, every value must be above zero.")
        if self.starts:
            starting.refuse_other_unit(self.starts, samples)

    def prepare(self, samples: Samples, settings: Settings) -> Prepared:
        if self.starts:
            return starting.prepare_correction(self, self.starts, samples, self.days)
        features = Features.fitted(samples.spectra, self.kind, self.reference, self.places)
        link, target = scaling.standardised(self._link(samples.target, self.logarithmic), samples)
        points, by_shape = features.points(samples.spectra), features.transform.by_shape
        domain, red_edge = Domain.around(points, with_axes=True), None
        if by_shape:
            red_edge = chlorophyll.find_red_edge([band.wavelength for band in self.bands])
            places = self.places or tuple(range(len(self.bands)))
            waters = Waters.of(samples.spectra, places, red_edge, by_steps=self.kind == "steps")
            domain = replace(domain, waters=waters)
        # Stretching helps where a few features carry the signal: in lakes, but not the open sea.
        if (red_edge or self.kind == "softlogs") and points.shape[1] <= MOST_AXES:
            projection = steep_directions(points, target, samples.groups)
            features = replace(features, projection=projection)
        points = projected(points, features.projection)
        # A task and its alternative are compared by the same loss.
        loss = self._link(samples.target, self.logarithmic or self.skewed)
        fit = scaling.value_fit(points, target, samples, link, loss)
        if by_shape:
            fit = replace(fit, target=target - shared_errors(points, target, samples.groups))
        return PreparedValues(self, samples, features, link, fit, domain)

    def alternative(self, settings: Settings) -> "Regression | None":
        if self.starts:
            return replace(self, starts=()) if settings.start_from == "auto" else None
        if self.rival_kind:
            return replace(self, kind=self.rival_kind)
        if self.skewed and not self.variable:
            return replace(self, kind="bands")
        return replace(self, ocx=None) if self.ocx and settings.ocx == "auto" else None

    def folds(self, samples: Samples, count: int, seed: int) -> np.ndarray:
        # Folds follow the order of values, and must not change when the target's sign does.
        target = samples.target
        distances = np.round(np.abs(target - target.mean()) / (target.std() or 1), 6)
        return value_folds(distances, samples.groups, count, seed)

    def outputs(self, fold: Prepared, model: Regressor, spectra: np.ndarray) -> np.ndarray:
        return _outputs(fold, model.estimator, spectra)

    def forest_outputs(self, fold: PreparedValues, forest: Any, spectra: np.ndarray) -> np.ndarray:
        parts = fold.features, fold.domain, fold.link
        return _outputs(fold, Estimator(*parts, lambda x: forest.predict(x)[None]), spectra)

    def held_out(self, samples: Samples, outputs: np.ndarray) -> HeldOutValues:
        estimates, distances, constant = outputs
        return HeldOutValues(
            samples, estimates, self.is_of_water, distances, constant, bool(self.starts)
        )

    def usable(self, spectra: np.ndarray) -> np.ndarray:
        """(n,): whether each spectrum has the positive values that the features need."""
        return KINDS[self.kind](self.reference, self.places).usable(spectra)

    def _link(self, target: np.ndarray, logarithmic: bool) -> ValueLink:
        """The link before it is scaled."""
        shift = _shift(target) if self.skewed and logarithmic else 0.0
        link = ValueLink(logarithmic, 0.0, 1.0, (0.0, 0.0), self.ocx, shift=shift)
        is_generic, is_nonnegative = not self.is_chlorophyll, bool(target.min() >= 0)
        return replace(link, variable=self.variable, generic=is_generic, nonnegative=is_nonnegative)

    def _kept(self, spectra: np.ndarray, target: np.ndarray, progress: Progress) -> np.ndarray:
        usable = self.usable(spectra)
        dropped = np.sum(~usable)
        if dropped:
            green = self.bands[self.reference].label
            progress.warn(f"Dropped {dropped:,} samples with {green}, or every other band, ≤ 0.")
        dropped = np.sum(usable & (target <= 0))
        if self.is_of_water and dropped:
            title = WATER_VARIABLES[self.variable or "chlorophyll"].title
            progress.warn(
                f"Dropped {dropped:,} samples with {title} of zero or less. For a variable "
                "that can be negative, set VARIABLE to generic."
            )
            usable &= target > 0
        return usable

    def _tell_of_days(self, progress: Progress) -> None:
        if self.days == 1:
            progress.info(
                "All the stations are of one day or one scene, and share its error. They cannot "
                "show the error on other days."
            )
        elif self.starts and self.days is None:
            progress.warn(
                "The stations have no dates, so each place counts as sampled on a day of its own. "
                "If some share a day, they share its error: name their dates in DATE_FIELD."
            )

    def _vet_values(
        self, target: np.ndarray, limit: int, settings: Settings, progress: Progress
    ) -> None:
        """Refuses values that cannot give a model, and warns of outliers."""
        count, least = len(target), _LEAST_TO_CORRECT if self.starts else _LEAST_STATIONS
        if count < least:
            advice = " BUILT_IN, in Estimate raster, needs none." if self.starts else ""
            raise InputError(f"Only {count} samples are usable; a regressor needs {least}.{advice}")
        if limit < least:
            raise InputError(f"MAX_SAMPLES is {limit}; a regressor needs {least} samples.")
        if np.ptp(target) == 0:
            raise InputError(
                f"Every sample has the value {target[0]:g}, so there is nothing to learn."
            )
        levels = self._link(target, self.logarithmic).levels_of(target)
        is_outlier = without_outliers(levels) != levels
        refuse_faulty_values(target[~is_outlier], settings.variable)
        if is_outlier.any():
            named = listing(f"{value:g}" for value in target[is_outlier])
            progress.warn(
                f"Values far beyond all the others are given little weight: {named}. "
                "If they are fill values, add them to IGNORE_VALUES."
            )


def _outputs(fold: Prepared, estimator: Estimator, spectra: np.ndarray) -> np.ndarray:
    """Rows for `HeldOutValues`: the estimate, the distance from the samples, and their median."""
    levels, distances, _ = estimator(spectra)
    constant = np.full(len(levels), np.median(fold.samples.target))
    return np.stack([estimator.link.values(levels), distances, constant])


def _water_bands(bands: Sequence[Band]) -> tuple[int, ...]:
    """The indices of the bands that see into water, by wavelength; none if that is not known."""
    known = sorted((band.wavelength, index) for index, band in enumerate(bands) if band.wavelength)
    places = tuple(index for nm, index in known if nm <= _LONGEST_NM)
    return places if len(dict(known)) == len(bands) and len(places) > 1 else ()


def _is_skewed(target: np.ndarray) -> bool:
    """Whether it is never negative and has a long upper tail, which logarithms take away."""
    from scipy.stats import skew

    if target.min() < 0 or len(np.unique(target)) < _LEAST_STATIONS:
        return False
    plain = skew(without_outliers(target))
    return bool(plain > _SKEWED and abs(skew(np.log(target + _shift(target)))) < plain)


def _shift(target: np.ndarray) -> float:
    """What is added so that zeros have a logarithm: the smallest value above zero."""
    return 0.0 if target.min() > 0 or not target.any() else float(target[target > 0].min())
