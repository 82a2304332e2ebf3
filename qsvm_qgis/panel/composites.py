"""The View menu's choice of bands, and how a raster looks when it is opened."""

from functools import partial
from typing import Any

from qgis.core import QgsContrastEnhancement, QgsMultiBandColorRenderer, QgsSingleBandGrayRenderer

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.texture.recipe import COMPOSITES
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.jobs.live.composite import Stretch, composites_of, fitted, improved
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.styles import EARLIER_STYLE
from qsvm_qgis.panel.sources import Part, Sources

_UNSTRETCHED = (0.0, 255.0)
_STRETCH = QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum


class Composites(Part):
    def __init__(self, sources: Sources, session: LiveSession) -> None:
        super().__init__(sources)
        self._session, self._worker = session, session.new_worker(self.status.note_failure)
        self._offered: dict[str, tuple[int, ...]] = {}  # the band numbers of each composite
        self._actions = {name: self.dock.view_menu.addAction(tr(name)) for name in COMPOSITES}
        for name, action in self._actions.items():
            action.setCheckable(True)
            action.triggered.connect(lambda _, name=name: self._choose(name))
        self.dock.view_menu.aboutToShow.connect(self._show_choices)

    def open(self) -> None:
        """Finds the raster's composites, and improves its look unless that was done before."""
        self._worker.cancel()
        self._offered, layer = {}, self.sources.raster.layer
        if self._session.scene is None:
            return
        source, shown = self._session.scene.source, _shown(layer)
        self._worker.start(lambda _: composites_of(Raster(source).bands), self._offered.update)
        if shown and EARLIER_STYLE not in layer.styleManager().styles():
            self._worker.start(partial(improved, source, shown), self._apply, queued=True)

    def _show_choices(self) -> None:
        shown = _shown(self.sources.raster.layer) if self._offered else None
        for name, action in self._actions.items():
            action.setEnabled(name in self._offered)
            action.setChecked(shown is not None and shown.numbers == self._offered.get(name))

    def _choose(self, name: str) -> None:
        if scene := self._session.scene:
            self._worker.start(partial(fitted, scene.source, self._offered[name]), self._apply)

    def _apply(self, stretch: Stretch | None) -> None:
        if stretch is None:
            return
        layer = self.sources.raster.layer
        provider, enhancements = layer.dataProvider(), []
        for number, (low, high) in zip(stretch.numbers, stretch.ranges, strict=True):
            enhancement = QgsContrastEnhancement(provider.dataType(number))
            enhancement.setContrastEnhancementAlgorithm(_STRETCH)
            enhancement.setMinimumValue(low)
            enhancement.setMaximumValue(high)
            enhancements.append(enhancement)
        if len(enhancements) == 1:
            renderer: Any = QgsSingleBandGrayRenderer(provider, *stretch.numbers)
            renderer.setContrastEnhancement(*enhancements)
        else:
            red, green, blue = (*stretch.numbers, -1)[:3]  # a radar's two bands leave blue out
            renderer = QgsMultiBandColorRenderer(provider, red, green, blue, *enhancements)
        renderer.setAlphaBand(layer.renderer().alphaBand())
        renderer.setOpacity(layer.opacity())
        layer.styleManager().addStyleFromLayer(EARLIER_STYLE)
        layer.setRenderer(renderer)
        layer.brightnessFilter().setGamma(stretch.gamma)
        layer.triggerRepaint()


def _shown(layer: Any) -> Stretch | None:
    """None for a style of another kind, which only its user can have chosen."""
    renderer = layer.renderer()
    if isinstance(renderer, QgsMultiBandColorRenderer):
        channels = [
            (renderer.redBand(), renderer.redContrastEnhancement()),
            (renderer.greenBand(), renderer.greenContrastEnhancement()),
            (renderer.blueBand(), renderer.blueContrastEnhancement()),
        ]
    elif isinstance(renderer, QgsSingleBandGrayRenderer):
        channels = [(renderer.inputBand(), renderer.contrastEnhancement())]
    else:
        return None
    used = [(number, enhancement) for number, enhancement in channels if number > 0]
    ranges = [(one.minimumValue(), one.maximumValue()) if one else _UNSTRETCHED for _, one in used]
    numbers = tuple(number for number, _ in used)
    return Stretch(numbers, ranges, layer.brightnessFilter().gamma()) if used else None
