"""Which bands mattered: how much worse the held-out predictions get when some are shuffled."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.validation import Fold

BY_BAND, BY_DATE, BY_WAVELENGTH = "band", "date", "wavelength"
_MOST_SETS = 24  # two years of months. More rows would not be read, and each costs a prediction
_MOST_BANDS = 40  # up to here bands are listed one by one: OLCI has 21, and MODIS 36
_RANGES_NM = (10, 20, 25, 50, 100, 200, 500)  # round widths, of which the finest that fits is used
_KERNEL_VALUES = 5_000_000  # about a tenth of a second
_FEWEST_ROWS, _MOST_ROWS = 400, 1200  # fewer are too noisy; the most give accuracy to a point

Sets = dict[str, list[int]]  # indices among the model's bands, by the name of the set


@dataclass(frozen=True)
class Importance:
    """`changes` (sets, 3) has the `metric`'s change and its 95% interval, as `HeldOut.against`."""

    kind: str
    names: tuple[str, ...]
    metric: str
    changes: np.ndarray


def band_sets(bands: Sequence[Band]) -> dict[str, Sets]:
    """The bands that are shuffled together, for each way of looking at them."""
    by_kind = defaultdict(list)  # the same band on all dates
    for index, band in enumerate(bands):
        by_kind[band.quantity, band.wavelength or band.subject or band].append(index)
    kinds = list(by_kind.values())
    spectral = [indices for indices in kinds if bands[indices[0]].wavelength]
    ways = {}
    if len(spectral) > _MOST_BANDS:
        others = {_name(bands, indices): indices for indices in kinds if indices not in spectral}
        ways[BY_WAVELENGTH] = _ranges(bands) | _merged(others)
    else:
        names = [_name(bands, indices) for indices in kinds]
        named = {
            name if names.count(name) == 1 else f"{name} (band {bands[indices[0]].number})": indices
            for name, indices in zip(names, kinds, strict=True)
        }
        ways[BY_BAND] = named if len(named) <= _MOST_BANDS else _merged(named)
    dated = sorted((band.period, index) for index, band in enumerate(bands) if band.period)
    dates = defaultdict(list)
    for _, index in dated:
        dates[bands[index].when or bands[index].date].append(index)
    ways[BY_DATE] = _merged(dates)
    return {kind: sets for kind, sets in ways.items() if len(sets) > 1}


def permutation_importance(
    folds: Sequence[Fold], seed: int, progress: Progress
) -> list[Importance]:
    """Each fold's model predicts its own held-out samples, with a set's values from others."""
    if not folds:
        return []
    model = folds[0].model
    ways = band_sets(model.bands)
    if model.texture and BY_BAND in ways:
        ways[BY_BAND]["texture"] = list(range(len(model.bands), model.sizes.features))
    if not ways:
        return []
    task, random = folds[0].prepared.task, np.random.default_rng(seed)
    every = [indices for sets in ways.values() for indices in sets.values()]
    vectors = max(len(fold.model.expansion.support_vectors) for fold in folds)
    rows = np.clip(_KERNEL_VALUES // (len(every) * max(vectors, 1)), _FEWEST_ROWS, _MOST_ROWS)
    # From all folds, since one fold's samples may be of few classes or of one lake.
    pool = np.concatenate([fold.unseen.spectra for fold in folds])
    parts = []
    outputs: list[list[np.ndarray]] = [[] for _ in range(1 + len(every))]  # by set, then by fold
    for done, fold in enumerate(folds):
        progress.update(done / len(folds))
        count = math.ceil(rows * len(fold.unseen) / len(pool))
        # If the samples are few, each is used several times, with other values shuffled in.
        parts.append(fold.unseen[np.resize(random.permutation(len(fold.unseen)), count)])
        spectra, donors = parts[-1].spectra, pool[random.integers(len(pool), size=count)]
        for indices, of_set in zip([[], *every], outputs, strict=True):  # first with none shuffled
            shuffled = spectra.copy()
            shuffled[:, indices] = donors[:, indices]
            # A shuffled spectrum may have no positive ratio; it then counts as unchanged.
            unusable = ~fold.model.features.usable(shuffled)
            shuffled[unusable] = spectra[unusable]
            of_set.append(fold.outputs(shuffled, progress))
    samples = Samples.joined(parts)
    results = (task.held_out(samples, np.hstack(of_set)) for of_set in outputs)
    unshuffled = next(results)
    return [
        Importance(kind, tuple(sets), *unshuffled.changes([next(results) for _ in sets]))
        for kind, sets in ways.items()
    ]


def _name(bands: Sequence[Band], indices: list[int]) -> str:
    band = bands[indices[0]]
    name = band.label if len(indices) == 1 else band.code or band.undated or band.label
    wavelength = f"{band.wavelength:g}" if band.wavelength else ""
    return (name or "all bands") if wavelength in name else f"{name} ({wavelength} nm)"


def _ranges(bands: Sequence[Band]) -> Sets:
    centres = sorted((band.wavelength, row) for row, band in enumerate(bands) if band.wavelength)
    for width in _RANGES_NM:
        ranges = defaultdict(list)
        for centre, index in centres:
            start = centre // width * width
            ranges[f"{start:g} to {start + width:g} nm"].append(index)
        if len(ranges) <= _MOST_SETS:
            break
    return ranges


def _merged(sets: Sets) -> Sets:
    """Joins runs of neighbouring sets, if there are too many."""
    names, size = list(sets), math.ceil(len(sets) / _MOST_SETS) or 1
    merged = {}
    for start in range(0, len(names), size):
        run = names[start : start + size]
        title = f"{run[0]} to {run[-1]}" if len(run) > 1 else run[0]
        merged[title] = [index for name in run for index in sets[name]]
    return merged
