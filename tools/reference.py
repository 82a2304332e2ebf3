"""Writes docs/algorithms.md from the algorithms themselves: `make reference`."""

import re
from collections.abc import Iterator
from pathlib import Path

from qgis.core import Qgis, QgsApplication

from qsvm_qgis import classFactory

PAGE = Path(__file__).resolve().parent.parent / "docs" / "algorithms.md"
INTRODUCTION = """# Algorithms

Run one as `qgis_process run qsvm:ID -- NAME=value`. A name in brackets may be left out, and one in
italics is under *Advanced Parameters*. `make reference` writes this page.
"""


def reference() -> str:
    provider = QgsApplication.processingRegistry().providerById("qsvm")
    algorithms = sorted(provider.algorithms(), key=lambda each: (each.group(), each.name()))
    contents = ["| Group | Id | In the toolbox |", "|---|---|---|"] + [
        f"| {each.group()} | [`{each.name()}`](#{each.name()}) | {each.displayName()} |"
        for each in algorithms
    ]
    # Many parameters are shared, so each is described where it first appears.
    described: dict[str, str] = {}
    sections = ["\n".join(_section(algorithm, described)) for algorithm in algorithms]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(contents), *sections]) + "\n"


def _section(algorithm, described: dict[str, str]) -> Iterator[str]:
    yield f"## {algorithm.name()}\n\n{_markdown(algorithm.shortHelpString())}\n"
    yield "| Parameter | Default | Meaning |\n|---|---|---|"
    repeated: dict[str, list[str]] = {}
    for parameter in algorithm.parameterDefinitions():
        flags, row = parameter.flags(), _row(parameter)
        if flags & Qgis.ProcessingParameterFlag.Hidden:
            continue
        first = described.setdefault(row, algorithm.name())
        if first != algorithm.name() and flags & Qgis.ProcessingParameterFlag.Advanced:
            repeated.setdefault(first, []).append(f"*{parameter.name()}*")
        else:
            yield row
    for first, names in repeated.items():
        yield f"| {', '.join(names)} | | As in [`{first}`](#{first}) |"
    if figures := [out for out in algorithm.outputDefinitions() if out.type() == "outputNumber"]:
        yield "\n| Result | Meaning |\n|---|---|"
        yield from (f"| {figure.name()} | {figure.description()} |" for figure in figures)


def _row(parameter) -> str:
    name, default = parameter.name(), parameter.defaultValue()
    if parameter.flags() & Qgis.ProcessingParameterFlag.Advanced:
        name = f"*{name}*"
    elif parameter.flags() & Qgis.ProcessingParameterFlag.Optional or default is not None:
        name = f"[{name}]"
    if isinstance(default, list):
        default = ",".join(default)
    shown = f"`{default}`".lower() if isinstance(default, bool) else f"`{default}`"
    meaning = f"{parameter.description()}. {' '.join(_markdown(parameter.help()).split())}"
    if parameter.type() == "enum":
        meaning += f" One of {', '.join(f'`{option}`' for option in parameter.options())}."
    meaning = meaning.strip().replace("|", "\\|")
    return f"| {name} | {'' if default in (None, '') else shown} | {meaning} |"


def _markdown(html: str) -> str:
    text = re.sub("<[^>]+>", "\n", re.sub("</?(?:b|i|code)>", "**", html))
    return "\n\n".join(line.strip() for line in text.splitlines() if line.strip())


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    plugin = classFactory(None)
    plugin.initProcessing()
    PAGE.write_text(reference(), encoding="utf-8")
    plugin.unload()
