"""What is installed, and installing the rest.

`catalogue` and `folder` load when QGIS starts, so they import next to nothing.
"""

from qsvm_qgis.dependencies.catalogue import explain_missing

__all__ = ["explain_missing"]
