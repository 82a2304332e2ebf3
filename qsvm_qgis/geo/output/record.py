"""How a map was made: a list of steps in its metadata, to which each algorithm adds its own."""

import json
import re
from collections.abc import Mapping
from typing import Any

RECORD = "QSVM_RECORD"
# From the root of a path to its last separator. A slash inside a word, as in 2023/24, is no root.
_FOLDERS = re.compile(r"""(?<![^\s"':=])(?:[A-Za-z]:|~)?[/\\]\S.*[/\\]""")


def recorded_steps(metadata: Mapping[str, str]) -> list[dict[str, Any]]:
    """Each step has its kind under the key "step". Another program's map has no steps."""
    try:
        steps = json.loads(metadata.get(RECORD, "[]"))
    except ValueError:
        return []
    return [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []


def with_step(metadata: Mapping[str, str], step: str, **facts: object) -> dict[str, str]:
    """The metadata with one more step. Facts that are None or empty are left out."""
    known = {name: fact for name, fact in facts.items() if fact not in (None, "", [])}
    return {**metadata, RECORD: json.dumps([*recorded_steps(metadata), {"step": step, **known}])}


def without_folders(name: str) -> str:
    """A layer may be named by its path, which should not reach those who are sent the map."""
    return _FOLDERS.sub("", name)
