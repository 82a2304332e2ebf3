"""Layers among others in a GeoPackage, which other programs may be using."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from osgeo import gdal

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.core.progress import Progress

_STYLES = "layer_styles"
_PATIENCE_SECONDS = 60  # longer than another run takes to add a layer of a million features
_RETRY_SECONDS = 0.05


def layer_names(path: Path) -> list[str]:
    """The layers of a GeoPackage, vector and raster; none if `path` is anything else."""
    if not path.is_file():
        return []
    try:
        package = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER, ["GPKG"])
    except RuntimeError:
        return []
    with package, package.ExecuteSQL("SELECT table_name FROM gpkg_contents ORDER BY rowid") as rows:
        return [row["table_name"] for row in rows if row["table_name"] != _STYLES]


def merge_log(path: Path) -> None:
    """QGIS writes to a log beside the file. SQLite merges it on closing, but hides a failure."""
    with gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE, ["GPKG"]) as package:
        package.ReleaseResultSet(package.ExecuteSQL("PRAGMA wal_checkpoint"))


def add_layers(target: Path, sources: Mapping[str, Path], progress: Progress) -> None:
    """Moves layers, by name, from GeoPackages of their own into `target`: all of them, or none.

    It waits its turn while another run or program is writing to `target`.
    """
    (_, file), *others = sources.items()
    if not target.exists():
        _copy_layers(file, dict(others), progress)
        with suppress(FileExistsError):
            target.touch(exist_ok=False)  # of two runs that both found none, only one gets it
            file.replace(target)
            return
        sources = dict.fromkeys(sources, file)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        is_claimed = not target.stat().st_size  # by another run, which is about to replace it
        try:
            return _copy_layers(target, sources, progress)
        except RuntimeError as error:
            progress.check()
            if not (is_claimed or "locked" in str(error)):
                raise QsvmError(f"Adding to {target.name} failed: {error}") from error
            if time.monotonic() > deadline:
                message = f"Another program keeps {target} locked. Close it there."
                raise QsvmError(message) from error
        time.sleep(_RETRY_SECONDS)


def _copy_layers(target: Path, sources: Mapping[str, Path], progress: Progress) -> None:
    """Copies the layers with their styles, in one transaction."""
    if not sources:
        return
    with gdal.OpenEx(str(target), gdal.OF_VECTOR | gdal.OF_UPDATE, ["GPKG"]) as package:
        package.StartTransaction()
        try:
            # This empty write takes the lock. After a read, SQLite would refuse to wait for it.
            package.ExecuteSQL("UPDATE gpkg_contents SET table_name = table_name WHERE 0")
            for name, file in sources.items():
                _copy_layer(package, file, name, progress)
            package.CommitTransaction()
        except BaseException:
            with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
                package.RollbackTransaction()
            raise


def _copy_layer(package: gdal.Dataset, file: Path, name: str, progress: Progress) -> None:
    def copy(table: str, mode: str, *options: str) -> None:
        gdal.VectorTranslate(
            package,
            source,
            options=["-gt", "0", *options],  # no transactions of its own
            accessMode=mode,
            layers=[table],
            callback=lambda *_: not progress.is_cancelled(),
        )

    with gdal.OpenEx(str(file), gdal.OF_VECTOR) as source:
        copy(name, "overwrite")
        if source.GetLayerByName(_STYLES) is None:
            return
        styles = package.GetLayerByName(_STYLES)
        if styles is not None:
            for earlier in [style.GetFID() for style in styles if _is_default(style, name)]:
                styles.DeleteFeature(earlier)
        copy(_STYLES, "append", "-unsetFid")


def _is_default(style: dict[str, object], layer: str) -> bool:
    return str(style["f_table_name"]).casefold() == layer.casefold() and bool(style["useAsDefault"])
