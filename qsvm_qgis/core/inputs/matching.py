"""Pairing the bands of a model, or of another scene, with the bands of an input."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from qsvm_qgis.core.defaults import WAVELENGTH_TOLERANCE_NM
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import is_code
from qsvm_qgis.core.facts.units import RADIANCE
from qsvm_qgis.core.inputs.bandchoice import bands_named
from qsvm_qgis.core.inputs.bands import PANCHROMATIC, Band
from qsvm_qgis.core.inputs.columns import band_columns, bands_of
from qsvm_qgis.core.inputs.repeats import by_name, copies, namesakes, pair_copies
from qsvm_qgis.core.inputs.sensors import SENSORS, possible_sensors
from qsvm_qgis.core.progress import Progress

Partners = list[Band | None]  # for each wanted band, the offered band that stands for it

# Bands of one name may differ by this share of their wavelength: Sentinel-2A's and 2B's B12 do.
_SAME_BAND = 0.012
# The tolerance grows with the width of bands wider than this: Landsat's B7 is Sentinel-2's B12.
_BROAD_NM = 100
_BY_HAND = "BAND_ORDER pairs the bands by hand when a model is applied."


@dataclass(frozen=True)
class Matching:
    """Finds a model's `wanted` bands among those `offered` by a raster or a table.

    The methods also take `source_count`, the number of bands in the model's training source.

    order: BAND_ORDER, the input's band for each of the model's
    tolerance, share: how far apart two wavelengths may be, in nm or as a share of the wavelength
    """

    order: tuple[str, ...] = ()
    tolerance: float = WAVELENGTH_TOLERANCE_NM
    share: float = 0.0

    def shared(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band]
    ) -> dict[Band, Band]:
        """The partner of each wanted band that has one."""
        partners, _ = self._pair(wanted, source_count, offered)
        return {band: found for band, found in zip(wanted, partners, strict=True) if found}

    def bands(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band], progress: Progress
    ) -> list[Band]:
        """The partner of every wanted band. The pairs are logged."""
        partners, how = self._pair(wanted, source_count, offered)
        if missing := [band for band, found in zip(wanted, partners, strict=True) if not found]:
            raise InputError(
                f"The model needs {_described(missing)}, which the input lacks: it has "
                f"{_described(offered)}. Wavelengths match within {self.tolerance:g} nm. {_BY_HAND}"
            )
        found = list(filter(None, partners))
        _log(f"{how} (model ← input)", wanted, [band.label for band in found], progress)
        return found

    def columns(
        self,
        wanted: Sequence[Band],
        source_count: int,
        fields: Sequence[str],
        features: Sequence[str],
        progress: Progress,
    ) -> list[str]:
        """The table's field for each wanted band. `features` are the fields that FEATURES names."""
        field_of = {name.strip().casefold(): name for name in fields}
        names = [band.name.casefold() for band in wanted]
        # A model may have been trained on columns that do not look like bands, such as depth.
        if not (features or self.order) and len(set(names) & field_of.keys()) == len(names):
            if all(map(is_code, names)):
                codes = [Band(0, name) for name in fields if is_code(name)]
                self._refuse_other_sensor(wanted, wanted, len(wanted) == source_count, codes)
            return _log("(model ← column)", wanted, [field_of[name] for name in names], progress)
        column_of, count = bands_of(features or band_columns(fields))
        offered = list(column_of)
        by_number = {band.number: column for band, column in column_of.items()}
        if not self.order and self._by_identity(wanted, source_count, offered) is None:
            if features and list(by_number) == list(range(1, len(wanted) + 1)):
                return _log("(model ← column)", wanted, list(column_of.values()), progress)
            # Extract spectra may have taken only some of the bands of a raster like the model's.
            unnamed = not features and all(map(_is_anonymous, offered))
            present = all(band.number in by_number for band in wanted)
            if unnamed and present and count == source_count and count != len(offered):
                return [by_number[band.number] for band in wanted]
        return [column_of[band] for band in self.bands(wanted, source_count, offered, progress)]

    def _pair(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band]
    ) -> tuple[Sequence[Band | None], str]:
        """The partners, and how they were found."""
        if self.order:
            named = [band for item in self.order for band in bands_named(offered, item)]
            if len(named) != len(wanted):
                raise InputError(
                    f"BAND_ORDER gives {len(named)} bands, but the model has {len(wanted)}: "
                    f"{listing((band.label for band in wanted), 20)}."
                )
            return named, "as BAND_ORDER says"
        if partners := self._by_identity(wanted, source_count, offered):
            return partners, "by name or wavelength"
        return _by_position(wanted, source_count, offered, self.tolerance), "by position"

    def _by_identity(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band]
    ) -> Partners | None:
        """Pairs by wavelength or by name. Returns None if the two lists share neither."""
        if len(copies(wanted)) == len(wanted) and len(copies(offered)) == len(offered):
            partners = self._pair_distinct(wanted, len(wanted) == source_count, offered)
        else:
            partners = self._pair_repeated(wanted, source_count, offered)
        if partners:
            _refuse_other_quantity(wanted, partners)
            _add_anonymous(wanted, partners, offered)
        return partners

    def _pair_distinct(
        self, wanted: Sequence[Band], is_whole: bool, offered: Sequence[Band]
    ) -> Partners | None:
        """Pairs by wavelength, then the rest by whole name, then by name without the date."""
        by_wavelength = self._by_wavelength(wanted, offered)
        by_key = by_name(wanted, offered, lambda band: band.key)
        by_subject = by_name(wanted, offered, lambda band: band.subject)
        if not (by_wavelength or any(by_key) or any(by_subject)):
            return None
        partners = by_wavelength or [None] * len(wanted)
        taken, paired_by_name = set(partners), []
        for candidates in (by_key, by_subject):
            for index, (band, named) in enumerate(zip(wanted, candidates, strict=True)):
                is_free = not partners[index] and named not in taken
                if named and is_free and not _differ(band, named, self.tolerance):
                    partners[index] = named
                    taken.add(named)
                    paired_by_name.append(band)
        self._refuse_other_sensor(paired_by_name, wanted, is_whole, offered)
        return partners

    def _pair_repeated(
        self, wanted: Sequence[Band], source_count: int, offered: Sequence[Band]
    ) -> Partners | None:
        """Pairs by whole name, or else first the kinds of band and then each kind's copies."""
        is_whole, found = len(wanted) == source_count, namesakes(wanted, offered)
        if found and not _any_differ(wanted, found, self.tolerance):
            if not all(band.wavelength for band in (*wanted, *found)):
                self._refuse_other_sensor(wanted, wanted, is_whole, offered)
            return list(found)
        wanted_copies = {group[0]: group for group in copies(wanted)}
        offered_copies = {group[0]: group for group in copies(offered)}
        kinds = self._pair_distinct(list(wanted_copies), is_whole, list(offered_copies))
        if kinds is None or not any(kinds):
            return None
        pairs: dict[Band, Band] = {}
        for group, kind in zip(wanted_copies.values(), kinds, strict=True):
            if kind:
                pairs |= pair_copies(group, offered_copies[kind], source_count == len(offered))
        return [pairs.get(band) for band in wanted]

    def _by_wavelength(self, wanted: Sequence[Band], offered: Sequence[Band]) -> Partners | None:
        """Pairs the nearest bands first. Returns None if a wavelength repeats, or none is known."""
        ours, theirs = _index_by_wavelength(wanted), _index_by_wavelength(offered)
        if not (ours and theirs):
            return None
        centres, candidates = list(theirs), []
        for centre, index in ours.items():
            breadth = max((wanted[index].width or 0) / _BROAD_NM, 1)
            reach = max(self.tolerance * breadth, self.share * centre)
            low, high = bisect_left(centres, centre - reach), bisect_right(centres, centre + reach)
            candidates += [(abs(centre - other), centre, other) for other in centres[low:high]]
        paired: set[float] = set()
        taken: set[float] = set()
        for _, centre, other in sorted(candidates):
            if centre not in paired and other not in taken:
                paired.add(centre)
                taken.add(other)
        partners: Partners = [None] * len(wanted)
        # Both lists are taken in order, so that narrow bands cannot cross over.
        for centre, other in zip(sorted(paired), sorted(taken), strict=True):
            partners[ours[centre]] = offered[theirs[other]]
        return partners

    def _refuse_other_sensor(
        self, paired: Sequence[Band], wanted: Sequence[Band], whole: bool, offered: Sequence[Band]
    ) -> None:
        """Raises if the names that `paired` these bands mean other wavelengths in the input.

        whole: whether the model has all the bands of its source
        """
        ours, theirs = possible_sensors(wanted, whole), possible_sensors(offered)
        codes = [band.code for band in paired if band.code]
        for first, second in product(ours, theirs):
            gaps = (SENSORS[first][c][0] - SENSORS[second].get(c, (0, 0))[0] for c in codes)
            if all(abs(gap) <= self.tolerance for gap in gaps):
                return
        if ours and theirs:
            raise InputError(
                f"The model's bands are named as on {' or '.join(ours)}, and the input's as on "
                f"{' or '.join(theirs)}, where the same names mean other wavelengths. {_BY_HAND}"
            )


