"""Outputs are written in a hidden folder beside their target, and moved into place together."""

import re
import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from qsvm_qgis.core.errors import InputError, QsvmError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.output.geopackage import add_layers

_SPARE_BYTES = 8192  # more than the room that is left in a file's last block on a disk
# The sidecars of an earlier result, which would describe the new one wrongly. These endings are
# added to the file's whole name, or replace its own ending.
_AFTER_NAME = (".aux.xml", ".ovr", ".msk", ".vat.dbf", ".vat.cpg", "-wal", "-shm", "-journal")
_AFTER_STEM = {
    ".tif": (".qml", ".tfw"),
    ".tiff": (".qml", ".tfw"),
    ".shp": (".qml", ".dbf", ".shx", ".qix", ".sbn", ".sbx", ".prj", ".cpg"),
    ".csv": (".csvt",),
}


class Staging(AbstractContextManager["Staging"]):
    """Its files reach their targets only if the `with` block ends without an error."""

    def __init__(self, inputs: Iterable[Path] = (), progress: Progress | None = None) -> None:
        self._inputs = [path for path in inputs if path.exists()]
        self._progress = progress or Progress()
        self._files: dict[Path, Path] = {}
        self._layers: dict[Path, dict[str, Path]] = {}
        self._folders: list[Path] = []

    def stage(self, target: Path) -> Path:
        """Where to write `target`. Files written beside that path move with it."""
        target = _ordinary(target)
        if target.exists() and any(target.samefile(path) for path in self._inputs):
            raise InputError(f"The output {target} is also an input. Choose another name.")
        if target in self._files or target in self._layers:
            raise InputError(f"Two outputs are both named {target}.")
        if locked := _first_locked([target, *_sidecars(target, self._inputs)]):
            raise InputError(
                f"{locked} is in use, so it cannot be replaced. Remove its layer from QGIS and "
                "close it in other programs, or choose another name."
            )
        self._files[target] = self._hidden(target)
        return self._files[target]

    def stage_layer(self, package: Path, name: str) -> Path:
        """Where to write, as a GeoPackage of its own, a layer that is to join `package`."""
        package = _ordinary(package)
        layers = self._layers.setdefault(package, {})
        if package in self._files or name.casefold() in map(str.casefold, layers):
            raise InputError(f"Two outputs are both named {package}.")
        layers[name] = self._hidden(package)
        return layers[name]

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._deliver()
        finally:
            for folder in self._folders:
                shutil.rmtree(folder, ignore_errors=True)

    def _hidden(self, target: Path) -> Path:
        # Not mkdtemp: on Windows, files made in its private folder stay private once moved.
        folder = target.with_name(f".qsvm-{secrets.token_hex(4)}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"Cannot write to {target.parent}: {error.strerror}.") from error
        self._folders.append(folder)
        return folder / target.name

    def _deliver(self) -> None:
        for file in self._files.values():
            if file.suffix.lower() in (".tif", ".tiff") and file.exists():
                _refuse_cut_short(file)
        # Layers go first: copying them can fail or be cancelled, and moving a file takes no room.
        for package, layers in self._layers.items():
            written = {name: file for name, file in layers.items() if file.exists()}
            if written:
                add_layers(package, written, self._progress)
                self._progress = Progress()  # it is now too late to cancel
        kept = []
        for target, file in self._files.items():
            try:
                _move_into_place(file.parent, target, self._inputs)
            except PermissionError:  # it, or a sidecar, was opened during the run
                folder = file.parent.rename(target.with_name(file.parent.name.lstrip(".")))
                kept.append(f"{target} is in use, so the new one is in {folder}.")
        if kept:
            raise QsvmError(" ".join(kept))


def _ordinary(target: Path) -> Path:
    """The resolved path of an output, which must be a file on a disk."""
    if re.match(r"/vsi\w+/", target.as_posix()):
        raise InputError(f"The output {target} must be an ordinary file on a disk.")
    if target.exists() and not target.is_file():
        raise InputError(f"The output {target} is not a file. Choose another name.")
    return target.resolve()


def _refuse_cut_short(geotiff: Path) -> None:
    """GDAL says nothing if the disk fills under its last bytes. A file that can grow is whole."""
    try:
        with geotiff.open("ab") as file:
            size = file.tell()
            file.write(bytes(_SPARE_BYTES))
            file.flush()
            file.truncate(size)
    except OSError as error:
        raise QsvmError(f"Writing {geotiff.name} failed: {error.strerror}.") from error


def _first_locked(paths: Iterable[Path]) -> Path | None:
    """Windows cannot replace an open file. Nor can it rename one, even to its own name."""
    for path in paths:
        try:
            if path.exists():
                path.rename(path)
        except PermissionError:
            return path
    return None


def _sidecars(target: Path, inputs: Sequence[Path]) -> list[Path]:
    """The files that an earlier result of this name may have."""
    paths = [target.with_name(target.name + ending) for ending in _AFTER_NAME]
    paths += [target.with_suffix(ending) for ending in _AFTER_STEM.get(target.suffix.lower(), ())]
    return [path for path in paths if not _styles_another(path, target, inputs)]


def _styles_another(path: Path, target: Path, inputs: Iterable[Path]) -> bool:
    """cover.qml may be the style of cover.shp, which writing cover.tif or cover.csv must leave."""
    if path.suffix != ".qml" or not path.is_file():
        return False
    if target.suffix.lower() in (".tif", ".tiff"):
        return b"<renderer-v2" in path.read_bytes()
    stems = {source.resolve().parent / source.stem for source in inputs}
    return path.with_suffix("") in stems or b"<rasterrenderer" in path.read_bytes()


def _move_into_place(folder: Path, target: Path, inputs: Sequence[Path]) -> None:
    if not (folder / target.name).exists():
        return
    stale = _sidecars(target, inputs)
    # Stopping halfway would leave new shapes with the old table, or a map with the old overviews.
    if locked := _first_locked(stale):
        raise PermissionError(locked)
    (folder / target.name).replace(target)
    for path in stale:
        path.unlink(missing_ok=True)
    for sidecar in folder.iterdir():
        moved = target.with_name(sidecar.name)
        if not _styles_another(moved, target, inputs):
            sidecar.replace(moved)
