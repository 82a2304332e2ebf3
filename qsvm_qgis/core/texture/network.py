"""Running the pretrained network on a small image."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.texture import weights
from qsvm_qgis.core.threads import single_threaded_blas

PATCH = 14  # pixels a side of a token
# ImageNet's colours, by which the network's input is standardised.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_LEARNT_SIDE = 37  # tokens, for which the makers learnt positions
_loading = threading.Lock()


class Network:
    """Threads may share it. Each call runs on its own thread alone, so its result never varies."""

    def __init__(self, path: Path) -> None:
        import onnxruntime
        from safetensors.numpy import load

        from qsvm_qgis.core.texture.graph import transformer

        learnt = load(weights.verified(path))
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            transformer(learnt), options, providers=["CPUExecutionProvider"]
        )
        filters = learnt["embeddings.patch_embeddings.projection.weight"]
        self._filters = filters.transpose(2, 3, 1, 0).reshape(-1, len(filters))
        self._bias = learnt["embeddings.patch_embeddings.projection.bias"]
        positions = learnt["embeddings.position_embeddings"][0]
        self._class_token = learnt["embeddings.cls_token"][0] + positions[0]
        self._positions = positions[1:].reshape(_LEARNT_SIDE, _LEARNT_SIDE, -1)

    def tokens(self, patches: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """(n, 384): the last layer's features of the patches that are `seen` (rows, columns).

        patches: (rows, columns, PATCH, PATCH, 3), red, green and blue from 0 to 1. The network
            knows nothing of those that are not seen
        """
        colours = (patches[seen] - _MEAN) / _DEVIATION
        with single_threaded_blas():
            embedded = colours.reshape(len(colours), -1) @ self._filters + self._bias
            across = _bicubic(seen.shape[1]) @ self._positions
            embedded += np.tensordot(_bicubic(seen.shape[0]), across, 1)[seen]
        sequence = np.vstack([self._class_token, embedded])
        [[features]] = self._session.run(None, {"tokens": sequence[None]})
        return features[1:]  # without the class token


def loaded_network() -> Network:
    path = weights.location()
    if path is None or not weights.is_installed():
        raise InputError(
            f"Texture needs the pretrained network {weights.NAME}, which is not installed. "
            f"{weights.HOW_TO_GET}"
        )
    with _loading:
        return _network_at(path)


@lru_cache(maxsize=1)
def _network_at(path: Path) -> Network:
    return Network(path)


def _bicubic(size: int) -> np.ndarray:
    """(size, _LEARNT_SIDE): resizes the learnt positions as the makers do (Keys, a = −0.75)."""
    centres = (np.arange(size) + 0.5) * _LEARNT_SIDE / size - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    x, a = np.abs(centres[:, None] - taps), -0.75
    shares = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x**2 + 1, (((x - 5) * x + 8) * x - 4) * a)
    matrix = np.zeros((size, _LEARNT_SIDE), np.float32)
    np.add.at(matrix, (np.arange(size)[:, None], taps.clip(0, _LEARNT_SIDE - 1)), shares)
    return matrix
