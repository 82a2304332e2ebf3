"""The zip against the rules of QGIS's plugin repository, and the plugin as QGIS starts it."""

import configparser
import json
import os
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import pytest

from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.register import copy_plugin
from tests.helpers.files import ROOT
from tools.package import build_zip

# Any finding of Bandit's blocks an upload, except under the rules that the repository has switched
# off (bandit_rules.json in qgis/QGIS-Plugins-Website). It honours "# nosec".
SWITCHED_OFF = "B404,B411"


def output_of(command, profiles, folder=ROOT):
    environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(profiles)}
    return subprocess.check_output(command, env=environment, cwd=folder, text=True)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with zipfile.ZipFile(build_zip(tmp_path_factory.mktemp("zip") / "plugin.zip")) as archive:
        yield archive


def test_the_zip_is_one_small_package_with_its_licence(archive):
    paths = [PurePosixPath(name) for name in archive.namelist()]
    assert {path.parts[0] for path in paths} == {"qsvm_qgis"}
    assert {"__init__.py", "metadata.txt", "LICENSE"} <= {
        p.name for p in paths if len(p.parts) == 2
    }
    assert not [part for path in paths for part in path.parts if part.startswith((".", "__pyc"))]
    assert sum(entry.compress_size for entry in archive.infolist()) < 25e6


def test_the_zip_holds_no_binaries_or_executables(archive):
    for entry in archive.infolist():
        assert entry.filename.endswith(".png") or b"\0" not in archive.read(entry), entry.filename
        assert not entry.external_attr >> 16 & 0o111, entry.filename


def test_the_metadata_lack_only_the_contact_and_links(archive):
    parser = configparser.ConfigParser()
    parser.read_string(archive.read("qsvm_qgis/metadata.txt").decode())
    metadata = parser["general"]
    for name in ("name", "description", "about", "version", "author", "qgisMinimumVersion"):
        assert metadata[name]
    assert {"email", "homepage", "repository", "tracker"} <= set(metadata)
    assert f"qsvm_qgis/{metadata['icon']}" in archive.namelist()


def test_bandit_passes_under_the_plugin_repositorys_rules():
    command = [sys.executable, "-m", "bandit", "-q", "-r", "qsvm_qgis", "-f", "json"]
    options = ["--skip", SWITCHED_OFF, "--ignore-nosec"]
    done = subprocess.run(
        [*command, *options], cwd=ROOT, capture_output=True, text=True, check=False
    )
    findings = [
        (found["filename"], found["test_id"]) for found in json.loads(done.stdout)["results"]
    ]
    # The one exemption: Check setup has to run pip.
    assert findings == [("qsvm_qgis/dependencies/pip.py", "B603")]
    assert "# nosec B603" in (ROOT / findings[0][0]).read_text(encoding="utf-8")


def test_the_plugin_repositorys_secrets_scan_finds_nothing(archive, tmp_path):
    """Its command is that of security_scanner.py in qgis/QGIS-Plugins-Website."""
    archive.extractall(tmp_path)
    # A scan that read no file would find nothing either.
    (tmp_path / "qsvm_qgis" / "planted.py").write_text('password = "planted"')
    # --no-verify keeps it offline, and can only add findings.
    command = [sys.executable, "-m", "detect_secrets", "scan", "--all-files", "--no-verify", "."]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert list(report["results"]) == ["qsvm_qgis/planted.py"]


def test_starting_the_plugin_finds_its_packages_and_imports_nothing_heavy(tmp_path):
    installed = PackageFolder(tmp_path / "profiles" / "default").next_installation()
    installed.mkdir(parents=True)
    script = """
import sys
from qgis.core import QgsApplication
application = QgsApplication([], False)
application.initQgis()
before = set(sys.modules)
from qsvm_qgis import classFactory
plugin = classFactory(None)
plugin.initProcessing()
heavy = {"numpy", "osgeo", "scipy", "sklearn", "matplotlib", "dwave", "importlib.metadata"}
heavy.add("qsvm_qgis.panel")
print(sys.path[-1], sorted(heavy & set(sys.modules) - before))
plugin.unload()
"""
    assert output_of([sys.executable, "-c", script], tmp_path).strip() == f"{installed} []"


def test_the_panel_opens_without_the_packages_that_training_needs(tmp_path):
    script = """
import sys
import qsvm_qgis.panel.controller
print(sorted({"scipy", "sklearn", "matplotlib", "dwave"} & set(sys.modules)))
"""
    assert output_of([sys.executable, "-c", script], tmp_path).strip() == "[]"


def test_the_algorithms_come_back_when_qgis_reloads_the_plugin(tmp_path):
    copy_plugin(tmp_path / "qsvm_qgis")
    script = """
from qgis import utils
from qgis.core import QgsApplication
application = QgsApplication([], False)
application.initQgis()
utils.plugin_paths = ["."]
utils.updateAvailablePlugins()
for _ in range(2):
    assert utils.loadPlugin("qsvm_qgis") and utils.startPlugin("qsvm_qgis")
    print(application.processingRegistry().algorithmById("qsvm:checksetup").name())
    utils.unloadPlugin("qsvm_qgis")
"""
    lines = output_of([sys.executable, "-c", script], tmp_path, tmp_path).split()
    assert lines == ["checksetup", "checksetup"]


def test_one_command_registers_the_plugin_for_qgis_process(tmp_path):
    output_of([sys.executable, "-m", "qsvm_qgis.register"], tmp_path)
    assert "INSTALL" in output_of(["qgis_process", "help", "qsvm:checksetup"], tmp_path, tmp_path)


def test_another_profile_can_be_named_for_registering(tmp_path):
    (tmp_path / "work").mkdir()
    output_of(
        [sys.executable, "-m", "qsvm_qgis.register", "--profile", tmp_path / "work"], tmp_path
    )
    assert (tmp_path / "work" / "python" / "plugins" / "qsvm_qgis" / "metadata.txt").is_file()
    assert "qsvm_qgis=true" in next((tmp_path / "work").glob("*/QGIS?.ini")).read_text()


def test_registering_replaces_a_link_and_keeps_what_it_pointed_to(tmp_path):
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout" / "work.py").touch()
    (tmp_path / "qsvm_qgis").symlink_to(tmp_path / "checkout")
    copy_plugin(tmp_path / "qsvm_qgis")
    assert (tmp_path / "qsvm_qgis" / "metadata.txt").is_file()
    assert [path.name for path in (tmp_path / "checkout").iterdir()] == ["work.py"]
