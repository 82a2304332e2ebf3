"""Errors whose message is written for the user."""

from collections.abc import Iterable


class QsvmError(Exception):
    """A failure that the message explains in full."""


class InputError(QsvmError, ValueError):
    """Data or settings that cannot give a right result."""


class SolverError(QsvmError):
    """An annealer could not answer."""


class Cancelled(QsvmError):
    def __init__(self, message: str = "Cancelled. Nothing was written.") -> None:
        super().__init__(message)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items for a message, cut short where there are many."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
