"""Sets a QGIS profile so that the desktop fetches no fonts, news, version or plugin list."""

import configparser
import sys
from pathlib import Path

SETTINGS = {
    "fonts": {"downloadMissingFonts": "false"},
    "core": {r"httpsfeedqgisorg\disabled": "true"},
    "qgis": {"checkVersion": "false"},
    "plugin-manager": {"automatically-check-for-updates": "false"},
}


def keep_offline(profiles: Path) -> None:
    """`profiles` is what `qgis --profiles-path` is given. Other settings stay."""
    path = profiles / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings = configparser.RawConfigParser(delimiters="=")
    settings.optionxform = str
    settings.read(path, encoding="utf-8")
    settings.read_dict(SETTINGS)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        settings.write(file, space_around_delimiters=False)


if __name__ == "__main__":
    keep_offline(Path(sys.argv[1]))
