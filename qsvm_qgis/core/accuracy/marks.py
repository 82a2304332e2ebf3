"""Marks by which a map recognises its own training pixels, without saying where they are.

A mark is a short hash of a place. Among a scene's pixels thousands share each one, so a model or a
map that is handed on does not give away the position of a plot.
"""

import base64

import numpy as np

TRAINED_AT = "QSVM_TRAINED_AT"  # the item of a map's metadata that holds the marks
_MOST_MARKS = 2000  # 8 kB of text, and enough to measure a share to a few points
_BITS = 20  # so one place in 500 has a mark by chance


def marks_of(places: np.ndarray) -> str:
    """The number of `places` (n, 2), in metres, and the marks of an even sample of them."""
    hashes = np.unique(_hashes(places[~np.isnan(places).any(axis=1)]))
    marks = (hashes[:_MOST_MARKS] % 2**_BITS).astype("<u4")
    packed = np.sort(marks).view(np.uint8).reshape(-1, 4)[:, :3].tobytes()  # three bytes each
    return f"{len(hashes)} {base64.b64encode(packed).decode()}" if len(hashes) else ""


def marked_share(marks: str, places: np.ndarray) -> float:
    """About the share of `places` that were trained on; 0 unless that is clearly above chance."""
    try:
        count, text = marks.split()
        packed = np.frombuffer(base64.b64decode(text), np.uint8).reshape(-1, 3)
        each_stands_for = int(count) / len(packed)
    except (ValueError, ZeroDivisionError):
        return 0.0  # another program's metadata, or none
    known = packed.astype(np.uint64) @ np.array([1, 2**8, 2**16], np.uint64)
    hits = int(np.isin(_hashes(places) % 2**_BITS, known).sum())
    by_chance = len(places) * len(known) / 2**_BITS
    if hits < by_chance + 4 * np.sqrt(by_chance) + 2:  # four standard errors
        return 0.0
    return min((hits - by_chance) * each_stands_for / len(places), 1.0)


def _hashes(places: np.ndarray) -> np.ndarray:
    """SplitMix64's mixing, of the coordinates in centimetres."""
    mixed = np.zeros(len(places), np.uint64)
    # The odd fraction keeps round coordinates, such as 0.125, away from a step of the rounding.
    for column in np.floor(places.T * 100 + 0.318).astype(np.int64).view(np.uint64):
        mixed += column
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed
