"""Installing with real pip, from tiny wheels made here. Nothing goes online."""

import importlib
import os
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from qsvm_qgis.core.errors import Cancelled, QsvmError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.dependencies import catalogue
from qsvm_qgis.dependencies.catalogue import Package, explain_missing
from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.dependencies.installer import install
from qsvm_qgis.dependencies.status import survey
from qsvm_qgis.dependencies.system import System

TINY = Package("qsvm-tiny", "qsvm_tiny", "Nothing")


def write_wheel(folder, module, version, requires=(), code=""):
    record = f"{module}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {module}", f"Version: {version}"]
    fields += [f"Requires-Dist: {requirement}" for requirement in requires]
    with zipfile.ZipFile(folder / f"{module}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{module}/__init__.py", f"__version__ = {version!r}\n{code}")
        wheel.writestr(f"{record}/METADATA", "\n".join(fields))
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{record}/RECORD", "")


@pytest.fixture(autouse=True)
def wheels(tmp_path_factory, monkeypatch):
    """The only place where pip looks. What a test imports is forgotten after it."""
    wheels = tmp_path_factory.mktemp("wheels")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield wheels
    for name in [name for name in sys.modules if name.startswith("qsvm_tiny")]:
        del sys.modules[name]


@pytest.fixture
def folder(tmp_path):
    return PackageFolder(tmp_path / "Zoë's 地图")


def state(package):
    return survey([package], Progress())[0]


def test_installing_picks_the_version_that_suits_the_numpy_of_qgis(wheels, folder):
    write_wheel(wheels, "numpy", "99.0")
    write_wheel(wheels, "qsvm_tiny", "2.0", ["numpy>=99"])
    write_wheel(wheels, "qsvm_tiny", "1.0", ["numpy", "qsvm_tiny_helper"])
    write_wheel(wheels, "qsvm_tiny_helper", "1.0")
    added = install([TINY], folder, System(), Progress())
    assert added == {"qsvm-tiny": "1.0", "qsvm-tiny-helper": "1.0"}
    assert importlib.import_module("qsvm_tiny").__version__ == "1.0"
    assert not list(folder.root.rglob("numpy*"))
    assert list(folder.root.iterdir()) == [folder.current]


def test_a_package_that_needs_another_numpy_is_refused(wheels, folder):
    write_wheel(wheels, "numpy", "99.0")
    write_wheel(wheels, "qsvm_tiny", "2.0", ["numpy>=99"])
    with pytest.raises(QsvmError, match="Nothing was installed"):
        install([TINY], folder, System(), Progress())
    assert not folder.root.exists()


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_package_that_does_not_load_is_not_kept(wheels, folder, platform):
    write_wheel(wheels, "qsvm_tiny", "1.0", code="raise ValueError('dtype size changed')")
    path = list(sys.path)
    with pytest.raises(QsvmError, match="dtype size changed"):
        install([TINY], folder, System(platform), Progress())
    assert not folder.root.exists() and sys.path == path


def test_on_macos_a_package_that_only_qgis_may_load_is_kept(wheels, folder):
    """An imitation: the package refuses every process but this one."""
    code = f"import os\nif os.getpid() != {os.getpid()}: raise ImportError('different Team IDs')"
    write_wheel(wheels, "qsvm_tiny", "1.0", code=code)
    assert install([TINY], folder, System("darwin"), Progress()) == {"qsvm-tiny": "1.0"}
    assert state(TINY).state == "ready"
    assert (state(TINY).location / "__init__.py").is_relative_to(folder.installations()[0])


def test_cancelling_leaves_nothing(wheels, folder):
    write_wheel(wheels, "qsvm_tiny", "1.0")
    downloading = Progress(is_cancelled=lambda: any(folder.root.glob("*/new")))
    with pytest.raises(Cancelled):
        install([TINY], folder, System(), downloading)
    assert not folder.root.exists()


def test_the_command_given_when_nothing_can_be_fetched_works_later(wheels, folder):
    with pytest.raises(QsvmError, match="No matching distribution") as failure:
        install([TINY], folder, System(), Progress())
    write_wheel(wheels, "qsvm_tiny", "1.0")
    for name in ("numpy", "scipy"):
        write_wheel(wheels, name, importlib.import_module(name).__version__, code="1 / 0")
    command = str(failure.value).splitlines()[-1]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    folder.add_to_path()
    assert state(TINY).state == "ready"
    assert importlib.machinery.PathFinder.find_spec("numpy").origin == np.__file__


