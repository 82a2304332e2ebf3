"""QSVM for QGIS: support vector machines trained by annealing, as Processing algorithms."""

from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# The zip and the wheel hold metadata.txt and resources/ in the package; a checkout, beside it.
HOME = _PACKAGE if (_PACKAGE / "metadata.txt").exists() else _PACKAGE.parent
RESOURCES = HOME / "resources"


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls. `iface` is None under qgis_process."""
    from qsvm_qgis.plugin import QsvmPlugin

    return QsvmPlugin()
