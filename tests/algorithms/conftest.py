import pytest
from qgis.core import QgsRasterLayer

from tests.helpers import covers, tables
from tests.helpers.downloads import read_stack


@pytest.fixture
def classical(monkeypatch):
    """Trains without QUBOs, which is much cheaper, where a test is not about the method."""
    for defaults in (covers.QUICK, tables.QUICK):
        monkeypatch.setitem(defaults, "METHOD", "classical")


@pytest.fixture
def stack(run, tmp_path):
    def stack_files(*inputs, **parameters):
        inputs = [item if isinstance(item, QgsRasterLayer) else str(item) for item in inputs]
        outcome = run("stackbands", INPUTS=inputs, OUTPUT=tmp_path / "stack.tif", **parameters)
        return (*read_stack(outcome["OUTPUT"]), outcome.log)

    return stack_files
