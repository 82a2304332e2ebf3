"""The order and the visibility of a project's layers."""

from collections.abc import Iterable, Sequence
from typing import Any

from qgis.core import QgsLayerTreeLayer, QgsMapLayer, QgsRasterLayer


def layer_nodes(project: Any) -> list[Any]:
    """The nodes of the layers that can be read, from the top down."""
    nodes = project.layerTreeRoot().findLayers()
    return [node for node in nodes if node.layer() is not None and node.layer().isValid()]


def move_beside(layer: QgsMapLayer, other: QgsMapLayer, above: bool) -> None:
    """Puts `layer` directly above or below `other`, adding it to the tree if need be."""
    root = other.project().layerTreeRoot()
    if (anchor := root.findLayer(other)) is None:
        return
    node: Any = root.findLayer(layer)
    group = anchor.parent()
    siblings = group.children()
    index = siblings.index(anchor)
    if node in siblings and siblings.index(node) == (index - 1 if above else index + 1):
        return
    # The copy goes in first: QGIS removes from the project a layer that loses its last node.
    copy = QgsLayerTreeLayer(layer) if node is None else node.clone()
    group.insertChildNode(index if above else index + 1, copy)
    if node is not None:
        node.parent().removeChildNode(node)


def keep_above(layer: QgsMapLayer, other: QgsMapLayer) -> None:
    """Moves `layer` only if `other` covers it."""
    order = [node.layer() for node in layer_nodes(other.project())]
    if layer in order and other in order[: order.index(layer)]:
        move_beside(layer, other, above=True)


def stack_over_rasters(layers: Sequence[QgsRasterLayer]) -> None:
    """Puts them, in their order, directly above the top raster that is not in a hidden group."""
    covered = [
        node.layer()
        for node in layer_nodes(layers[0].project())
        if isinstance(node.layer(), QgsRasterLayer) and node.parent().isVisible()
    ]
    below = next((layer for layer in covered if layer not in layers), layers[-1])
    for layer in reversed(layers):
        if layer != below:
            move_beside(layer, below, above=True)
        below = layer


class HiddenLayers:
    """Hides layers for a while. A layer that the user had unticked stays unticked."""

    def __init__(self, project: Any) -> None:
        self._project = project
        self.ids: list[str] = []

    def hide(self, layers: Iterable[QgsMapLayer]) -> None:
        for layer in layers:
            node = self._project.layerTreeRoot().findLayer(layer)
            if node is not None and node.itemVisibilityChecked():
                node.setItemVisibilityChecked(False)
                self.ids.append(layer.id())

    def show_again(self) -> None:
        while self.ids:
            if node := self._project.layerTreeRoot().findLayer(self.ids.pop()):
                node.setItemVisibilityChecked(True)
