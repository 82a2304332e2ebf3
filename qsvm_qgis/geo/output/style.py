"""The style with which QGIS opens a raster, saved as a .qml beside it without QGIS's help."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path


def save_ramp(raster: Path, stops: Sequence[tuple[float, str, str]]) -> None:
    """Colours the first band. Each stop is a value, its label and its colour."""
    low, high = stops[0][0], stops[-1][0]
    items = "".join(
        f'<item value="{value!s}" label="{escape(label)}" color="{colour}"/>'
        for value, label, colour in stops
    )
    # A continuous legend would draw a log ramp on a linear bar, so the stops are listed.
    shader = (
        f'<colorrampshader colorRampType="INTERPOLATED" minimumValue="{low!s}" '
        f'maximumValue="{high!s}">{items}<rampLegendSettings useContinuousLegend="0"/>'
        "</colorrampshader>"
    )
    span = f'band="1" classificationMin="{low!s}" classificationMax="{high!s}"'
    _save(raster, "singlebandpseudocolor", span, f"<rastershader>{shader}</rastershader>")


def save_stretch(raster: Path, channels: Mapping[str, tuple[int, float, float]]) -> None:
    """`channels` gives red, green and blue, or else gray, each a band's number and its range."""
    bands, stretches = "", ""
    for name, (number, low, high) in channels.items():
        tag = "contrastEnhancement" if name == "gray" else f"{name}ContrastEnhancement"
        bands += f' {name}Band="{number}"'
        stretches += (
            f"<{tag}><minValue>{low!s}</minValue><maxValue>{high!s}</maxValue>"
            f"<algorithm>StretchToMinimumMaximum</algorithm></{tag}>"
        )
    _save(raster, "singlebandgray" if "gray" in channels else "multibandcolor", bands, stretches)


def _save(raster: Path, kind: str, attributes: str, content: str) -> None:
    renderer = f'<rasterrenderer type="{kind}" {attributes}>{content}</rasterrenderer>'
    style = f'<qgis version="3.40.0" styleCategories="Symbology"><pipe>{renderer}</pipe></qgis>'
    raster.with_suffix(".qml").write_text(style, encoding="utf-8")
