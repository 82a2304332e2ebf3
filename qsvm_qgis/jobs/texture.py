"""Whether a classifier learns from texture, and its samples with it."""

from collections.abc import Sequence
from dataclasses import replace

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.core.texture import weights
from qsvm_qgis.core.texture.network import loaded_network
from qsvm_qgis.core.training.samples import Samples
from qsvm_qgis.core.training.tasks.classification import Classification
from qsvm_qgis.geo.raster.area import pixel_size
from qsvm_qgis.geo.raster.grid import Grid
from qsvm_qgis.geo.raster.scene import SceneBands
from qsvm_qgis.geo.sampling.surroundings import spectra_at
from qsvm_qgis.geo.sampling.texture import LEAST_SIDE, fit_texture, plan_texture
from qsvm_qgis.jobs.gather import Gathered

_COARSEST_METRES = 2.0  # coarser pixels seldom show a roof's or a crown's own texture


def wants_texture(choice: str, grids: Sequence[Grid]) -> bool:
    """Whether TEXTURE asks for it, on scenes with these grids. A table of spectra has none."""
    check_choice("TEXTURE", choice, defaults.TEXTURES)
    if choice != "auto":
        return choice == "on"
    return bool(grids) and all(map(_shows_texture, grids))


def _shows_texture(grid: Grid) -> bool:
    is_fine = round(pixel_size(grid), 2) <= _COARSEST_METRES
    return is_fine and min(grid.width, grid.height) >= LEAST_SIDE


def uses_texture(choice: str, grids: Sequence[Grid], progress: Progress) -> bool:
    """If the network is not installed, `auto` uses spectra alone and `on` raises."""
    if not wants_texture(choice, grids):
        return False
    if not grids:
        raise InputError(
            "TEXTURE=on needs each pixel's surroundings, which a table of spectra does not have. "
            "Give an INPUT raster, with SAMPLES that are drawn on it."
        )
    if choice == "auto" and not weights.is_installed():
        progress.warn(
            "Learning from spectra alone. On an image this fine, texture usually halves the "
            f"errors, but its network ({weights.NAME}) is not installed. {weights.HOW_TO_GET}"
        )
        return False
    loaded_network()
    return True


def with_texture(
    gathered: Gathered[Classification], seed: int, progress: Progress
) -> Gathered[Classification]:
    task, samples, scenes = gathered.task, gathered.samples, gathered.scenes
    task, samples, scenes = textured(task, samples, scenes, seed, progress)
    return replace(gathered, task=task, samples=samples, scenes=scenes)


def textured(
    task: Classification,
    samples: Samples,
    scenes: Sequence[SceneBands],
    seed: int,
    progress: Progress,
) -> tuple[Classification, Samples, list[SceneBands]]:
    """The samples get texture planes after their bands. The first scene sets the texture."""
    cell, weight = plan_texture(scenes, samples, seed, progress)
    texture = fit_texture(scenes[0], task.bands, cell, progress.part(0, 0.3))
    shown = ", ".join(task.bands[index].label for index in texture.composite.channels)
    progress.info(f"Texture of {shown} comes from {texture.described}. Its weight is {weight}.")
    scenes = [replace(scene, texture=texture) for scene in scenes]
    samples = replace(samples, spectra=spectra_at(scenes, samples, progress.part(0.3, 1)))
    return replace(task, texture=texture, texture_weight=weight), samples, scenes
