"""The classes of a map of change: one for each pair of a class before and a class after."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.legend import Legend, code_type

_PALE = 0.8  # the share of white in what did not change, so that change stands out
_TINT = 0.3  # the share of the earlier class in the colour of a change
_MOST, _NEARLY_ALL = 0.5, 0.8  # of a class's ground. Two maps of one cover agree on the second
_ADVICE = (
    "Give CLASS_PAIRS, a table whose fields before and after pair the classes by name or code. A "
    "class that really came or went has a row with one cell empty."
)

# A class of BEFORE and one of AFTER that are the same, each a name, a code or empty.
Pair = tuple[object, object]


@dataclass(frozen=True)
class Transitions:
    """The classes of two maps, paired by name, with codes from 1. Unclassified comes last.

    A transition's code reads as two numbers: 203 is from the second class to the third.

    numbers: for each code of BEFORE, and of AFTER, its class's code here
    vouched: the classes that the user paired, or listed as having no pair
    crossed: each name that both maps have and the user parted, with its class in each
    unknown: the cells of CLASS_PAIRS that name no class, in words. Their rows are skipped
    """

    classes: tuple[MapClass, ...]
    numbers: tuple[dict[int, int], dict[int, int]]
    vouched: frozenset[int]
    crossed: dict[str, tuple[int, int]]
    unknown: tuple[str, ...]

    @classmethod
    def between(cls, before: Legend, after: Legend, pairs: Sequence[Pair] = ()) -> "Transitions":
        legends = before, after
        rows, unknown = _rows(pairs, legends)
        listed = {member for row in rows for member in row}
        # Each class's group. Those that the table leaves out are grouped by their names.
        groups: dict[tuple[int, str], object] = {}
        for side, legend in enumerate(legends):
            for entry in legend.classes:
                member = side, _name(entry)
                groups[member] = member if member in listed else _name(entry)
        for row in filter(None, rows):
            kept, merged = groups[row[0]], groups[row[-1]]
            groups = {one: kept if group == merged else group for one, group in groups.items()}
        members: dict[object, tuple[list[MapClass], list[MapClass]]] = {}
        for side, legend in enumerate(legends):
            for entry in legend.classes:
                members.setdefault(groups[side, _name(entry)], ([], []))[side].append(entry)
        if before.classes and after.classes and not any(map(all, members.values())):
            raise InputError(
                f"The maps share no class name: BEFORE has {_names(before.classes)}, and AFTER "
                f"has {_names(after.classes)}. {_lacking(unknown)}{_ADVICE}"
            )
        entries = Legend(tuple(_merged(*sides) for sides in members.values()), 0).entries
        number = {group: code for code, group in enumerate(members, 1)}
        numbers: tuple[dict[int, int], dict[int, int]] = {}, {}
        for side, legend in enumerate(legends):
            numbers[side].update({c.code: number[groups[side, _name(c)]] for c in legend.classes})
            if legend.unclassified is not None:
                numbers[side][legend.unclassified] = len(entries)
        classes = tuple(MapClass(code, c.name, c.colour) for code, c in enumerate(entries, 1))
        vouched = frozenset(number[groups[member]] for member in listed)
        crossed = {
            entry.name: (number[groups[0, name]], number[groups[1, name]])
            for entry, name in zip(before.classes, map(_name, before.classes), strict=True)
            if not _is_bare(entry) and groups.get((1, name), groups[0, name]) != groups[0, name]
        }
        return cls(classes, numbers, vouched, crossed, unknown)

    def check(self, matrix: np.ndarray, progress: Progress) -> None:
        """Stops or warns where the areas from class to class show classes wrongly paired."""
        self._check_crossed(matrix, progress)
        classes = self.classes[:-1]
        earlier, later = (np.isin([c.code for c in classes], [*n.values()]) for n in self.numbers)
        is_open = np.array([entry.code not in self.vouched for entry in classes])
        gone, new = earlier & ~later & is_open, later & ~earlier & is_open
        had, has = matrix.sum(axis=1), matrix.sum(axis=0)
        alone = [
            f"Only {side} has {_names([classes[index] for index in np.flatnonzero(own)])}"
            for side, own in (("BEFORE", gone & (had > 0)), ("AFTER", new & (has > 0)))
            if own.any()
        ]
        if self.unknown and alone:  # a skipped row may be a typo
            raise InputError(f"{'. '.join(alone)}. {_lacking(self.unknown)}{_ADVICE}")
        if self.unknown:
            progress.warn(f"{_lacking(self.unknown)}Such rows are skipped.")
        between = matrix * np.outer(gone, new)
        renamed = (between.sum(axis=1) > _MOST * had) | (between.sum(axis=0) > _MOST * has)
        # Bare codes agree by chance, so that any of them may be another's in the other map.
        is_bare = np.array([_is_bare(entry) for entry in classes])
        moved = matrix - np.diag(np.diag(matrix))
        renumbered = is_bare & is_open & (moved.max(axis=1) > _NEARLY_ALL * had)
        targets = set(moved[renumbered].argmax(axis=1).tolist())
        if len(targets) > 1 and had[renumbered].sum() >= _MOST * had.sum():
            between, renamed = moved * renumbered[:, None], renumbered
        if renamed.any():
            raise InputError(
                f"The legends do not correspond: {self._mostly(between)}. That would count as "
                f"change. {_ADVICE}"
            )
        # Crops that rotate trade places too, so this is no proof.
        left = (is_bare | ~is_open) & (moved.max(axis=1) > _MOST * had)
        traded = left & left[moved.argmax(axis=1)]
        if traded.any():
            progress.warn(
                f"Classes trade places: {self._mostly(moved * traded[:, None])}. That counts as "
                "change. If only their codes differ, pair them so in CLASS_PAIRS."
            )
        for only in alone:
            progress.warn(
                f"{only}, so all such ground counts as change. If the other map has it under "
                "another name, pair the two in CLASS_PAIRS."
            )

    def _check_crossed(self, matrix: np.ndarray, progress: Progress) -> None:
        parted = "CLASS_PAIRS does not pair {} with the same name in the other map"
        belied = [
            repr(name)
            for name, (before, after) in self.crossed.items()
            if matrix[before - 1, after - 1] > _MOST * matrix[before - 1].sum()
        ]
        if belied:
            raise InputError(
                f"{parted.format(listing(belied, 8))}, though that lies mostly on the same ground. "
                "It would count as change. Check the table for crossed rows."
            )
        if self.crossed:
            progress.warn(f"{parted.format(listing(map(repr, self.crossed), 8))}.")

    def _mostly(self, areas: np.ndarray) -> str:
        likely = (
            f"{self.classes[row].name!r} is mostly {self.classes[areas[row].argmax()].name!r}"
            for row in np.flatnonzero(areas.any(axis=1))
        )
        return f"from BEFORE to AFTER, {listing(likely, 8)}"

    @property
    def base(self) -> int:
        return int(10 ** max(len(str(len(self.classes))), 2))

    @property
    def storage(self) -> tuple[np.dtype, int, int]:
        """The change map's pixel type, and its codes for nodata and unclassified."""
        return code_type([MapClass(self.base**2, "", "")])

    def sides(self, code: int) -> tuple[MapClass, MapClass]:
        before, after = divmod(code, self.base)
        return self.classes[before - 1], self.classes[after - 1]

    def is_known(self, codes: np.ndarray) -> np.ndarray:
        """Whether a pixel of each transition has a class on both dates."""
        before, after = np.divmod(codes, self.base)
        return np.asarray(np.maximum(before, after) < len(self.classes))

    def legend(self, codes: Collection[int]) -> Legend:
        """Changes come first, in the colour of what they became. The rest is pale."""
        changed, same = [], []
        for code in sorted(codes):
            before, after = self.sides(code)
            name = f"{before.name} → {after.name}"
            if before == after:
                same.append(MapClass(code, name, _mixed(after.colour, "#ffffff", _PALE)))
            else:
                changed.append(MapClass(code, name, _mixed(after.colour, before.colour, _TINT)))
        return Legend((*changed, *same), self.storage[2])


