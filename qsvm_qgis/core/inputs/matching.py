"""Which band of an input stands for which band of a model, or of another scene."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from operator import attrgetter

from qsvm_qgis.core.defaults import WAVELENGTH_TOLERANCE_NM
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import is_code
from qsvm_qgis.core.facts.units import RADIANCE
from qsvm_qgis.core.inputs.bandchoice import bands_named
from qsvm_qgis.core.inputs.bands import PANCHROMATIC, Band
from qsvm_qgis.core.inputs.columns import band_columns, bands_of
from qsvm_qgis.core.inputs.repeats import copies, namesakes, pair_copies
from qsvm_qgis.core.inputs.sensors import SENSORS, possible_sensors
from qsvm_qgis.core.progress import Progress

Partners = list[Band | None]

# Namesakes may differ by this share of their wavelength: B12 of Sentinel-2A and 2B do by 17 nm.
_SAME_BAND = 0.012
# The tolerance grows with the width of bands wider than this: Landsat's B7 is Sentinel-2's B12.
_BROAD_NM = 100
_BY_HAND = "BAND_ORDER pairs the bands by hand when a model is applied."


@dataclass(frozen=True)
class Matching:
    """Finds a model's bands in a raster or a table, and logs the pairs.

    order: BAND_ORDER, the input's band for each of the model's
    tolerance, share: how far apart two wavelengths may be, in nm or as a share of their own
    """

    order: tuple[str, ...] = ()
    tolerance: float = WAVELENGTH_TOLERANCE_NM
    share: float = 0.0

    def shared(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band]
    ) -> dict[Band, Band]:
        """Those of the `wanted` bands that are offered too, each with its partner.

        source_count: how many bands the source of the wanted ones had
        """
        partners: Sequence[Band | None] | None
        if self.order:
            partners = [band for item in self.order for band in bands_named(offered, item)]
            if len(partners) != len(wanted):
                raise InputError(
                    f"BAND_ORDER gives {len(partners)} bands, but the model has {len(wanted)}: "
                    f"{listing((band.label for band in wanted), 20)}."
                )
        else:
            partners = _by_identity(wanted, source_count, offered, self)
        if partners is None:
            partners = _by_position(wanted, source_count, offered, self.tolerance)
        return {band: found for band, found in zip(wanted, partners, strict=True) if found}

    def bands(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band], progress: Progress
    ) -> list[Band]:
        """The offered band for each of a model's."""
        found = self.shared(wanted, source_count, offered)
        if missing := [band for band in wanted if band not in found]:
            raise InputError(
                f"The model needs {_described(missing)}, which the input lacks: it has "
                f"{_described(offered)}. Wavelengths match within {self.tolerance:g} nm. {_BY_HAND}"
            )
        if self.order:
            how = "as BAND_ORDER says"
        elif _by_identity(wanted, source_count, offered, self):
            how = "by name or wavelength"
        else:
            how = "by position"
        _log(f"{how} (model ← input)", wanted, [found[band].label for band in wanted], progress)
        return [found[band] for band in wanted]

    def columns(
        self,
        wanted: Sequence[Band],
        source_count: int,
        fields: Sequence[str],
        features: Sequence[str],
        progress: Progress,
    ) -> list[str]:
        """The one of a table's `fields` for each band. `features` are those that FEATURES names."""
        field_of = {name.strip().casefold(): name for name in fields}
        names = [band.name.casefold() for band in wanted]
        # A model may have been trained on columns that are not plainly bands, such as depth.
        if not (features or self.order) and len(set(names) & field_of.keys()) == len(names):
            if all(map(is_code, names)):
                offered = [Band(0, name) for name in fields if is_code(name)]
                whole = len(wanted) == source_count
                _refuse_other_sensor(wanted, wanted, whole, offered, self.tolerance)
            return _log("(model ← column)", wanted, [field_of[name] for name in names], progress)
        column_of, count = bands_of(features or band_columns(fields))
        offered = list(column_of)
        by_number = {band.number: column for band, column in column_of.items()}
        if not self.order and _by_identity(wanted, source_count, offered, self) is None:
            if features and list(by_number) == list(range(1, len(wanted) + 1)):
                return _log("(model ← column)", wanted, list(column_of.values()), progress)
            # Extract spectra may have taken only some of the bands of a raster like the model's.
            unnamed = not (features or any(band.key or band.wavelength for band in offered))
            present = all(band.number in by_number for band in wanted)
            if unnamed and present and count == source_count != len(offered):
                return [by_number[band.number] for band in wanted]
        return [column_of[band] for band in self.bands(wanted, source_count, offered, progress)]


