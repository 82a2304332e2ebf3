"""Trains the built-in chlorophyll models, resources/chlorophyll/*.json, from public stations."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import stations
from benchmarks.stations import Stations
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.model import builtin
from qsvm_qgis.core.model.model import Regressor
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.stored import to_plain
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.regression import Regression
from qsvm_qgis.core.training.train import train

# The wavelengths of each form, the best first. They leave out 412 nm and the infrared, which
# atmospheric correction gets most wrong.
FORMS = {
    "ocean": [
        (443, 490, 510, 560, 665),
        (443, 490, 510, 560),
        (443, 490, 560, 665),
        (443, 490, 560),
    ],
    "lakes": [(490, 560, 665, 705), (490, 560, 665)],
}
# Reflectances that Sentinel-2's Level 2A leaves over dark water. More hazy copies than this share
# cost accuracy on clean spectra.
MOST_HAZE, NOISE, HAZY_SHARE = 0.02, 0.0005, 0.15
DIGITS = 7  # as many as float32 keeps
CREDITS = {
    "ocean": "It was trained on the stations that Valente et al. (2019) compiled.",
    "lakes": "It was trained on stations of GLORIA (Lehmann et al. 2023, CC BY 4.0).",
}


def with_haze(known: Stations) -> Stations:
    """Adds copies of some stations as a satellite sees them, after a correction made for land."""
    random = np.random.default_rng(0)
    copied = np.flatnonzero(random.random(len(known.values)) < HAZY_SHARE)
    both = known[np.concatenate([np.arange(len(known.values)), copied])]
    level, slope = random.random((2, len(copied), 1))
    haze = MOST_HAZE * level * (560 / np.array(known.wavelengths)) ** slope
    hazy = known.spectra[copied] + (haze + random.normal(0, NOISE, haze.shape)) / np.pi
    return replace(both, spectra=np.vstack([known.spectra, np.abs(hazy)]))


def trained(name: str, known: Stations, validate: bool = True) -> Regressor:
    bands = tuple(
        Band(number, f"Rrs{nm}", nm, quantity="Rrs")
        for number, nm in enumerate(known.wavelengths, 1)
    )
    settings = Settings(variable="chlorophyll", start_from="none")
    if name == "lakes":
        known = with_haze(known)
    task = Regression.of(bands, len(bands), known.spectra, known.values, settings)
    if name == "ocean":
        # Ratios to green change least when a sensor's bands lie a few nm from the stations'.
        task = replace(task, kind="ratios")
    samples = Samples.of(known.spectra, known.values, known.groups)
    model = train(task, samples, settings, Progress(), validate).model
    about = {"name": name, "credit": CREDITS[name], "target": "chlorophyll"}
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
    builtin.FOLDER.mkdir(exist_ok=True)
    for name, read in (("ocean", stations.valente), ("lakes", stations.gloria)):
        models = [trained(name, read(wavelengths)) for wavelengths in FORMS[name]]
        write_forms(models, builtin.FOLDER / f"{name}.json")
        for wavelengths, model in zip(FORMS[name], models, strict=True):
            error = np.round(model.about["validation"]["MAE_FACTOR"], 2)
            print(name, wavelengths, f"× {error}", len(model.expansion.support_vectors), "centres")


if __name__ == "__main__":
    main()
