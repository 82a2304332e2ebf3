"""The report of Check setup."""

from dataclasses import dataclass
from pathlib import Path

from qsvm_qgis.reports import page


@dataclass(frozen=True)
class Setup:
    verdict: str
    explanation: str
    packages: list[tuple[str, str, str, str]]  # name, state, where it is from, what it adds
    problems: list[str]
    command: tuple[str, str] | None  # where to type it, and the command
    dwave: str
    facts: list[tuple[str, str]]


def write_setup_report(path: Path, setup: Setup) -> None:
    header = ["Package", "State", "From", "What it adds"]
    page.write_page(
        path,
        "QSVM setup",
        page.headline(setup.verdict, setup.explanation),
        *map(page.warning, setup.problems),
        page.section("Packages", page.table(header, setup.packages, text_columns=4)),
        _by_hand(*setup.command) if setup.command else "",
        page.section("D-Wave", page.paragraph(setup.dwave)),
        page.section("This QGIS", page.table([], setup.facts, text_columns=2)),
    )


def _by_hand(terminal: str, command: str) -> page.Html:
    return page.section(
        "Installing",
        page.paragraph(
            "Run Check setup again with Install ticked. It downloads what is missing into your "
            "QGIS profile, and changes none of QGIS's own packages."
        ),
        page.paragraph(f"Or run this in {terminal}:"),
        page.tag("pre", command, style="white-space: pre-wrap; background: #f3f6f8; padding: 8px"),
    )
