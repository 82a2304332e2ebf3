"""Chlorophyll and other variables on stations that a model never saw: docs/reference/accuracy.md.

Settings are the defaults, except that no built-in model is used on stations that it has seen.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks import stations
from benchmarks.measure import table
from benchmarks.stations import Stations
from qsvm_qgis.core import QSVR
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model.builtin import as_start
from qsvm_qgis.core.model.chlorophyll import find_ocx, find_red_edge
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.model.transforms import Ratios
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.training.baselines import polynomial_estimates
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.train import train
from tools import builtin

LAKE_BANDS = (443, 490, 560, 665, 705)
OCEAN_BANDS = (412, 443, 490, 510, 560, 620, 665, 681)
FOLDS = 5
CHOOSING_FOLDS = 3  # the first ones, on which the constants of `lakes` were chosen
ORBIT_FORMS = [builtin.FORMS["lakes"][number] for number in (0, 2, 4, 5, 7)]
# The median reflectance of the forest in a Level 2A scene of the Amazon.
FOREST = {443: 0.024, 490: 0.024, 560: 0.046, 665: 0.024, 705: 0.08, 740: 0.247, 783: 0.307,
          842: 0.314, 865: 0.34}  # fmt: skip
# Reflectance by wavelength. Training has no real forest, and no haze this steep.
ADDED_LIGHT = {
    "Field": lambda nm: 0.0,
    "Flat haze": lambda nm: 0.02,
    "Steep haze": lambda nm: 0.01 * (560 / nm) ** 1.5,
    "Shore": lambda nm: 0.01 + 0.03 * FOREST[nm],
}
LEAST_A_DAY, DRAWS = 3, 5
BLOOM, BELOW = 80, 30  # mg/m³

Estimate = Callable[[Stations, Stations], np.ndarray]


def folds(known: Stations, seed: int = 0) -> Iterator[np.ndarray]:
    """The rows of each fold. Whole groups are dealt out at random."""
    count = known.groups.max() + 1
    fold = np.random.default_rng(seed).permutation(count)[known.groups] % FOLDS
    return (fold == number for number in range(min(FOLDS, count)))


def held_out(known: Stations, estimate: Estimate, seed: int = 0) -> np.ndarray:
    """What `estimate` gives for each station, on its last axis."""
    tested = list(folds(known, seed))
    parts = np.concatenate([estimate(known[~rows], known[rows]) for rows in tested], axis=-1)
    return parts[..., np.argsort(np.concatenate([np.flatnonzero(rows) for rows in tested]))]


def factor(estimated: np.ndarray, measured: np.ndarray) -> str:
    return f"× {np.exp(np.abs(np.log(estimated / measured)).mean()):.3f}"


def fitted(seen: Stations, variable: str = "chlorophyll", validate: bool = False) -> QSVR:
    settings = {"variable": variable, "wavelengths": seen.wavelengths, "validate": validate}
    return QSVR(start_from="none", **settings).fit(seen.spectra, seen.values, seen.groups)


def ours(seen: Stations, unseen: Stations) -> np.ndarray:
    return fitted(seen).predict(unseen.spectra)


def constant(seen: Stations, unseen: Stations) -> np.ndarray:
    return np.full(len(unseen.values), np.median(seen.values))


def ndci(seen: Stations, unseen: Stations, degree: int = 3) -> np.ndarray:
    index = find_red_edge(seen.wavelengths).ndci
    return polynomial_estimates(index(seen.spectra), seen.values, index(unseen.spectra), degree)


def ocx(seen: Stations, unseen: Stations) -> np.ndarray:
    index = find_ocx(seen.wavelengths).log_ratio
    return polynomial_estimates(index(seen.spectra), seen.values, index(unseen.spectra), 4)


def on_ratios(peer) -> Estimate:
    """A peer with scikit-learn's defaults, on the logarithms of the ratios to green."""

    def estimate(seen: Stations, unseen: Stations) -> np.ndarray:
        ratios = Ratios(find_ocx(seen.wavelengths).green).raw
        peer.fit(ratios(seen.spectra), np.log(seen.values))
        return np.exp(peer.predict(ratios(unseen.spectra)))

    return estimate


