"""Hiding layers for a while."""

from collections.abc import Iterable
from typing import Any


class Curtain:
    """It shows again only what it hid, so a layer that the user had unticked stays so."""

    def __init__(self, project: Any) -> None:
        self._project = project
        self.hidden: list[str] = []  # layer ids

    def hide(self, layers: Iterable[Any]) -> None:
        for layer in layers:
            node = self._project.layerTreeRoot().findLayer(layer)
            if node is not None and node.itemVisibilityChecked():
                node.setItemVisibilityChecked(False)
                self.hidden.append(layer.id())

    def lift(self) -> None:
        for layer_id in self.hidden:
            if (node := self._project.layerTreeRoot().findLayer(layer_id)) is not None:
                node.setItemVisibilityChecked(True)
        self.hidden = []
