"""What a map's report for a client says. It is all plain text, which a layout then sets."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.geo.classmaps.assessment import Assessment
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.output.record import recorded_steps
from qsvm_qgis.geo.raster.crs import reference
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.reports.assessment import narrow_intervals
from qsvm_qgis.reports.results.methods import methods, percent

_SQUARE_METRES = 10_000  # in a hectare


@dataclass(frozen=True)
class MapReport:
    """
    legend: the classes that the map shows
    header, rows: the table of areas. A row is a colour, or "" for none, and then its cells
    accuracy: a headline, and what it rests on
    """

    title: str
    dates: str
    grid: Grid
    legend: Sequence[MapClass]
    header: Sequence[str]
    rows: Sequence[tuple[str, Sequence[str]]]
    areas_note: str
    accuracy: tuple[str, str]
    methods: str


def map_report(
    title: str,
    classmap: ClassMap,
    areas: Mapping[MapClass, float],
    assessed: Assessment | None,
    is_recorded: bool,
) -> MapReport:
    """`areas` are as mapped. `is_recorded` is whether the points say how they were drawn."""
    period = classmap.raster.description.period
    seen = period.text.replace("/", " to ") if period and period.has_year else "not recorded"
    steps = recorded_steps(classmap.raster.dataset.GetMetadata())
    return MapReport(
        title,
        f"Image date: {seen}   ·   Report date: {date.today().isoformat()}",
        classmap.grid,
        list(areas),
        *_areas(areas, classmap.pixel_areas.unit, assessed),
        _accuracy(assessed, is_recorded),
        f"{methods(steps)} {_on_grid(classmap)}",
    )


def _areas(
    areas: Mapping[MapClass, float], unit: str, assessed: Assessment | None
) -> tuple[list[str], list[tuple[str, Sequence[str]]], str]:
    """The header, the rows and the note."""
    total, scale = sum(areas.values()), 1
    note = "" if unit == "ha" else " The map has no CRS, so its pixels have no known area."
    if unit == "ha" and total < 1:
        unit, scale, note = "m²", _SQUARE_METRES, f" The whole map covers {total:.2g} ha."
    text = _area_format(list(areas.values()), scale)
    header = ["Class", f"Mapped ({unit})", "Share"]
    cells = {
        entry: [entry.name, text(area), percent(area / total)] for entry, area in areas.items()
    }
    colours = {entry.code: entry for entry in areas}
    last = ["Total", text(total), "100%"]
    if assessed and assessed.estimates:
        header += [f"Estimated ({unit})", "95% interval", "At most"]
        last += [text(total), "", ""]
        for index, (area, margin) in enumerate(assessed.estimates.areas):
            found = assessed.classes[index]
            if assessed.mapped_areas[index] or area:
                entry = colours[found.code] if assessed.mapped_areas[index] else found
                row = cells.setdefault(entry, [entry.name, text(0), percent(0)])
                interval = f"{text(max(area - margin, 0))} to {text(area + margin)}"
                ceiling = text(assessed.estimates.ceilings[index])
                if index == assessed.unclassified:
                    row += ["–"] * 3
                else:  # points that were all right, or all wrong, show no spread
                    row += [text(area), interval if margin else "unknown", ceiling]
        note = (
            "Mapped areas count pixels, errors included. Estimated areas correct them from the "
            "check points (Olofsson et al. 2014), and are the ones to quote. For a rare class, "
            f"take “at most” as the upper limit.{note} " + narrow_intervals(assessed)
        )
    else:
        note = f"These are the areas as mapped, errors included.{note}"
    rows = [(entry.colour if entry in areas else "", row) for entry, row in cells.items()]
    return header, [*rows, ("", last)], note.strip()


def _area_format(areas: Sequence[float], scale: int) -> Callable[[float], str]:
    """Four digits of the total, and one more if the smallest class would have under two."""

    def decimals(area: float, digits: int) -> int:
        return max(digits - 1 - math.floor(math.log10(area * scale)), 0)

    fewest = decimals(sum(areas), 4)
    places = min(max(fewest, decimals(min(areas), 2)), fewest + 1)
    if all(float(area).is_integer() for area in areas):  # as counts of pixels are
        places = 0

    def text(area: float) -> str:
        if 0 < area * scale < 10.0**-places / 2:
            return f"< {10.0**-places:.{places}f}"
        return f"{area * scale:,.{places}f}"

    return text


def _accuracy(assessed: Assessment | None, is_recorded: bool) -> tuple[str, str]:
    accuracy = assessed.accuracy if assessed else None
    if accuracy is None:
        why = "those that were given are not such a sample" if assessed else "none were given"
        explanation = f"That takes a random sample of check points, and {why}."
        return "The map's accuracy was not measured.", explanation
    low, high = accuracy.interval()
    sentences = [
        f"This is the share of the map's area that has the right class, estimated at "
        f"{len(accuracy.right):,} check points.",
        "They were drawn at random."
        if is_recorded
        else "They are taken to be a random sample, but do not record how they were drawn.",
        *accuracy.findings(),
    ]
    headline = f"Overall accuracy {accuracy.value:.1%} (95% interval {low:.1%} to {high:.1%})"
    return headline, " ".join(sentences)


def _on_grid(classmap: ClassMap) -> str:
    grid = classmap.grid
    size = f"The map has {grid.width:,} × {grid.height:,} pixels"
    if not grid.crs:
        return f"{size}."
    side = math.sqrt(sum(classmap.pixel_areas.extremes()) / 2 * _SQUARE_METRES)
    metres = f"{float(f'{side:.3g}'):,g}"
    name = reference(grid.crs).GetName() or "unknown"
    system = "" if name.casefold() in ("unknown", "unnamed") else f", in {name}"
    return f"{size} of about {metres} m{system}. Areas are measured on the ellipsoid."
