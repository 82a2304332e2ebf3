"""Region growing: small samples take in similar pixels nearby, which show how each class varies."""

from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.diffusion import Edges
from qsvm_qgis.core.training.samples import Samples

# These were chosen on the scenes of docs/reference/accuracy.md. Steps are those of `Edges`.
REACH = 5  # pixels, along rows and columns together
# Growth stops at a step between neighbours of this many usual steps, plus this much.
_EDGE, _FAINTEST_EDGE = 4.0, 0.05
_DRIFT, _LEAST_DRIFT = 6.0, 0.15  # the same limit on the step from the sample itself
NOWHERE = -1


@dataclass(frozen=True)
class Grown:
    """Pixels that nobody labelled. A model trains on them, but they are never counted or scored.

    spectra: (n, bands)
    pixels, sources: (n, 3), the scene, row and column of each, and of the sample that it grew from
    """

    spectra: np.ndarray
    pixels: np.ndarray
    sources: np.ndarray

    def around(self, samples: Samples) -> Samples:
        """Those that grew from these samples, each with its sample's class, group and origin.

        So a validation fold learns nothing from the surroundings of what it holds out.
        """
        pixels = np.asarray(samples.pixels).tolist()
        row_at = {tuple(pixel): row for row, pixel in enumerate(pixels)}
        rows = np.array([row_at.get(tuple(pixel), NOWHERE) for pixel in self.sources.tolist()], int)
        kept = rows != NOWHERE
        own = samples[rows[kept]]
        return Samples(self.spectra[kept], own.target, own.groups, own.origin, self.pixels[kept])


def grow(guide: np.ndarray, valid: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(pixels,): which of the `starts` reaches each pixel first, or `NOWHERE`, also at the starts.

    guide: (axes, rows, columns)
    starts: indices into the flattened image
    """
    edges, guide = Edges.of(guide, valid), guide.reshape(len(guide), -1)
    usual = 1 / edges.inverse_noise
    is_open = edges.joined & (edges.steps < _EDGE * usual + _FAINTEST_EDGE)
    drift = _DRIFT * usual[starts] + _LEAST_DRIFT
    source = np.full(valid.size, NOWHERE)
    source[starts] = np.arange(len(starts))
    front = starts
    for _ in range(REACH):
        reached = []
        for passes, stride in zip(is_open, (1, valid.shape[1]), strict=True):
            # The last row and column are closed, so an index that wraps around leads nowhere.
            for shift, gate in ((stride, front), (-stride, front - stride)):
                here = front[passes[gate]]
                there, own = here + shift, source[here]
                steps = np.square(guide[:, there] - guide[:, starts[own]]).sum(axis=0)
                is_taken = (source[there] == NOWHERE) & (steps < drift[own])
                source[there[is_taken]] = own[is_taken]
                reached.append(there[is_taken])
        front = np.concatenate(reached)
    source[starts] = NOWHERE
    return source
