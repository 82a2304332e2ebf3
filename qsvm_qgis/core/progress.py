"""Progress, messages and cancelling, passed down as one object."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from qsvm_qgis.core.errors import Cancelled


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Progress:
    """The default shows nothing and never cancels."""

    show: Callable[[float], None] = _ignore
    is_cancelled: Callable[[], bool] = bool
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
