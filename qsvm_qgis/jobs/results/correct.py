"""Correct map: the same map, with the classes that polygons give it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.classmaps.classmap import ClassMap
from qsvm_qgis.geo.classmaps.corrections import Corrector, read_corrections
from qsvm_qgis.geo.classmaps.editedmap import EditedMap
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import LayerLegend, Scene, writing


@dataclass(frozen=True)
class CorrectRequest:
    scene: Scene
    corrections: Table
    output: Path | str
    shown: LayerLegend = ()


def correct_map(request: CorrectRequest, progress: Progress) -> int:
    """Returns how many pixels changed class."""
    with writing({"map": request.output}, request) as paths:
        corrections = read_corrections(request.corrections, request.scene, progress)
        classmap = ClassMap(request.scene.source, request.shown)
        inventory = classmap.inventory(progress.part(0, 0.4))
        corrector = Corrector(corrections, inventory.legend.entries, classmap.grid, progress)
        with_data = 0
        with EditedMap(paths["map"], classmap, inventory) as output:
            for strip in classmap.strips(progress.part(0.4, 1)):
                codes, valid = output.original(strip)
                corrector.paint(strip, codes, valid)
                output.write(strip, codes)
                with_data += int(np.count_nonzero(valid))
            output.dataset.SetMetadata(corrector.recorded(output.dataset.GetMetadata(), with_data))
    corrector.tell(with_data, progress)
    return corrector.changed
