"""An imitation of Windows, where a file that is open cannot be renamed, replaced or deleted."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

_HANDLES = Path("/proc/self/fd")


def _open_files():
    """Those of this process, also the ones that GDAL, SQLite and Qt have opened."""
    files = []
    for handle in os.scandir(_HANDLES):
        with suppress(FileNotFoundError):
            if handle.is_file():
                files.append(os.readlink(handle))  # noqa: PTH115 (paths take ten times as long)
    return files


@pytest.fixture
def windows_locks(monkeypatch):
    """Applies the rule to Python's own calls. It is the list of the paths that were refused."""
    if not _HANDLES.is_dir():
        pytest.skip("the imitation needs Linux's list of open files")
    refusals = []

    def guarded(change):
        def guard(*paths, **options):
            folder = _HANDLES / str(options["dir_fd"]) if options.get("dir_fd") else Path()
            for path in paths:
                # A folder cannot be moved either, while a file in it is open.
                whole = f"{(folder / path).resolve()}/"
                if any(f"{file}/".startswith(whole) for file in _open_files()):
                    refusals.append(path)
                    raise PermissionError(13, "The file is in use", str(path))
            return change(*paths, **options)

        return guard

    for name in ("rename", "replace", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    return refusals
