"""Keeping users' text from running as a formula in a spreadsheet."""

import re

from qsvm_qgis.core.inputs.numbers import is_number

# GDAL itself writes text that starts with "of:=" to an ODS file as a formula.
_FORMULA = re.compile(r"\s*(?:[=+\-@]|of:=)")


def quoted(text: str) -> str:
    """Puts an apostrophe in front of text that a spreadsheet would read as a formula."""
    return "'" + text if _is_formula(text) else text


def unquoted(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not is_number(text)
