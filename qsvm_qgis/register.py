"""`python -m qsvm_qgis.register`: puts a pip-installed plugin into a QGIS profile, enabled."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from qsvm_qgis.paths import HOME, PACKAGE, RESOURCES


def main() -> None:
    parser = argparse.ArgumentParser("python -m qsvm_qgis.register", description=__doc__)
    parser.add_argument(
        "--profile", type=Path, metavar="FOLDER", help="a profile's folder, if not the default one"
    )
    profile = parser.parse_args().profile
    if profile and not profile.is_dir():
        parser.error(f"{profile} is not a folder. See Settings > User Profiles in QGIS.")
    try:
        from qgis.core import Qgis, QgsApplication
        from qgis.PyQt.QtCore import QSettings
    except ImportError as error:
        sys.exit(f"Run this with QGIS's own Python. {sys.executable} cannot load QGIS: {error}")

    # These names say where QGIS keeps its profiles and its settings.
    QgsApplication.setOrganizationName("QGIS")
    QgsApplication.setOrganizationDomain("qgis.org")
    QgsApplication.setApplicationName(f"QGIS{Qgis.versionInt() // 10000}")
    application = QgsApplication([], False)
    application.initQgis()  # until then it knows no profile
    profile = (profile or Path(application.qgisSettingsDirPath())).absolute()
    target = profile / "python" / "plugins" / PACKAGE.name
    try:
        copy_plugin(target)
    except OSError as error:
        sys.exit(f"Cannot write {target}: {error}")
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(profile))
    settings = QSettings()
    settings.setValue(f"PythonPlugins/{PACKAGE.name}", True)
    settings.sync()
    if settings.status() != QSettings.Status.NoError:
        sys.exit(f"Cannot write {settings.fileName()}. Enable QSVM in QGIS's plugin manager.")
    application.exitQgis()
    sys.stdout.write(f"QSVM is enabled in {profile}. Start QGIS and run 'Check setup'.\n")


def copy_plugin(target: Path) -> None:
    """A copy, since Windows lets few users make links. An earlier one goes once this is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".qsvm-", dir=target.parent) as scratch:
        copy = Path(scratch, "new")
        shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(RESOURCES, copy / "resources", dirs_exist_ok=True)
        for name in ("metadata.txt", "LICENSE"):
            shutil.copy(HOME / name, copy)
        if target.is_symlink() or target.exists():
            target.rename(Path(scratch, "old"))
        copy.rename(target)


if __name__ == "__main__":
    main()
