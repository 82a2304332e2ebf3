"""What docs/reference/architecture.md promises of the package's shape."""

import ast
import re
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from qsvm_qgis.core import QSVC, defaults
from qsvm_qgis.core.training import methods
from qsvm_qgis.core.training.methods.classical import Classical
from qsvm_qgis.paths import PACKAGE


def test_no_folder_but_the_algorithms_holds_over_fifteen_modules():
    sizes = Counter(path.parent for path in PACKAGE.rglob("*.py"))
    assert {folder.name for folder, size in sizes.items() if size > 15} <= {"algorithms"}


def test_the_benchmarks_import_only_what_exists():
    script = "".join(
        f"{ast.unparse(node)}\n"
        for path in (PACKAGE.parent / "benchmarks").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("qsvm_qgis")
    )
    assert script
    subprocess.run([sys.executable, "-c", script], cwd=PACKAGE.parent, check=True)


def test_a_method_is_one_module_and_one_name(monkeypatch):
    trained = []

    class Counted(Classical):
        def train(self, fits, *rest):
            trained.extend(fits)
            return super().train(fits, *rest)

    monkeypatch.setitem(
        sys.modules, f"{methods.__name__}.counted", SimpleNamespace(METHOD=Counted())
    )
    monkeypatch.setattr(defaults, "METHODS", (*defaults.METHODS, "counted"))
    points = np.random.default_rng(0).normal(size=(60, 2))
    labels = points[:, 0] > 0
    assert QSVC(method="counted").fit(points, labels).score(points, labels) > 0.9
    assert len(trained) == 6  # five folds, and the model


def test_only_training_needs_scikit_learn_or_scipy(study):
    study.train()
    script = f"""
import sys
sys.modules["sklearn"] = sys.modules["scipy"] = None
import qsvm_qgis.algorithms.framework.trainrequests
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.tables.files import FileTable
from qsvm_qgis.jobs import assess, extract, files, gather, map, predict
table, report = FileTable.of({str(study.features())!r}), {str(study.folder / "r.html")!r}
request = gather.SampleRequest(table, "cover", files.Scene.of({str(study.scene)!r}), "auto")
print(len(list(extract.extract_spectra(request, report, Progress()).table.rows)))
request = assess.AssessRequest(files.Scene.of({str(study.map)!r}), table, "cover", report)
print(assess.assess(request, Progress())[0]["OVERALL_ACCURACY"])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE.parent, text=True)
    assert printed.split() == ["144", "1.0"]


def test_lazy_lists_just_the_names_that_the_algorithms_use(qgis_app):
    from qsvm_qgis.algorithms.framework import lazy

    sources = "".join(path.read_text() for path in (PACKAGE / "algorithms").rglob("*.py"))
    used = set(re.findall(r"\blazy\.(\w+)", sources)) - {"NAME"}
    listed = Path(lazy.__file__).read_text().partition("if TYPE_CHECKING:")[2].partition("else:")[0]
    imports = ast.parse(textwrap.dedent(listed)).body
    assert used == {alias.name for line in imports for alias in line.names}
    assert all(hasattr(lazy, name) for name in used) and not hasattr(lazy, "unknown")
