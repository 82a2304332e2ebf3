"""Stack dates: scenes of many dates become one regular series without gaps."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.description.dates import period
from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
from qsvm_qgis.geo.series.mosaic import Frame
from qsvm_qgis.geo.series.plan import UNDATED, Series, plan_series
from qsvm_qgis.geo.stacking.downloads import Reading
from qsvm_qgis.geo.stacking.scenes import are_tiles, read_inputs, series_scenes
from qsvm_qgis.jobs.prepare.stack import StackRequest, stacking_into, write_series

_MOSTLY = 0.5  # the log names each period in which more than this share was filled in


@dataclass(frozen=True)
class StackDatesRequest:
    """The parameters of Stack dates. `start` and `end` are dates as text, or empty."""

    sources: tuple[RasterSource, ...]
    period: str = "month"
    start: str = ""
    end: str = ""
    reading: Reading = field(default_factory=Reading)
    frame: Frame = field(default_factory=Frame)
    indices: tuple[str, ...] = ()
    dem: RasterSource | None = None
    terrain: tuple[str, ...] = ()


@gdal_errors()
def stack_dates(request: StackDatesRequest, output: Path | str, progress: Progress) -> float:
    """Writes the series and its style. Returns the share of its values that were filled in."""
    start, end = (
        period(text, name)[0].date() if text.strip() else None
        for name, text in (("START", request.start), ("END", request.end))
    )
    common = StackRequest(
        request.sources, indices=request.indices, dem=request.dem, terrain=request.terrain
    )
    with stacking_into(output, common) as (path, scratch):
        part = progress.part(0, 0.02)
        bands, layers = read_inputs(request.sources, request.reading, scratch, part, series=True)
        scenes = series_scenes(bands, layers, part)
        dated = [scene for scene in scenes if not scene.is_terrain]
        span, tiles = (start, end), are_tiles(bands)
        series = plan_series(dated, request.period, span, request.frame, progress, tiles)
        days = [day.date for day in series.days]
        progress.info(f"Bands: {listing((band.label for band in series.bands), 30)}.")
        if days[0] != UNDATED:
            dates = f"{len(days):,}, from {days[0]} to {days[-1]}"
            progress.info(f"Dates: {dates}. Periods: {len(series.periods):,}.")
        seen, ever = write_series(series, scenes, common, path, scratch, progress.part(0.02, 1))
        return _log_gaps(series, seen, ever, progress)


def _log_gaps(series: Series, seen: np.ndarray, ever: int, progress: Progress) -> float:
    if not ever:
        raise InputError("No pixel is clear on any date. Add dates, or set CLOUDS to keep.")
    filled = 1 - seen / ever
    progress.info(f"Filled {filled.mean():.1%} of the series from the periods before and after.")
    shares = zip(series.periods, filled.tolist(), strict=True)
    if weak := [f"{entry.name} ({share:.0%})" for entry, share in shares if share > _MOSTLY]:
        progress.info(
            f"These periods have few clear dates, and are mostly filled: {listing(weak, 24)}."
        )
    if never := series.grid.window.pixels - ever:
        share = never / series.grid.window.pixels
        progress.info(f"{never:,} pixels ({share:.1%}) are never seen, and stay nodata.")
    return float(filled.mean())
