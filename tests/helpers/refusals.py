"""Expecting an algorithm to stop with a message."""

import pytest
from qgis.core import QgsProcessingException


def refused(message):
    return pytest.raises(QgsProcessingException, match=message)
