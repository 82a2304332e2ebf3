"""The labels in a layer's field, and a warning about the features that were skipped."""

from collections.abc import Sequence

import numpy as np

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.inputs.classes import label_key
from qsvm_qgis.core.inputs.numbers import BLANK_WORDS, MISSING_NUMBERS, is_number
from qsvm_qgis.core.progress import Progress


def class_labels(cells: Sequence[object]) -> list[object]:
    """The labels that the user meant. QGIS reads 0 and 1 as booleans, and 1,0 or NA as text."""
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
    """Whether each label is usable: not empty, not a fill value, and not among `ignored`."""
    blank = {None, *MISSING_NUMBERS, *map(label_key, ignored)}
    keys = {label: label_key(label) for label in set(labels)}
    return np.array([keys[label] not in blank for label in labels], bool)


def numbered(values: Sequence[object]) -> np.ndarray:
    """An integer for each label, equal for equal labels. Each empty label gets its own."""
    key_of = {value: label_key(value) for value in set(values)}
    rank = {key: number for number, key in enumerate(sorted(set(key_of.values()), key=str))}
    keys = enumerate(key_of[value] for value in values)
    return np.array([len(rank) + row if key is None else rank[key] for row, key in keys], int)


def report_skipped(ids: Sequence[int], skipped: np.ndarray, why: str, progress: Progress) -> None:
    """Warns of the features, among those with these `ids`, where `skipped` is true."""
    if named := [ids[row] for row in np.flatnonzero(skipped).tolist()]:
        noun = "feature" if len(named) == 1 else "features"
        progress.warn(f"Skipped {len(named):,} {noun} {why}: id {listing(named)}.")
