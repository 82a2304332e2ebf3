"""Giving each tile its halo without reading or predicting any pixel twice.

A halo lies in the neighbouring blocks, and decoding those again would cost up to nine times as
much. So each window is read and predicted once, and keeps a copy of its border: its last rows and
columns. The tile that is mapped from it is the window moved up and left by the halo. Everything
else that this tile needs is then in the borders of windows that were read before.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from qsvm_qgis.core.threads import result_of
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.scene import Chip


@dataclass(frozen=True)
class Step:
    """
    read: the window to read
    tile: the window to map, if any
    borders: the parts of `read` that later steps need, and where they will find them
    earlier: the borders that this step needs
    """

    read: Window
    tile: Window | None
    borders: dict[Window, Future[Chip]]
    earlier: list[Future[Chip]]

    def chips(self, own: Chip, check: Callable[[], None]) -> list[Chip]:
        """From the chip of `read`, those that cover the tile and its halo.

        Steps may run side by side, but must start in order.
        """
        for window, border in self.borders.items():
            border.set_result(own.part(window).copy())
        return [own, *(result_of(border, check) for border in self.earlier)]


def steps(reads: Sequence[Window], area: Window, region: Window, halo: int) -> Iterator[Step]:
    """`reads` cover `area`, which is `region` and its halo. Their tiles cover `region`."""
    waiting: dict[Window, Future[Chip]] = {}
    for read in reads:
        tile = _tile(read, area, region, halo)
        earlier = []
        if tile:
            earlier = [chip for window, chip in waiting.items() if window.overlap(tile.grown(halo))]
        borders = {window: Future[Chip]() for window in _borders(read, area, 2 * halo)}
        yield Step(read, tile, borders, earlier)
        waiting |= borders
        if read.right == area.right:  # no later window begins above this one's end
            top = read.bottom - 2 * halo
            waiting = {window: chip for window, chip in waiting.items() if window.bottom > top}


def _tile(read: Window, area: Window, region: Window, halo: int) -> Window | None:
    x, y = read.x - halo, read.y - halo
    right = read.right - (halo if read.right < area.right else 0)
    bottom = read.bottom - (halo if read.bottom < area.bottom else 0)
    return region.overlap(Window(x, y, right - x, bottom - y))


def _borders(read: Window, area: Window, depth: int) -> Iterator[Window]:
    below = read.overlap(Window(read.x, read.bottom - depth, read.width, depth))
    beside = read.overlap(Window(read.right - depth, read.y, depth, read.height))
    if below and read.bottom < area.bottom:
        yield below
    if beside and read.right < area.right:
        yield beside
