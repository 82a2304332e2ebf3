"""The arithmetic of a series: one value for each period, and gaps filled in time.

Integers stay integers, since a series is large and its speed is that of the memory.
"""

from collections.abc import Sequence

import numpy as np

# Up to this many dates, swapping whole planes beats np.sort, which works pixel by pixel.
_MOST_SWAPPED = 12


def median(values: Sequence[np.ndarray], clear: Sequence[np.ndarray], out: np.ndarray) -> None:
    """Each band's median over a pixel's clear dates, and 0 where it has none.

    values: for each date (bands, pixels), which this overwrites; clear: for each date (pixels,)
    """
    if len(values) == 1:
        out[:] = values[0]
        if not clear[0].all():
            np.copyto(out, 0, casting="unsafe", where=~clear[0])
        return
    highest = np.inf if out.dtype.kind == "f" else np.iinfo(out.dtype).max
    for layer, seen in zip(values, clear, strict=True):
        np.copyto(layer, highest, casting="unsafe", where=~seen)
    ranked, counts = _sorted(list(values)), np.sum(clear, axis=0, dtype=np.uint16)
    for count in range(1, int(counts.max()) + 1):
        these = counts == count
        if these.any():
            low, high = ranked[(count - 1) // 2], ranked[count // 2]
            np.copyto(out, low if count % 2 else _midway(low, high), where=these)
    np.copyto(out, 0, casting="unsafe", where=counts == 0)


def fill_gaps(series: np.ndarray, seen: np.ndarray) -> None:
    """Fills `series` (periods, bands, pixels) in place where `seen` (periods, pixels) is false.

    A gap lies on the line between the periods around it; at an end it repeats the nearest one.
    The series must be finite throughout, as `median` leaves it.
    """
    # First, each gap takes the last value before it, and `since` counts the periods back to it.
    since = np.where(seen, np.float32(0), np.float32(np.inf))
    for period in range(1, len(series)):
        missing = ~seen[period]
        if missing.any():
            np.copyto(series[period], series[period - 1], where=missing)
            np.add(since[period - 1], 1, out=since[period], where=missing)
    # Then, going backward, it becomes a weighted mean of that value and the next period's.
    later = None
    for period in range(len(series) - 2, -1, -1):
        if seen[period].all():
            later = None
            continue
        if later is None:
            later = series[period + 1].astype(np.promote_types(series.dtype, np.float32))
        current = series[period].astype(later.dtype)
        later -= current
        later *= 1 - 1 / (since[period] + 1)
        later += current
        series[period] = later if series.dtype.kind == "f" else np.rint(later, out=current)


def _sorted(planes: list[np.ndarray]) -> Sequence[np.ndarray]:
    if len(planes) > _MOST_SWAPPED:
        return list(np.moveaxis(np.sort(np.stack(planes, axis=-1)), -1, 0))
    spare = np.empty_like(planes[0])
    for last in range(1, len(planes)):
        for upper in range(last, 0, -1):
            np.minimum(planes[upper - 1], planes[upper], out=spare)
            np.maximum(planes[upper - 1], planes[upper], out=planes[upper])
            planes[upper - 1], spare = spare, planes[upper - 1]
    return planes


def _midway(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    if low.dtype.kind == "f":
        return np.asarray((low + high) / 2)
    return np.asarray((low & high) + ((low ^ high) >> 1))  # the mean, without overflow
