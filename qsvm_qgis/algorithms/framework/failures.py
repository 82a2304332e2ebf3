"""Failures that a user can mend, in plain words."""

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.dependencies.catalogue import explain_missing


def plain_message(error: Exception) -> str | None:
    """None for any other failure: that is the plugin's fault, and needs its traceback."""
    if isinstance(error, QsvmError):
        return str(error)
    if isinstance(error, OSError):
        return f"Reading or writing failed: {error}"
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job."
    if isinstance(error, ImportError):  # a package that is too old lacks names, not modules
        return explain_missing(error.name or "")
    return None
