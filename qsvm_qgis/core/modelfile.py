"""The `.qsvm` file: a line of JSON, then its arrays. See docs/reference/model-format.md.

It holds plain data, and nothing in it is compressed, so reading one can neither run code nor take
more memory than a small multiple of its size. `stored.py` says how to add a field to a model.
"""

import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.stored import LARGEST, TAG, check_parts, from_plain, require, to_plain

VERSION = 3
_FIRST_LINE = re.compile(rb"QSVM model ([1-9]\d{0,5})\r?\n")
_LONGEST_FIRST_LINE = len(b"QSVM model 999999\r\n")
_DIGEST_BYTES = hashlib.sha256().digest_size
_MOST_AXES = 4  # more than any part has; it keeps the product of a shape quick
_TYPES = {"float64": "<f8", "int64": "<i8"}
# The header's key for the link of each kind of model, by which other programs tell what a model is.
_LINK_KEYS = {"Classifier": "classifier", "Regressor": "regressor"}

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]


def save_model(model: Model, path: Path | str) -> None:
    arrays: Arrays = {}
    header = to_plain(model, Model, arrays)
    header[_LINK_KEYS[header.pop(TAG)]] = header.pop("link")
    types = {name: "float64" if a.dtype.kind == "f" else "int64" for name, a in arrays.items()}
    header["arrays"] = [
        {"name": name, "type": types[name], "shape": array.shape} for name, array in arrays.items()
    ]
    line = f"{json.dumps(header, allow_nan=False)}\n".encode()
    limits.refuse_above(limits.MODEL_HEADER_BYTES, len(line), "bytes of names in the model")
    parts = [f"QSVM model {VERSION}\n".encode(), line]
    parts += [array.astype(_TYPES[types[name]]).tobytes() for name, array in arrays.items()]
    size = sum(map(len, parts)) + _DIGEST_BYTES
    limits.refuse_above(limits.MODEL_BYTES, size, "bytes in the model", "Lower MAX_SAMPLES.")
    content = b"".join(parts)
    Path(path).write_bytes(content + hashlib.sha256(content).digest())


def load_model(path: Path | str) -> Model:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    with path.open("rb") as file:
        first = file.readline(_LONGEST_FIRST_LINE)
        stated = _FIRST_LINE.fullmatch(first)
        if not stated:
            raise InputError(f"{path.name} is not a QSVM model file.")
        version = int(stated[1])
        if version > VERSION:
            raise InputError(f"{path.name} was written by a newer QSVM. Update the plugin.")
        limits.refuse_above(limits.MODEL_BYTES, path.stat().st_size, f"bytes in {path.name}")
        line, rest = file.readline(limits.MODEL_HEADER_BYTES), memoryview(file.read())
    body, digest = rest[:-_DIGEST_BYTES], hashlib.sha256(first + line)
    digest.update(body)
    if digest.digest() != rest[-_DIGEST_BYTES:]:
        raise InputError(f"{path.name} is damaged or truncated: its checksum does not match.")
    try:
        parse = _version_1 if version == 1 else _version_2
        header, arrays = parse(json.loads(line), body)
        model: Model = from_plain(header, Model, arrays)
        check_parts(model, model.sizes)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path.name} is damaged: its header lacks {error}.") from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"{path.name} is damaged: {error!s:.200}") from error
    return model


def _version_2(header: Header, body: memoryview) -> tuple[Header, Arrays]:
    """Version 3 has the same layout, with more fields."""
    arrays, start = {}, 0
    for entry in header.pop("arrays"):
        name, shape, dtype = entry["name"], entry["shape"], np.dtype(_TYPES[entry["type"]])
        are_counts = all(type(count) is int and 0 <= count < limits.MODEL_BYTES for count in shape)
        require(are_counts and 1 <= len(shape) <= _MOST_AXES, f"shape of {name}")
        end = start + math.prod(shape) * dtype.itemsize
        require(end <= len(body), "length of the arrays")
        array = arrays[name] = np.frombuffer(body[start:end], dtype).reshape(shape)
        require(-LARGEST < array.min(initial=0) <= array.max(initial=0) < LARGEST, f"{name} values")
        start = end
    require(start == len(body), "length of the arrays")
    for kind, key in _LINK_KEYS.items():
        if key in header:
            header[TAG], header["link"] = kind, header.pop(key)
    return header, arrays


def _version_1(old: Header, body: memoryview) -> tuple[Header, Arrays]:
    """Version 1 has float64 arrays in a fixed order, whose shapes follow from counts."""
    width = len(old["bands"])
    if old["features"]["kind"] == "ratios":
        width -= 1
    vectors, classifier = old["vectors"], old.get("classifier")
    classes = len(classifier["classes"]) if classifier else 2
    shapes = [
        ("features", "mean", [width]),
        ("features", "gain", [width]),
        ("domain", "low", [width]),
        ("domain", "high", [width]),
        ("domain", "prototypes", [old["prototypes"], width]),
        ("domain", "axes", [old["axes"], width]),
        ("expansion", "support_vectors", [vectors, width]),
        ("expansion", "sides", [vectors]),
        ("expansion", "weights", [vectors, classes]),
        ("expansion", "biases", [math.comb(classes, 2)]),
    ]
    header: Header = {name: old[name] for name in ("bands", "source_bands", "features", "about")}
    header |= {
        "domain": {"radius": old["radius"]},
        "expansion": {TAG: "WholeExpansion", "kernel": old["kernel"]},
        "classifier" if classifier else "regressor": classifier or old["regressor"],
        "arrays": [{"name": name, "type": "float64", "shape": shape} for _, name, shape in shapes],
    }
    for part, name, _ in shapes:
        header[part][name] = name
    header, arrays = _version_2(header, body)
    require(np.isin(arrays["sides"], np.arange(classes)).all(), "sides")
    return header, arrays | {"sides": arrays["sides"].astype(np.int64)}
