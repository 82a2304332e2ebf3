"""METHOD=multiclass on Statlog's centre pixel, beside random answers and `joint`.

Each seed draws its own training rows. All are scored on the fixed test rows of their classes.
"""

import numpy as np
from osgeo import gdal

from benchmarks import data
from benchmarks.measure import table
from qsvm_qgis.core import QSVC

SEEDS, TRAINING_ROWS, CENTRE_PIXEL = range(10), 300, slice(16, 20)
THREE_CLASSES = ("damp grey soil", "grey soil", "red soil")
PAPERS_SIZE = {"method": "multiclass", "subset_size": 24}
RANDOM = {"solver": "random", "reads": 1000}  # the paper's reads


def accuracies(classes: tuple[str, ...] | None, **settings: object) -> np.ndarray:
    """(seeds,). None stands for all six classes."""
    spectra, labels, test_spectra, test_labels = data.statlog()
    known, tested = (np.isin(each, classes or labels) for each in (labels, test_labels))
    scores = []
    for seed in SEEDS:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(known))[:TRAINING_ROWS]
        fitted = QSVC(validate=False, random_state=seed, **settings)
        fitted.fit(spectra[rows, CENTRE_PIXEL], labels[rows])
        scores.append(fitted.score(test_spectra[tested, CENTRE_PIXEL], test_labels[tested]))
    return np.array(scores)


def on_indian_pines(method: str) -> float:
    """Sixteen classes: trained on 750 random labelled pixels, and scored on the others."""
    bands, truth = (
        gdal.Open(str(data.path(f"indian_pines/{name}.tif"))).ReadAsArray()
        for name in ("scene", "truth")
    )
    spectra, labels = bands[:, truth > 0].T, truth[truth > 0]
    seen, unseen = np.split(np.random.default_rng(0).permutation(len(labels)), [750])
    fitted = QSVC(method=method, validate=False).fit(spectra[seen], labels[seen])
    return fitted.score(spectra[unseen], labels[unseen])


def main() -> None:
    control = "Random answers, `multiclass`, 24 samples, 1,000 reads"
    runs = {
        "`multiclass`, 24 samples, `local`": PAPERS_SIZE,
        "`multiclass`, 24 samples, `neal`": {**PAPERS_SIZE, "solver": "neal"},
        "`multiclass`, defaults": {"method": "multiclass"},
        "`joint`, defaults": {},
        control: {**PAPERS_SIZE, **RANDOM},
        "Random answers, `joint`": {"solver": "random"},
    }
    scores = np.array(
        [[accuracies(classes, **run) for classes in (THREE_CLASSES, None)] for run in runs.values()]
    )
    rows = [
        [name, *(f"{each.mean():.1%} ({each.min():.1%} to {each.max():.1%})" for each in own)]
        for name, own in zip(runs, scores, strict=True)
    ]
    wins = [f"{count} of 10" for count in np.sum(scores[0] > scores[list(runs).index(control)], 1)]
    rows.append(["Seeds in which `multiclass` on `local` beats random answers", *wins])
    table(["Mean of ten seeds, and range", "Three classes", "Six classes"], rows)
    rows = [[f"`{name}`", f"{on_indian_pines(name):.1%}"] for name in ("multiclass", "joint")]
    table(["Indian Pines", "Accuracy"], rows)


if __name__ == "__main__":
    main()
