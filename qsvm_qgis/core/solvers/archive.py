"""A model's QUBOs in a zip, each with its answers and the meaning of its variables."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dimod
import numpy as np

from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.solvers.annealing import Answered, Subjects

_README = """\
The QUBOs of one model, in the order in which they were solved.

index.json
  qubos    for each: its `file` and `details`, the classes that it separates (`sides`, as indices
           of `classes`), and its best `answer` (a bit for each variable) with its `energy`
  classes  their names; empty for a regressor
  samples  for each: its `feature` (the id in the layer), `group` and `target` (an index of
           `classes`, or the measured value), and its `pixel` (scene, row, column) if it has one.
           `grown` marks an unlabelled pixel near the feature, which was given its class

qubos/NNNNNN.bqm
  dimod.BinaryQuadraticModel.from_file reads it. Its variables are binary, and numbered from 0.

qubos/NNNNNN.json
  answers       all that were kept, best first
  start         for `joint`, the state before this QUBO. Only an answer below its energy is used
  coefficients  the SVM's coefficients that the QUBO decides: each one's `sample` (an index of
                `samples`), its `sign` (+1 for the first class, or for a regressor's alpha), and its
                `offset`, which is its change when every variable is 0. `ensemble` changes
                coefficients from 0, and `joint` from where its earlier rounds left them.
                `multiclass` has a `class` in place of the sign, and changes them from 0 too
  variables     for each, what it changes when it is 1: pairs of [index of `coefficients`, amount]
"""


class QuboArchive:
    """`add` watches an `Annealing`, and `finish` writes the index. The caller closes the zip."""

    def __init__(self, path: Path, ids: Sequence[int]) -> None:
        """`ids` has the feature id of each sample's origin."""
        self._ids = np.asarray(ids)
        self._entries: list[dict[str, Any]] = []
        # Couplings hardly compress, so a higher level would only take longer.
        self.zip = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def add(self, call: Answered) -> None:
        if call.subjects:
            for index in call.own.tolist():
                self._add_qubo(call, call.subjects, index)

    def finish(self, samples: Any, link: object, grown: int) -> None:
        """`samples` are those that the model was fitted to. The last `grown` had no label."""
        columns = {
            "feature": self._ids[samples.origin],
            "group": samples.groups,
            "target": samples.target,
            "pixel": samples.pixels,
            "grown": np.arange(len(samples)) >= len(samples) - grown if grown else None,
        }
        listed = {name: values.tolist() for name, values in columns.items() if values is not None}
        rows = [dict(zip(listed, row, strict=True)) for row in zip(*listed.values(), strict=True)]
        classes = [entry.name for entry in link.classes] if isinstance(link, ClassLink) else []
        index = {"qubos": self._entries, "classes": classes, "samples": rows}
        self.zip.writestr("index.json", json.dumps(index))
        self.zip.writestr("README.txt", _README)

    def _add_qubo(self, call: Answered, subjects: Subjects, index: int) -> None:
        problems, stem = call.problems, f"qubos/{len(self._entries) + 1:06}"
        with dimod.BQM(problems.qubo(index), dimod.BINARY).to_file() as file:
            self.zip.writestr(f"{stem}.bqm", file.read())

        def states(codes: np.ndarray) -> list[dict[str, Any]]:
            bits = problems.bit_strings(index, codes).tolist()
            energies = problems[index : index + 1].energies(codes[None])[0].tolist()
            return [{"answer": bits[row], "energy": energies[row]} for row in range(len(codes))]

        answers = states(call.solutions.codes[index, np.isfinite(call.solutions.energies[index])])
        details = {
            "answers": answers,
            "start": None if problems.start is None else states(problems.start[index, None])[0],
            **_meaning(subjects, index, problems.weights[index, : problems.sizes[index]]),
        }
        self.zip.writestr(f"{stem}.json", json.dumps(details))
        classes = subjects.machines[index].classes
        entry = {"file": f"{stem}.bqm", "details": f"{stem}.json", "sides": classes}
        self._entries.append(entry | answers[0])


def _meaning(subjects: Subjects, index: int, weights: np.ndarray) -> dict[str, Any]:
    """`weights` is (n, bits): what each bit adds to each of the QUBO's n values."""
    machine, chosen = subjects.machines[index], subjects.chosen[index]
    effects = np.eye(len(chosen)) if subjects.moves is None else subjects.moves[index]
    effects = effects[: len(weights)]
    used = np.flatnonzero(effects.any(axis=0))
    coefficients = [
        {**machine.described(int(chosen[column])), "offset": float(subjects.offsets[index, column])}
        for column in used
    ]
    variables = [
        [[column, weight * effect[column]] for column in np.flatnonzero(effect).tolist()]
        for effect, bits in zip(effects[:, used], weights.tolist(), strict=True)
        for weight in bits
    ]
    return {"coefficients": coefficients, "variables": variables}
