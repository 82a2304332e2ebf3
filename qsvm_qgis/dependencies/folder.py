"""The plugin's packages in the QGIS profile: outside the plugin, so an upgrade keeps them."""

import importlib.util
import re
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


class PackageFolder:
    """`python/qsvm-packages/<Python and NumPy>/<number>`, with a number for each installation.

    Compiled packages suit one Python and one NumPy, so a QGIS with others does not see these.
    An installation arrives by one rename, and never touches files that are in use.
    """

    def __init__(self, profile: Path) -> None:
        self.root = profile.absolute() / "python" / "qsvm-packages"

    @property
    def current(self) -> Path:
        python = EXTENSION_SUFFIXES[0].split(".")[1]  # cp312-win_amd64, cpython-312-darwin
        return self.root / f"{python}-numpy{_numpy_series()}"

    def installations(self) -> list[Path]:
        if not self.root.is_dir():
            return []
        numbered = [path for path in self.current.glob("*") if path.name.isdecimal()]
        return sorted(numbered, key=lambda path: int(path.name))

    def next_installation(self) -> Path:
        return self.current / str(1 + max((int(p.name) for p in self.installations()), default=0))

    def for_other_versions(self) -> list[Path]:
        return sorted(set(self.root.glob("*-numpy*")) - {self.current})

    def add_to_path(self) -> None:
        """At the end, so that whatever QGIS has comes first."""
        sys.path.extend(str(path) for path in self.installations() if str(path) not in sys.path)

    def remove_from_path(self) -> None:
        sys.path[:] = [entry for entry in sys.path if self.root not in Path(entry).parents]


def _numpy_series() -> str:
    """'1.26', say. Read from its file: importing NumPy would slow QGIS's start."""
    numpy = importlib.util.find_spec("numpy")
    if numpy is None or numpy.origin is None:
        return ""
    source = Path(numpy.origin).with_name("version.py").read_text(encoding="utf-8")
    found = re.search(r"""(?m)^version = ["'](\d+\.\d+)""", source)
    return found[1] if found else ""
