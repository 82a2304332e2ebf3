"""An earlier map under a new scene: the samples that it labels, and the layers of its update."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from qsvm_qgis.core.diffusion import square_sums
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.predict.updating import Updater
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.geo.classmaps.classmap import WINDOW_SIDE, ClassMap
from qsvm_qgis.geo.mapping.maplayers import CONFIDENCE, MAIN, ClassLayers
from qsvm_qgis.geo.output.geotiff import GeoTiff
from qsvm_qgis.geo.raster.crs import refuse_unlinked
from qsvm_qgis.geo.raster.grid import Grid, Window
from qsvm_qgis.geo.raster.reader import RasterSource
from qsvm_qgis.geo.raster.sample import CELL, stored_windows
from qsvm_qgis.geo.raster.scene import SceneBands, SceneReader

_SAMPLES = 600  # of each class. With 250, change between similar covers is missed more often
_CELLS = 32  # for each class, so that its samples show the whole scene's haze and terrain
_LEAST_INSIDE = 30  # samples. A class with fewer, such as roads, is sampled at its edges too


@dataclass(frozen=True)
class EarlierMap:
    """
    source: the map on the scene's grid, with its `classes` numbered from 1, and 0 for no class
    cells: the numbers that each cell of the scene holds
    """

    source: RasterSource
    classes: tuple[MapClass, ...]
    cells: dict[Window, np.ndarray]

    @classmethod
    def on_grid(
        cls, classmap: ClassMap, grid: Grid, path: Path, progress: Progress
    ) -> "EarlierMap":
        refuse_unlinked("MAP", classmap.grid.crs, "INPUT", grid.crs)
        region = grid.under(classmap.grid)
        if region is None:
            raise InputError("MAP and INPUT do not overlap. Check the CRS of both.")
        classmap.refuse_graded()
        classmap.codes.tell(progress)
        numbers: dict[int, int] = {}

        def number(code: int) -> int:
            if code == classmap.codes.unclassified:
                return 0
            classmap.check_count(len(numbers))
            return numbers.setdefault(code, len(numbers) + 1)

        read, cells = classmap.numbered(number, grid), {}
        with GeoTiff(path, grid, np.dtype(np.uint16), 0) as file:
            for window in filter(region.overlap, grid.window.tiles(WINDOW_SIDE, WINDOW_SIDE)):
                progress.update(window.y / grid.height)
                numbered = read(window)
                file.write(window, numbered)
                for cell in window.tiles(CELL, CELL):
                    counts = np.bincount(numbered[cell.within(window)].ravel())
                    cells[cell] = np.flatnonzero(counts[1:]) + 1
        legend = classmap.codes.legend(numbers).classes
        classes = sorted(legend, key=lambda entry: numbers.get(entry.code, len(numbers) + 1))
        return cls(RasterSource(str(path), grid.crs), tuple(classes), cells)

    def samples(self, scene: SceneBands, progress: Progress) -> Samples:
        """From the insides of each class's patches, all over the scene. Targets index `classes`."""
        reader, rng = SceneReader(replace(scene, beside=self.source)), np.random.default_rng(0)
        # By class number, a row for each pixel: its priority, row, column and spectrum. The lowest
        # priorities are kept. They are below 1 inside a patch, and from 1 to 2 at its edge.
        pools = [np.empty((0, len(scene.numbers) + 3))] * (len(self.classes) + 1)
        visits = np.zeros(len(pools), int)
        for cell in stored_windows(reader.raster, reader.raster.grid.window, (CELL, CELL)):
            progress.check()
            numbers = self.cells.get(cell, ())
            if all(visits[n] >= _CELLS and len(pools[n]) == _SAMPLES for n in numbers):
                continue
            chip = reader.read(cell, halo=1)
            for number in numbers:
                own = chip.values[-1] == number
                is_edge = square_sums(~own, 1)[cell.within(chip.window)]
                found = (own & chip.valid)[cell.within(chip.window)]
                priority = is_edge[found] + rng.random(np.count_nonzero(found))
                first = np.argsort(priority)[:_SAMPLES]
                rows, columns = np.argwhere(found)[first].T
                spectra = chip.part(cell).values[:-1, rows, columns].T
                new = np.column_stack([priority[first], cell.y + rows, cell.x + columns, spectra])
                pool = np.vstack([pools[number], new])
                pools[number] = pool[np.argsort(pool[:, 0])[:_SAMPLES]]
                visits[number] += found.any()
        pools = [pool[: max(np.count_nonzero(pool[:, 0] < 1), _LEAST_INSIDE)] for pool in pools]
        table = np.vstack(pools)
        target = np.repeat(np.arange(len(pools)) - 1, [len(pool) for pool in pools])
        pixels = np.column_stack([np.zeros(len(table)), table[:, 1:3]]).astype(int)
        return Samples(table[:, 3:], target, np.arange(len(table)), np.arange(len(table)), pixels)


@dataclass(frozen=True)
class UpdateLayers(ClassLayers):
    """`earlier` are the classes of an `EarlierMap`, which the scene has beside its bands."""

    earlier: tuple[MapClass, ...] = field(kw_only=True)
    odds: float = field(kw_only=True)

    KNOWN = (MAIN, CONFIDENCE)

    @property
    def classes(self) -> tuple[MapClass, ...]:
        learnt = self.model.link.classes
        return (*learnt, *(entry for entry in self.earlier if entry not in learnt))

    def predictor(self) -> Updater:
        indices = (-1, *map(self.classes.index, self.earlier))
        return Updater(self.model, indices, self.odds, CONFIDENCE in self.names)
