"""docs/reference/papers.md gives the figures that its benchmark prints."""

import re
from functools import cache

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


@cache
def printed_by(benchmark):
    return list(benchmark())


def test_the_ensemble_reaches_the_papers_accuracy(data):
    rows = {name: cells for name, *cells in printed_by(papers.classification_rows)}
    im16, _, im40, _ = figures(rows["`ensemble`"])
    assert im16 > 94 and im40 > 79


def test_the_default_regressor_beats_oc4_on_the_ten_seabam_splits(data):
    rows = {name: cells for name, *cells in printed_by(papers.default_regressor_rows)}
    squared, absolute, _ = map(float, rows["Defaults"])
    assert squared < 2.5 and absolute < float(rows["OC4 alone"][1])
    assert float(rows["With `OCX=off`, which starts from nothing"][0]) < 5.3


@pytest.mark.parametrize(
    ("heading", "benchmark"),
    [
        ("5-fold", papers.classification_rows),
        ("MSE, split", papers.table_1_rows),
        ("Ten splits", papers.default_regressor_rows),
    ],
)
def test_a_table_is_the_benchmarks_and_ends_with_random_answers(data, heading, benchmark):
    rows, printed = documented(heading), printed_by(benchmark)
    assert [row[0] for row in rows] == [row[0] for row in printed]
    assert rows[-1][0].startswith("Random answers")
    for row, found in zip(rows, printed, strict=True):
        if row[0].startswith(("Defaults", "Random answers")):
            # `joint` takes another path wherever the processor rounds differently.
            assert figures(row) == pytest.approx(figures(found), rel=0.005, abs=0.011)
        else:
            assert row == found
