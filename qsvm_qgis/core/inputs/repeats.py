"""Pairing where one side has a band several times: on several dates, or as several quantities."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import natural_order
from qsvm_qgis.core.facts.periods import Period
from qsvm_qgis.core.facts.units import ANY_REFLECTANCE, SURFACE_QUANTITIES
from qsvm_qgis.core.inputs.bands import Band

_YEAR_DAYS = 365
_USUAL_SLIP_DAYS = 20  # next year's clear scene may well come this much sooner or later
_SLIP_SHARE = 0.75  # of a series' step: less than a whole one, which would be another period


def copies(bands: Sequence[Band]) -> list[list[Band]]:
    """The bands in groups that have one wavelength, or else one name apart from its date."""
    groups = defaultdict(list)
    for index, band in enumerate(bands):
        alone = (index,)
        groups[band.wavelength or band.subject or alone].append(band)
    return list(groups.values())


def namesakes(ours: Sequence[Band], theirs: Sequence[Band]) -> list[Band] | None:
    """The one band of the same name for each of ours, if each has just one."""
    by_key = defaultdict(list)
    for band in theirs:
        by_key[band.key].append(band)
    keys = [band.key for band in ours]
    if len(set(keys) - {""}) == len(keys) and all(len(by_key[key]) == 1 for key in keys):
        return [by_key[key][0] for key in keys]
    return None


def pair_copies(ours: list[Band], theirs: list[Band], same_layout: bool) -> dict[Band, Band]:
    """Each of the model's copies of a band, with the input's. `same_layout`: equal band counts."""
    if found := namesakes(ours, theirs):
        return dict(zip(ours, found, strict=True))
    pairs: dict[Band, Band] = {}
    for quantity in dict.fromkeys(band.quantity for band in ours):
        wanted = _in_order([band for band in ours if band.quantity == quantity])
        offered = _in_order([b for b in _of_quantity(quantity, theirs) if b not in pairs.values()])
        found = (
            _in_same_periods(wanted, offered)
            or _in_turn(wanted, offered)
            or (_of_same_numbers(wanted, offered) if same_layout else None)
        )
        if not found:
            what = f"{ours[0].wavelength:g} nm" if ours[0].wavelength else "this band"
            raise InputError(
                f"The model has {what} {_times(ours)}, and the input {_times(theirs)}. Their "
                "dates or quantities do not say which is which. Stack the same dates, or pair the "
                "bands by hand with BAND_ORDER."
            )
        pairs |= zip(wanted, found, strict=True)
    return pairs


def _times(bands: Sequence[Band]) -> str:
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
    if _all_times(bands):
        return sorted(bands, key=lambda band: (band.period, natural_order(band.name)))
    return sorted(bands, key=lambda band: natural_order(band.name))


def _all_times(bands: Sequence[Band]) -> list[Period]:
    times = [band.period for band in bands if band.period]
    return times if len(times) == len(bands) else []


def _in_same_periods(ours: list[Band], theirs: list[Band]) -> list[Band] | None:
    """The same days or months, in the same years or else a whole number of years later."""
    our_times, their_times = _all_times(ours), _all_times(theirs)
    if not (our_times and their_times):
        return None
    wanted, offered = (
        [(t.start.year, t.start.month, t.start.day) for t in times]
        for times in (our_times, their_times)
    )
    if len(set(wanted)) < len(wanted) or len(set(offered)) < len(offered):
        return None
    by_day = dict(zip(offered, theirs, strict=True))
    fitting = {}
    for shift in {day[0] - wanted[0][0] for day in offered}:
        days = [(year + shift, month, day) for year, month, day in wanted]
        if all(day in by_day for day in days):
            fitting[shift] = [by_day[day] for day in days]
    return fitting.get(0) or (fitting.popitem()[1] if len(fitting) == 1 else None)


def _in_turn(ours: list[Band], theirs: list[Band]) -> list[Band] | None:
    """First with first, unless the names or the seasons speak against it."""
    if len(ours) != len(theirs) or len(ours) == 1:
        return theirs if len(ours) == len(theirs) else None
    our_times, their_times = _all_times(ours), _all_times(theirs)
    if our_times and their_times:
        if all(b.is_composite or not (b.period and b.period.is_day) for b in ours + theirs):
            return None  # both are series of periods, and not the same ones
        step = median((late.start - early.start).days for early, late in pairwise(our_times))
        days = ([time.start.timetuple().tm_yday for time in t] for t in (our_times, their_times))
        slips = [first - second for first, second in zip(*days, strict=True)]
        worst = max(min(slip % _YEAR_DAYS, -slip % _YEAR_DAYS) for slip in slips)
        return theirs if worst <= max(_USUAL_SLIP_DAYS, _SLIP_SHARE * step) else None
    return theirs if _is_counted(ours) and _is_counted(theirs) else None


def _is_counted(bands: Sequence[Band]) -> bool:
    """Whether their order means something, as with B4_1 and B4_2, and not B4_max and B4_mean."""
    is_dated = all(band.period and band.period.has_year for band in bands)
    return is_dated or len({re.sub(r"[\d_]", "", band.key) for band in bands}) == 1


def _of_same_numbers(ours: list[Band], theirs: list[Band]) -> list[Band] | None:
    """For a model of only some of the copies, where nothing but their numbers tells them apart."""
    by_number = {(band.number, band.key, band.when): band for band in theirs}
    found = [by_number.get((band.number, band.key, band.when)) for band in ours]
    return [band for band in found if band] if all(found) else None
