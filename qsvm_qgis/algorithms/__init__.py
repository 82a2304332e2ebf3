"""The Processing algorithms, one a module, each named for its id.

These modules load when QGIS starts, so they reach NumPy, GDAL and the rest through `lazy`.
"""

import importlib
import pkgutil

from qsvm_qgis.algorithms.framework.base import Algorithm


def algorithm_classes() -> list[type[Algorithm]]:
    modules = [
        importlib.import_module(f"{__name__}.{module.name}")
        for module in pkgutil.iter_modules(__path__)
        if not module.ispkg
    ]
    return [
        member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type)
        and issubclass(member, Algorithm)
        and member.__module__ == module.__name__
    ]
