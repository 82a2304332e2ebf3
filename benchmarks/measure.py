"""Timing commands and calls, and printing the results."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

WORK = Path(__file__).resolve().parent.parent / "build" / "bench"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str

    @property
    def results(self) -> dict:
        return json.loads(self.output)["results"]


def command(arguments: Sequence[object], environment: dict[str, str] | None = None) -> Timing:
    """Wall time, and the peak resident memory of the process and its children."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, arguments)), stdout=output, stderr=errors, env=environment
        )
        while True:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.05)
                break
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if status:
            raise subprocess.SubprocessError(f"{arguments}\n{output.read()}\n{errors.read()}")
        return Timing(seconds, peak / 1e6, output.read())


def qsvm(algorithm: str, repeats: int = 1, **parameters: object) -> Timing:
    """Through qgis_process, start-up included. The median of `repeats` runs."""
    arguments = [
        f"{name}={item}"
        for name, value in parameters.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    line = ["qgis_process", "--json", "run", f"qsvm:{algorithm}", "--", *arguments]
    return sorted((command(line) for _ in range(repeats)), key=lambda t: t.seconds)[repeats // 2]


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time."""
    print("| " + " | ".join(header) + " |\n|---|" + "---:|" * (len(header) - 1), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
