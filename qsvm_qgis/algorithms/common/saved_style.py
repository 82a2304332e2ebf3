"""Processing loads a result without the .qml beside it, unless a post-processor asks for it."""

from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
)


class _SavedStyle(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()
        _waiting.discard(self)


# QGIS owns a post-processor, but does not keep its Python half alive.
_waiting: set[_SavedStyle] = set()


def open_with_saved_style(context: QgsProcessingContext, output: Path) -> None:
    """Call it from `postProcessAlgorithm`, with the output's final path."""
    for name in context.layersToLoadOnCompletion():
        if Path(name).resolve() == output.resolve():
            _waiting.add(processor := _SavedStyle())
            context.layerToLoadOnCompletionDetails(name).setPostProcessor(processor)
