"""docs/reference/papers.md gives the figures that its benchmark prints."""

import re

import pytest

from benchmarks import papers
from tests.helpers.files import ROOT


def documented(first_heading):
    """The rows of the page's table whose header starts so."""
    page = (ROOT / "docs" / "reference" / "papers.md").read_text(encoding="utf-8")
    _, _, *lines = page[page.index(f"| {first_heading} |") :].split("\n\n")[0].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def figures(cells):
    return [float(number) for number in re.findall(r"\d+\.\d+", " ".join(cells))]


@pytest.mark.parametrize(
    ("heading", "benchmark"),
    [
        ("5-fold", papers.classification_rows),
        ("MSE, split", papers.table_1_rows),
        ("Ten splits", papers.default_regressor_rows),
    ],
)
def test_a_table_is_the_benchmarks_and_ends_with_random_answers(data, heading, benchmark):
    rows, printed = documented(heading), list(benchmark())
    assert [row[0] for row in rows] == [row[0] for row in printed]
    assert rows[-1][0].startswith("Random answers")
    for row, found in zip(rows, printed, strict=True):
        if row[0].startswith(("Defaults", "Random answers")):
            # `joint` takes another path wherever the processor rounds differently.
            assert figures(row) == pytest.approx(figures(found), rel=0.005, abs=0.011)
        else:
            assert row == found
