"""Merging the small patches of a map until none is left that has a neighbour.

GDAL's sieve leaves a small patch alone when its largest neighbour is small too. This finishes the
job. It works on runs, the stretches of one class along a row, which are far fewer than pixels.
"""

import numpy as np

Pairs = tuple[np.ndarray, np.ndarray]


def merge_small_patches(
    codes: np.ndarray,
    mask: np.ndarray,
    least: float,
    connectedness: int,
    weights: np.ndarray | None = None,
    open_rows: tuple[int, ...] = (),
) -> None:
    """Gives each patch smaller than `least` the class of its largest neighbour, in place.

    codes, mask, weights: (rows, columns). Only pixels in `mask` take part, and each counts as
    its weight, or as one. Patches that touch `open_rows` may go on outside, so they stay.
    """
    begins = np.ones(codes.shape, bool)
    begins[:, 1:] = (mask[:, 1:] != mask[:, :-1]) | (mask[:, 1:] & (codes[:, 1:] != codes[:, :-1]))
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=codes.size)
    sizes = lengths if weights is None else np.add.reduceat(weights.ravel(), starts)
    classes, in_mask = codes.ravel()[starts], mask.ravel()[starts]
    is_open = np.isin(starts // codes.shape[1], open_rows)
    first, second = _touching(starts, lengths, codes.shape[1], connectedness)
    linked = in_mask[first] & in_mask[second]
    first, second = first[linked], second[linked]

    patch = np.arange(len(starts))  # for each run, the run that stands for its patch
    while True:
        alike = classes[first] == classes[second]
        patch = _joined(patch, first[alike], second[alike])
        first, second = first[~alike], second[~alike]
        size = np.bincount(patch, sizes)
        is_small = size < least
        is_small[patch[is_open]] = False
        # Each pair of touching patches both ways round, and then those whose first is small.
        one, other = np.append(patch[first], patch[second]), np.append(patch[second], patch[first])
        one, other = one[is_small[one]], other[is_small[one]]
        if not len(one):
            break
        # An open patch may be large outside, so it outranks every small one.
        target = _largest_neighbours(one, other, np.where(is_small, size, size + least))
        classes = classes[target[patch]]
    if np.any(classes != codes.ravel()[starts]):
        np.copyto(codes, np.repeat(classes, lengths).reshape(codes.shape), where=mask)


def _touching(starts: np.ndarray, lengths: np.ndarray, width: int, connectedness: int) -> Pairs:
    """Pairs of runs that touch. Where two touch across rows, one begins next to the other."""
    runs = np.arange(len(starts), dtype=np.int32)
    run_at = np.repeat(runs, lengths)
    is_inner = starts % width > 0
    steps = [(-1, is_inner), (-width, True), (width, True)]
    if connectedness == 8:
        steps += [(-width - 1, is_inner), (width - 1, is_inner)]
    first, second = [], []
    for step, allowed in steps:
        inside = allowed & (starts + step >= 0) & (starts + step < len(run_at))
        first.append(runs[inside])
        second.append(run_at[starts[inside] + step])
    return np.concatenate(first), np.concatenate(second)


def _joined(patch: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`patch` after joining the patches of each pair of runs. Only training may need SciPy."""
    while len(first):
        first, second = patch[first], patch[second]
        apart = first != second
        first, second = first[apart], second[apart]
        patch[np.maximum(first, second)] = np.minimum(first, second)
        patch = _roots(patch)
    return patch


def _largest_neighbours(one: np.ndarray, other: np.ndarray, size: np.ndarray) -> np.ndarray:
    """For each patch, the one whose class it takes: itself, unless a neighbour is larger."""
    order = np.argsort(size, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    best = rank.copy()
    np.maximum.at(best, one, rank[other])
    return _roots(order[best])


def _roots(parent: np.ndarray) -> np.ndarray:
    """Where each chain of parents ends."""
    further = parent[parent]
    while not np.array_equal(further, parent):
        parent, further = further, further[further]
    return parent
