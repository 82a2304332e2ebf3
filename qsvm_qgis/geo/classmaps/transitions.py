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
    """

    classes: tuple[MapClass, ...]
    numbers: tuple[dict[int, int], dict[int, int]]
    vouched: frozenset[int]

    @classmethod
    def between(cls, before: Legend, after: Legend, pairs: Sequence[Pair] = ()) -> "Transitions":
        legends = before, after
        rows = [
            [(side, key) for side in (0, 1) if (key := _key(pair[side], legends[side], side))]
            for pair in pairs
        ]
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
                f"has {_names(after.classes)}. {_ADVICE}"
            )
        entries = Legend(tuple(_merged(*sides) for sides in members.values()), 0).entries
        number = {group: code for code, group in enumerate(members, 1)}
        numbers: tuple[dict[int, int], dict[int, int]] = {}, {}
        for side, legend in enumerate(legends):
            numbers[side].update({c.code: number[groups[side, _name(c)]] for c in legend.classes})
            if legend.unclassified is not None:
                numbers[side][legend.unclassified] = len(entries)
        classes = tuple(MapClass(code, c.name, c.colour) for code, c in enumerate(entries, 1))
        return cls(classes, numbers, frozenset(number[groups[member]] for member in listed))

    def refuse_renamed(self, matrix: np.ndarray, progress: Progress) -> None:
        """Stops where the areas from class to class (classes, classes) look like other names."""
        classes = self.classes[:-1]
        earlier, later = (np.isin([c.code for c in classes], [*n.values()]) for n in self.numbers)
        is_open = np.array([entry.code not in self.vouched for entry in classes])
        gone, new = earlier & ~later & is_open, later & ~earlier & is_open
        had, has = matrix.sum(axis=1), matrix.sum(axis=0)
        between = matrix * np.outer(gone, new)
        renamed = (between.sum(axis=1) > _MOST * had) | (between.sum(axis=0) > _MOST * has)
        # Bare codes agree by chance, so that any of them may be another's in the other map.
        is_bare = np.array([not isinstance(label_key(entry.name), str) for entry in classes])
        moved = matrix - np.diag(np.diag(matrix))
        renumbered = is_bare & is_open & (moved.max(axis=1) > _NEARLY_ALL * had)
        targets = set(moved[renumbered].argmax(axis=1).tolist())
        if len(targets) > 1 and had[renumbered].sum() >= _MOST * had.sum():
            between, renamed = moved * renumbered[:, None], renumbered
        if renamed.any():
            likely = (
                f"{classes[row].name!r} is mostly {classes[between[row].argmax()].name!r}"
                for row in np.flatnonzero(between.any(axis=1))
            )
            raise InputError(
                f"The legends do not correspond: from BEFORE to AFTER, {listing(likely, 8)}. "
                f"That would count as change. {_ADVICE}"
            )
        for side, alone in (("BEFORE", gone & (had > 0)), ("AFTER", new & (has > 0))):
            if alone.any():
                names = _names([classes[index] for index in np.flatnonzero(alone)])
                progress.warn(
                    f"Only {side} has {names}, so all such ground counts as change. If the other "
                    "map has it under another name, pair the two in CLASS_PAIRS."
                )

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


def _key(cell: object, legend: Legend, side: int) -> str:
    """The `_name` of the class that a cell names or, failing that, numbers; empty if it is."""
    key = label_key(cell)
    if key is None:
        return ""
    found = [entry for entry in legend.classes if label_key(entry.name) == key]
    found += [entry for entry in legend.classes if entry.code == key]
    if not found:
        raise InputError(
            f"CLASS_PAIRS has {cell!r}, which is no class of {('BEFORE', 'AFTER')[side]}. That has "
            f"{_names(legend.classes)}."
        )
    return _name(found[0])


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
