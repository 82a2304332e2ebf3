"""The menu View's choice of bands, and a raster's first look."""

from typing import Any

from qgis.core import QgsContrastEnhancement, QgsMultiBandColorRenderer, QgsSingleBandGrayRenderer

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.jobs.live.composite import COMPOSITES, Stretch, composites_of, fitted, is_dark
from qsvm_qgis.jobs.live.session import LiveSession
from qsvm_qgis.layers.traininglayer import EARLIER_STYLE
from qsvm_qgis.panel.sources import Sources
from qsvm_qgis.panel.widgets.dock import Dock

_FIRST_BANDS = (1, 2, 3)  # what QGIS shows of a raster that nobody has styled
_UNSTRETCHED = (0.0, 255.0)

_Opening = tuple[dict[str, tuple[int, ...]], Stretch | None]


class Composites:
    def __init__(self, dock: Dock, session: LiveSession, sources: Sources) -> None:
        self._session, self._sources = session, sources
        self._offered: dict[str, tuple[int, ...]] = {}
        self._actions = {name: dock.view_menu.addAction(tr(name)) for name in COMPOSITES}
        for name, action in self._actions.items():
            action.setCheckable(True)
            action.triggered.connect(lambda _, name=name: self._choose(name))
        dock.view_menu.aboutToShow.connect(self._show_choices)

    def open(self) -> None:
        """Restyles a raster once at most: if it shows its first bands, or is nearly black."""
        self._offered, layer = {}, self._sources.raster
        if layer is None:
            return
        shown = None if EARLIER_STYLE in layer.styleManager().styles() else _shown(layer)

        def look(source: RasterSource, progress: Progress) -> _Opening:
            offered = composites_of(Raster(source).bands)
            if shown is None:
                return offered, None
            numbers = shown.numbers
            if numbers == _FIRST_BANDS:
                numbers = next(iter(offered.values()), numbers)
            is_fine = numbers == shown.numbers and not is_dark(source, shown, progress)
            return offered, None if is_fine else fitted(source, numbers, progress)

        self._session.style(look, self._arrive)

    def _arrive(self, opening: _Opening) -> None:
        self._offered = opening[0]
        self._apply(opening[1])

    def _show_choices(self) -> None:
        shown = self._sources.raster and _shown(self._sources.raster)
        for name, action in self._actions.items():
            action.setEnabled(name in self._offered)
            action.setChecked(bool(shown) and shown.numbers == self._offered.get(name))

    def _choose(self, name: str) -> None:
        numbers = self._offered[name]
        self._session.style(lambda source, progress: fitted(source, numbers, progress), self._apply)

    def _apply(self, stretch: Stretch | None) -> None:
        if stretch is None:
            return
        layer = self._sources.raster
        provider, enhancements = layer.dataProvider(), []
        for number, (low, high) in zip(stretch.numbers, stretch.ranges, strict=True):
            enhancement = QgsContrastEnhancement(provider.dataType(number))
            algorithms = QgsContrastEnhancement.ContrastEnhancementAlgorithm
            enhancement.setContrastEnhancementAlgorithm(algorithms.StretchToMinimumMaximum)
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
