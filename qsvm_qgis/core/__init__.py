"""The mathematics, on arrays alone. `QSVC` and `QSVR` are scikit-learn estimators."""

from typing import Any

__all__ = ["QSVC", "QSVR"]


def __getattr__(name: str) -> Any:
    # Applying a model must not pay the second that scikit-learn takes to import.
    if name in __all__:
        from qsvm_qgis.core import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
