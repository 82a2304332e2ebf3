"""docs/reference/model-format.md is enough to read and apply a model without the plugin."""

import json
import re
from dataclasses import fields, is_dataclass
from itertools import combinations
from typing import get_args, get_type_hints

import numpy as np
import pytest

from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.model.transforms import KINDS
from tests.helpers.files import ROOT

PAGE = (ROOT / "docs" / "reference" / "model-format.md").read_text()


def field_names(hint):
    stored = [field.name for field in fields(hint) if field.compare] if is_dataclass(hint) else []
    own = {name: get_type_hints(hint)[name] for name in stored}
    return set(own).union(*map(field_names, [*own.values(), *get_args(hint)]))


def test_the_page_names_every_field_and_kind_of_features():
    names = field_names(Model) - {"link"} | set(KINDS)
    assert len(names) > 60 and not {name for name in names if f"`{name}`" not in PAGE}


def decisions(expansion, arrays, points, sides):
    vectors, weights = arrays[expansion["support_vectors"]], arrays[expansion["weights"]]
    kernel = np.exp(-expansion["kernel"]["gamma"] * ((vectors[:, None] - points) ** 2).sum(axis=2))
    if expansion["part"] == "WholeExpansion":
        own, pairs = arrays[expansion["sides"]], combinations(range(sides), 2)
        weights = [(own == i) * weights[:, j] - (own == j) * weights[:, i] for i, j in pairs]
    return weights @ kernel + arrays[expansion["biases"]][:, None]


def features_of(features, spectra):
    kind, reference = features["kind"], features["reference"]
    if kind in ("bands", "softlogs"):
        return spectra if kind == "bands" else np.arcsinh(spectra / features["knees"])
    places = features["places"] or range(spectra.shape[1])
    ratios, steps = np.arcsinh(10 * spectra / spectra[:, [reference]]), np.diff(spectra[:, places])
    if kind == "ratios":
        return ratios[:, [place for place in places if place != reference]]
    if kind == "steps":
        return steps / abs(steps).sum(axis=1, keepdims=True)
    divisor = abs(steps).sum(axis=1) + abs(spectra[:, places]).mean(axis=1) / 2
    return np.hstack([np.diff(ratios[:, places]), steps / divisor[:, None]])


@pytest.mark.parametrize(
    "name", ["classifier", "chlorophyll", "started", "lakes", "generic", "steps", "suspended"]
)
def test_its_steps_give_a_models_predictions(name):
    path, scope = ROOT / "tests" / "fixtures" / f"{name}-3.qsvm", {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], scope)
    header, arrays = scope["read_model"](path)
    kept = json.loads(path.with_suffix(".json").read_text())
    spectra, features, domain = np.array(kept["table"][1:]), header["features"], header["domain"]
    points = (features_of(features, spectra) - arrays[features["mean"]]) * arrays[features["gain"]]
    seen = points
    if features["kind"] in ("ratios", "shapes", "steps"):
        seen = np.clip(points, arrays[domain["low"]], arrays[domain["high"]])

    def decided(expansion, projection, sides=2):
        return decisions(
            expansion, arrays, seen @ arrays[projection] if projection else seen, sides
        )

    if link := header.get("classifier"):
        duels = np.full((3, 3, len(points)), np.inf)
        first, second = np.triu_indices(3, 1)
        duels[first, second] = decided(header["expansion"], features["projection"], 3)
        duels[second, first] = -duels[first, second]
        odds = np.exp(link["sharpness"] * duels.min(axis=1))
        assert odds.max(0) / odds.sum(0) == pytest.approx(kept["expected"]["confidence"], 1e-4)
        return
    link, distances = header["regressor"], np.sum((points @ arrays[domain["axes"]].T) ** 2, axis=1)
    level = decided(header["expansion"], features["projection"])[0] * link["scale"]
    if start := link["start"]:
        level += decided(start["expansion"], start["projection"])[0] * start["scale"]
    if ocx := link["ocx"]:
        ratio = np.log10(spectra[:, ocx["blue"]].max(axis=1) / spectra[:, ocx["green"]])
        logarithm = np.log(10) * np.polyval(ocx["coefficients"][::-1], ratio)
        level = level / np.maximum(distances, 1) ** 2 + np.clip(logarithm, *link["limits"])
    level, spread = np.clip(level + link["offset"], *link["limits"]), link["spread"]
    reach = np.interp(level, arrays[spread["levels"]], arrays[spread["above"]])
    upper = level + reach * np.clip(distances, 0.03, 3) ** spread["power"]
    for found, key in ((level, "predicted"), (upper, "upper")):
        value = np.exp(found) - link["shift"] if link["logarithmic"] else found
        assert value == pytest.approx(kept["expected"][key], 1e-4)
