import json
import tracemalloc
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.modelfile import VERSION, load_model, save_model
from qsvm_qgis.core.predict.predictor import Predictor
from qsvm_qgis.core.progress import Progress
from tests.helpers.covers import COVERS, NAMES
from tests.helpers.files import ROOT, read_raster, write_raster
from tests.helpers.modelfiles import hollow_classifier, model_file, parts_of, signed
from tests.helpers.tables import Tables

KEPT = sorted((ROOT / "tests" / "fixtures").glob("*.qsvm"))
FOR_TABLES = [path for path in KEPT if not path.stem.startswith("neighbourhood")]
FILES = [path.read_bytes() for path in KEPT]
CLASSIFIER = (ROOT / "tests" / "fixtures" / "classifier-1.qsvm").read_bytes()
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.integers(-1, 6) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture
def load(tmp_path):
    def load_bytes(content):
        (path := tmp_path / "given.qsvm").write_bytes(content)
        return load_model(path)

    return load_bytes


def slots(node):
    """(container, key) of every value in a header."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


@pytest.mark.parametrize("path", FOR_TABLES, ids=lambda path: path.stem)
def test_a_model_of_an_earlier_day_still_predicts_the_same(run, tmp_path, path):
    kept, tables = json.loads(path.with_suffix(".json").read_text()), Tables(run, tmp_path)
    tables.predict(kept["table"], MODEL=path)
    for field, expected in kept["expected"].items():
        close = expected if isinstance(expected[0], str) else pytest.approx(expected, rel=1e-3)
        assert [row[field] for row in tables.features] == close


@pytest.mark.parametrize("path", sorted({*KEPT} - {*FOR_TABLES}), ids=lambda path: path.stem)
def test_a_model_of_an_earlier_day_still_maps_the_same(study, path):
    kept = json.loads(path.with_suffix(".json").read_text())
    scene, confidence = study.raster(np.int16(kept["scene"]), names=NAMES), study.folder / "c.tif"
    codes = study.apply(INPUT=scene, MODEL=path, SMOOTHING="off", OUTPUT_CONFIDENCE=confidence)
    assert [COVERS[code - 1] for code in codes.ravel()] == kept["expected"]["predicted"]
    assert read_raster(confidence).ravel() == pytest.approx(kept["expected"]["confidence"], 1e-3)


@given(st.sampled_from(FILES), st.text(), st.floats(1e-20, 1e20), st.integers(0, 9))
def test_a_model_survives_saving_and_loading_exactly(load, tmp_path, content, name, number, seed):
    model = load(content)
    weights = np.random.default_rng(seed).normal(0, number, model.expansion.weights.shape)
    model = replace(
        model,
        expansion=replace(model.expansion, weights=weights),
        bands=(Band(1, name, number), *model.bands[1:]),
        about={name: [number, None]},
    )
    save_model(model, tmp_path / "saved.qsvm")
    assert_equal(asdict(load_model(tmp_path / "saved.qsvm")), asdict(model))


@given(st.sampled_from(FILES), st.data())
def test_a_cut_or_changed_file_gives_our_own_error(load, content, data):
    place = data.draw(st.integers(0, len(content) - 1))
    changed = bytes([content[place] ^ data.draw(st.integers(1, 255))])
    for damaged in (content[:place], content[:place] + changed + content[place + 1 :]):
        with pytest.raises(InputError, match=r"damaged|not a QSVM model|newer"):
            load(damaged)


@settings(max_examples=100)
@given(st.sampled_from(FILES), st.booleans(), st.data())
def test_a_forged_file_is_refused_or_else_predicts(load, tmp_path, content, saved_again, data):
    if saved_again:
        save_model(load(content), tmp_path / "again.qsvm")
        content = (tmp_path / "again.qsvm").read_bytes()
    header, numbers = parts_of(content)
    if data.draw(st.booleans()):
        container, key = data.draw(st.sampled_from(list(slots(header))))
        container[key] = data.draw(JSON)
    else:
        numbers[data.draw(st.integers(0, len(numbers) - 1))] = data.draw(st.floats())
    try:
        model = load(model_file(header, numbers, 2 if "arrays" in header else 1))
    except InputError:
        return
    spectra = np.random.default_rng(0).random((5, len(model.bands)), np.float32)
    with np.errstate(all="ignore"):
        prediction = Predictor(model, probabilities=True).predict(spectra.T, Progress().check)
    assert prediction.value.shape == (5,)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a QSVM model"),
        (b"\x80\x04cbuiltins\nprint\n.", "not a QSVM model"),
        (CLASSIFIER[:-100], "damaged or truncated"),
        (model_file({}, [], version=VERSION + 1), "newer QSVM"),
        (model_file({}, []), "lacks 'bands'"),
        (signed(b"QSVM model 1\n" + b"[" * 200_000 + b"\n"), "damaged"),
        (
            model_file({**parts_of(CLASSIFIER)[0], "vectors": 10**12}, np.ones(99)),
            "wrong shape of support_vectors",
        ),
        (signed(CLASSIFIER[:-32].replace(b"crop", b"\\ud800")), "surrogates"),
        (hollow_classifier(500, 100, 0, "linear"), "linear model of 500 classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_says_why(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.qsvm").open("wb") as file:
        file.write(CLASSIFIER)
        file.truncate(limits.MODEL_BYTES + 1)
    with pytest.raises(InputError, match=r"bytes in huge\.qsvm; the limit"):
        load_model(path)


def test_the_largest_model_that_may_train_fits_in_a_file():
    others = (4 + 256) * limits.BANDS + limits.CLASSES**2 // 2
    assert 8 * (limits.MODEL_VALUES + others) + limits.MODEL_HEADER_BYTES < limits.MODEL_BYTES


@pytest.mark.parametrize(("radius", "gamma"), [(0, 1), (1e6, 1e20), (1e20, 1)])
def test_a_domain_or_kernel_of_absurd_width_still_gives_a_class(load, radius, gamma):
    header, numbers = parts_of(hollow_classifier(2, 2, 100, "rbf"))
    numbers[10:210] = np.random.default_rng(0).normal(size=200)
    header["radius"], header["kernel"]["gamma"] = radius, gamma
    with np.errstate(all="ignore"):
        predictor = Predictor(load(model_file(header, numbers)))
        assert not predictor.predict_rows(np.ones((3, 2), np.float32), Progress()).value.any()


@pytest.mark.parametrize(("vectors", "kernel"), [(0, "rbf"), (1, "rbf"), (1, "linear")])
def test_a_small_file_of_many_classes_maps_in_little_memory(run, tmp_path, vectors, kernel):
    (model := tmp_path / "hollow.qsvm").write_bytes(hollow_classifier(30, 1, vectors, kernel))
    scene = write_raster(tmp_path / "scene.tif", np.ones((20, 20), np.float32))
    outputs = {"OUTPUT": tmp_path / "map.tif", "OUTPUT_CONFIDENCE": tmp_path / "confidence.tif"}
    tracemalloc.start()
    try:
        run("classifyraster", INPUT=scene, MODEL=model, **outputs)
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()
    assert not read_raster(outputs["OUTPUT"]).any()


def is_kept(old, new):
    """Whether every key of `old`, at any depth, has its value in `new`."""
    if isinstance(old, dict):
        return all(key in new and is_kept(value, new[key]) for key, value in old.items())
    return old == new


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_other_programs_find_the_same_keys_in_the_header(tmp_path, path):
    save_model(load_model(path), tmp_path / "again.qsvm")
    old, new = (parts_of(each.read_bytes())[0] for each in (path, tmp_path / "again.qsvm"))
    for key in ("classifier", "regressor", "features", "about"):
        assert is_kept(old.get(key, {}), new.get(key, {}))
    assert [band["name"] for band in old["bands"]] == [band["name"] for band in new["bands"]]
