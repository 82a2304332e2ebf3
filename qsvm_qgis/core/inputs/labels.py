"""The labels in a layer's field, and telling the user which features were of no use."""

from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.inputs.numbers import BLANK_WORDS, MISSING_NUMBERS, is_number
from qsvm_qgis.core.progress import Progress


def class_labels(cells: Sequence[object]) -> list[object]:
    """The cells as they were meant: QGIS reads 0 and 1 as booleans, and 1,0 or NA as text."""
    blank = {None, *map(label_key, BLANK_WORDS)}
    meant: dict[object, object] = {
        cell: int(cell) if isinstance(cell, bool) else cell
        for cell in set(cells)
        if label_key(cell) not in blank
    }
    texts = [cell for cell in meant if isinstance(cell, str)]
    if all(map(is_number, texts)):
        meant |= {text: text.replace(",", ".") for text in texts}
    return [meant.get(cell) for cell in cells]


def labelled(labels: Sequence[object], ignored: Sequence[str]) -> np.ndarray:
    """Whether each label is one: not empty, not a fill value, and not among `ignored`."""
    blank = {None, *MISSING_NUMBERS, *map(label_key, ignored)}
    keys = {label: label_key(label) for label in set(labels)}
    return np.array([keys[label] not in blank for label in labels], bool)


def numbered(values: Sequence[object]) -> np.ndarray:
    """Equal integers for equal labels. An empty one is equal to no other."""
    keys = {value: label_key(value) for value in set(values)}
    order = {key: rank for rank, key in enumerate(sorted(set(keys.values()), key=str))}
    return np.array(
        [len(order) + row if keys[v] is None else order[keys[v]] for row, v in enumerate(values)],
        int,
    )


def report_skipped(ids: Sequence[int], skipped: np.ndarray, why: str, progress: Progress) -> None:
    """`skipped` marks some of the features whose `ids` these are."""
    if named := [ids[row] for row in np.flatnonzero(skipped).tolist()]:
        noun = "feature" if len(named) == 1 else "features"
        progress.warn(f"Skipped {len(named):,} {noun} {why}: id {listing(named)}.")
