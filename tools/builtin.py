"""Trains the built-in chlorophyll models, resources/chlorophyll/*.json, from public stations."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import stations
from benchmarks.stations import Stations
from qsvm_qgis.core.accuracy.metrics import regression_metrics
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model import builtin
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.stored import to_plain
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.train import Training, train

# The wavelengths of each form, the best first.
FORMS = {
    # Without 412 nm, which atmospheric correction gets most wrong.
    "ocean": [
        (443, 490, 510, 560, 665),
        (443, 490, 510, 560),
        (443, 490, 560, 665),
        (443, 490, 560),
    ],
    # With 740 and 783 nm, no further band helped. Of two forms with as many bands, BAND_ORDER
    # takes the first.
    "lakes": [
        (490, 560, 665, 705, 740, 783),
        (490, 560, 665, 705, 783),
        (490, 560, 665, 705, 842),
        (490, 560, 665, 705, 865),
        (490, 560, 665, 705),
        (443, 490, 560, 665, 865),
        (490, 560, 665, 842),
        (490, 560, 665),
    ],
}
# The constants of `lakes` were chosen on the first three folds of benchmarks/water.py.
CLEAR = 2.0  # mg/m³. Below it the red edge shows nothing, so the sea's stations can stand in
# For each spoilt copy: the share of the stations that it has, and of those that lie near a shore.
# Without infrared the shore's light looks like algae, and learning more of it costs clean spectra.
COPIES_WITH_INFRARED, COPIES_WITHOUT = ((1.0, 0.0), (1.0, 1.0)), ((0.3, 0.2),)
# In reflectance at 560 nm. A correction made for land leaves haze over water, or takes too much.
HAZE, HAZE_EXPONENT, MOST_NOISE, MOST_SHORE = (-0.004, 0.035), (-0.2, 1.3), 0.002, 0.06
NOISE_POWER = (
    4  # most copies have little noise, and a few the zigzag of real Level 2A over black water
)
# A shore reflects its red, plus this much of its rise from there to the infrared.
RISE = {443: -0.01, 490: 0, 560: 0.1, 665: 0, 705: 0.22, 740: 0.76, 783: 0.93, 842: 0.97, 865: 1}
SHORE_RED, SHORE_INFRARED, RISE_SPREAD = (0.015, 0.08), (0.2, 0.45), 0.025
# Tuning sees a subsample, on which a kernel this fine cannot show its gain.
C, GAMMA_TIMES_FEATURES = 2.0, 1.0
LOW_WATERS, LOW_COVERAGE = ((0, 1), (1, 3)), 0.92  # mg/m³, and the share inside the interval
DIGITS = 7  # as many as float32 keeps
VALENTE = "Valente et al. (2019) compiled (doi:10.1594/PANGAEA.898188)"
CREDITS = {
    "ocean": f"It was trained on the stations that {VALENTE}.",
    "lakes": "It was trained on stations of GLORIA (Lehmann et al. 2023, "
    f"doi:10.1594/PANGAEA.948492, CC BY 4.0), and on clear ones that {VALENTE}.",
}


def ocean(known: Stations) -> Regressor:
    # Ratios to green change least when a sensor's bands lie a few nm from the stations'.
    task = replace(_task(known), kind="ratios")
    samples = Samples.of(known.spectra, known.values, known.groups)
    model = train(task, samples, _settings(), Progress()).model
    errors = {"on field spectra of other seas": model.about["validation"]["MAE_FACTOR"]}
    return _named(model, "ocean", errors=errors)


def lakes(inland: Stations, sea: Stations) -> Regressor:
    """GLORIA's copy has no station under 1 mg/m³, so clear ones of the `sea` join them."""
    known, random = inland.joined(sea), np.random.default_rng(0)
    task = replace(_task(inland), ocx=None, rival_kind="")
    copies = COPIES_WITH_INFRARED if max(known.wavelengths) > 705 else COPIES_WITHOUT
    spectra = np.vstack([known.spectra, *(spoilt(known, shore, random) for _, shore in copies)])
    values, groups = (np.tile(each, 1 + len(copies)) for each in (known.values, known.groups))
    shares = np.repeat([1.0, *(share for share, _ in copies)], len(known.values))
    is_used = task.usable(spectra) & (random.random(len(shares)) < shares)
    samples = Samples.of(spectra, values, groups)[is_used]
    width = task.prepare(samples, _settings()).features.mean.size
    settings = _settings(c=C, gamma=round(GAMMA_TIMES_FEATURES / width, 3))
    training = train(task, samples, settings, Progress())

    cases = {
        "on field spectra of other lakes": known.spectra,
        "with simulated haze": spoilt(known, 0, random),
        "with simulated haze and shore light": spoilt(known, 1, random),
    }
    found = [_held_out(training, each) for each in cases.values()]
    in_lakes = np.arange(len(known.values)) < len(inland.values)
    figures = []
    for levels, _ in found:
        rows = in_lakes & np.isfinite(levels)
        figures.append(regression_metrics(known.values[rows], np.exp(levels[rows])))
    errors = {case: each["MAE_FACTOR"] for case, each in zip(cases, figures, strict=True)}
    model = _covering_low_waters(training.model, known.values, found)
    return _named(model, "lakes", errors=errors, validation=figures[0])


