"""Check setup: installs what is missing, and describes what is there in the log and a report."""

import platform
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.dependencies import catalogue
from qsvm_qgis.dependencies.catalogue import NETWORK, Package
from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.dependencies.installer import install, manual_command
from qsvm_qgis.dependencies.network import fetch_network, network_status
from qsvm_qgis.dependencies.status import Status, describe_dwave, survey
from qsvm_qgis.dependencies.system import System
from qsvm_qgis.reports import page


def install_missing(
    wanted: Sequence[Package], folder: PackageFolder, network_folder: str, progress: Progress
) -> None:
    found = survey([package for package in wanted if package != NETWORK], progress.part(0.0, 0.1))
    # A package that does not load may only be missing one of its own dependencies.
    if lacking := [each.package for each in found if each.state in ("missing", "broken")]:
        install(lacking, folder, System(), progress.part(0.1, 0.7))
    if NETWORK in wanted and network_status().state != "ready":
        fetch_network(Path(network_folder) if network_folder else None, progress.part(0.7, 1.0))


def summarise(
    wanted: Sequence[Package],
    folder: PackageFolder,
    qgis_version: str,
    report: Path | None,
    progress: Progress,
) -> int:
    """Returns how many of the `wanted` packages cannot be used."""
    statuses = [*survey(catalogue.PACKAGES, progress), network_status()]
    system, dwave = System(), describe_dwave()
    lacking = [s for s in statuses if s.package in wanted and s.state != "ready"]
    missing = [s.package for s in lacking if s.state == "missing" and s.package != NETWORK]
    problems = [_problem(s, folder, system) for s in lacking if s.state != "missing"]
    rows = [_row(status, folder) for status in statuses]
    verdict, explanation = "Ready", "QSVM has the packages that it needs."
    if lacking:
        names = ", ".join(status.package.name for status in lacking)
        verdict = f"{len(lacking)} to install"
        explanation = f"QSVM lacks {names}. You can still map with a saved model without texture."

    for name, state, _, adds in rows:
        progress.info(f"{name}: {state} ({adds})")
    progress.info(f"D-Wave: {dwave}")
    progress.info(f"{verdict}. {explanation}")
    for problem in problems:
        progress.warn(problem)
    if report:
        header = ["Package", "State", "From", "What it adds"]
        page.write_page(
            report,
            "QSVM setup",
            page.headline(verdict, explanation),
            *map(page.warning, problems),
            page.section("Packages", page.table(header, rows, text_columns=4)),
            _by_hand(system.terminal, manual_command(missing, folder, system)) if missing else "",
            page.section("D-Wave", page.paragraph(dwave)),
            page.section("This QGIS", page.facts(_facts(folder, system, qgis_version))),
        )
    return len(lacking)


def _by_hand(terminal: str, command: str) -> page.Html:
    return page.section(
        "Installing",
        page.paragraph(
            "Run Check setup again with Install ticked. It downloads what is missing into your "
            "QGIS profile, and changes none of QGIS's own packages."
        ),
        page.paragraph(f"Or run this in {terminal}:"),
        page.tag("pre", command, style="white-space: pre-wrap; background: #f3f6f8; padding: 8px"),
    )


def _row(status: Status, folder: PackageFolder) -> tuple[str, str, str, str]:
    origin = ""
    if status.location:
        origin = "Your profile" if folder.root in status.location.parents else "QGIS's Python"
    if status.location and status.package == NETWORK:
        origin = str(status.location.parent)
    state = f"{status.state}, {status.version}" if status.version else status.state
    return status.package.name, state, origin, status.package.adds


def _problem(status: Status, folder: PackageFolder, system: System) -> str:
    package = status.package
    if package == NETWORK:
        return f"{status.error} Run Check setup with Install ticked, to fetch it again."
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
