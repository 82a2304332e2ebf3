"""What the control says of a fake QPU, and how little `joint` owes to its solver.

Ocean's real client talks to the fake service on loopback, and to nothing else.
"""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import dimod
import numpy as np

from benchmarks import data, multiclass, qpu
from benchmarks.measure import table
from qsvm_qgis.core import QSVC
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings, SolverSettings
from qsvm_qgis.core.training.methods.nystrom import pilot_of
from qsvm_qgis.core.training.train import train
from qsvm_qgis.jobs.gather import gather
from tests.helpers.fake_sapi import FakeSapi

GRAPHS = {"P16": ("pegasus", 16), "Z12": ("zephyr", 12)}
DEAD = {"dead_qubits": 50, "dead_couplers": 10}


def hardware_test(graph: str, answers: str) -> list[str]:
    """The one that the docs recommend: `multiclass` on three classes, with default settings."""
    spectra, labels, *_ = data.statlog()
    known = np.flatnonzero(np.isin(labels, multiclass.THREE_CLASSES))
    rows = np.random.default_rng(0).permutation(known)[: multiclass.TRAINING_ROWS]
    topology, size = GRAPHS[graph]
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeSapi(topology=topology, shape=(size,), **DEAD) as service,
        patch.dict(os.environ, service.environment(Path(folder)), XDG_CACHE_HOME=folder),
    ):
        service.answers = answers
        fitted = QSVC(method="multiclass", solver="dwave")
        control = fitted.fit(spectra[rows, multiclass.CENTRE_PIXEL], labels[rows]).control_
    return [
        *(graph, answers, str(len(fitted.support_vectors_))),
        *(f"{each.score()[0]:.1%}" for each in (control.own, control.random)),
        f"{control.chance.distance:.2f}",
        "beat chance" if control.chance.beaten else "no better than chance",
        f"{service.seconds_charged:.1f}",
    ]


def joint_by_answers() -> Iterator[list[str]]:
    """North Carolina, on random pixels: right by its land-cover map, and alike to the default."""
    found = gather(qpu.north_carolina()[1], Settings(), Progress())
    spectra, labels = qpu.north_carolina_pixels()
    default = train(found.task, found.samples, Settings(), Progress(), validate=False)
    fit, codes = default.prepared.fit, np.array([each.code for each in default.model.link.classes])
    pilot = pilot_of(fit, fit.pilot_rows(np.arange(len(fit.target)), 0), Progress())
    models = {
        "`local`, the default": (default.model, default.log.qubos),
        "The classical pilot alone": (replace(default.model, expansion=pilot), 0),
    }
    for name, solver in {
        "Exact answers to the small QUBOs": SolverSettings(dimod.ExactSolver()),
        "The best of 25 random reads": SolverSettings("random"),
        "One random read": SolverSettings("random", reads=1),
    }.items():
        training = train(found.task, found.samples, Settings(solver=solver), Progress(), False)
        models[name] = training.model, training.log.qubos
    usual = default.model.scores(spectra).argmax(axis=0)
    for name, (model, qubos) in models.items():
        own = model.scores(spectra).argmax(axis=0)
        shares = np.mean(codes[own] == labels), np.mean(own == usual)
        yield [name, f"{qubos:,}", *(f"{share:.1%}" for share in shares)]


def main() -> None:
    table(["Model", "QUBOs", "Right", "Same class as the default"], joint_by_answers())
    header = ["Graph", "The fake's answers", "Samples", "Accuracy", "Control", "Energies"]
    runs = [(graph, answers) for graph in GRAPHS for answers in ("noise", "annealed", "optima")]
    table([*header, "Verdict", "QPU, s"], (hardware_test(*run) for run in runs))


if __name__ == "__main__":
    main()