def _name(entry: MapClass) -> str:
    return str(label_key(entry.name))


def _is_bare(entry: MapClass) -> bool:
    return not isinstance(label_key(entry.name), str)


def _rows(
    pairs: Sequence[Pair], legends: Sequence[Legend]
) -> tuple[list[list[tuple[int, str]]], tuple[str, ...]]:
    """Each usable row's classes, as a side and a `_name`; and `Transitions.unknown`."""
    rows = []
    unknown: list[str] = []
    for pair in pairs:
        keys = {side: label_key(cell) for side, cell in enumerate(pair)}
        found = {side: _find(key, legends[side]) for side, key in keys.items() if key is not None}
        lacking = [
            f"{pair[side]!r}, which is no class of {('BEFORE', 'AFTER')[side]}"
            for side, name in found.items()
            if not name
        ]
        if not lacking:
            rows.append(list(found.items()))
        # A row with one known class is the likelier typo, and a long list is cut short.
        unknown = lacking + unknown if any(found.values()) else unknown + lacking
    return rows, tuple(dict.fromkeys(unknown))


def _find(key: object, legend: Legend) -> str:
    """The `_name` of the class with this name or, failing that, this code; empty if none."""
    found = [entry for entry in legend.classes if label_key(entry.name) == key]
    found += [entry for entry in legend.classes if entry.code == key]
    return _name(found[0]) if found else ""


def _lacking(unknown: Sequence[str]) -> str:
    return f"CLASS_PAIRS has {listing(unknown, 6)}. " if unknown else ""


def _merged(earlier: list[MapClass], later: list[MapClass]) -> MapClass:
    """Named by the map that has the fewest classes for it, and in words if one of them has."""
    sides = [{_name(entry): entry.name for entry in reversed(own)} for own in (earlier, later)]
    worded = [own for own in sides if any(isinstance(label_key(key), str) for key in own)]
    names = min(filter(None, worded or sides), key=len).values()
    return MapClass(0, " / ".join(reversed(names)), (*earlier, *later)[0].colour)


def _names(classes: Sequence[MapClass]) -> str:
    return listing((repr(entry.name) for entry in classes), 12)


def _mixed(colour: str, other: str, share: float) -> str:
    first, second = (bytes.fromhex(text[1:]) for text in (colour, other))
    channels = [round(a + (b - a) * share) for a, b in zip(first, second, strict=True)]
    return "#" + bytes(channels).hex()
