"""The log's table of what was understood of the inputs."""

from collections.abc import Sequence

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.facts.units import why_unknown
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.stacking.acquisition import Acquisition, undated_name
from qsvm_qgis.geo.stacking.members import StackBand, grouped

_HEAD = ("Bands", "Sensor", "Date", "Quantity", "Values", "Clouds")
_MOST_ROWS = 12


def log_understood(scenes: Sequence[Acquisition], progress: Progress) -> None:
    """A row for each kind of band. SENSOR, DATE, QUANTITY, SCALE and OFFSET overrule it."""
    entries = [(member, _clouds(scene)) for scene in scenes for member in scene.members]
    rows = [_HEAD]
    for alike in grouped(entries, lambda entry: (_facts(entry[0]), entry[1])):
        members, clouds = [member for member, _ in alike], alike[0][1]
        names = listing(dict.fromkeys(undated_name(member.band) for member in members), 13)
        sensor, quantity, values = _facts(members[0])
        rows.append((names, sensor, _dates(members), quantity, values, clouds))
    progress.info("The inputs were understood as follows.")
    for row in rows[: _MOST_ROWS + 1]:
        progress.info(" | ".join(row))
    if len(rows) > _MOST_ROWS + 1:
        progress.info(f"And {len(rows) - _MOST_ROWS - 1:,} more rows.")

    unsure = [
        (scene, m) for scene in scenes for m in scene.members if m.converts and m.band.is_feature
    ]
    for alike_scenes in grouped(unsure, lambda entry: why_unknown(entry[1].band.units)):
        if advice := why_unknown(alike_scenes[0][1].band.units):
            names = listing(dict.fromkeys(scene.name for scene, _ in alike_scenes), 4)
            progress.warn(
                f"The unit of the bands of {names} is unknown. One scene can still be classified, "
                f"but not used for an index, a series or a built-in model. {advice}"
            )


def _facts(member: StackBand) -> tuple[str, str, str]:
    band, coding = member.band, member.coding
    values = "as stored"
    if coding.is_squared:
        values = "de-quantised"
    elif (coding.scale, coding.offset) != (1, 0):
        values = f"stored × {coding.scale:g} {coding.offset:+g}, from {member.scaled_by}"
    if band.is_spectral and why_unknown(band.units):
        values += "; zero point unknown"
    return band.sensor or "unknown", band.quantity or "unknown", values


def _dates(members: Sequence[StackBand]) -> str:
    dates = sorted({member.band.date for member in members} - {""})
    if len(dates) > 1:
        return f"{len(dates):,} dates, {dates[0][:10]} to {dates[-1][-10:]}"
    return dates[0].replace("/", " to ") if dates else "unknown"


def _clouds(scene: Acquisition) -> str:
    masks = (layer.rule.name for layer in scene.layers if layer.rule.rank is not None)
    return listing(dict.fromkeys(masks)) or "no cloud mask"
