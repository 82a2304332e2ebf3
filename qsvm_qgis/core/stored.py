"""How the parts of a model become plain data and named arrays, and come back checked.

A part is a frozen dataclass, and its annotations are its schema. They may use `bool`, `int`,
`float`, `str`, `np.ndarray`, tuples, `dict[str, Any]` for free JSON, and other parts. A field may
also be a union of parts, or allow None. A field that a file lacks takes its default, so a new field
needs one. A field that is not compared is not stored. Whatever annotations cannot say goes in the
part's `check(self, sizes)`, which calls `require`.
"""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np

# Far beyond any real value, and yet within float32.
LARGEST = 1e30
# Names the class where a field admits several.
TAG = "part"


class Sizes(NamedTuple):
    """What a model's parts must agree on. A regressor counts as having two classes."""

    bands: int
    features: int
    classes: int
    texture_planes: int = 0

    def has_bands(self, *indices: int) -> bool:
        return all(0 <= index < self.bands for index in indices)


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"wrong {what}.")


def to_plain(value: Any, hint: Any, arrays: dict[str, np.ndarray], path: str = "") -> Any:
    """The value as JSON data. An array is put in `arrays`, and replaced by its dotted path."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return path
    if is_dataclass(value):
        kind: Any = type(value)
        tag = {TAG: kind.__name__} if len(_options(hint)) > 1 else {}
        return tag | {
            name: to_plain(getattr(value, name), inner, arrays, _joined(path, name))
            for name, inner in _hints(kind).items()
        }
    if isinstance(value, tuple):
        return [to_plain(item, Any, arrays, _joined(path, n)) for n, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def from_plain(plain: Any, hint: Any, arrays: Mapping[str, np.ndarray], path: str = "") -> Any:
    """The reverse of `to_plain`. It raises ValueError for a value that is not of its type."""
    if plain is None and NoneType in get_args(hint):
        return None
    options = _options(hint)
    hint, what = options[0], f"{path}: {plain!s:.30}"
    if is_dataclass(hint):
        require(isinstance(plain, dict), what)
        return _part(dict(plain), options, arrays, path)
    if get_origin(hint) is tuple:
        require(isinstance(plain, list), what)
        hints = get_args(hint)
        if hints[-1] is Ellipsis:
            hints = hints[:1] * len(plain)
        require(len(hints) == len(plain), what)
        items = enumerate(plain)
        return tuple(from_plain(item, hints[n], arrays, _joined(path, n)) for n, item in items)
    if hint is np.ndarray:
        require(isinstance(plain, str) and plain in arrays, what)
        return arrays[plain]
    if hint in (int, float):
        require(type(plain) in (int, hint) and abs(plain) <= LARGEST, what)
        return hint(plain)
    require(type(plain) is (get_origin(hint) or hint), what)
    # A lone surrogate or a NaN fails here, and not later in GDAL.
    json.dumps(plain, ensure_ascii=False, allow_nan=False).encode()
    return plain


def check_parts(value: Any, sizes: Sizes) -> None:
    """Calls every part's `check`, the innermost first."""
    if is_dataclass(value):
        for field in fields(value):
            if field.compare:
                check_parts(getattr(value, field.name), sizes)
        if hasattr(value, "check"):
            value.check(sizes)
    elif isinstance(value, tuple):
        for item in value:
            check_parts(item, sizes)


def _part(plain: dict[str, Any], kinds: list[Any], arrays: Mapping[str, Any], path: str) -> Any:
    """A dataclass of one of these kinds. It raises KeyError for a field that is missing."""
    if len(kinds) > 1:
        tag = plain.pop(TAG, None)
        kinds = [kind for kind in kinds if kind.__name__ == tag]
        require(kinds, f"kind of {path}")
    kind, values = kinds[0], {}
    for field in fields(kind):
        has_default = field.default is not MISSING or field.default_factory is not MISSING
        if field.compare and not has_default and field.name not in plain:
            raise KeyError(_joined(path, field.name))
    for name, value in plain.items():
        require(name in _hints(kind), f"field {_joined(path, name)}")
        values[name] = from_plain(value, _hints(kind)[name], arrays, _joined(path, name))
    return kind(**values)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    """The annotation of each stored field."""
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.compare}


def _options(hint: Any) -> list[Any]:
    """The types that an annotation admits, other than None."""
    if get_origin(hint) is UnionType:
        return [option for option in get_args(hint) if option is not NoneType]
    return [hint]


def _joined(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)
