"""Progress, messages and cancelling, passed down as one object."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from qsvm_qgis.core.errors import Cancelled

Item = TypeVar("Item")
_ITEMS_AN_UPDATE = 256  # moving the bar costs as much as handling several features


class Log(NamedTuple):
    notes: list[str]
    warnings: list[str]


def _ignore(_: object) -> None:
    pass


def _never() -> bool:
    return False


@dataclass(frozen=True)
class Progress:
    """The default shows nothing and never cancels."""

    show: Callable[[float], None] = _ignore
    is_cancelled: Callable[[], bool] = _never
    info: Callable[[str], None] = _ignore
    warn: Callable[[str], None] = _ignore

    def check(self) -> None:
        """Raises `Cancelled` once the user has asked to stop. Any thread may call it."""
        if self.is_cancelled():
            raise Cancelled

    def update(self, fraction: float) -> None:
        self.show(min(max(fraction, 0.0), 1.0))
        self.check()

    def part(self, start: float, end: float) -> "Progress":
        """The progress of a step that fills this share of the whole."""
        return replace(self, show=lambda fraction: self.show(start + fraction * (end - start)))

    def quiet(self) -> "Progress":
        """For inner steps: it passes on messages and cancelling, but leaves the bar alone."""
        return replace(self, show=_ignore)

    def each(self, items: Iterable[Item], count: int) -> Iterator[Item]:
        """Moves the bar through many small items, of which there are about `count`."""
        for done, item in enumerate(items):
            if done % _ITEMS_AN_UPDATE == 0:
                self.update(done / max(count, done + 1))
            yield item

    def logged(self) -> tuple["Progress", Log]:
        """A progress that also keeps its messages in a log, for a report to repeat."""
        log = Log([], [])

        def info(message: str) -> None:
            log.notes.append(message)
            self.info(message)

        def warn(message: str) -> None:
            log.warnings.append(message)
            self.warn(message)

        return replace(self, info=info, warn=warn), log
