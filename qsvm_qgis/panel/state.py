"""What the panel remembers, in the project."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from qgis.core import QgsProject

_ENTRY = ("qsvm", "panel")


@dataclass
class State:
    """`raster`, `samples` and `points` are layer ids; `chosen` is a row of the class list.

    `tolerance` is in tenths of the usual difference between neighbouring pixels. `trend` has the
    fields of a `Trend`, and `hidden` the ids of the layers that a check under way had hidden.
    `brush_width` is in the screen's pixels, and `parameters` are Train classifier's.
    """

    is_open: bool = False
    raster: str = ""
    samples: str = ""
    class_field: str = ""
    chosen: int = 0
    tolerance: int = 15
    live: bool = True
    unsure: bool = False
    points: str = ""
    trend: dict[str, Any] = field(default_factory=dict)
    hidden: list[str] = field(default_factory=list)
    brush_width: int = 16
    parameters: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, project: QgsProject) -> "State":
        saved = json.loads(project.readEntry(*_ENTRY, "{}")[0])
        return cls(
            **{known.name: saved[known.name] for known in fields(cls) if known.name in saved}
        )

    def save(self, project: QgsProject) -> None:
        project.writeEntry(*_ENTRY, json.dumps(asdict(self)))
