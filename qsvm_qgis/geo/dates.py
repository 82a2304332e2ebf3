"""Match-ups in time: which stations were sampled near a scene's moment."""

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

import numpy as np
from dateutil.parser import isoparse

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.geo.raster import Raster

Period = tuple[datetime, datetime]


def period(text: str, source: str) -> Period:
    """An ISO 8601 moment, in UTC unless it says otherwise; a bare date is that whole day."""
    text = text.strip()
    try:
        start = isoparse(text.replace("/", "-"))
    except ValueError:
        raise InputError(
            f"{source} holds {text!r}, which is not a date such as 2024-07-03 or 2024-07-03T14:30."
        ) from None
    if start.tzinfo is None:
        start = start.replace(tzinfo=timezone.utc)
    return start, start + timedelta(days=len(text) <= len("2024-07-03"))


def scene_period(raster: Raster, stated: str) -> Period:
    if stated:
        return period(stated, "SCENE_DATE")
    metadata = raster.dataset.GetMetadata() | (raster.dataset.GetMetadata("IMAGERY") or {})
    items = {key.lower().removeprefix("nc_global#"): value for key, value in metadata.items()}
    start = items.get("time_coverage_start") or items.get("acquisitiondatetime")
    if not start:
        raise InputError("The raster does not say when it was taken. Give SCENE_DATE.")
    end = items.get("time_coverage_end", start)
    return period(start, "The raster's metadata")[0], period(end, "The raster's metadata")[1]


def near_in_time(cells: Sequence[object], column: str, scene: Period, hours: float) -> np.ndarray:
    """Whether each date is within `hours` of the scene. An empty one is not."""
    slack = timedelta(hours=hours)
    near = np.zeros(len(cells), bool)
    for row, cell in enumerate(cells):
        if cell is not None and str(cell).strip():
            start, end = period(str(cell), f"The column {column!r}")
            near[row] = start <= scene[1] + slack and end >= scene[0] - slack
    return near
