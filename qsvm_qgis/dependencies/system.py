"""QGIS's own Python on each system, and commands as a user of that system types them."""

import re
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class System:
    platform: str = sys.platform
    executable: Path = Path(sys.executable or "")  # inside QGIS, often QGIS itself
    prefix: Path = Path(sys.prefix)
    version: str = f"{sys.version_info.major}.{sys.version_info.minor}"

    def find_python(self) -> Path | None:
        """Looks only where QGIS's Python lives: one on the PATH may be any other."""
        versioned = f"python{self.version}"
        if self.platform == "win32":
            # OSGeo4W and the standalone installer both keep it in apps/Python3xx, the prefix.
            candidates = [self.prefix / "python.exe", self.prefix / "Scripts" / "python.exe"]
        else:
            candidates = [self.prefix / "bin" / versioned, self.prefix / "bin" / "python3"]
        if self.platform == "darwin":
            # Newer bundles have a script that sets PYTHONHOME, without which theirs cannot start.
            # qgis_process is a bundle within the bundle.
            bundles = [path for path in self.executable.parents if path.suffix == ".app"]
            candidates += [bundle / "Contents" / "MacOS" / "python" for bundle in bundles]
        return next((path for path in candidates if path.is_file()), None)

    @property
    def only_qgis_loads_wheels(self) -> bool:
        """On macOS, the bundle's Python is signed so that it refuses pip's compiled modules."""
        return self.platform == "darwin"

    @property
    def terminal(self) -> str:
        if self.platform != "win32":
            return "a terminal"
        return "the conda prompt" if self._is_conda else "the OSGeo4W Shell"

    def command_line(self, arguments: Iterable[object]) -> str:
        words = [str(argument) for argument in arguments]
        if self.platform != "win32":
            return shlex.join(words)
        # subprocess.list2cmdline leaves > and & bare, and cmd.exe would act on them.
        return " ".join(w if re.fullmatch(r"[\w\\/:.-]+", w) else f'"{w}"' for w in words)

    def command_to_get_pip(self, python: Path) -> str:
        if self._is_conda:
            return self.command_line(["conda", "install", "--prefix", self.prefix, "pip"])
        if self.platform == "linux":
            # Distributions take ensurepip out of their Python.
            for manager, command in _SYSTEM_PIP.items():
                if (self.prefix / "bin" / manager).is_file():
                    return command
        return self.command_line([python, "-m", "ensurepip", "--user"])

    @property
    def _is_conda(self) -> bool:
        return (self.prefix / "conda-meta").is_dir()


_SYSTEM_PIP = {
    "apt": "sudo apt install python3-pip",
    "dnf": "sudo dnf install python3-pip",
    "zypper": "sudo zypper install python3-pip",
    "pacman": "sudo pacman -S python-pip",
}
