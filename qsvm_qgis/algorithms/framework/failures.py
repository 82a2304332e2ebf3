"""Failures that a user can mend, in plain words."""

from osgeo import gdal

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.dependencies.catalogue import explain_missing

LEAST_GDAL = (3, 8)  # it brought Dataset.Close, and datasets as context managers


def check_gdal() -> None:
    if tuple(map(int, gdal.__version__.split(".")[:2])) < LEAST_GDAL:
        raise QsvmError(
            f"QSVM needs GDAL {LEAST_GDAL[0]}.{LEAST_GDAL[1]} or later, and this QGIS has "
            f"{gdal.__version__}. Install a QGIS with a newer GDAL, such as conda-forge's or the "
            "Flatpak."
        )


def plain_message(error: Exception) -> str | None:
    """None if the failure is a bug in the plugin, which needs its traceback."""
    if isinstance(error, QsvmError):
        return str(error)
    if isinstance(error, OSError):
        return f"Reading or writing failed: {error}"
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job."
    if isinstance(error, ImportError):  # also raised when a package is too old to have a name
        return explain_missing(error.name or "")
    return None
