"""Puts what Check setup found into words."""

import platform
from collections.abc import Sequence

import numpy as np
from osgeo import gdal

from qsvm_qgis.dependencies.catalogue import Package
from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.dependencies.installer import manual_command
from qsvm_qgis.dependencies.status import Status, describe_dwave
from qsvm_qgis.dependencies.system import System
from qsvm_qgis.reports.setup import Setup


def summarise(
    statuses: Sequence[Status],
    wanted: Sequence[Package],
    folder: PackageFolder,
    system: System,
    qgis_version: str,
) -> Setup:
    lacking = [s for s in statuses if s.package in wanted and s.state != "ready"]
    missing = [status.package for status in lacking if status.state == "missing"]
    names = ", ".join(status.package.name for status in lacking)
    return Setup(
        verdict=f"{len(lacking)} to install" if lacking else "Ready",
        explanation=(
            f"QSVM lacks {names}. Mapping with a saved model works as it is."
            if lacking
            else "QSVM has the packages that it needs."
        ),
        packages=[_row(status, folder) for status in statuses],
        problems=[_problem(s, folder, system) for s in lacking if s.state != "missing"],
        command=(system.terminal, manual_command(missing, folder, system)) if missing else None,
        dwave=describe_dwave(),
        facts=_facts(folder, system, qgis_version),
    )


def _row(status: Status, folder: PackageFolder) -> tuple[str, str, str, str]:
    origin = ""
    if status.location:
        origin = "Your profile" if folder.root in status.location.parents else "QGIS's Python"
    state = f"{status.state}, {status.version}" if status.version else status.state
    return status.package.name, state, origin, status.package.adds


def _problem(status: Status, folder: PackageFolder, system: System) -> str:
    package = status.package
    if status.state == "too old":
        problem = (
            f"QSVM needs {package.requirement}, and QGIS has {status.version} in {status.location}."
        )
    else:
        problem = f"{package.name} is installed but does not load ({status.error})."
        if folder.installations():
            problem += f" If Check setup installed it, close QGIS and delete {folder.current}."
    python = system.find_python() or "python3"
    removal = system.command_line([python, "-m", "pip", "uninstall", package.name])
    return (
        f"{problem} Check setup never replaces a package of QGIS's. Upgrade or remove it with the "
        f"tool that installed it (with pip: {removal}), restart QGIS, and run Check setup with "
        "Install ticked."
    )


def _facts(folder: PackageFolder, system: System, qgis_version: str) -> list[tuple[str, str]]:
    return [
        ("QGIS", qgis_version),
        ("System", f"{platform.system()} {platform.machine()}"),
        ("Python", f"{platform.python_version()}, {system.find_python() or 'not found'}"),
        ("NumPy", np.__version__),
        ("GDAL", gdal.__version__),
        ("QSVM's packages", str(folder.current)),
        *(
            ("Unused here", f"{path} is for another QGIS. Delete it if that one is gone.")
            for path in folder.for_other_versions()
        ),
    ]
