"""The files behind a raster, and whether they are whole."""

from osgeo import gdal

from qsvm_qgis.core.errors import InputError

# GDAL fills the missing end of these raw formats with zeros, where other formats fail.
_RAW_DRIVERS = ["ENVI", "EHdr"]
# Sources with these endings are not raw. Leaving them unopened keeps a large mosaic quick to open.
_NOT_RAW = (".tif", ".tiff", ".jp2", ".vrt", ".nc", ".png", ".jpg", ".xml", ".hdr", ".ovr")


def open_quietly(path: str, drivers: list[str] | None = None) -> gdal.Dataset | None:
    """The raster at `path`, or None if GDAL cannot open it."""
    with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
        return gdal.OpenEx(path, gdal.OF_RASTER, drivers or [])


def files_behind(path: str) -> set[str]:
    """The files that a raster is read from, including the sources of nested VRTs."""
    found: set[str] = set()
    waiting = [path]
    while waiting:
        if dataset := open_quietly(waiting.pop()):
            with gdal.ExceptionMgr(useExceptions=False), gdal.quiet_errors():
                names = set(dataset.GetFileList() or ()) - found
            found |= names
            waiting += [name for name in names if name.lower().endswith(".vrt") and name != path]
    return found


def refuse_truncated(dataset: gdal.Dataset) -> None:
    """Raises if the raster, or a source of a VRT, is a raw file shorter than its header says."""
    if dataset.GetDriver().ShortName in _RAW_DRIVERS:
        _check_length(dataset)
    elif dataset.GetDriver().ShortName == "VRT":
        for name in sorted(files_behind(dataset.GetDescription())):
            source = None if name.lower().endswith(_NOT_RAW) else open_quietly(name, _RAW_DRIVERS)
            if source:
                _check_length(source)


def _check_length(dataset: gdal.Dataset) -> None:
    band, header = dataset.GetRasterBand(1), dataset.GetMetadata("ENVI") or {}
    if int(header.get("file_compression", 0)):
        return  # a compressed file has no fixed length
    bits = band.GetMetadataItem("NBITS", "IMAGE_STRUCTURE") or gdal.GetDataTypeSize(band.DataType)
    values = dataset.RasterXSize * dataset.RasterYSize * dataset.RasterCount
    needed = int(header.get("header_offset", 0)) + values * int(bits) // 8
    path = dataset.GetFileList()[0]
    if (size := gdal.VSIStatL(path).size) < needed:
        raise InputError(
            f"{path} is cut short: it has {size:,} bytes, but its header describes {needed:,}. "
            "Copy or download it again."
        )