def _log(how: str, wanted: Sequence[Band], found: list[str], progress: Progress) -> list[str]:
    pairs = (f"{band.label} ← {name}" for band, name in zip(wanted, found, strict=True))
    progress.info(f"Bands matched {how}: {listing(pairs, 16)}.")
    return found


def _index_by_wavelength(bands: Sequence[Band]) -> dict[float, int]:
    """In order of wavelength, and without panchromatic bands. Empty if a wavelength repeats."""
    found = sorted(
        (band.wavelength, index)
        for index, band in enumerate(bands)
        if band.wavelength and band.colour != PANCHROMATIC
    )
    return dict(found) if len(dict(found)) == len(found) else {}


def _is_anonymous(band: Band) -> bool:
    return not (band.key or band.wavelength)


def _add_anonymous(wanted: Sequence[Band], partners: Partners, offered: Sequence[Band]) -> None:
    """Fills in `partners` for anonymous bands by number, if the other pairs have equal numbers."""
    pairs = list(zip(wanted, partners, strict=True))
    if not any(partners) or any(found and found.number != band.number for band, found in pairs):
        return
    by_number = {band.number: band for band in offered}
    for index, (band, found) in enumerate(pairs):
        other = by_number.get(band.number)
        if other and not found and (_is_anonymous(band) or _is_anonymous(other)):
            partners[index] = other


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
    if moved := namesakes(wanted, offered, lambda band: band.name.strip().casefold()):
        return moved
    mismatch = f"The model needs {_described(wanted)}, but the input has {_described(offered)}"
    if _tells_bands_apart(wanted) and _tells_bands_apart(offered):
        raise InputError(f"{mismatch}, {advice}")
    for bands in (wanted, offered):
        # A table's bands are sorted by name, but numbered as they were listed.
        listed = sorted(bands, key=lambda band: band.number)
        if listed != list(bands):
            raise InputError(
                f"The columns could stand for bands in the order {_described(listed)}, or in the "
                f"order {_described(bands)}, {advice}"
            )
    found = [by_number[band.number] for band in wanted]
    if _any_differ(wanted, found, tolerance):
        raise InputError(f"{mismatch}. {_BY_HAND}")
    return found


def _tells_bands_apart(bands: Sequence[Band]) -> bool:
    """Whether their names say more than their numbers: red and nir do, and scene_1 does not."""
    if len({band.key for band in bands} - {""}) < len(bands):
        return False
    return not all(str(band.number) in re.findall(r"[1-9]\d*", band.name) for band in bands)


def _any_differ(wanted: Sequence[Band], found: Sequence[Band], tolerance: float) -> bool:
    return any(_differ(band, other, tolerance) for band, other in zip(wanted, found, strict=True))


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
