"""How the parts of a model become plain data and named arrays, and come back checked.

A part is a frozen dataclass, and its annotations are its schema. They may use `bool`, `int`,
`float`, `str`, `Literal`, `np.ndarray`, tuples, `dict[str, Any]` for free JSON, other
parts, and unions of parts or with None. A field that a file lacks takes its default, so a new field
needs one. A field that is not compared is not stored. What annotations cannot say goes in the
part's `check(self, sizes)`, which calls `require`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

# Far beyond any real value, and yet within float32.
LARGEST = 1e30
# Names the class where a field admits several.
TAG = "part"


class Sizes(NamedTuple):
    """What a model's parts must agree on. `sides` are its classes, or two for a regressor."""

    bands: int
    features: int
    sides: int
    texture_planes: int = 0


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"wrong {what}.")


def to_plain(value: Any, hint: Any, arrays: dict[str, np.ndarray], path: str = "") -> Any:
    """JSON's values. An array goes into `arrays` under its dotted path, which stands for it."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return path
    if is_dataclass(value):
        tag = {TAG: type(value).__name__} if len(_options(hint)) > 1 else {}
        return tag | {
            name: to_plain(getattr(value, name), inner, arrays, _joined(path, name))
            for name, inner in _hints(type(value)).items()
        }
    if isinstance(value, tuple):
        hints = _item_hints(_options(hint)[0], len(value))
        return [
            to_plain(item, inner, arrays, _joined(path, place))
            for place, (item, inner) in enumerate(zip(value, hints, strict=True))
        ]
    return value.item() if isinstance(value, np.generic) else value


def from_plain(plain: Any, hint: Any, arrays: Mapping[str, np.ndarray], path: str = "") -> Any:
    """The reverse of `to_plain`. It raises ValueError for a value that is not of its type."""
    if plain is None and NoneType in get_args(hint):
        return None
    hint, *others = options = _options(hint)
    what = f"{path}: {plain!s:.30}"
    if is_dataclass(hint):
        require(isinstance(plain, dict), what)
        plain = dict(plain)
        if others:
            tag = plain.pop(TAG, None)
            hint = next((option for option in options if option.__name__ == tag), None)
            require(hint, f"kind of {path}")
        return _part(plain, hint, arrays, path)
    if get_origin(hint) is tuple:
        require(isinstance(plain, list), what)
        hints = _item_hints(hint, len(plain))
        require(len(hints) == len(plain), what)
        return tuple(
            from_plain(item, inner, arrays, _joined(path, place))
            for place, (item, inner) in enumerate(zip(plain, hints, strict=True))
        )
    if hint is np.ndarray:
        require(isinstance(plain, str) and plain in arrays, what)
        return arrays[plain]
    if hint in (int, float):
        require(type(plain) in (int, hint) and abs(plain) <= LARGEST, what)
        return hint(plain)
    if get_origin(hint) is Literal:
        require(plain in get_args(hint), what)
    else:
        require(type(plain) is (get_origin(hint) or hint), what)
    # A lone surrogate or a NaN fails here, and not later in GDAL.
    json.dumps(plain, ensure_ascii=False, allow_nan=False).encode()
    return plain


def check_parts(value: Any, sizes: Sizes) -> None:
    """Calls every part's `check`. A part with `sizes` of its own, such as a model, sets them."""
    if is_dataclass(value):
        sizes = getattr(value, "sizes", sizes)
        check_parts(tuple(getattr(value, name) for name in _hints(type(value))), sizes)
        if hasattr(value, "check"):
            value.check(sizes)
    elif isinstance(value, tuple):
        for item in value:
            check_parts(item, sizes)


def _part(plain: dict[str, Any], kind: Any, arrays: Mapping[str, np.ndarray], path: str) -> Any:
    hints = _hints(kind)
    for field in fields(kind):
        is_needed = field.compare and field.default is field.default_factory is MISSING
        if is_needed and field.name not in plain:
            raise KeyError(_joined(path, field.name))
    for name in plain:
        require(name in hints, f"field {_joined(path, name)}")
    return kind(
        **{
            name: from_plain(plain[name], hints[name], arrays, _joined(path, name))
            for name in plain
        }
    )


def _field_hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.compare}


_hints: Callable[[Any], dict[str, Any]] = cache(_field_hints)


def _options(hint: Any) -> list[Any]:
    """The types that an annotation admits, other than None."""
    if get_origin(hint) in (Union, UnionType):
        return [option for option in get_args(hint) if option is not NoneType]
    return [hint]


def _item_hints(hint: Any, count: int) -> tuple[Any, ...]:
    given = get_args(hint)
    return given[:1] * count if given[-1] is Ellipsis else given


def _joined(path: str, name: object) -> str:
    return f"{path}.{name}" if path else str(name)
