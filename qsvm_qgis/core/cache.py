"""Arrays that were slow to make, kept in memory up to a limit."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

Arrays = tuple[np.ndarray, ...]


class ArrayCache:
    """A least-recently-used cache. Threads may share it, and each entry is made only once."""

    def __init__(self, limit: int) -> None:
        """`limit` is in bytes."""
        self.limit = limit
        self.size = 0
        self._kept: OrderedDict[Hashable, Arrays] = OrderedDict()
        self._used: set[Hashable] = set()
        self._in_work: set[Hashable] = set()
        self._changed = threading.Condition()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._kept

    def is_in_work(self, key: Hashable) -> bool:
        """Whether `get` would wait for another thread."""
        return key in self._in_work

    def get(self, key: Hashable, make: Callable[[], Arrays]) -> Any:
        """The arrays under `key`, which `make` makes if they are not kept. Do not change them."""
        with self._changed:
            self._changed.wait_for(lambda: key not in self._in_work)
            self._used.add(key)
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
            self._in_work.add(key)
        try:
            arrays = make()
            self._keep(key, arrays)
        finally:
            with self._changed:
                self._in_work.remove(key)
                self._changed.notify_all()
        return arrays

    def drop_unused(self) -> None:
        """Drops what has not been asked for since the last call."""
        with self._changed:
            for key in self._kept.keys() - self._used:
                self.size -= _size(self._kept.pop(key))
            self._used.clear()

    def _keep(self, key: Hashable, arrays: Arrays) -> None:
        with self._changed:
            self._kept[key] = arrays
            self.size += _size(arrays)
            while self.size > self.limit:
                oldest, dropped = self._kept.popitem(last=False)
                self._used.discard(oldest)
                self.size -= _size(dropped)


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays)
