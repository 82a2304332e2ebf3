"""Folds that keep each group whole: the pixels of one polygon are near copies.

scikit-learn's StratifiedGroupKFold takes seconds on many small groups, and would hold out a class
that has only one.
"""

import numpy as np

NEVER_HELD_OUT = -1
Split = tuple[np.ndarray, np.ndarray]  # rows to train on, rows held out


def class_folds(classes: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each sample's fold. Groups are dealt out in turn, class by class.

    A class that lies in one fold cannot be validated, so its samples are always trained on.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    shuffle = np.random.default_rng(seed).permutation(len(first))
    folds = np.argsort(np.lexsort((shuffle, classes[first])))[group] % count
    spans = np.bincount(np.unique(classes * count + folds) // count)
    return np.where(spans[classes] > 1, folds, NEVER_HELD_OUT)


def value_folds(values: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each sample's fold. Groups are dealt out in order of value, so each fold spans the range."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    if len(first) < 2:
        return np.full(len(groups), NEVER_HELD_OUT)
    rounds = np.argsort(np.argsort(values[first], kind="stable")) // count
    shuffle = np.random.default_rng(seed).permutation(len(first))
    return np.argsort(np.lexsort((shuffle, rounds)))[group] % count


def splits(folds: np.ndarray) -> list[Split]:
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != NEVER_HELD_OUT])
    ]
