"""QSVM for QGIS: support vector machines trained as QUBOs, as Processing algorithms."""

import sys
from typing import Any

# On an upgrade QGIS imports the package anew, but unloads only the modules that were named in an
# import statement. Any that are left are the old version's.
for _stale in [name for name in list(sys.modules) if name.startswith(f"{__name__}.")]:
    del sys.modules[_stale]


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls. `iface` is None under qgis_process."""
    if sys.version_info < (3, 10):  # noqa: UP036 (older macOS builds of QGIS have Python 3.9)
        raise RuntimeError("QSVM needs a QGIS with Python 3.10 or later. Install a newer QGIS.")
    from qsvm_qgis.plugin import QsvmPlugin

    return QsvmPlugin(iface)