def errors() -> None:
    forest, svr = RandomForestRegressor(random_state=0), make_pipeline(StandardScaler(), SVR())
    methods = [ours, on_ratios(forest), on_ratios(svr), ndci, ocx, constant]
    sets = {
        "GLORIA, 443 to 705 nm, by lake": stations.gloria(LAKE_BANDS),
        "GLORIA, 443 to 783 nm, by lake": stations.gloria((*LAKE_BANDS, 740, 783)),
        "Valente, 8 bands, by 10° block": stations.valente(OCEAN_BANDS, ["Chla.2"]),
        "Valente, OC-CCI's 6 bands, by 10° block": stations.valente(
            (412, 443, 490, 510, 560, 665), ["Chla.2"]
        ),
        "SeaBAM, at random": stations.seabam(),
    }

    def row(name: str, known: Stations) -> list[str]:
        has_edge = find_red_edge(known.wavelengths)
        return [name] + [
            factor(held_out(known, each), known.values) if has_edge or each is not ndci else "–"
            for each in methods
        ]

    header = ["Stations", "QSVM", "Forest", "SVR", "NDCI", "OCx", "Constant"]
    table(header, (row(*item) for item in sets.items()))


def coverage() -> None:
    def bounds(variable: str, seen: Stations, unseen: Stations) -> np.ndarray:
        model = fitted(seen, variable, validate=True)
        return np.stack([model.predict(unseen.spectra), *model.predict_interval(unseen.spectra)])

    def row(name: str, variable: str, known: Stations) -> list[str]:
        estimate, lower, upper = held_out(known, partial(bounds, variable))
        error = "–" if variable == "generic" else factor(estimate, known.values)
        inside = ((lower <= known.values) & (known.values <= upper))[np.argsort(estimate)]
        return [name, *(f"{quarter.mean():.0%}" for quarter in np.array_split(inside, 4)), error]

    sets = [
        ("Chlorophyll, by lake", "chlorophyll", stations.gloria(LAKE_BANDS)),
        ("Suspended matter, by lake", "suspended", stations.gloria(LAKE_BANDS, "TSS")),
        (
            "Leaf area index, by point",
            "generic",
            stations.wheat(["location", "parcel", "point_id"]),
        ),
        ("Leaf area index, by field", "generic", stations.wheat(["location", "parcel"])),
        ("Leaf area index, by farm", "generic", stations.wheat(["location"])),
    ]
    header = ["Inside the 90% interval", "Lowest quarter", "Second", "Third", "Highest", "Error"]
    table(header, (row(*each) for each in sets))


@cache
def lakes_by_fold(form: tuple[int, ...]) -> list[tuple[Regressor, Stations, Stations]]:
    """The recipe of `lakes` without each fold, with that fold's lakes and its sea under 1 mg/m³."""
    inland, sea = stations.gloria(form), stations.clear_sea(form, builtin.CLEAR)
    return [
        (builtin.lakes(inland[~own], sea[~block]), inland[own], sea[block & (sea.values < 1)])
        for own, block in zip(folds(inland), folds(sea), strict=True)
    ]


def estimates(model: Regressor, spectra: np.ndarray) -> np.ndarray:
    """(4, stations): the estimate, its two bounds, and whether it is applicable."""
    found = Predictor(model).predict_rows(spectra.astype(np.float32), Progress())
    bounds = (model.link.bound(found.value, found.mahalanobis, upper) for upper in (False, True))
    return np.stack([model.link.values(found.value), *bounds, found.familiar])


