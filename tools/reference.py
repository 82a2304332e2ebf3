"""Writes docs/algorithms.md from the algorithms themselves: `make reference`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from qgis.core import Qgis, QgsApplication

from qsvm_qgis import classFactory

PAGE = Path(__file__).resolve().parent.parent / "docs" / "algorithms.md"
INTRODUCTION = """# Algorithms

Run one as `qgis_process run qsvm:ID -- NAME=value`. A name in brackets is optional, and one in
italics is under *Advanced Parameters*. Those that several algorithms have are described once, under
[Shared parameters](#shared-parameters). `make reference` writes this page."""
HEADER = "| Parameter | Meaning |\n|---|---|"
Flag = Qgis.ProcessingParameterFlag


def reference() -> str:
    provider = QgsApplication.processingRegistry().providerById("qsvm")
    algorithms = sorted(provider.algorithms(), key=lambda each: (each.group(), each.name()))
    links: dict[str, list[str]] = {}
    for each in algorithms:
        links.setdefault(each.group(), []).append(f"[{each.displayName()}](#{each.name()})")
    contents = [f"- **{group}**: {', '.join(titles)}" for group, titles in links.items()]
    uses = Counter(_key(parameter) for each in algorithms for parameter in _shown(each))
    # A link to a meaning of a few words would only slow the reader down.
    shared = {key for key, count in uses.items() if count > 1 and len(key[1].split()) > 12}
    described: set[tuple[str, str]] = set()
    sections = ["\n".join(_section(each, shared, described)) for each in algorithms]
    rows = [f"| {name} | {meaning} |" for name, meaning in sorted(shared)]
    last = "\n".join(["## Shared parameters\n", HEADER, *rows])
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *sections, last]) + "\n"


def _section(algorithm, shared: set, described: set) -> Iterator[str]:
    """`described` holds the results that earlier sections have explained, and gains this one's."""
    yield f"## {algorithm.name()}\n\n{_markdown(algorithm.shortHelpString())}\n\n{HEADER}"
    parameters = _shown(algorithm)
    for parameter in parameters:
        if _key(parameter) not in shared:
            yield f"| {_name(parameter)} | {_meaning(parameter)} |"
    if names := [_name(parameter) for parameter in parameters if _key(parameter) in shared]:
        yield f"| {', '.join(names)} | [Shared](#shared-parameters) |"
    results = [
        (result.name(), result.description())
        for result in algorithm.outputDefinitions()
        if result.type() in ("outputNumber", "outputVariant")
    ]
    if results:
        yield "\n| Result | Meaning |\n|---|---|"
    yield from (f"| {name} | {text} |" for name, text in results if (name, text) not in described)
    if repeated := [name for name, text in results if (name, text) in described]:
        yield f"| {', '.join(repeated)} | As above |"
    described.update(results)


def _shown(algorithm) -> list:
    return [each for each in algorithm.parameterDefinitions() if not each.flags() & Flag.Hidden]


def _key(parameter) -> tuple[str, str]:
    return parameter.name(), _meaning(parameter)


def _name(parameter) -> str:
    if parameter.flags() & Flag.Advanced:
        return f"*{parameter.name()}*"
    is_optional = parameter.flags() & Flag.Optional or parameter.defaultValue() is not None
    return f"[{parameter.name()}]" if is_optional else parameter.name()


def _meaning(parameter) -> str:
    sentences = [f"**{parameter.description()}.**", _markdown(parameter.help())]
    if parameter.type() == "enum":
        sentences.append(f"Options: {', '.join(f'`{each}`' for each in parameter.options())}.")
    default = parameter.defaultValue()
    if isinstance(default, bool):
        default = "true" if default else ""  # a box is unticked unless this says otherwise
    elif isinstance(default, list):
        default = ",".join(default)
    if default not in (None, ""):
        sentences.append(f"Default: `{default}`.")
    return " ".join(" ".join(sentences).split()).replace("|", "\\|")


def _markdown(html: str) -> str:
    text = re.sub("<[^>]+>", "\n", re.sub("</?i>", "*", re.sub("</?b>", "**", html)))
    return "\n\n".join(line.strip() for line in text.splitlines() if line.strip())


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    plugin = classFactory(None)
    plugin.initProcessing()
    PAGE.write_text(reference(), encoding="utf-8")
    plugin.unload()