def test_without_pip_the_error_says_how_to_get_it(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    with pytest.raises(QsvmError, match="has no pip") as failure:
        install([TINY], folder, System(), Progress())
    assert System().command_to_get_pip(System().find_python()) in str(failure.value)
    assert not folder.root.exists()


def test_a_python_on_the_path_is_never_used_instead(folder, tmp_path):
    system = replace(System(), prefix=tmp_path, executable=tmp_path / "qgis")
    with pytest.raises(QsvmError, match="Python was not found"):
        install([TINY], folder, system, Progress())


def test_packages_for_another_python_or_numpy_stay_off_the_path(folder):
    assert folder.current.name.endswith("-numpy" + ".".join(np.__version__.split(".")[:2]))
    other = folder.root / "cp39-win_amd64-numpy1.20"
    for path in (other / "1", folder.current / "1", folder.current / "2"):
        path.mkdir(parents=True)
    before = list(sys.path)
    folder.add_to_path()
    folder.add_to_path()
    assert sys.path == [*before, str(folder.current / "1"), str(folder.current / "2")]
    assert folder.for_other_versions() == [other]
    folder.remove_from_path()
    assert sys.path == before


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("__version__ = '1.10.0'", "ready"),
        ("__version__ = '1.5.2'", "too old"),
        ("import qsvm_tiny_helper", "broken"),
        (None, "missing"),
    ],
)
def test_the_state_of_a_package_comes_from_importing_it(tmp_path, code, expected):
    (tmp_path / "qsvm_tiny").mkdir()
    if code:
        (tmp_path / "qsvm_tiny" / "__init__.py").write_text(code)
    sys.path.append(str(tmp_path))
    assert state(TINY._replace(minimum=(1, 6))).state == expected


@pytest.mark.parametrize(
    ("module", "words"),
    [("sklearn.svm", "scikit-learn>=1.6"), ("dwave.cloud", "Ocean"), ("dask", "DASK=true")],
)
def test_a_missing_module_is_explained_by_its_package(module, words):
    assert words in explain_missing(module)


def test_a_foreign_module_is_not_explained():
    assert explain_missing("pandas") is None


@pytest.fixture
def checksetup(run, folder, monkeypatch, tmp_path):
    """Check setup for a plugin whose one dependency is TINY. Gives its results and its report."""
    for name, packages in {"BASIC": (TINY,), "OCEAN": (), "DASK": (), "PACKAGES": (TINY,)}.items():
        monkeypatch.setattr(catalogue, name, packages)
    monkeypatch.setattr("qsvm_qgis.dependencies.folder.PackageFolder", lambda _: folder)
    monkeypatch.setenv("DWAVE_CONFIG_FILE", str(tmp_path / "dwave.conf"))
    monkeypatch.delenv("DWAVE_API_TOKEN", raising=False)
    (tmp_path / "dwave.conf").touch()

    def check(**parameters):
        parameters = {"NETWORK": False, **parameters}
        outcome = run("checksetup", OUTPUT_REPORT=tmp_path / "setup.html", **parameters)
        return outcome, (tmp_path / "setup.html").read_text(encoding="utf-8")

    return check


def test_checksetup_installs_only_when_asked(checksetup, wheels):
    write_wheel(wheels, "qsvm_tiny", "1.0")
    outcome, report = checksetup()
    assert outcome["MISSING"] == 1
    assert "-m pip install" in report
    outcome, report = checksetup(INSTALL=True)
    assert outcome["MISSING"] == 0
    assert "Your profile" in report


def test_checksetup_adds_a_package_while_earlier_ones_are_in_use(
    checksetup, wheels, folder, windows_locks
):
    write_wheel(wheels, "qsvm_tiny", "1.0", code="held = open(__file__)")
    earlier = folder.next_installation()
    earlier.mkdir(parents=True)
    with (earlier / "compiled.pyd").open("wb"):
        assert checksetup(INSTALL=True)[0]["MISSING"] == 0
        assert checksetup(INSTALL=True)[0]["MISSING"] == 0
    sys.modules["qsvm_tiny"].held.close()
    assert not windows_locks and list(folder.root.iterdir()) == [folder.current]


def test_checksetup_leaves_alone_a_package_of_qgis_that_is_too_old(
    checksetup, tmp_path, monkeypatch
):
    (tmp_path / "qsvm_tiny.py").write_text("__version__ = '1.2'")
    sys.path.append(str(tmp_path))
    for name in ("BASIC", "PACKAGES"):
        monkeypatch.setattr(catalogue, name, (TINY._replace(minimum=(1, 6)),))
    outcome, report = checksetup(INSTALL=True)
    assert outcome["MISSING"] == 1
    assert "QGIS has 1.2" in report


@pytest.mark.parametrize(
    ("configuration", "verdict"),
    [
        ("[defaults]\ntoken = DEV-private", "Configured"),
        ("[defaults]\nregion = eu-central-1", "Not configured: Ocean has no token"),
        ("token = DEV-private", "Not configured: Ocean cannot read"),
        ("[prod]\ntoken = %DEV-private", "Not configured: Ocean cannot read"),
    ],
)
def test_checksetup_tells_whether_dwave_has_a_token_and_never_shows_it(
    checksetup, tmp_path, configuration, verdict
):
    (tmp_path / "dwave.conf").write_text(configuration)
    outcome, report = checksetup()
    assert verdict in report
    assert "DEV-private" not in report + outcome.log


def test_dask_is_installed_only_on_request():
    names = [package.name for package in catalogue.choose(ocean=True, dask=False, texture=False)]
    assert names == ["scikit-learn", "matplotlib", "dwave-neal", "dwave-system", "minorminer"]
    assert catalogue.choose(ocean=False, dask=True, texture=True)[-1].name == "distributed"