def _log(how: str, wanted: Sequence[Band], found: list[str], progress: Progress) -> list[str]:
    pairs = (f"{band.label} ← {name}" for band, name in zip(wanted, found, strict=True))
    progress.info(f"Bands matched {how}: {listing(pairs, 16)}.")
    return found


def _by_identity(
    wanted: Sequence[Band], source_count: int, offered: Sequence[Band], matching: Matching
) -> Partners | None:
    """Each wanted band's partner by wavelength or name; None if the two sides share neither."""
    ours, theirs = copies(wanted), copies(offered)
    whole = len(wanted) == source_count
    partners: Partners | None
    if len(ours) == len(wanted) and len(theirs) == len(offered):
        partners = _pair_distinct(wanted, whole, offered, matching)
    else:
        partners = _pair_repeated(wanted, source_count, offered, matching)
    if partners is None:
        return None
    _refuse_other_quantity(wanted, partners)
    return _with_unnamed(wanted, partners, offered)


def _pair_distinct(
    wanted: Sequence[Band], whole: bool, offered: Sequence[Band], matching: Matching
) -> Partners | None:
    by_wavelength, tolerance = _by_wavelength(wanted, offered, matching), matching.tolerance
    by_names = [
        found
        for name_of in (attrgetter("key"), attrgetter("subject"))
        if (found := _by_name(wanted, offered, name_of))
    ]
    if by_wavelength is None and not by_names:
        return None
    partners = by_wavelength or [None] * len(wanted)
    taken, by_name_alone = set(partners), []
    for by_name in by_names:
        for index, (band, named) in enumerate(zip(wanted, by_name, strict=True)):
            is_free = not partners[index] and named not in taken
            if named and is_free and not _differ(band, named, tolerance):
                partners[index] = named
                taken.add(named)
                by_name_alone.append(band)
    _refuse_other_sensor(by_name_alone, wanted, whole, offered, tolerance)
    return partners


def _pair_repeated(
    wanted: Sequence[Band], source_count: int, offered: Sequence[Band], matching: Matching
) -> Partners | None:
    """By whole names, or else first the kinds of band, and then the copies of each kind."""
    whole, tolerance = len(wanted) == source_count, matching.tolerance
    found = namesakes(wanted, offered)
    if found and not any(_differ(*two, tolerance) for two in zip(wanted, found, strict=True)):
        if not all(band.wavelength for band in (*wanted, *found)):
            _refuse_other_sensor(wanted, wanted, whole, offered, tolerance)
        return list(found)
    ours, theirs = ({group[0]: group for group in copies(side)} for side in (wanted, offered))
    kinds = _pair_distinct(list(ours), whole, list(theirs), matching)
    if kinds is None or not any(kinds):
        return None
    pairs: dict[Band, Band] = {}
    for group, kind in zip(ours.values(), kinds, strict=True):
        if kind:
            pairs |= pair_copies(group, theirs[kind], source_count == len(offered))
    return [pairs.get(band) for band in wanted]


def _refuse_other_sensor(
    paired: Sequence[Band],
    wanted: Sequence[Band],
    whole: bool,
    offered: Sequence[Band],
    tolerance: float,
) -> None:
    """Stops bands from being `paired` by names that mean other colours on the two sides.

    whole: whether the model has all the bands of its source
    """
    ours, theirs = possible_sensors(wanted, whole), possible_sensors(offered)
    codes = [band.code for band in paired if band.code]

    def agree(first: str, second: str) -> bool:
        centres = ((SENSORS[first][code], SENSORS[second].get(code, (0, 0))) for code in codes)
        return all(abs(one[0] - other[0]) <= tolerance for one, other in centres)

    if ours and theirs and not any(agree(*two) for two in product(ours, theirs)):
        raise InputError(
            f"The model's bands are named as on {' or '.join(ours)}, and the input's as on "
            f"{' or '.join(theirs)}, where the same names mean other wavelengths. {_BY_HAND}"
        )


def _by_name(
    wanted: Sequence[Band], offered: Sequence[Band], name_of: Callable[[Band], str]
) -> Partners | None:
    names = [name_of(band) for band in wanted]
    used = set(names) - {""}
    found = [(name, band) for band in offered if (name := name_of(band)) in used]
    by_name = dict(found)
    if not found or len(by_name) < len(found) or len(used) < len(names) - names.count(""):
        return None
    return [by_name.get(name) for name in names]


