"""Where in a scene to draw the next samples. A large scene is judged by a sample of its parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.diffusion import square_sums
from qsvm_qgis.core.model.model import Model
from qsvm_qgis.core.predict.smoothing import Smoother
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import single_threaded_blas
from qsvm_qgis.core.training.suggestions import Candidates, choose_sites
from qsvm_qgis.geo.raster.area import pixel_size
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.masks import Mask, MaskReader
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.sample import CELL, stored_windows
from qsvm_qgis.geo.raster.scene import Chip, SceneBands, SceneReader

# A site's side in pixels. Of pixels under a metre, three are too few to judge by eye.
_SIDE, _FINE_SIDE, _FINE_METRES = 3, 9, 1.0
_GAP = 2  # pixels between a site and a sample: a nearer site would add little
# What is mapped: about a second's work. Wide spectra reach the number of values first.
_PIXELS, _VALUES = 500_000, 25_000_000
_MOST_CELLS = 128  # that hold any data, however little
# A long strip is decoded from end to end, so several cells side by side are taken from it.
_LONG_STRIP, _CELLS_PER_ROW = 4096, 6
_CANDIDATES_PER_CELL = 4000  # several times the pool that is drawn from them


@dataclass(frozen=True)
class Site:
    """
    outline: the window as a WKB polygon, in the scene's CRS
    suggested: the index of the map's class there; None where the map is unclassified
    """

    window: Window
    outline: bytes
    suggested: int | None


@gdal_errors()
def suggest_sites(
    scene: SceneBands,
    model: Model,
    drawn: Sequence[bytes | None],
    count: int,
    progress: Progress,
    seed: int = 0,
) -> list[Site]:
    """Up to `count` sites, best first, clear of the `drawn` WKB shapes in the scene's CRS."""
    reader, smoother = SceneReader(scene, progress), Smoother(model, defaults.SMOOTHINGS[0])
    grid, rng = reader.raster.grid, np.random.default_rng(seed)
    side = _FINE_SIDE if model.texture or 0 < pixel_size(grid) < _FINE_METRES else _SIDE
    samples = MaskReader(Mask(polygons=tuple(drawn)), grid, progress)
    wanted, seen, parts = min(_PIXELS, _VALUES // scene.planes), 0.0, list[Candidates]()
    width = CELL * (_CELLS_PER_ROW if reader.raster.block[0] > _LONG_STRIP else 1)
    with single_threaded_blas():
        for cell in stored_windows(reader.raster, grid.window, (width, CELL)):
            progress.update(max(seen / wanted, len(parts) / _MOST_CELLS))
            chip = reader.read(cell, smoother.halo)
            if not chip.valid.any():
                continue
            taken = samples.keep(chip.window)
            part = _candidates(chip, cell, taken, smoother, side, rng, progress)
            if len(part):
                parts.append(part)
                seen += part.weight.sum()
            if seen >= wanted or len(parts) == _MOST_CELLS:
                break
        if not parts:
            return []
        best = choose_sites(Candidates.joined(parts), count, side, seed)
    windows = [Window(x - side // 2, y - side // 2, side, side) for y, x in best.pixels.tolist()]
    return [
        Site(window, bytes(grid.outline(window).ExportToIsoWkb()), index if index >= 0 else None)
        for window, index in zip(windows, best.classes.tolist(), strict=True)
    ]


def _candidates(
    chip: Chip,
    cell: Window,
    taken: np.ndarray,
    smoother: Smoother,
    side: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Candidates:
    """Random pixels of the cell whose sites lie wholly on data, and clear of what is `taken`."""
    reach, area, shape = side // 2, side**2, chip.valid.shape
    votes, familiar = smoother.votes(chip.values, chip.valid, progress.check)
    free = np.zeros(shape, bool)
    free[cell.within(chip.window)] = True
    free &= square_sums(chip.valid.view(np.uint8), reach) == area
    free &= square_sums(taken.view(np.uint8), reach + _GAP) == 0
    unclassified = square_sums(familiar.reshape(shape).view(np.uint8), reach).ravel() <= area // 2
    # Unclassified sites are drawn apart, so that a small patch of new cover is not missed.
    kinds = [
        np.flatnonzero(free.ravel() & kind) for kind in (familiar & ~unclassified, unclassified)
    ]
    picks = [rng.permutation(kind)[:_CANDIDATES_PER_CELL] for kind in kinds]
    weights = [len(kind) / max(len(pick), 1) for kind, pick in zip(kinds, picks, strict=True)]
    picked = np.concatenate(picks)
    rows, columns = np.divmod(picked, shape[1])
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1, 1)
    around = smoother.guide(chip.values)[:, rows + down, columns + across].astype(float)
    ranked = np.sort(votes[:, picked], axis=0)
    return Candidates(
        np.column_stack([rows + chip.window.y, columns + chip.window.x]),
        around.mean(axis=1).T,
        around.var(axis=1).sum(axis=0),
        ranked[-1] - ranked[-2],
        np.where(unclassified[picked], -1, votes[:, picked].argmax(axis=0)),
        np.repeat(weights, [len(pick) for pick in picks]),
    )
