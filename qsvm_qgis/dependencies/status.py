"""Whether each package loads, and whether Ocean has a D-Wave token. Nothing here goes online."""

import importlib
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.dependencies.catalogue import Package


@dataclass(frozen=True)
class Status:
    package: Package
    state: Literal["ready", "missing", "too old", "broken"]
    version: str = ""
    location: Path | None = None
    error: str = ""


def survey(packages: Sequence[Package], progress: Progress) -> list[Status]:
    importlib.invalidate_caches()
    statuses = []
    for index, package in enumerate(packages):
        progress.update(index / len(packages))
        statuses.append(_check(package))
    return statuses


def _check(package: Package) -> Status:
    """Imports the package, because one built for another NumPy is installed yet does not load."""
    try:
        module = importlib.import_module(package.module)
    except Exception as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        if absent in (package.module, package.module.partition(".")[0]):
            return Status(package, "missing")
        return Status(package, "broken", error=f"{type(error).__name__}: {error}")
    if module.__file__ is None:  # the empty folder that removing a package can leave
        del sys.modules[package.module]  # or it would hide the real one, once installed
        return Status(package, "missing")
    version = str(getattr(module, "__version__", ""))
    numbers = tuple(map(int, re.findall(r"\d+", version)))
    state: Literal["ready", "too old"] = "too old" if numbers < package.minimum else "ready"
    return Status(package, state, version, Path(module.__file__).parent)


def describe_dwave() -> str:
    """Says where the token is, and never what it is."""
    try:
        from dwave.cloud import config
    except Exception:
        return "Not available: Ocean, which reads D-Wave's configuration, is not installed."
    chosen = os.environ.get("DWAVE_CONFIG_FILE")
    files = " and ".join([chosen] if chosen else config.get_configfile_paths())
    try:
        has_token = bool(config.load_config().get("token"))
    except Exception as error:
        # The parser's own message can quote the token's line.
        source = files or "its configuration"
        return f"Not configured: Ocean cannot read {source} ({type(error).__name__})."
    if has_token:
        source = "DWAVE_API_TOKEN" if os.environ.get("DWAVE_API_TOKEN") else files
        return f"Configured: Ocean has a token from {source}. It was not tried against D-Wave."
    file = chosen or config.get_default_configfile_path()
    return (
        "Not configured: Ocean has no token. Only the dwave solver needs one. Put a line "
        f"'token = ...' under a line '[defaults]' in {file}."
    )