def _by_wavelength(
    wanted: Sequence[Band], offered: Sequence[Band], matching: Matching
) -> Partners | None:
    """The nearest pairs first, each band once. A panchromatic band is of no one colour."""
    ours, theirs = (
        sorted(
            (band.wavelength, index)
            for index, band in enumerate(side)
            if band.wavelength and band.colour != PANCHROMATIC
        )
        for side in (wanted, offered)
    )
    if any(not side or len(dict(side)) < len(side) for side in (ours, theirs)):
        return None
    centres, near = [centre for centre, _ in theirs], []
    for i, (centre, index) in enumerate(ours):
        breadth = max((wanted[index].width or 0) / _BROAD_NM, 1)
        reach = max(matching.tolerance * breadth, matching.share * centre)
        within = range(bisect_left(centres, centre - reach), bisect_right(centres, centre + reach))
        near += [(abs(centre - centres[j]), i, j) for j in within]
    paired: set[int] = set()
    taken: set[int] = set()
    for _, i, j in sorted(near):
        if i not in paired and j not in taken:
            paired.add(i)
            taken.add(j)
    partners: Partners = [None] * len(wanted)
    # In order on both sides, so that narrow bands cannot cross over.
    for i, j in zip(sorted(paired), sorted(taken), strict=True):
        partners[ours[i][1]] = offered[theirs[j][1]]
    return partners


def _with_unnamed(wanted: Sequence[Band], partners: Partners, offered: Sequence[Band]) -> Partners:
    """A band that says nothing of itself goes by its number, if all the paired ones kept theirs."""
    pairs = list(zip(wanted, partners, strict=True))
    if not any(partners) or any(found and found.number != band.number for band, found in pairs):
        return partners
    by_number = {band.number: band for band in offered}

    def same_number(band: Band) -> Band | None:
        other = by_number.get(band.number)
        silent = other and any(not (side.key or side.wavelength) for side in (band, other))
        return other if silent else None

    return [found or same_number(band) for band, found in pairs]


def _by_position(
    wanted: Sequence[Band], source_count: int, offered: Sequence[Band], tolerance: float
) -> list[Band]:
    advice = f"and they share no band names or wavelengths. Name the bands alike; {_BY_HAND}"
    by_number = {band.number: band for band in offered}
    if len(offered) != source_count or not all(band.number in by_number for band in wanted):
        raise InputError(
            f"The model was trained on a source with {source_count} bands, but the input has "
            f"{len(offered)}, {advice}"
        )
    # "Band 3" says nothing of a band's colour, but it does follow a band that was moved.
    moved = _by_name(wanted, offered, lambda band: band.name.strip().casefold())
    if moved and all(moved):
        return [band for band in moved if band]
    if _tells_bands_apart(wanted) and _tells_bands_apart(offered):
        raise InputError(
            f"The model needs {_described(wanted)}, but the input has {_described(offered)}, "
            f"{advice}"
        )
    for side in (wanted, offered):
        # A table's bands are sorted, and numbered as they were listed.
        if (listed := sorted(side, key=lambda band: band.number)) != list(side):
            raise InputError(
                f"The columns could stand for bands in the order {_described(listed)}, or in the "
                f"order {_described(side)}, {advice}"
            )
    found = [by_number[band.number] for band in wanted]
    if any(_differ(ours, theirs, tolerance) for ours, theirs in zip(wanted, found, strict=True)):
        raise InputError(
            f"The model needs {_described(wanted)}, but the input has {_described(offered)}. "
            f"{_BY_HAND}"
        )
    return found


def _tells_bands_apart(bands: Sequence[Band]) -> bool:
    """Whether their names say more than their places, as red and nir do, and scene_1 does not."""
    named = [band for band in bands if band.key]
    if len(named) < len(bands) or len({band.key for band in named}) < len(named):
        return False
    return not all(str(band.number) in re.findall(r"[1-9]\d*", band.name) for band in named)


def _differ(first: Band, second: Band, tolerance: float) -> bool:
    if not (first.wavelength and second.wavelength):
        return False
    if (first.colour == PANCHROMATIC) != (second.colour == PANCHROMATIC):
        return True
    return abs(first.wavelength - second.wavelength) > max(tolerance, _SAME_BAND * first.wavelength)


def _refuse_other_quantity(wanted: Sequence[Band], partners: Partners) -> None:
    for band, partner in zip(wanted, partners, strict=True):
        quantities = {band.quantity, partner.quantity if partner else ""}
        if partner and RADIANCE in quantities and quantities - {RADIANCE, ""}:
            raise InputError(
                f"The model has {band.label} and the input {partner.label}: one is a radiance and "
                "the other a reflectance, and their band ratios differ."
            )


def _described(bands: Sequence[Band]) -> str:
    def describe(band: Band) -> str:
        wavelength = f"{band.wavelength:g}" if band.wavelength else ""
        return band.label if wavelength in band.label else f"{band.label} ({wavelength} nm)"

    return listing(map(describe, bands), 20)
