"""Giving each tile its halo without reading or predicting any pixel twice.

A halo lies in the neighbouring blocks, and decoding those again would cost up to nine times as
much. So each window is read and predicted once, and keeps a copy of its rim: its last rows and
columns. The tile that is mapped from it is the window moved up and left by the halo. All else that
this tile needs is then in the rims of windows that were read before.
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
    rims: the parts of `read` that later steps need, and where they will find them
    earlier: the rims that this step needs
    """

    read: Window
    tile: Window | None
    rims: dict[Window, Future[Chip]]
    earlier: list[Future[Chip]]

    def chips(self, own: Chip, check: Callable[[], None]) -> list[Chip]:
        """From the chip of `read`, those that cover the tile and its halo.

        Steps may run side by side, but must start in order.
        """
        for window, rim in self.rims.items():
            rim.set_result(own.part(window).copy())
        return [own, *(result_of(rim, check) for rim in self.earlier)]


def steps(reads: Sequence[Window], area: Window, region: Window, halo: int) -> Iterator[Step]:
    """`reads` cover `area`, which is `region` and its halo. Their tiles cover `region`."""
    waiting: dict[Window, Future[Chip]] = {}
    for read in reads:
        tile = _tile(read, area, region, halo)
        needed = tile and area.overlap(tile.grown(halo))
        earlier = [rim for window, rim in waiting.items() if needed and window.overlap(needed)]
        rims: dict[Window, Future[Chip]] = {rim: Future() for rim in _rims(read, area, 2 * halo)}
        yield Step(read, tile, rims, earlier)
        waiting |= rims
        if read.right == area.right:  # no later window begins above this one's end
            waiting = {w: rim for w, rim in waiting.items() if w.bottom > read.bottom - 2 * halo}


def _tile(read: Window, area: Window, region: Window, halo: int) -> Window | None:
    x, y = read.x - halo, read.y - halo
    right = read.right - (halo if read.right < area.right else 0)
    bottom = read.bottom - (halo if read.bottom < area.bottom else 0)
    return region.overlap(Window(x, y, right - x, bottom - y))


def _rims(read: Window, area: Window, depth: int) -> Iterator[Window]:
    below = read.overlap(Window(read.x, read.bottom - depth, read.width, depth))
    beside = read.overlap(Window(read.right - depth, read.y, depth, read.height))
    if below and read.bottom < area.bottom:
        yield below
    if beside and read.right < area.right:
        yield beside
