"""Pairing the copies of a band that comes on several dates, or as several quantities."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from itertools import pairwise
from statistics import median

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import natural_order
from qsvm_qgis.core.facts.units import ANY_REFLECTANCE, SURFACE_QUANTITIES
from qsvm_qgis.core.inputs.bands import Band

_YEAR_DAYS = 365
_USUAL_SHIFT_DAYS = 20  # next year's clear scene may well come this much sooner or later
_SHIFT_SHARE = 0.75  # of a series' step. A shift of a whole step would be another period


def copies(bands: Sequence[Band]) -> list[list[Band]]:
    """Groups the bands by wavelength, or else by name without the date. Others stay alone."""
    groups = defaultdict(list)
    for index, band in enumerate(bands):
        groups[band.wavelength or band.subject or ("alone", index)].append(band)
    return list(groups.values())


def by_name(
    wanted: Sequence[Band], offered: Sequence[Band], name_of: Callable[[Band], Hashable]
) -> list[Band | None]:
    """The offered band with each wanted band's name. All are None if a wanted name repeats."""
    names = [name_of(band) for band in wanted]
    distinct = set(names) - {""}
    found = [band for band in offered if name_of(band) in distinct]
    band_of = {name_of(band): band for band in found}
    if len(band_of) < len(found) or len(distinct) < len(names) - names.count(""):
        return [None] * len(wanted)
    return [band_of.get(name) for name in names]


def namesakes(
    wanted: Sequence[Band],
    offered: Sequence[Band],
    name_of: Callable[[Band], Hashable] = lambda band: band.key,
) -> list[Band]:
    """Like `by_name`, but empty unless every wanted band is found."""
    found = [band for band in by_name(wanted, offered, name_of) if band]
    return found if len(found) == len(wanted) else []


def pair_copies(ours: list[Band], theirs: list[Band], same_count: bool) -> dict[Band, Band]:
    """Pairs the model's copies of a band with the input's.

    same_count: whether the input has as many bands as the model's source had
    """
    if found := namesakes(ours, theirs):
        return dict(zip(ours, found, strict=True))
    pairs: dict[Band, Band] = {}
    for quantity in dict.fromkeys(band.quantity for band in ours):
        wanted = _in_order([band for band in ours if band.quantity == quantity])
        offered = _in_order([b for b in _of_quantity(quantity, theirs) if b not in pairs.values()])
        found = _in_same_periods(wanted, offered)
        if not found and _pair_in_order(wanted, offered):
            found = offered
        if not found and same_count:  # the model has some copies, which only numbers tell apart
            found = namesakes(wanted, offered, lambda band: (band.number, band.key, band.when))
        if not found:
            what = f"{ours[0].wavelength:g} nm" if ours[0].wavelength else "this band"
            raise InputError(
                f"The model has {what} {_how_often(ours)}, and the input {_how_often(theirs)}. "
                "Their dates or quantities do not say which is which. Stack the same dates, or "
                "pair the bands by hand with BAND_ORDER."
            )
        pairs |= zip(wanted, found, strict=True)
    return pairs


def _how_often(bands: Sequence[Band]) -> str:
    count = {1: "once", 2: "twice"}.get(len(bands), f"{len(bands)} times")
    return f"{count} ({listing(band.label for band in bands)})"


def _of_quantity(quantity: str, bands: list[Band]) -> list[Band]:
    """The copies that measure `quantity`, or else the nearest thing to it."""
    offered = {band.quantity for band in bands}
    if len(offered) == 1:
        return bands
    at_surface = [other for other in SURFACE_QUANTITIES if other in offered]
    may_be_surface = quantity in (*SURFACE_QUANTITIES, ANY_REFLECTANCE)
    if quantity in offered:
        nearest = quantity
    elif at_surface and (may_be_surface or (not quantity and len(at_surface) == 1)):
        nearest = at_surface[0]
    else:
        return []
    return [band for band in bands if band.quantity == nearest]


def _in_order(bands: list[Band]) -> list[Band]:
    if _starts(bands):
        return sorted(bands, key=lambda band: (band.period, natural_order(band.name)))
    return sorted(bands, key=lambda band: natural_order(band.name))


def _starts(bands: Sequence[Band]) -> list[datetime]:
    """When each band's period starts. Empty unless they all have one."""
    starts = [band.period.start for band in bands if band.period]
    return starts if len(starts) == len(bands) else []


def _pair_in_order(wanted: list[Band], offered: list[Band]) -> bool:
    """Whether the names and the seasons allow pairing the first with the first, and so on."""
    if len(wanted) != len(offered) or len(wanted) == 1:
        return len(wanted) == len(offered)
    our_starts, their_starts = _starts(wanted), _starts(offered)
    if not (our_starts and their_starts):
        return _is_sequence(wanted) and _is_sequence(offered)
    if not any(b.period and b.period.is_day and not b.is_composite for b in wanted + offered):
        return False  # both are series of periods, and the periods differ
    step = median((late - early).days for early, late in pairwise(our_starts))
    pairs = zip(our_starts, their_starts, strict=True)
    shifts = [ours.timetuple().tm_yday - theirs.timetuple().tm_yday for ours, theirs in pairs]
    worst = max(min(shift % _YEAR_DAYS, -shift % _YEAR_DAYS) for shift in shifts)
    return worst <= max(_USUAL_SHIFT_DAYS, _SHIFT_SHARE * step)


def _is_sequence(bands: Sequence[Band]) -> bool:
    """Whether their order means something: it does for B4_1 and B4_2, not B4_max and B4_mean."""
    is_dated = all(band.period and band.period.has_year for band in bands)
    return is_dated or len({re.sub(r"[\d_]", "", band.key) for band in bands}) == 1


def _in_same_periods(wanted: list[Band], offered: list[Band]) -> list[Band]:
    """The offered bands of the same days or months: in the same years, or whole years apart."""
    days = [start.timetuple()[:3] for start in _starts(wanted)]
    by_day = dict(zip((s.timetuple()[:3] for s in _starts(offered)), offered, strict=False))
    if len(set(days)) < len(wanted) or len(by_day) < len(offered):
        return []
    by_shift = {}
    for shift in {year - days[0][0] for year, _, _ in by_day}:
        shifted = [(year + shift, month, day) for year, month, day in days]
        if all(day in by_day for day in shifted):
            by_shift[shift] = [by_day[day] for day in shifted]
    return by_shift.popitem()[1] if len(by_shift) == 1 else by_shift.get(0, [])
