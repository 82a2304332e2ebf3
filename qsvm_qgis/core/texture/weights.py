"""The pretrained network's file: which one it is, and where this computer keeps it.

This loads when QGIS starts, so it imports next to nothing.
"""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path

from qsvm_qgis.core.errors import InputError

# DINOv2 ViT-S/14 (Oquab et al. 2023), by Meta AI, under the Apache License 2.0.
NAME = "facebook/dinov2-small"
FILE = "model.safetensors"
URL = f"https://huggingface.co/{NAME}/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/{FILE}"
_SHA256 = "sha256:ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_RUNTIME = ("onnxruntime", "onnx", "safetensors")
HOW_TO_GET = (
    "Run QSVM's 'Check setup' with Install ticked. Outside QGIS, and on a cluster's workers, "
    f"install {', '.join(_RUNTIME)}, and set QSVM_NETWORK to the folder of its {FILE}."
)

# ONNX Runtime reports to its makers over the network, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_profile_folder: Path | None = None


def keep_in_profile(profile: Path) -> None:
    global _profile_folder
    _profile_folder = profile / "qsvm" / "network"


def location() -> Path | None:
    """Where the file is, or belongs: in the folder QSVM_NETWORK, or else in the QGIS profile."""
    folder = os.environ.get("QSVM_NETWORK") or _profile_folder
    return Path(folder, FILE) if folder else None


def is_installed() -> bool:
    path = location()
    return path is not None and path.is_file() and all(map(find_spec, _RUNTIME))


def verified(path: Path) -> bytes:
    """The file's content, if it is the makers' own."""
    content = path.read_bytes()
    if f"sha256:{hashlib.sha256(content).hexdigest()}" != _SHA256:
        raise InputError(f"{path} is damaged, or is not the {FILE} of {NAME}: its hash differs.")
    return content
