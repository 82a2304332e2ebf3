"""What the panel remembers in the project."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

_ENTRY = ("qsvm", "panel")


@dataclass
class State:
    is_open: bool = False
    raster: str = ""  # a layer id, as are `samples` and `points`
    samples: str = ""
    class_field: str = ""
    points: str = ""
    hidden: list[str] = field(
        default_factory=list
    )  # the layers that a check in progress had hidden
    parameters: dict[str, Any] = field(default_factory=dict)  # Train classifier's
    trend: dict[str, Any] = field(default_factory=dict)  # the fields of a `Trend`
    chosen: int = 0  # a row of the class list
    brush_width: int = 16  # the positions of the two sliders
    tolerance: int = 15
    unsure: bool = False
    live: bool = True

    @classmethod
    def of(cls, project: Any) -> "State":
        saved = json.loads(project.readEntry(*_ENTRY, "{}")[0])
        return cls(**{one.name: saved[one.name] for one in fields(cls) if one.name in saved})

    def save(self, project: Any) -> None:
        project.writeEntry(*_ENTRY, json.dumps(asdict(self)))
