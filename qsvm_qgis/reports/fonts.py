"""Fonts for figures. Matplotlib's own lacks many scripts, such as Chinese and Thai."""

from typing import Any

from matplotlib import font_manager
from matplotlib.text import Text


def add_fallbacks(figure: Any) -> None:
    """Gives the figure's texts the installed fonts that they need, after their own."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    if not texts:
        return
    wanted = {char for text in texts for char in text.get_text() if char.isprintable()}
    lacking = _lacking(font_manager.findfont(texts[0].get_fontproperties()), wanted)
    families = []
    for font in _upright_fonts() if lacking else ():
        if (left := _lacking(font.fname, lacking)) != lacking:
            families.append(font.name)
        if not (lacking := left):
            break
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])


def _lacking(path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # Matplotlib's list can name a font that has since gone
        return characters
    return {char for char in characters if not font.get_char_index(ord(char))}


def _upright_fonts() -> list[Any]:
    """Regular sans-serif ones first. Last Resort has only a box for each character."""
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and "lastresort" not in font.name.replace(" ", "").lower()
    ]
    return sorted(fonts, key=lambda font: (font.weight != 400, "Sans" not in font.name, font.name))
