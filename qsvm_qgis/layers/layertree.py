"""The order of a project's layers."""

from collections.abc import Sequence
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
    """In their order, over every other raster but those in hidden groups, and no higher."""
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