def spoilt(known: Stations, near_shore: float, random: np.random.Generator) -> np.ndarray:
    """The spectra as a satellite might give them: with haze and noise, and a share by a shore."""
    count, width = known.spectra.shape

    def drawn(ends: tuple[float, float]) -> np.ndarray:
        return random.uniform(*ends, (count, 1))

    haze = drawn(HAZE) * (560 / np.array(known.wavelengths)) ** drawn(HAZE_EXPONENT)
    rise = random.normal([RISE[nm] for nm in known.wavelengths], RISE_SPREAD, haze.shape)
    red = drawn(SHORE_RED)
    shore = (red + rise * (drawn(SHORE_INFRARED) - red)) * drawn((0, MOST_SHORE))
    shore[random.random(count) >= near_shore] = 0
    noise = MOST_NOISE * drawn((0, 1)) ** NOISE_POWER * random.normal(size=(count, width))
    return np.asarray(known.spectra + (haze + shore + noise) / np.pi)


def _held_out(training: Training, spectra: np.ndarray) -> np.ndarray:
    """(2, stations): each one's level and distance, from the fold that never saw it; else NaN."""
    found = np.full((2, len(spectra)), np.nan)
    for fold in training.folds:
        rows = fold.unseen.origin[fold.unseen.origin < len(spectra)]
        rows = rows[fold.model.features.usable(spectra[rows])]
        estimates, mahalanobis, _ = fold.outputs(spectra[rows], Progress())
        found[:, rows] = np.log(estimates), mahalanobis
    return found


def _covering_low_waters(
    model: Regressor, measured: np.ndarray, found: Sequence[np.ndarray]
) -> Regressor:
    """Lowers the lower bounds, until clear water is covered in each case as well as any other.

    An interval that holds 90% of all stations misses more of the clearest, whose estimates are
    drawn toward the usual.
    """
    spread = model.link.spread
    # In full up to 10 mg/m³, and not at all from 50, which is seldom the estimate of clear water.
    share = np.interp(spread.levels, np.log([10, 50]), [1, 0])
    for widening in np.arange(0, 1.5, 0.02):
        link = replace(
            model.link, spread=replace(spread, below=spread.below * (1 + widening * share))
        )
        covered = [
            np.mean(link.bound(*each[:, rows], upper=False) <= measured[rows])
            for each in found
            for low, high in LOW_WATERS
            for rows in [(low < measured) & (measured <= high) & np.isfinite(each[0])]
        ]
        if min(covered) >= LOW_COVERAGE:
            break
    return replace(model, link=link)


def _settings(**chosen: float) -> Settings:
    return Settings(variable="chlorophyll", start_from="none", **chosen)


def _task(known: Stations) -> Regression:
    bands = tuple(
        Band(number, f"Rrs{nm}", nm, quantity="Rrs")
        for number, nm in enumerate(known.wavelengths, 1)
    )
    return Regression.of(bands, len(bands), known.spectra, known.values, _settings())


def _named(model: Regressor, name: str, **more: Any) -> Regressor:
    about = {"name": name, "credit": CREDITS[name], "target": "chlorophyll", **more}
    return replace(model, about=model.about | about)


def write_forms(models: Sequence[Regressor], path: Path) -> None:
    """One form a line."""
    lines = []
    for model in models:
        arrays: dict[str, np.ndarray] = {}
        form = to_plain(model, Regressor, arrays)
        text = json.dumps({name: array.tolist() for name, array in arrays.items()})
        form["arrays"] = json.loads(text, parse_float=lambda x: float(f"{float(x):.{DIGITS}g}"))
        lines.append(json.dumps(form, ensure_ascii=False, allow_nan=False))
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def main() -> None:
    models = {
        "ocean": [ocean(stations.valente(form)) for form in FORMS["ocean"]],
        "lakes": [
            lakes(stations.gloria(form), stations.clear_sea(form, CLEAR)) for form in FORMS["lakes"]
        ],
    }
    for name, forms in models.items():
        write_forms(forms, builtin.FOLDER / f"{name}.json")
        for wavelengths, model in zip(FORMS[name], forms, strict=True):
            errors = np.round(list(model.about["errors"].values()), 2)
            print(name, wavelengths, errors, len(model.expansion.support_vectors), "centres")


if __name__ == "__main__":
    main()
