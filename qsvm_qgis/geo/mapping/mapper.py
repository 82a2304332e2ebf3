"""Writing a scene's tiles to files, and saying what became of its pixels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.corrections import Corrector
from qsvm_qgis.geo.mapping.maplayers import CONFIDENCE, MAIN, MapLayers
from qsvm_qgis.geo.mapping.tiles import Counts, Tile
from qsvm_qgis.geo.mapping.tilestream import map_tiles
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.output.legend import Legend
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.scene import SceneBands

_STYLE_SAMPLE = 200_000  # pixels: enough for the percentiles of a colour ramp
_LISTED_CLASSES = 20  # a line or two of the log
_NOTABLE_SHARE = 0.05  # fewer unfamiliar pixels than this are usual, and need no warning


@dataclass(frozen=True)
class MapCounts:
    """A map's pixels. `mapped`, `nodata`, `masked` and `unusable` add up to all of them.

    unfamiliar, unclassified, corrected: among the mapped ones
    classes: by name. With `unclassified` they add up to a classifier's `mapped`
    """

    mapped: int
    nodata: int
    masked: int
    unusable: int
    unfamiliar: int
    unclassified: int
    classes: dict[str, int]
    corrected: int = 0

    @classmethod
    def of(cls, counts: Counts, pixels: int, legend: Legend) -> "MapCounts":
        classes = Counter[str]()
        for entry in legend.classes:
            classes[entry.name] += counts[entry.code]  # two codes may have one name
        return cls(
            mapped=counts["mapped"],
            nodata=pixels - counts["mapped"] - counts["masked"] - counts["unusable"],
            masked=counts["masked"],
            unusable=counts["unusable"],
            unfamiliar=counts["unfamiliar"],
            unclassified=0 if legend.unclassified is None else counts[legend.unclassified],
            classes=dict(classes),
            corrected=counts["corrected"],
        )


def map_scene(
    scene: SceneBands,
    layers: MapLayers,
    paths: Mapping[str, Path],
    progress: Progress,
    region: Window | None,
    scheduler: str,
    metadata: Mapping[str, str],
) -> MapCounts:
    """Writes each layer, with `metadata`, to its path: for the scene or a `region` of it."""
    raster = Raster(scene.source)
    region = region or raster.grid.window
    tiles = map_tiles(scene, layers, progress, region, scheduler)
    corrector = Corrector(layers.corrections, layers.legend.entries, raster.grid, progress)
    counts = Counts()
    sample, stride = [], region.pixels // _STYLE_SAMPLE + 1
    with ExitStack() as stack:
        grid = raster.grid.crop(region)
        files = {
            name: stack.enter_context(GeoTiff(paths[name], grid, *layers.layout(name)))
            for name in layers.names
        }
        for tile in stack.enter_context(closing(tiles)):
            if layers.corrections:
                _correct(tile, corrector, layers)
            within = tile.window._replace(x=tile.window.x - region.x, y=tile.window.y - region.y)
            for name, file in files.items():
                file.write(within, tile.layers[name])
            counts += tile.counts
            sample.append(tile.layers[MAIN][0, ::stride].copy())
        if not counts["mapped"]:
            _refuse_empty_bands(raster, scene.numbers, region, progress)
        if layers.corrections:
            metadata = corrector.recorded(metadata, counts["mapped"])
            counts["corrected"] = corrector.changed
        values = np.concatenate(sample)
        for name, file in files.items():
            layers.describe(name, file.dataset, paths[name], values[np.isfinite(values)])
            for key, text in metadata.items():
                file.dataset.SetMetadataItem(key, text)
    result = MapCounts.of(counts, region.pixels, layers.legend)
    _report(result, region.pixels, layers.unfamiliar_outcome, progress)
    if layers.corrections:
        corrector.tell(result.mapped, progress)
    return result


def _correct(tile: Tile, corrector: Corrector, layers: MapLayers) -> None:
    """A corrected pixel's confidence is 1. Its probabilities and applicability do not change."""
    codes = tile.layers[MAIN].reshape(tile.window.height, tile.window.width)
    before = codes.copy()
    corrected = corrector.paint(tile.window, codes, codes != layers.layout(MAIN)[1])
    for pixels, sign in ((before[corrected], -1), (codes[corrected], 1)):
        for code, count in zip(*np.unique(pixels, return_counts=True), strict=True):
            tile.counts[int(code)] += sign * int(count)
    if CONFIDENCE in tile.layers:
        has_class = codes[corrected] != layers.legend.unclassified
        tile.layers[CONFIDENCE][0, corrected.ravel()] = has_class


def _refuse_empty_bands(
    raster: Raster, numbers: Sequence[int], region: Window, progress: Progress
) -> None:
    empty = [band for band in raster.bands if band.number in numbers]
    for window in raster.windows(len(numbers), region):
        progress.check()
        empty = [band for band in empty if not raster.read(window, [band.number])[1].any()]
    if 0 < len(empty) < len(numbers):
        names = listing(band.label for band in empty)
        raise InputError(f"There is only nodata in {names}, which the model needs.")


def _report(counts: MapCounts, pixels: int, unfamiliar_outcome: str, progress: Progress) -> None:
    mapped = counts.mapped
    say = progress.info if mapped else progress.warn
    summary = f"Mapped {mapped:,} pixels; {counts.nodata:,} are nodata"
    if counts.masked:
        summary += f", and {counts.masked:,} ({counts.masked / pixels:.1%}) are masked"
    say(f"{summary}.")
    if mapped and counts.classes:
        shares = (f"{name} ({count:,})" for name, count in counts.classes.items())
        progress.info(f"Pixels by class: {listing(shares, _LISTED_CLASSES)}.")
        if absent := [name for name, count in counts.classes.items() if not count]:
            progress.info(f"No pixel of the map is {listing(absent)}.")
    if counts.unusable:
        progress.warn(
            f"{counts.unusable:,} pixels are unusable, and nodata in the map: their green band, "
            "or every other band, is zero or negative."
        )
    if counts.unfamiliar:
        share = counts.unfamiliar / mapped
        say = progress.warn if share > _NOTABLE_SHARE else progress.info
        unlike = f"{counts.unfamiliar:,} pixels ({share:.1%}) are unlike the training data"
        say(f"{unlike}: {unfamiliar_outcome}.")
