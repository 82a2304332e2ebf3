import pytest

from qsvm_qgis.panel.saving import files


@pytest.fixture(autouse=True)
def empty_profile(tmp_path_factory, monkeypatch):
    """The real profile keeps the drawings of earlier runs, and the panel would offer them."""
    folder = tmp_path_factory.mktemp("drawings")
    monkeypatch.setattr(files, "profile_folder", lambda: folder)
