"""The table in the log that says how the inputs were understood."""

from collections import defaultdict
from collections.abc import Sequence

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.facts.units import why_unknown
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.stacking.members import Acquisition, StackBand

_MOST_ROWS = 12


def log_understood(scenes: Sequence[Acquisition], progress: Progress) -> None:
    """Logs a row for each kind of band, and warns of scenes whose unit is unknown."""
    rows, unknown = defaultdict(list), defaultdict(list)
    for scene in scenes:
        clouds = scene.cloud_masks or "no cloud mask"
        for member in scene.members:
            band = member.band
            rows[band.sensor, band.quantity, _values(member), clouds].append(member)
            if member.converts and band.is_feature and why_unknown(band.units):
                unknown[why_unknown(band.units)].append(scene.name)
    progress.info("The inputs were understood as follows.")
    progress.info("Bands | Sensor | Date | Quantity | Values | Clouds")
    for (sensor, quantity, values, clouds), members in list(rows.items())[:_MOST_ROWS]:
        names = listing(dict.fromkeys(member.undated_name for member in members), 13)
        cells = names, sensor, _dates(members), quantity, values, clouds
        progress.info(" | ".join(cell or "unknown" for cell in cells))
    if len(rows) > _MOST_ROWS:
        progress.info(f"And {len(rows) - _MOST_ROWS:,} more rows.")
    for advice, scene_names in unknown.items():
        progress.warn(
            f"The unit of the bands of {listing(dict.fromkeys(scene_names), 4)} is unknown. One "
            "scene can still be classified, but not used for an index, a series or a built-in "
            f"model. {advice}"
        )


def _values(member: StackBand) -> str:
    coding, values = member.coding, "as stored"
    if coding.is_squared:
        values = "de-quantised"
    elif coding.is_scaled:
        values = f"stored × {coding.scale:g} {coding.offset:+g}, from {member.scaled_by}"
    if member.band.is_spectral and why_unknown(member.band.units):
        values += "; zero point unknown"
    return values


def _dates(members: Sequence[StackBand]) -> str:
    dates = sorted({member.band.date for member in members} - {""})
    if len(dates) > 1:
        return f"{len(dates):,} dates, {dates[0][:10]} to {dates[-1][-10:]}"
    return dates[0].replace("/", " to ") if dates else ""
