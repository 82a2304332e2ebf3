"""The real pretrained network, beside its makers' implementation."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.network import TORCH, likeness, makers_tokens, our_tokens
from qsvm_qgis.core.texture.network import PATCH, loaded_network
from tests.helpers.files import ROOT


def landscape(rows, columns):
    """Blobs of several sizes, with sharp edges."""
    noise = np.random.default_rng(0).normal(size=(3, rows, columns, 3))
    blobs = [
        ndimage.gaussian_filter(n, (s, s, 0)) > 0 for n, s in zip(noise, (2, 8, 30), strict=True)
    ]
    return (0.1 + 0.8 * np.mean(blobs, axis=0)).astype(np.float32)


@pytest.mark.skipif(not (TORCH.exists() or "CI" in os.environ), reason="run `make torch` first")
def test_our_tokens_are_the_makers(network, tmp_path):
    image = landscape(15 * PATCH, 24 * PATCH)
    [theirs], _ = makers_tokens(image[None], tmp_path)
    ours = our_tokens(image)
    # About their mean, since all the tokens of an image are somewhat alike.
    cosines = likeness(ours - theirs.mean(axis=0), theirs - theirs.mean(axis=0))
    assert cosines.mean() > 0.95 and cosines.min() > 0.85
    assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(theirs), rel=0.02)


def test_a_patch_that_is_not_seen_changes_no_token(network):
    patches = landscape(4 * PATCH, 5 * PATCH).reshape(4, PATCH, 5, PATCH, 3).swapaxes(1, 2)
    seen = np.ones((4, 5), bool)
    seen[:, 3:] = False
    tokens = loaded_network().tokens(patches, seen)
    patches[:, 3:] = 1
    assert tokens.shape == (12, 384) and (tokens == loaded_network().tokens(patches, seen)).all()


def test_the_runtime_is_told_not_to_report_to_its_makers_before_it_can_load():
    script = (
        "import os, sys; from qsvm_qgis.dependencies import catalogue; "
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert printed.split() == [b"1", b"False"]
