"""Validation of the smoothed map: each fold's model maps the area around its held-out samples."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from qsvm_qgis.core.predict.smoothing import Smoother, vote_scores
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.threads import single_threaded_blas, thread_map
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.core.training.tasks.heldoutclasses import HeldOutClasses
from qsvm_qgis.core.training.validation import Fold
from qsvm_qgis.geo.raster.reader import gdal_errors
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader
from qsvm_qgis.geo.sampling.surroundings import Cluster, clusters_of

# With samples all over a large scene, the five folds would map it five times. So only about a
# second's worth of pixels is mapped. Opening a window costs as much as mapping some more pixels.
_MOST_PIXELS, _PIXELS_PER_WINDOW = 6_000_000, 15_000
# A pixel's cost grows with the pairs of classes. The count above holds for up to 32 classes.
_USUAL_PAIRS = 500


def smoothed_held_out(
    by_pixel: HeldOutClasses,
    task: Classification,
    folds: Sequence[Fold],
    scenes: Sequence[SceneBands],
    smoothing: str,
    seed: int,
    progress: Progress,
) -> HeldOutClasses:
    """`scenes` are those that `Samples.pixels` refers to."""
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.unseen) for fold in folds])
    readers = [SceneReader(scene, progress) for scene in scenes]
    with single_threaded_blas():
        smoothers = [Smoother(fold.model, smoothing) for fold in folds]
    halo, scores = smoothers[0].halo, by_pixel.scores.copy()
    unclassified, skipped = np.zeros(len(fold_of), bool), np.ones(len(fold_of), bool)
    pixel_cost = max(len(folds[0].model.expansion.biases) / _USUAL_PAIRS, 1)

    def by_fold(cluster: Cluster) -> dict[int, Cluster]:
        own = fold_of[cluster.rows]
        return {index: cluster[own == index] for index in np.unique(own).tolist()}

    def work(cluster: Cluster) -> int:
        windows = (own.window.grown(halo) for own in by_fold(cluster).values())
        return sum(int(pixel_cost * window.pixels) + _PIXELS_PER_WINDOW for window in windows)

    def map_around(cluster: Cluster) -> None:
        reader = readers[cluster.scene]
        with gdal_errors():
            whole = reader.read(cluster.window, halo)
        for index, own in by_fold(cluster).items():
            chip = whole.part(reader.raster.grid.around(own.window, halo))
            votes, familiar = smoothers[index].votes(chip.values, chip.valid, progress.check)
            indices = own.indices_in(chip.window)
            found = vote_scores(votes[:, indices])
            scores[:, own.rows] = task.of_all_classes(folds[index].prepared, found)
            unclassified[own.rows], skipped[own.rows] = ~familiar[indices], False

    clusters = clusters_of(by_pixel.samples)
    chosen = _affordable(clusters, work, seed)
    target = by_pixel.samples.target
    reached = np.unique(np.concatenate([target[cluster.rows] for cluster in chosen]))
    if pixel_cost > 1 and 2 * len(reached) < len(np.unique(target)):
        progress.info(
            "Smoothing around samples of most classes would take too long, so the held-out "
            "figures are those of the map without smoothing."
        )
        return by_pixel
    if len(chosen) < len(clusters):
        progress.info(
            f"The smoothed map is validated at {len(chosen):,} of the samples' {len(clusters):,} "
            "places, chosen at random."
        )
    thread_map(map_around, chosen, progress)
    return replace(
        by_pixel,
        predicted=scores.argmax(axis=0),
        scores=scores,
        by_pixel=by_pixel.mapped,
        unclassified=unclassified,
        skipped=skipped,
    )


def _affordable(
    clusters: list[Cluster], work: Callable[[Cluster], int], seed: int
) -> list[Cluster]:
    """A random choice, in the order of the files."""
    chosen, total = [], 0
    for index in np.random.default_rng(seed).permutation(len(clusters)).tolist():
        chosen.append(index)
        total += work(clusters[index])
        if total > _MOST_PIXELS:
            break
    return [clusters[index] for index in sorted(chosen)]
