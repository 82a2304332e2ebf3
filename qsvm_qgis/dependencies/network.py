"""Fetches the pretrained network. Run as a module, it fills the folder QSVM_NETWORK."""

import tempfile
from pathlib import Path

from osgeo import gdal

from qsvm_qgis.core.errors import InputError, QsvmError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.texture import weights
from qsvm_qgis.dependencies.catalogue import NETWORK
from qsvm_qgis.dependencies.status import Status

_STALLED_SECONDS = "60"


def network_status() -> Status:
    path = weights.location()
    if path is None or not path.is_file():
        return Status(NETWORK, "missing")
    try:
        weights.verified(path)
    except InputError as error:
        return Status(NETWORK, "broken", error=str(error))
    return Status(NETWORK, "ready", location=path)


def fetch_network(folder: Path | None, progress: Progress) -> None:
    """From a `folder` that holds the makers' file, or else from the Hugging Face hub."""
    target = weights.location()
    if target is None:
        raise InputError("Set QSVM_NETWORK to the folder that is to hold the network.")
    if folder and not (folder / weights.FILE).is_file():
        raise InputError(f"{folder} holds no {weights.FILE}. Download it from {weights.URL}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".part-", dir=target.parent) as scratch:
        staged = Path(scratch, weights.FILE)
        if folder:
            staged.write_bytes(weights.verified(folder / weights.FILE))
        else:
            _download(staged, progress)
        staged.replace(target)


def _download(path: Path, progress: Progress) -> None:
    """Through GDAL, which QGIS gives its proxy settings."""
    progress.info(f"Downloading {weights.NAME} (88 MB) from the Hugging Face hub.")

    def goes_on(fraction: float, *_: object) -> bool:
        progress.show(fraction)
        return not progress.is_cancelled()

    limits = {"GDAL_HTTP_LOW_SPEED_TIME": _STALLED_SECONDS, "GDAL_HTTP_LOW_SPEED_LIMIT": "1"}
    with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors(), gdal.config_options(limits):
        failed = gdal.CopyFile(f"/vsicurl_streaming/{weights.URL}", str(path), callback=goes_on)
    progress.check()
    try:
        if failed:
            raise InputError(gdal.GetLastErrorMsg())
        weights.verified(path)
    except InputError as error:
        raise QsvmError(
            f"The network could not be downloaded. {error}\nDownload {weights.URL} on another "
            "computer, and give its folder as NETWORK_FOLDER."
        ) from None


if __name__ == "__main__":
    if network_status().state != "ready":
        fetch_network(None, Progress())
