"""A model's QUBOs in a zip, each with its answers and the meaning of its variables."""

import json
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dimod
import numpy as np

from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.solvers.annealing import Answered, Subjects

_COMPRESSION = 1  # of 9: couplings hardly compress, so more effort would only take time
_README = """\
The QUBOs of one model, in the order in which they were solved.

index.json
  qubos    for each: its `file` and `details`, the `sides` that it parts (places in `classes`),
           and its best `answer` (a bit for each variable) with that answer's `energy`
  classes  their names; empty for a regressor
  samples  for each: its `feature` (the id in the layer), `group` and `target` (a place in
           `classes`, or the measured value), and its `pixel` (scene, row, column) if it has one.
           `grown` marks a pixel beside the feature, which took its class

qubos/NNNNNN.bqm
  dimod.BinaryQuadraticModel.from_file reads it. Its variables are binary, and numbered from 0.

qubos/NNNNNN.json
  answers       all that were kept, best first
  start         for `joint`, the state before this QUBO. Only an answer below its energy is used
  coefficients  the SVM's coefficients that the QUBO decides: each one's `sample` (a place in
                `samples`), its `sign` (+1 for the first side, or for a regressor's alpha), and its
                `offset`, which is its change when every variable is 0. `ensemble` changes
                coefficients from 0, and `joint` from where its earlier rounds left them.
                `multiclass` has a `class` in place of the sign, and changes them from 0 too
  variables     for each, [place in `coefficients`, amount] for all that it changes when it is 1
"""


class QuboArchive:
    """A context manager. `add` is a watcher of an `Annealing`; `finish` writes the index."""

    def __init__(self, path: Path, ids: Sequence[int]) -> None:
        """`ids` has the feature id of each sample's origin."""
        self._ids = np.asarray(ids)
        self._zip = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION)
        self._entries: list[dict[str, Any]] = []

    def __enter__(self) -> "QuboArchive":
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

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
        self._zip.writestr("index.json", json.dumps(index))
        self._zip.writestr("README.txt", _README)

    def _add_qubo(self, call: Answered, subjects: Subjects, index: int) -> None:
        problems, stem = call.problems, f"qubos/{len(self._entries) + 1:06}"
        model = dimod.BQM(problems.qubo(index), dimod.BINARY)
        with model.to_file() as source, self._zip.open(f"{stem}.bqm", "w") as target:
            shutil.copyfileobj(source, target)

        def states(codes: np.ndarray) -> list[dict[str, Any]]:
            bits = problems.bit_strings(index, codes).tolist()
            energies = problems[index : index + 1].energies(codes[None])[0].tolist()
            return [{"answer": b, "energy": e} for b, e in zip(bits, energies, strict=True)]

        answers = states(call.solutions.codes[index, np.isfinite(call.solutions.energies[index])])
        details = {
            "answers": answers,
            "start": None if problems.start is None else states(problems.start[index, None])[0],
            **_meaning(subjects, index, problems.weights[index, : problems.sizes[index]]),
        }
        self._zip.writestr(f"{stem}.json", json.dumps(details))
        sides = subjects.machines[index].sides
        entry = {"file": f"{stem}.bqm", "details": f"{stem}.json", "sides": sides}
        self._entries.append(entry | answers[0])


def _meaning(subjects: Subjects, index: int, weights: np.ndarray) -> dict[str, Any]:
    """`weights` is (n, bits): what each bit adds to each of the QUBO's n values."""
    machine, chosen = subjects.machines[index], subjects.chosen[index]
    effects = np.eye(len(chosen)) if subjects.moves is None else subjects.moves[index]
    effects = effects[: len(weights)]
    used = np.flatnonzero(effects.any(axis=0))
    named, offsets = machine.named(chosen[used]), subjects.offsets[index, used].tolist()
    return {
        "coefficients": [
            {**name, "offset": offset} for name, offset in zip(named, offsets, strict=True)
        ],
        "variables": [
            [[place, weight * effect[place]] for place in np.flatnonzero(effect).tolist()]
            for effect, bits in zip(effects[:, used], weights.tolist(), strict=True)
            for weight in bits
        ],
    }
