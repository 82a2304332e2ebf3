"""Builds dist/qsvm_qgis.zip, in the layout that QGIS installs."""

import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "qsvm_qgis"


def build_zip(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    extras = [ROOT / "metadata.txt", ROOT / "LICENSE", *(ROOT / "resources").rglob("*.*")]
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in sorted((ROOT / PACKAGE).rglob("*.py")):
            archive.write(source, source.relative_to(ROOT))
        for extra in sorted(extras):
            archive.write(extra, PACKAGE / extra.relative_to(ROOT))
    return target


if __name__ == "__main__":
    print(build_zip(ROOT / "dist" / f"{PACKAGE}.zip").relative_to(ROOT))
