"""The classes that a training layer offers, and the edits that a user makes to them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from qsvm_qgis.core import limits
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import (
    UNCLASSIFIED_NAME,
    LabelKey,
    MapClass,
    build_classes,
    default_colour,
    label_key,
)
from qsvm_qgis.core.inputs.labels import class_labels, labelled
from qsvm_qgis.core.model.classlink import ClassLink
from qsvm_qgis.core.progress import Progress


@dataclass(frozen=True)
class Choice:
    """A class. `value` goes in the layer's field: the name itself, or else a code."""

    value: str | int
    name: str
    colour: str

    @property
    def key(self) -> LabelKey | None:
        return label_key(self.value)


@dataclass(frozen=True)
class ClassList:
    """`holds_codes` says that the field is numeric; `longest` is a text field's limit in bytes."""

    choices: tuple[Choice, ...] = ()
    holds_codes: bool = False
    longest: int = 0

    def find(self, label: object) -> Choice | None:
        return next((choice for choice in self.choices if choice.key == label_key(label)), None)

    def updated(self, entry: MapClass, label: object) -> MapClass:
        """A map's class, with the name and the colour that `label` has now."""
        now = self.find(label) or entry
        return replace(entry, name=now.name, colour=now.colour)

    def lacking(self, labels: Iterable[object]) -> list[Choice]:
        """The classes among `labels` that are not listed yet, each with a free colour."""
        taken, found = {choice.colour for choice in self.choices}, []
        for key, entry in build_classes(labels, Progress()).items():
            if self.find(key) is None:
                colour = default_colour(entry.name, taken)
                taken.add(colour)
                value = entry.code if self.holds_codes else entry.name
                found.append(Choice(value, entry.name, colour))
        return found

    def new(self, name: str) -> Choice:
        """The class to add under this name."""
        limits.refuse_above(limits.CLASSES, len(self.choices) + 1, "classes")
        name = self._checked(name, None)
        colour = default_colour(name, {choice.colour for choice in self.choices})
        if not self.holds_codes:
            return Choice(name, name, colour)
        highest = max((int(choice.value) for choice in self.choices), default=0)
        return Choice(highest + 1, name, colour)

    def renamed(self, choice: Choice, name: str) -> Choice:
        """A code stays as it is, so that earlier maps keep their meaning."""
        name = self._checked(name, choice)
        is_code = self.holds_codes or not any(isinstance(one.key, str) for one in self.choices)
        return replace(choice, name=name, value=choice.value if is_code else name)

    def _checked(self, name: str, own: Choice | None) -> str:
        name = " ".join(name.split())
        if (key := label_key(name)) is None:
            raise InputError("A class needs a name.")
        if not labelled(class_labels([name]), ())[0]:
            raise InputError(f"{name!r} means no label in a table. Choose another name.")
        if key == label_key(UNCLASSIFIED_NAME):
            raise InputError("Unclassified is the name for pixels of no class. Choose another.")
        if any(key in (label_key(other.name), other.key) for other in self.choices if other != own):
            raise InputError(f"There is a class {name!r} already. Use Merge to join two classes.")
        build_classes([name], Progress())  # refuses what training would, such as a fraction
        if not self.holds_codes and 0 < self.longest < len(name.encode()):
            raise InputError(f"{name!r} is too long: the field holds {self.longest} characters.")
        return name


def label_keys(link: ClassLink) -> list[LabelKey | None]:
    """The label that each of a model's classes has in its training layer."""
    return [label_key(entry.code if link.numeric else entry.name) for entry in link.classes]
