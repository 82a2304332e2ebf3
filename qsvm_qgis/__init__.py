"""QSVM for QGIS: support vector machines trained by annealing, as Processing algorithms."""

import sys
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# The zip and the wheel hold metadata.txt and resources/ in the package; a checkout, beside it.
HOME = _PACKAGE if (_PACKAGE / "metadata.txt").exists() else _PACKAGE.parent
RESOURCES = HOME / "resources"


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls. `iface` is None under qgis_process."""
    if sys.version_info < (3, 10):  # noqa: UP036 (older macOS builds of QGIS have Python 3.9)
        raise RuntimeError("QSVM needs a QGIS with Python 3.10 or later. Install a newer QGIS.")
    from qsvm_qgis.plugin import QsvmPlugin

    return QsvmPlugin()
