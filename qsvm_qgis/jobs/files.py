"""The raster that a job reads, and the files that it writes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path

from osgeo import gdal

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.mapping.maskcheck import checked
from qsvm_qgis.geo.output.staging import Staging
from qsvm_qgis.geo.raster.files import files_behind
from qsvm_qgis.geo.raster.masks import Mask
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from qsvm_qgis.geo.tables.files import FileTable

LayerLegend = tuple[MapClass, ...]  # the classes that a map's layer shows in QGIS


@dataclass(frozen=True)
class Scene:
    """A raster as the user has set it up.

    crs: WKT, or empty if it has none
    read_mask: called when the mask is first needed, so that many polygons do not freeze the desktop
    """

    name: str
    source: RasterSource
    crs: str
    read_mask: Callable[[], Mask | None] = lambda: None

    @classmethod
    def of(cls, path: Path | str, mask: Mask | None = None) -> "Scene":
        source = RasterSource(str(path))
        with gdal_errors():
            grid = Raster(source).grid
            if mask:
                mask = checked(mask, grid, Progress())
        return cls(Path(path).stem, source, grid.crs, lambda: mask)

    @property
    def mask(self) -> Mask | None:
        return self.read_mask()

    def open(self) -> Raster:
        return Raster(self.source)


@contextmanager
def writing(outputs: Mapping[str, Path | str | None], request: object) -> Iterator[dict[str, Path]]:
    """Where to write each wanted output. They move into place only if the block succeeds.

    No output may replace a file that the `request` reads.
    """
    paths = {name: Path(path) for name, path in outputs.items() if path}
    for name, path in paths.items():
        # A loaded model does not know its file, so the ending is all that can protect it.
        if name != "model" and path.suffix.lower() == ".qsvm":
            raise InputError(f"Only a model may be named {path.name}. Choose another name.")
    with gdal_errors():
        inputs = _files_in(request) if any(map(Path.exists, paths.values())) else ()
        with Staging(map(Path, inputs)) as staging:
            yield {name: staging.stage(path) for name, path in paths.items()}


def _files_in(part: object) -> Iterator[str]:
    """The files behind every raster, mask and table in a request, however deep."""
    if isinstance(part, RasterSource):
        yield from (part.path, *files_behind(part.path))
    elif isinstance(part, Scene):
        yield from _files_in([part.source, part.mask])
    elif isinstance(part, FileTable):
        yield from gdal.OpenEx(part.path, gdal.OF_VECTOR).GetFileList() or ()
    elif is_dataclass(part):
        yield from _files_in([getattr(part, field.name) for field in fields(part)])
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _files_in(item)
