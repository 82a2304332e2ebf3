"""The pieces of a report. Text is escaped unless it is `Html`, so users' text stays text.

The pages keep to tables, images and plain CSS, so that they open anywhere and need no network.
"""

import base64
import html
import io
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qsvm_qgis.core.inputs.classes import MapClass

INK = "#22303a"
ACCENT = "#2f7fb8"
MUTED = "#8a97a0"
_DPI = 100  # a figure of nine inches then fills the page's 900 pixels
_PNG_COMPRESSION = 3  # of 9: higher levels take longer and save little
# Matplotlib's own font lacks East Asian, Indian and Thai scripts. These come with each system.
_SCRIPT_FONTS = {
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),  # Windows
    "Arial Unicode MS",  # macOS
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Thai"),  # Linux
}
_STYLE = f"""
body {{ font: 14px/1.5 sans-serif; color: {INK}; background: #fff; max-width: 900px;
        margin: 24px auto; padding: 0 16px; }}
h1 {{ font-size: 24px; margin-bottom: 8px; }}
h2 {{ font-size: 17px; margin-top: 30px; border-bottom: 1px solid #d9e0e5; }}
details {{ border-top: 1px solid #d9e0e5; padding: 6px 0; }}
details:first-of-type {{ margin-top: 30px; }}
summary {{ font-weight: bold; cursor: pointer; }}
table {{ border-collapse: collapse; margin: 10px 0; }}
th, td {{ padding: 4px 10px; border-bottom: 1px solid #e6ebee; text-align: right; }}
th {{ background: #f3f6f8; }}
.text {{ text-align: left; }}
.headline {{ background: #eef5fa; border-left: 4px solid {ACCENT}; padding: 10px 14px; }}
.headline b {{ font-size: 22px; }}
.warning {{ background: #fdf6e3; border-left: 4px solid #e69f00; padding: 8px 14px; }}
.note {{ color: #5c6b75; font-size: 13px; }}
.swatch {{ font: 15px/1 "DejaVu Sans", "Segoe UI Symbol", sans-serif; }}
.wide {{ overflow-x: auto; }}
img {{ max-width: 100%; }}
"""


class Html(str):
    """Markup that is safe to write as it is."""


class Cell(NamedTuple):
    """A table's cell with a CSS style of its own."""

    content: object
    style: str


def escape(value: object) -> Html:
    return value if isinstance(value, Html) else Html(html.escape(str(value)))


def join(parts: Iterable[object]) -> Html:
    return Html("".join(map(escape, parts)))


def tag(name: str, *content: object, **attributes: object) -> Html:
    """An element. Write `class_` for class."""
    pairs = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{pairs}>{join(content)}</{name}>")


def section(title: str, *content: object) -> Html:
    return join([tag("h2", title), *content])


def folded(title: str, *content: object) -> Html:
    """A section that opens on a click."""
    return tag("details", tag("summary", title), *content)


def paragraph(*content: object) -> Html:
    return tag("p", *content)


def note(*content: object) -> Html:
    return tag("p", *content, class_="note")


def warning(*content: object) -> Html:
    return tag("p", *content, class_="warning")


def warnings(texts: Iterable[str]) -> Html:
    """In one box, so that they do not push the results off the screen."""
    lines = [tag("div", text) for text in texts]
    return tag("div", *lines, class_="warning") if lines else Html()


def headline(figure: str, *content: object) -> Html:
    return tag("p", tag("b", figure), " ", *content, class_="headline")


def bullets(items: Iterable[object]) -> Html:
    return tag("ul", *(tag("li", item) for item in items))


def swatch(entry: MapClass) -> Html:
    """A class's name after a square of its colour."""
    square = tag("span", "■", style=f"color: {entry.colour}", class_="swatch")
    return join([square, "\u00a0", entry.name])


def key(classes: Iterable[MapClass]) -> Html:
    """The legend of a figure whose lines have the classes' colours."""
    return paragraph(*(join([swatch(entry), "\u2003 "]) for entry in classes))


def bar(pixels: float, colour: str) -> Html:
    style = f"display: inline-block; height: 12px; width: {pixels:.1f}px; background: {colour}"
    return tag("span", style=style)


def table(
    header: Sequence[object], rows: Iterable[Sequence[object]], text_columns: int = 1
) -> Html:
    """The first `text_columns` are aligned left, and the figures after them right."""

    def cell(name: str, column: int, value: object) -> Html:
        if isinstance(value, Cell):
            return tag(name, value.content, style=value.style)
        return tag(name, value, class_="text") if column < text_columns else tag(name, value)

    def line(name: str, values: Sequence[object]) -> Html:
        return tag("tr", *(cell(name, column, value) for column, value in enumerate(values)))

    head = line("th", header) if header else ""
    return tag("div", tag("table", head, *(line("td", row) for row in rows)), class_="wide")


def facts(rows: Iterable[tuple[str, float | str]]) -> Html:
    """A table of names and values. Rows with an empty value are left out."""
    texts = [(name, value if isinstance(value, str) else number(value)) for name, value in rows]
    return table([], [(name, text) for name, text in texts if text], text_columns=2)


def fixed(value: float, decimals: int) -> str:
    # Adding 0.0 turns −0.0 into 0.0.
    return f"{round(value, decimals) + 0.0:.{decimals}f}" if math.isfinite(value) else "–"


def percent(share: float, digits: int = 1) -> str:
    return f"{share:.{digits}%}" if math.isfinite(share) else "–"


def number(value: float, digits: int = 3) -> str:
    """`digits` significant digits, and never fewer than the whole part has."""
    if not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def figure(draw: Callable[[Any], None], description: str, size: tuple[float, float]) -> Html:
    """The picture that `draw` makes on a Matplotlib `Figure` of `size` inches.

    Neither pyplot nor rcParams is touched: they belong to the whole of QGIS. Pass users' text to
    Matplotlib through `literal`.
    """
    try:
        from matplotlib.figure import Figure
        from matplotlib.font_manager import get_font_names
        from matplotlib.text import Text
    except ModuleNotFoundError:
        return note(f"{description}: this figure needs Matplotlib. Check setup installs it.")
    canvas = Figure(figsize=size, layout="constrained")
    draw(canvas)
    installed = sorted(_SCRIPT_FONTS.intersection(get_font_names()))
    for text in canvas.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily([*text.get_fontfamily(), *installed])
    for axes in canvas.axes:
        axes.spines[["top", "right"]].set_visible(False)
    png = io.BytesIO()
    canvas.savefig(png, format="png", dpi=_DPI, pil_kwargs={"compress_level": _PNG_COMPRESSION})
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return Html(f'<p><img src="{source}" alt="{escape(description)}"></p>')


def literal(text: str) -> str:
    """Text that Matplotlib will neither read as mathematics nor hide from a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def write_page(path: Path, title: str, *content: object) -> None:
    head = join([Html('<meta charset="utf-8">'), tag("title", title), tag("style", Html(_STYLE))])
    page = tag("html", tag("head", head), tag("body", tag("h1", title), *content), lang="en")
    path.write_text(f"<!DOCTYPE html>\n{page}\n", encoding="utf-8")
