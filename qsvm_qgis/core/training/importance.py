"""Which bands mattered: how much worse the held-out predictions get when some are shuffled."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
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
# Below the first, a share of right answers is too coarse; the second gives it to a point or so.
_FEWEST_ROWS, _MOST_ROWS = 400, 1200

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
    kinds = _grouped(bands, lambda band: (band.quantity, band.wavelength or band.subject or band))
    spectral = [indices for indices in kinds if bands[indices[0]].wavelength]
    ways = {}
    if len(spectral) > _MOST_BANDS:
        others = {_name(bands, indices): indices for indices in kinds if indices not in spectral}
        ways[BY_WAVELENGTH] = _ranges(bands) | _merged(others, _MOST_SETS)
    else:
        names = [_name(bands, indices) for indices in kinds]
        named = {
            name if names.count(name) == 1 else f"{name} (band {bands[indices[0]].number})": indices
            for name, indices in zip(names, kinds, strict=True)
        }
        ways[BY_BAND] = named if len(named) <= _MOST_BANDS else _merged(named, _MOST_SETS)
    dated = sorted((time, index) for index, band in enumerate(bands) if (time := band.period))
    dates = defaultdict(list)
    for _, index in dated:
        dates[bands[index].when or bands[index].date].append(index)
    ways[BY_DATE] = _merged(dates, _MOST_SETS)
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
    parts, outputs = [], []
    for done, fold in enumerate(folds):
        progress.update(done / len(folds))
        count = math.ceil(rows * len(fold.unseen) / len(pool))
        # Few samples are each used several times, with other values shuffled in.
        parts.append(fold.unseen[np.resize(random.permutation(len(fold.unseen)), count)])
        spectra, donors = parts[-1].spectra, pool[random.integers(len(pool), size=count)]
        outputs.append([fold.outputs(spectra, progress)])
        for indices in every:
            shuffled = spectra.copy()
            shuffled[:, indices] = donors[:, indices]
            # A shuffled spectrum may have no positive ratio; it then counts as unchanged.
            unusable = ~fold.model.features.usable(shuffled)
            shuffled[unusable] = spectra[unusable]
            outputs[-1].append(fold.outputs(shuffled, progress))
    samples = Samples.joined(parts)
    whole, *others = (
        task.held_out(samples, np.hstack(same)) for same in zip(*outputs, strict=True)
    )
    shuffled_sets = iter(others)
    return [
        Importance(kind, tuple(sets), *whole.losses([next(shuffled_sets) for _ in sets]))
        for kind, sets in ways.items()
    ]


def _grouped(bands: Sequence[Band], key: Callable[[Band], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, band in enumerate(bands):
        groups[key(band)].append(index)
    return list(groups.values())


def _name(bands: Sequence[Band], indices: list[int]) -> str:
    band = bands[indices[0]]
    name = band.label if len(indices) == 1 else band.code or band.undated or band.label
    wavelength = f"{band.wavelength:g}" if band.wavelength else ""
    return (name or "all bands") if wavelength in name else f"{name} ({wavelength} nm)"


def _ranges(bands: Sequence[Band]) -> Sets:
    centres = sorted((band.wavelength, p) for p, band in enumerate(bands) if band.wavelength)
    fitting = (w for w in _RANGES_NM if len({nm // w for nm, _ in centres}) <= _MOST_SETS)
    width, ranges = next(fitting, _RANGES_NM[-1]), defaultdict(list)
    for centre, index in centres:
        start = centre // width * width
        ranges[f"{start:g} to {start + width:g} nm"].append(index)
    return ranges


def _merged(sets: Sets, most: int) -> Sets:
    """Runs of neighbours, where there are too many."""
    names, size = list(sets), math.ceil(len(sets) / most) or 1
    runs = (names[start : start + size] for start in range(0, len(names), size))
    return {
        " to ".join(dict.fromkeys((run[0], run[-1]))): [p for name in run for p in sets[name]]
        for run in runs
    }
