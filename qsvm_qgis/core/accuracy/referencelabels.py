"""The labels that users choose from, and reading them back as the classes of a map."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.inputs.classes import UNCLASSIFIED_NAME, MapClass, default_colour, label_key
from qsvm_qgis.core.inputs.labels import class_labels, labelled
from qsvm_qgis.core.inputs.numbers import is_number, numbers
from qsvm_qgis.core.progress import Progress


def classes_to_offer(names: Sequence[str], earlier: Mapping[str, str]) -> list[MapClass]:
    """The `earlier` labels with their colours, then each of `names` that is new, as typed."""
    limits.refuse_above(limits.CLASSES, len({*earlier, *names}), "classes")
    known, colours = {None, *map(label_key, earlier)}, dict(earlier)
    for name in names:
        if label_key(name) not in known:
            known.add(label_key(name))
            colours[name.strip()] = ""
    for name, colour in colours.items():
        colours[name] = colour or default_colour(name, set(colours.values()) - {""})
    return [MapClass(code, *entry) for code, entry in enumerate(colours.items(), 1)]


def labels_for(classes: Sequence[MapClass]) -> list[str]:
    """A label for each class that `match_labels` reads back as that class."""
    uses = Counter(label_key(entry.name) for entry in classes)
    return [
        entry.name if uses[label_key(entry.name)] == 1 else str(entry.code) for entry in classes
    ]


def reference_labels(
    field: str,
    cells: Sequence[object],
    ignored: Sequence[str],
    classes: Sequence[MapClass],
    unclassified: int | None,
) -> list[object]:
    """The cells as labels, read as in training, with None for no label.

    Fill values, NA and Unclassified say nothing of the ground, unless the map has such a class.
    """
    of_map = {key for entry in classes for key in (entry.code, label_key(entry.name))}
    of_map -= {None, *map(label_key, ignored)}
    blank = [*ignored, UNCLASSIFIED_NAME, "" if unclassified is None else str(unclassified)]
    others = without_ignored([None if label_key(cell) in of_map else cell for cell in cells], blank)
    meant = class_labels(others)
    if all(is_number(label) for label in meant if isinstance(label, str)):
        # Refuses 1,234, whose comma could mark decimals or thousands.
        numbers(field, [cell for cell in others if isinstance(cell, str) and is_number(cell)])
    pairs = zip(cells, without_ignored(meant, blank), strict=True)
    return [cell if label_key(cell) in of_map else label for cell, label in pairs]


def without_ignored(cells: Sequence[object], ignored: Sequence[str]) -> list[object]:
    """The cells, with None for those that are empty, fill values or `ignored`."""
    pairs = zip(cells, labelled(cells, ignored), strict=True)
    return [cell if is_label else None for cell, is_label in pairs]


def class_positions(used: Iterable[object], classes: Sequence[MapClass]) -> dict[object, int]:
    """Each class's index, by its code and by the `label_key` of its name.

    Raises if one of the `used` keys is the name of several classes.
    """
    names = [label_key(entry.name) for entry in classes]
    uses = Counter(names)
    if shared := {key for key in used if isinstance(key, str) and uses[key] > 1}:
        raise InputError(f"Several classes are named {listing(sorted(shared))}. Label by code.")
    by_code: dict[object, int] = {entry.code: index for index, entry in enumerate(classes)}
    return by_code | {name: index for index, name in enumerate(names) if uses[name] == 1}


def match_labels(
    labels: Sequence[object], classes: Sequence[MapClass], progress: Progress
) -> tuple[list[int], list[MapClass]]:
    """Each label's index among the classes, and the classes with those that the map lacks added.

    A label is a class's name or, failing that, its code. Every label must have a `label_key`.
    """
    keys = {label: label_key(label) for label in labels}
    distinct = set(keys.values())
    limits.refuse_above(limits.CLASSES, len(distinct), "reference classes", "Is the field an id?")
    if fractions := [key for key in keys.values() if isinstance(key, float)]:
        raise InputError(
            f"The reference field holds continuous values, such as {listing(fractions, 3)}, but "
            "the map holds classes."
        )
    index = class_positions(distinct, classes)
    used = [classes[position] for position in sorted({index[k] for k in distinct if k in index})]
    if not used:
        raise InputError(
            f"No reference label ({listing(keys)}) is a name or a code of the map's classes: "
            f"{listing(map(described, classes))}."
        )
    if by_code := [described(entry) for entry in used if label_key(entry.name) not in distinct]:
        progress.info(f"Reference numbers are read as the map's codes: {listing(by_code)}.")

    extended = list(classes)
    for label, key in sorted(keys.items(), key=str):
        if key not in index:
            index[key] = len(extended)
            name = " ".join(str(label).split()) if isinstance(key, str) else str(key)
            colour = default_colour(name, {entry.colour for entry in extended})
            extended.append(MapClass(max(entry.code for entry in extended) + 1, name, colour))
    if added := extended[len(classes) :]:
        progress.warn(
            f"The map has no class {listing(repr(entry.name) for entry in added)}. Reference "
            "samples with such a label count as errors of the map."
        )
    return [index[keys[label]] for label in labels], extended


def described(entry: MapClass) -> str:
    return entry.name if entry.name == str(entry.code) else f"{entry.code} = {entry.name}"
