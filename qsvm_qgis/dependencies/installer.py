"""Installs packages into the plugin's folder: all of them, or nothing."""

import importlib
import importlib.util
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from qsvm_qgis.core.errors import QsvmError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.dependencies import pip
from qsvm_qgis.dependencies.catalogue import Package
from qsvm_qgis.dependencies.folder import PackageFolder
from qsvm_qgis.dependencies.status import survey
from qsvm_qgis.dependencies.system import System

_SCRATCH_PREFIX = ".part-"
_ABANDONED_SECONDS = 24 * 3600  # no installation takes a day, so an older folder is not in use


def install(
    packages: Sequence[Package], folder: PackageFolder, system: System, progress: Progress
) -> dict[str, str]:
    """Returns the versions that were added, which can be imported at once."""
    try:
        added = _install(packages, folder, system, progress)
    except pip.PipError as error:
        raise QsvmError(
            f"Nothing was installed. {error}\n\n"
            f"To install by hand, run this in {system.terminal}, then run Check setup again. "
            "Behind a proxy add --proxy URL; with no network add --no-index --find-links FOLDER, "
            f"for a folder of wheels.\n{manual_command(packages, folder, system)}"
        ) from None
    folder.add_to_path()
    importlib.invalidate_caches()
    return added


def manual_command(packages: Sequence[Package], folder: PackageFolder, system: System) -> str:
    """The pip command for a user to type.

    It also copies packages that QGIS has, which does no harm: QGIS's come first on the path.
    """
    present = pip.installed_versions()
    compiled_against = [
        f"{name}=={present[name]}" for name in ("numpy", "scipy") if name in present
    ]
    python, target = system.find_python() or "python3", folder.next_installation()
    requirements = [package.requirement for package in packages]
    return system.command_line(
        [python, *pip.INSTALL, "--target", target, *requirements, *compiled_against]
    )


def _python_with_pip(system: System) -> Path:
    python = system.find_python()
    if python is None:
        raise pip.PipError(
            f"QGIS's Python was not found in {system.prefix}. Any Python {system.version} will do."
        )
    if importlib.util.find_spec("pip") is None:
        raise pip.PipError(
            f"QGIS's Python has no pip. Get it with this command in {system.terminal}, restart "
            f"QGIS and try again.\n{system.command_to_get_pip(python)}"
        )
    return python


def _install(
    packages: Sequence[Package], folder: PackageFolder, system: System, progress: Progress
) -> dict[str, str]:
    python = _python_with_pip(system)
    with _scratch(folder) as scratch:
        runner, staged = pip.Pip(python, scratch), scratch / "new"
        progress.info(f"Choosing versions that suit QGIS's own packages, with {python}")
        versions = runner.plan([p.requirement for p in packages], progress.part(0.0, 0.3))
        if not versions:
            return versions
        progress.info("Installing " + ", ".join(f"{n} {v}" for n, v in versions.items()))
        runner.fetch(versions, staged, progress.part(0.3, 0.8))
        # Only new packages are tried: an old broken one must not stop their installation.
        new = [package for package in packages if package.name in versions]
        if new and not system.only_qgis_loads_wheels:
            runner.try_imports([p.module for p in new], staged, progress.part(0.8, 1.0))
        progress.check()
        folder.current.mkdir(exist_ok=True)
        installation = staged.rename(folder.next_installation())
        if system.only_qgis_loads_wheels:
            _try_in_qgis(new, installation)
    return versions


def _try_in_qgis(packages: Sequence[Package], installation: Path) -> None:
    """Imports them from their final place, since they stay loaded. A failure removes them."""
    sys.path.append(str(installation))
    failed = [s for s in survey(packages, Progress()) if s.state in ("missing", "broken")]
    if not failed:
        return
    sys.path.remove(str(installation))
    shutil.rmtree(installation)
    with suppress(OSError):
        installation.parent.rmdir()  # only if it is empty
    causes = "\n".join(f"{s.package.name}: {s.error or s.state}" for s in failed)
    raise pip.PipError(
        f"The new packages do not load:\n{causes}\n"
        "Restart QGIS before you try again, since parts of them may still be loaded."
    )


@contextmanager
def _scratch(folder: PackageFolder) -> Iterator[Path]:
    """On the same disk as the packages, so that they can be renamed into place."""
    folder.root.mkdir(parents=True, exist_ok=True)
    for earlier in folder.root.glob(f"{_SCRATCH_PREFIX}*"):  # left by a QGIS that was killed
        if time.time() - earlier.stat().st_mtime > _ABANDONED_SECONDS:
            shutil.rmtree(earlier, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=folder.root))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            folder.root.rmdir()  # only if it is empty
