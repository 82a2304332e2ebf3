"""A classifier trusts the cloudy periods of a series less.

Haze and shadow reach far beyond a cloud mask, and a filled value is a guess. Both follow where the
clouds were and not the cover, yet a few polygons a class cannot show that.
"""

from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.inputs.bands import Band

_LEAST_WEIGHT = 0.1  # beside the clearest period, so that what only a cloudy one shows still counts


def band_weights(bands: Sequence[Band]) -> np.ndarray:
    """(bands,), with a mean square of 1. Outside a series they are all 1."""
    weights = np.ones(len(bands))
    dated = [index for index, band in enumerate(bands) if band.clear_share is not None]
    shares = np.array([bands[index].clear_share for index in dated], float)
    if shares.any():
        # Two pixels compare fairly only if both are clear, hence the square.
        trust = np.maximum((shares / shares.max()) ** 2, _LEAST_WEIGHT)
        weights[dated] = trust / np.sqrt(np.mean(trust**2))
    return weights
