"""Model files written byte by byte from docs/reference/model-format.md, without the plugin."""

import hashlib
import json

import numpy as np


def signed(content):
    return content + hashlib.sha256(content).digest()


def model_file(header, numbers, version=1):
    text = f"QSVM model {version}\n{json.dumps(header)}\n"
    return signed(text.encode() + np.asarray(numbers, "<f8").tobytes())


def parts_of(content):
    """A file's header and numbers."""
    _, header, rest = content.split(b"\n", 2)
    return json.loads(header), np.frombuffer(rest[:-32], "<f8").copy()


def hollow_classifier(classes, bands, vectors, kernel):
    """A small file that asks for as much work as it can."""
    entries = [{"code": code, "name": str(code), "colour": "#000000"} for code in range(classes)]
    header = {
        "bands": [{"number": n + 1, "name": "", "wavelength": None} for n in range(bands)],
        "source_bands": bands,
        "features": {"kind": "bands", "reference": 0},
        "kernel": {"name": kernel, "gamma": 1.0},
        "vectors": vectors,
        "prototypes": 1,
        "axes": 0,
        "radius": 1e6,
        "classifier": {"classes": entries, "numeric": True, "sharpness": 1.0},
        "about": {},
    }
    zeros = np.zeros(bands + vectors * (bands + 1 + classes))
    biases = np.ones(classes * (classes - 1) // 2)
    return model_file(header, [*np.repeat([0, 1, -1e6, 1e6], bands), *zeros, *biases])
