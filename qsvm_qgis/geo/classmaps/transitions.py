"""The classes of a map of change: one for each pair of a class before and a class after."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import MapClass, label_key
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.legend import Legend, code_type

_PALE = 0.8  # the share of white in what did not change, so that change stands out
_TINT = 0.3  # the share of the earlier class in the colour of a change
_MOST, _NEARLY_ALL = 0.5, 0.8  # shares of a class's area. Two maps of one cover share nearly all
_MAPS = ("BEFORE", "AFTER")
_ADVICE = (
    "Give CLASS_PAIRS, a table whose fields before and after pair the classes by name or code. A "
    "class that really came or went has a row with one cell empty."
)

# A class of BEFORE and one of AFTER that are the same, each a name, a code or empty.
Pair = tuple[object, object]
# A class of one map: that map's index in `_MAPS`, and the class's `_name`.
_Member = tuple[int, str]


@dataclass(frozen=True)
class Transitions:
    """The classes of two maps, paired by name, with codes from 1. Unclassified comes last.

    A transition's code reads as two numbers: 203 is from the second class to the third.

    numbers: for each code of BEFORE, and of AFTER, its class's code here
    listed: the classes that CLASS_PAIRS pairs, or lists as having no pair
    crossed: each name that both maps have but CLASS_PAIRS separates, with its class in each
    unknown: a sentence on the cells of CLASS_PAIRS that name no class. Their rows are skipped
    """

    classes: tuple[MapClass, ...]
    numbers: Sequence[dict[int, int]]
    listed: Collection[int]
    crossed: dict[str, tuple[int, int]]
    unknown: str

    @classmethod
    def between(cls, before: Legend, after: Legend, pairs: Sequence[Pair]) -> "Transitions":
        legends = before, after
        rows, unknown = _read_pairs(pairs, legends)
        number = _numbered(legends, rows)
        unclassified = max(number.values(), default=0) + 1
        numbers: list[dict[int, int]] = [{}, {}]
        members: list[tuple[list[MapClass], ...]] = [([], []) for _ in range(1, unclassified)]
        for index, legend in enumerate(legends):
            for entry in legend.classes:
                code = numbers[index][entry.code] = number[index, _name(entry)]
                members[code - 1][index].append(entry)
            if legend.unclassified is not None:
                numbers[index][legend.unclassified] = unclassified
        if before.classes and after.classes and not any(map(all, members)):
            raise InputError(
                f"The maps share no class name: BEFORE has {_names(before.classes)}, and AFTER "
                f"has {_names(after.classes)}. {unknown}{_ADVICE}"
            )
        classes = tuple(_merged(code, *both) for code, both in enumerate(members, 1))
        listed = {number[member] for row in rows for member in row}
        crossed = {}
        for entry in before.classes:
            earlier, later = number[0, _name(entry)], number.get((1, _name(entry)))
            if later is not None and later != earlier and not _is_bare(entry):
                crossed[entry.name] = earlier, later
        return cls(Legend(classes, unclassified).entries, numbers, listed, crossed, unknown)

    def check(self, matrix: np.ndarray, progress: Progress) -> None:
        """Stops or warns if `Change.matrix` shows that classes are wrongly paired."""
        self._check_crossed(matrix, progress)
        classes, codes = self.classes[:-1], np.arange(1, len(self.classes))
        in_before, in_after = (np.isin(codes, list(own.values())) for own in self.numbers)
        unlisted = ~np.isin(codes, list(self.listed))
        gone, new = in_before & ~in_after & unlisted, in_after & ~in_before & unlisted
        had, has = matrix.sum(axis=1), matrix.sum(axis=0)
        alone = [
            f"Only {name} has {_names(compress(classes, own))}"
            for name, own in zip(_MAPS, (gone & (had > 0), new & (has > 0)), strict=True)
            if own.any()
        ]
        if self.unknown and alone:  # a skipped row may be a typo
            raise InputError(f"{'. '.join(alone)}. {self.unknown}{_ADVICE}")
        if self.unknown:
            progress.warn(f"{self.unknown}Such rows are skipped.")
        suspect = matrix * np.outer(gone, new)
        renamed = (suspect.sum(axis=1) > _MOST * had) | (suspect.sum(axis=0) > _MOST * has)
        # A code without a name may stand for another class in the other map.
        is_bare = np.array([_is_bare(entry) for entry in classes])
        moved = matrix - np.diag(np.diag(matrix))
        renumbered = is_bare & unlisted & (moved.max(axis=1) > _NEARLY_ALL * had)
        targets = set(moved[renumbered].argmax(axis=1).tolist())
        if len(targets) > 1 and had[renumbered].sum() >= _MOST * had.sum():
            suspect, renamed = moved * renumbered[:, None], renumbered
        if renamed.any():
            raise InputError(
                f"The legends do not correspond: {self._mostly(suspect)}. That would count as "
                f"change. {_ADVICE}"
            )
        # Crops that rotate also swap places, so this only warns.
        left = (is_bare | ~unlisted) & (moved.max(axis=1) > _MOST * had)
        swapped = left & left[moved.argmax(axis=1)]
        if swapped.any():
            progress.warn(
                f"Classes swap places: {self._mostly(moved * swapped[:, None])}. That counts as "
                "change. If only their codes differ, pair them in CLASS_PAIRS."
            )
        for only in alone:
            progress.warn(
                f"{only}, so all such ground counts as change. If the other map has it under "
                "another name, pair the two in CLASS_PAIRS."
            )

    def _check_crossed(self, matrix: np.ndarray, progress: Progress) -> None:
        coinciding = [
            repr(name)
            for name, (before, after) in self.crossed.items()
            if matrix[before - 1, after - 1] > _MOST * matrix[before - 1].sum()
        ]
        names = listing(coinciding or map(repr, self.crossed), 8)
        message = f"CLASS_PAIRS does not pair {names} with the same name in the other map"
        if coinciding:
            raise InputError(
                f"{message}, though the two lie mostly on the same ground. That would count as "
                "change. Check the table for crossed rows."
            )
        if self.crossed:
            progress.warn(f"{message}.")

    def _mostly(self, areas: np.ndarray) -> str:
        likely = (
            f"{self.classes[row].name!r} is mostly {self.classes[areas[row].argmax()].name!r}"
            for row in np.flatnonzero(areas.any(axis=1))
        )
        return f"from BEFORE to AFTER, {listing(likely, 8)}"

    @property
    def base(self) -> int:
        """A transition's code is its earlier class times this, plus its later class."""
        return int(10 ** max(len(str(len(self.classes))), 2))

    @property
    def storage(self) -> tuple[np.dtype, int, int]:
        """The change map's pixel type, and its codes for nodata and unclassified."""
        return code_type([MapClass(self.base**2, "", "")])

    def from_to(self, code: int) -> tuple[MapClass, MapClass]:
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
            before, after = self.from_to(code)
            name = f"{before.name} → {after.name}"
            if before == after:
                same.append(MapClass(code, name, _mixed(after.colour, "#ffffff", _PALE)))
            else:
                changed.append(MapClass(code, name, _mixed(after.colour, before.colour, _TINT)))
        return Legend((*changed, *same), self.storage[2])


