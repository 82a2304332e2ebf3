"""How results open in the desktop: their styles, their names and their order."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingLayerPostProcessorInterface,
    QgsProject,
    QgsRasterLayer,
    QgsSettings,
)
from qgis.PyQt.QtCore import QThread

from qsvm_qgis.algorithms.framework.run import Run
from qsvm_qgis.layers.layertree import keep_above, stack_over_rasters
from qsvm_qgis.layers.obvious import RESULT, obvious_samples
from qsvm_qgis.layers.reloading import reload_layers

# The plugin repository's scan would take this long name for a password.
_RESULTS_GROUP_SETTING = "Processing/Configuration/RESULTS_GROUP_NAME"  # pragma: allowlist secret


class _Action(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, act: Callable[[Any], object]) -> None:
        super().__init__()
        self._act = act

    def postProcessLayer(self, layer: Any, *_: object) -> None:
        _waiting.discard(self)
        self._act(layer)
        layer.triggerRepaint()


# QGIS owns a post-processor, but does not keep its Python half alive.
_waiting: set[_Action] = set()


def when_opened(context: QgsProcessingContext, output: str, act: Callable[[Any], object]) -> None:
    """Calls `act` on the main thread with the output's layer, if the desktop opens it."""
    if context.willLoadLayerOnCompletion(output):
        action = _Action(act)
        _waiting.add(action)
        context.layerToLoadOnCompletionDetails(output).setPostProcessor(action)


def show_results(run: Run, context: QgsProcessingContext) -> None:
    """Call it from `postProcessAlgorithm`. Results that are open already are reloaded."""
    run.context = context  # QGIS has freed the worker thread's context by now
    if project := own_project(context):
        reload_layers(project, run.targets().values())
    opened = {Path(output).resolve(): output for output in context.layersToLoadOnCompletion()}
    # The Prepare algorithms make scenes, which must not be moved above the maps.
    maps = _NewMaps(run, project) if project and run.algorithm.groupId() != "prepare" else None
    for rank, (name, target) in enumerate(run.targets().items(), 1):
        output = opened.get(target.resolve())
        if output is None or target.suffix.lower() not in (".tif", ".tiff"):
            continue
        details = context.layerToLoadOnCompletionDetails(output)
        details.layerSortKey = -rank  # the map goes above the run's other rasters, below features
        # A batch's temporary maps would otherwise all have one name.
        if run.given("MODEL") and not getattr(run.parameters[name], "destinationName", ""):
            scene = run.algorithm.parameterAsRasterLayer(run.parameters, "INPUT", context)
            details.name = f"{details.name} of {scene.name()}"

        def finish(layer: QgsRasterLayer, rank: int = rank, target: Path = target) -> None:
            if target.with_suffix(".qml").exists():
                layer.loadDefaultStyle()  # Processing loads a result without it
            if maps:
                maps.add(layer, rank)

        when_opened(context, output, finish)


class _NewMaps:
    """Puts a run's maps over the earlier ones and under the training layer, which stays active.

    Processing puts a result over the active layer, wherever that is, and makes the result active.
    """

    def __init__(self, run: Run, project: QgsProject) -> None:
        training: Any = None
        if run.given("SAMPLES"):
            training = run.source_layer("SAMPLES")
        elif utils.iface:
            active = utils.iface.activeLayer()
            training = active if obvious_samples(project, active) == active else None
        self._project = project
        self._training_id = "" if training is None else training.id()
        self._ids: dict[int, str] = {}

    def add(self, layer: QgsRasterLayer, rank: int) -> None:
        layer.setCustomProperty(RESULT, "map")
        self._ids[rank] = layer.id()
        new: list[Any] = [self._project.mapLayer(self._ids[rank]) for rank in sorted(self._ids)]
        training = self._project.mapLayer(self._training_id)
        # If the user has set a group for results, they stay there.
        if not QgsSettings().value(_RESULTS_GROUP_SETTING):
            stack_over_rasters(new)
            if training is not None and training.isSpatial():
                keep_above(training, new[0])
        if training is not None and utils.iface:
            utils.iface.setActiveLayer(training)


def own_project(context: QgsProcessingContext) -> QgsProject | None:
    """The context's project, unless a script is running the algorithm on another thread."""
    project = context.project()
    return project if project and project.thread() == QThread.currentThread() else None
