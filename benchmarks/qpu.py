"""SOLVER=dwave on the fake service, beside `local`. The fake anneals classically: it is no QPU.

Ocean's real client talks to the fake on loopback, and to nothing else. The seconds are what
Ocean's timing model of an Advantage gives for the submissions.
"""

import csv
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
from osgeo import gdal

from benchmarks import data
from benchmarks.measure import table
from qsvm_qgis.core.defaults import QPU_BUDGET_SECONDS
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, SolverSettings
from qsvm_qgis.core.training.train import Training, train
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.gather import SampleRequest, gather
from tests.helpers.fake_sapi import FakeSapi

STATIONS, TEST_PIXELS = 200, 20_000
# A scene's folds need more than the default for `ensemble`.
BUDGETS = {"joint": QPU_BUDGET_SECONDS, "ensemble": 60}
Case = tuple[str, SampleRequest, Callable[[Training], float], str]


def north_carolina_pixels() -> tuple[np.ndarray, np.ndarray]:
    """Random pixels of the scene, and their codes in its land-cover map."""
    folder = data.path("north_carolina")
    bands, truth = (
        gdal.Open(str(folder / f"{name}.tif")).ReadAsArray() for name in ("stack", "truth")
    )
    pixels = np.flatnonzero(np.all(bands > 0, axis=0) & (truth > 0))
    pixels = np.random.default_rng(0).choice(pixels, TEST_PIXELS, replace=False)
    return bands.reshape(len(bands), -1).T[pixels], truth.ravel()[pixels]


def north_carolina() -> Case:
    folder, (spectra, labels) = data.path("north_carolina"), north_carolina_pixels()

    def score(training: Training) -> float:
        codes = np.array([entry.code for entry in training.model.link.classes])
        return np.mean(codes[training.model.scores(spectra).argmax(axis=0)] == labels)

    polygons, scene = (
        FileTable.of(folder / "landsat96_polygons.shp"),
        Scene.of(folder / "stack.tif"),
    )
    return "North Carolina", SampleRequest(polygons, "id", scene), score, "{:.1%}"


def valente(folder: Path, draw: int) -> Case:
    """A random 200 stations, scored on the others."""
    with data.path("valente/valente.csv").open() as file:
        header, *rows = csv.reader(file)
    rows = np.array([[row[4] or row[5], *row[6:]] for row in rows if row[4] or row[5]], float)
    own, others = np.split(np.random.default_rng(draw).permutation(rows), [STATIONS])
    path = folder / f"valente{draw}.csv"
    np.savetxt(path, own, delimiter=",", header=",".join(["chl", *header[6:]]), comments="")

    def score(training: Training) -> float:
        estimates = training.model.link.values(training.model.levels(others[:, 1:]))
        return np.exp(np.nanmean(np.abs(np.log(estimates / others[:, 0]))))

    request = SampleRequest(FileTable.of(path), "chl", task="regression")
    return f"Valente, draw {draw}", request, score, "×{:.2f}"


def row(case: Case, method: str, size: int, folder: Path) -> list[str]:
    name, request, score, form = case

    def trained(solver: str, progress: Progress) -> Training:
        chosen = SolverSettings(
            solver, qpu_budget=BUDGETS[method], answers_folder=tempfile.mkdtemp(dir=folder)
        )
        settings = Settings(method=method, variable="chlorophyll", solver=chosen)
        found = gather(request, settings, progress)
        return train(found.task, found.samples, settings, progress)

    def figures(training: Training) -> str:
        return " / ".join(map(form.format, (training.held_out.score()[0], score(training))))

    log: list[str] = []
    with FakeSapi(shape=(size,)) as service, patch.dict(os.environ, service.environment(folder)):
        fake = trained("dwave", Progress(info=log.append, warn=log.append))
    (estimate,) = [line.split()[3] for line in log if line.startswith("Estimated QPU time")]
    spent = f"{service.seconds_charged:.1f}"
    control = [form.format(fake.control.random.score()[0]), f"{fake.control.chance.distance:.2f}"]
    both = [figures(trained("local", Progress())), figures(fake)]
    return [name, f"`{method}`", f"P{size}", *both, *control, f"{float(estimate):.1f}", spent]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, scene = Path(name), north_carolina()
        stations = [valente(folder, draw) for draw in range(5)]
        runs = [(scene, "joint", 16), *((case, "joint", 6) for case in [scene, *stations])]
        runs += [(case, "ensemble", 6) for case in [scene, *stations[:3]]]
        header = ["Data", "METHOD", "Graph", "`local`", "`dwave`", "Control", "Energies"]
        header += ["Estimate, s", "Spent, s"]
        table(header, (row(*run, folder) for run in runs))


if __name__ == "__main__":
    main()