def from_orbit(forms: Sequence[tuple[int, ...]] = ORBIT_FORMS) -> None:
    def judged(form: tuple[int, ...], added: np.ndarray, part: int) -> np.ndarray:
        """For lakes (1) or sea (2): estimates, measurements, inside, applicable and group."""
        columns = []
        for fold in lakes_by_fold(form):
            measured = fold[part].values
            estimate, lower, upper, applicable = estimates(fold[0], fold[part].spectra + added)
            inside = (lower <= measured) & (measured <= upper)
            columns.append([estimate, measured, inside, applicable, fold[part].groups])
        found = np.hstack(columns)
        return found[:, np.isfinite(found[0])]

    def row(form: tuple[int, ...], case: str) -> list[str]:
        added = np.array([ADDED_LIGHT[case](nm) for nm in form]) / np.pi
        estimate, measured, inside, applicable, lake = judged(form, added, 1)
        _, _, sea_inside, sea_applicable, _ = judged(form, added, 2)
        choosing = [inland.groups for _, inland, _ in lakes_by_fold(form)[:CHOOSING_FOLDS]]
        fresh = ~np.isin(lake, np.concatenate(choosing))
        misses = np.abs(np.log(estimate / measured))
        by_lake = np.exp(np.mean([misses[lake == each].mean() for each in np.unique(lake)]))
        shares = [applicable, inside[measured < 3], (sea_inside == 1) | (sea_applicable == 0)]
        errors = [factor(estimate, measured), factor(estimate[fresh], measured[fresh])]
        errors.append(f"× {by_lake:.3f}")
        return [" ".join(map(str, form)), case, *errors, *(f"{s.mean():.0%}" for s in shares)]

    header = ["`lakes`", "Spectra", "Error", "On the last two folds", "Each lake alike"]
    header += ["Applicable", "Inside, under 3 mg/m³", "Sea under 1 mg/m³: inside or not applicable"]
    table(header, (row(form, case) for form in forms for case in ADDED_LIGHT))


def local_stations() -> None:
    """Corrections by the stations of a few days, judged on that lake's other days."""
    random, settings = (
        np.random.default_rng(0),
        Settings(variable="chlorophyll", start_from="lakes"),
    )

    def misses(model: Regressor, seen: Stations, unseen: Stations) -> list[float]:
        task = Regression.of(model.bands, len(model.bands), seen.spectra, seen.values, settings)
        samples = Samples.of(seen.spectra, seen.values, seen.days)
        task = replace(task, starts=(model,), days=samples.group_count)
        corrected = train(task, samples, settings, Progress(), False)
        found = [each.link.values(each.levels(unseen.spectra)) for each in (model, corrected.model)]
        found.append(ndci(seen, unseen, 1))
        return np.abs(np.log(found / unseen.values)).mean(axis=1)

    def row(count: int) -> list[str]:
        by_lake = []
        for model, known, _ in lakes_by_fold(ORBIT_FORMS[0]):
            for lake in (known[known.groups == group] for group in np.unique(known.groups)):
                days, sizes = np.unique(lake.days, return_counts=True)
                days = days[sizes >= LEAST_A_DAY]
                if len(days) < count or len(sizes) == count:
                    continue
                draws = (
                    np.isin(lake.days, random.choice(days, count, False)) for _ in range(DRAWS)
                )
                by_lake.append(np.mean([misses(model, lake[d], lake[~d]) for d in draws], axis=0))
        uncorrected, corrected, _ = np.transpose(by_lake)
        factors = (f"× {value:.3f}" for value in np.exp(np.mean(by_lake, axis=0)))
        worst = np.exp(np.max(corrected - uncorrected))
        return [
            count,
            len(by_lake),
            *factors,
            f"{np.mean(corrected > uncorrected):.0%}",
            f"× {worst:.2f}",
        ]

    header = ["Days", "Lakes", "Uncorrected", "Corrected", "A line in NDCI", "Made worse", "Worst"]
    table(header, map(row, (1, 2, 4)))


def blooms() -> None:
    known = stations.gloria(LAKE_BANDS)
    model, bloom = fitted(known[known.values < BELOW], validate=True), known[known.values > BLOOM]
    marked, inside = ~model.in_domain(bloom.spectra), model.predict_interval(bloom.spectra)[1]
    caught = marked | (bloom.values <= inside)
    table(
        [f"Trained below {BELOW} mg/m³", "Stations", "Marked", "Marked or inside the interval"],
        [[f"Above {BLOOM} mg/m³", len(caught), f"{marked.mean():.0%}", f"{caught.mean():.0%}"]],
    )


def built_in_ocean() -> None:
    """SeaBAM's stations are older than Valente's."""
    known = stations.seabam()
    model = as_start("ocean", [Band(n, "", nm) for n, nm in enumerate(known.wavelengths, 1)])
    nasa = np.exp(find_ocx(known.wavelengths).log_chlorophyll(known.spectra))
    estimated = model.link.values(model.levels(known.spectra))
    table(
        ["Stations", "BUILT_IN=ocean", "NASA's OCx"],
        [["SeaBAM", factor(estimated, known.values), factor(nasa, known.values)]],
    )


def main() -> None:
    for part in (errors, coverage, from_orbit, local_stations, blooms, built_in_ocean):
        part()
