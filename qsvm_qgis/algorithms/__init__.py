"""The Processing algorithms, each in a module named for its id. Its HELP says what it does.

These modules load when QGIS starts, so they reach NumPy, GDAL and the rest through `lazy`.
"""

import importlib
import pkgutil

from qsvm_qgis.algorithms.framework.base import Algorithm


def algorithm_classes() -> list[type[Algorithm]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [each for each in Algorithm.__subclasses__() if each.__module__.startswith(__name__)]
