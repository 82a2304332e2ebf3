import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.files import ROOT, Outcome
from tests.helpers.locks import windows_locks  # noqa: F401 (a fixture)
from tools.package import build_zip

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Only tests that ask for the `network` have it, whatever `make demo` has put in the profile.
NETWORK_FOLDER = str(ROOT / "build" / "network")
os.environ["QSVM_NETWORK"] = str(ROOT / "build" / "no-network")


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is not part of the project."""
    folder = Path(os.environ.get("QSVM_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data are absent: set QSVM_DATA to their folder")
    return folder.resolve()


@pytest.fixture
def network(monkeypatch):
    """The folder of the real pretrained network, which is fetched on first use."""
    from qsvm_qgis.core.progress import Progress
    from qsvm_qgis.core.texture.weights import is_installed
    from qsvm_qgis.dependencies.network import fetch_network

    monkeypatch.setenv("QSVM_NETWORK", NETWORK_FOLDER)
    if not is_installed():
        fetch_network(None, Progress())
    return Path(NETWORK_FOLDER)


@pytest.fixture(scope="session")
def qgis_app(tmp_path_factory):
    """QGIS in this process, with the provider loaded."""
    from qgis.analysis import QgsNativeAlgorithms
    from qgis.core import QgsApplication

    from qsvm_qgis import classFactory

    # The variable overrides the argument, and QPU answers kept in the profile would outlive a run.
    profile = os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(tmp_path_factory.mktemp("profile"))
    application = QgsApplication([], True, profile)
    application.initQgis()
    native = QgsNativeAlgorithms()
    application.processingRegistry().addProvider(native)
    plugin = classFactory(None)
    plugin.initProcessing()
    yield application
    plugin.unload()


@pytest.fixture
def run(qgis_app):
    """Runs an algorithm by id in this process. A failure raises QgsProcessingException."""
    from qgis.core import (
        QgsProcessingContext,
        QgsProcessingException,
        QgsProcessingFeedback,
        QgsProject,
    )

    def run_algorithm(name, feedback=None, **parameters):
        algorithm = qgis_app.processingRegistry().createAlgorithmById(f"qsvm:{name}")
        parameters = {
            key: str(value) if isinstance(value, Path) else value
            for key, value in parameters.items()
        }
        context, feedback = QgsProcessingContext(), feedback or QgsProcessingFeedback()
        context.setProject(QgsProject.instance())
        accepted, message = algorithm.checkParameterValues(parameters, context)
        if not accepted:
            raise QgsProcessingException(message)
        results, _ = algorithm.run(parameters, context, feedback, {}, False)
        return Outcome(results, feedback.textLog(), context)

    yield run_algorithm
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def plugin_environment(tmp_path_factory):
    """Environment variables for a QGIS profile in which the zip is installed and enabled."""
    folder = tmp_path_factory.mktemp("qgis")
    with zipfile.ZipFile(build_zip(folder / "plugin.zip")) as archive:
        archive.extractall(folder / "profiles" / "default" / "python" / "plugins")
    environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(folder)}
    command = ["qgis_process", "plugins", "enable", "qsvm_qgis"]
    subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
    return environment


@pytest.fixture
def qgis_process(plugin_environment, tmp_path):
    """Runs an algorithm through the real qgis_process. A failure raises RuntimeError(its log)."""

    def run_command(name, environment=None, **parameters):
        arguments = [
            f"{key}={item}"
            for key, value in parameters.items()
            for item in (value if isinstance(value, list) else [value])
        ]
        done = subprocess.run(
            ["qgis_process", "--json", "run", f"qsvm:{name}", "--", *arguments],
            env={**plugin_environment, **(environment or {})},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        reply = json.loads(done.stdout)
        log = "\n".join(line for lines in reply.get("log", {}).values() for line in lines)
        return Outcome(reply["results"], log)

    return run_command


@pytest.fixture
def study(run, tmp_path):
    """A small scene with polygons, and short ways to train and map."""
    from tests.helpers.covers import Study

    return Study(run, tmp_path)