def _name(entry: MapClass) -> str:
    return str(label_key(entry.name))


def _is_bare(entry: MapClass) -> bool:
    """Whether its name is only a number."""
    return not isinstance(label_key(entry.name), str)


def _read_pairs(
    pairs: Sequence[Pair], legends: Sequence[Legend]
) -> tuple[list[list[_Member]], str]:
    """The one or two classes of each usable row, and `Transitions.unknown`."""
    rows, typos, others = [], list[str](), list[str]()
    for pair in pairs:
        row, lacking = [], []
        for index, cell in enumerate(pair):
            key, classes = label_key(cell), legends[index].classes
            if key is None:
                continue
            found = [entry for entry in classes if label_key(entry.name) == key]
            found += [entry for entry in classes if entry.code == key]
            if found:
                row.append((index, _name(found[0])))
            else:
                lacking.append(f"{cell!r}, which is not a class of {_MAPS[index]}")
        if not row:
            others += lacking
        elif lacking:  # more likely a typo, so it comes first in a list that may be cut short
            typos = lacking + typos
        else:
            rows.append(row)
    unknown = listing(dict.fromkeys(typos + others), 6)
    return rows, f"CLASS_PAIRS has {unknown}. " if unknown else ""


def _numbered(legends: Sequence[Legend], rows: Sequence[list[_Member]]) -> dict[_Member, int]:
    """From 1, and equal for paired classes. Those that no row lists are paired by name."""
    listed = {member for row in rows for member in row}
    members = [(index, _name(entry)) for index in (0, 1) for entry in legends[index].classes]
    groups = {member: member if member in listed else member[1] for member in members}
    for row in rows:
        kept, merged = groups[row[0]], groups[row[-1]]
        groups = {member: kept if group == merged else group for member, group in groups.items()}
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups.values()), 1)}
    return {member: numbers[group] for member, group in groups.items()}


def _merged(code: int, earlier: list[MapClass], later: list[MapClass]) -> MapClass:
    """Named by the map that has the fewest classes for it, preferring words to numbers."""
    maps = [own for own in (earlier, later) if own]
    worded = [own for own in maps if not all(map(_is_bare, own))]
    names: dict[str, str] = {}
    for entry in min(worded or maps, key=lambda own: len(set(map(_name, own)))):
        names.setdefault(_name(entry), entry.name)
    return MapClass(code, " / ".join(names.values()), maps[0][0].colour)


def _names(classes: Iterable[MapClass]) -> str:
    return listing((repr(entry.name) for entry in classes), 12)


def _mixed(colour: str, other: str, share: float) -> str:
    first, second = (bytes.fromhex(text[1:]) for text in (colour, other))
    channels = [round(a + (b - a) * share) for a, b in zip(first, second, strict=True)]
    return "#" + bytes(channels).hex()
