"""Sieve map: the same map without its small patches."""

from dataclasses import dataclass
from pathlib import Path

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.sieve import Minimum, sieve
from qsvm_qgis.jobs.files import LayerLegend, Scene, writing


@dataclass(frozen=True)
class SieveRequest:
    scene: Scene
    output: Path | str
    min_pixels: int = 10
    min_hectares: float | None = None  # overrides `min_pixels`
    eight_connectedness: bool = False
    shown: LayerLegend = ()


def sieve_map(request: SieveRequest, progress: Progress) -> int:
    """Returns how many pixels changed class."""
    with writing({"map": request.output}, request) as paths:
        classmap = ClassMap(request.scene.source, request.shown)
        minimum = Minimum.of_pixels(request.min_pixels)
        if request.min_hectares:
            minimum = Minimum.of_hectares(request.min_hectares, classmap)
            pixels = " to ".join(f"{count:,}" for count in sorted(set(minimum.pixels)))
            progress.info(f"{request.min_hectares:g} ha is {pixels} pixels.")
        connectedness = 8 if request.eight_connectedness else 4
        changed = sieve(classmap, paths["map"], minimum, connectedness, progress)
    progress.info(f"{changed:,} pixels changed class.")
    return changed
