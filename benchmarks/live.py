"""The live panel in the real desktop: from finishing a polygon to the new map on the screen."""

import json
import shutil
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks import data
from benchmarks.measure import WORK, table
from benchmarks.tile import BANDS, GAIN, LAYOUTS, SIDE, SOURCE
from tests.desktop.launch import run_in_desktop

SMALL_SIDE = 1000
ORTHOPHOTO = "swiss_drone"  # it has texture by default
SCENES = {
    "small": (SMALL_SIDE, "tiled"),
    "tile": (SIDE, "tiled, deflated"),
    "striped": (SIDE, "striped"),
}


def main() -> None:
    measure([*SCENES, ORTHOPHOTO])


def measure(names: list[str]) -> None:
    thorough, checks, alike = [], [], []

    def rows() -> Iterator[list[str]]:
        for name in names:
            if name in SCENES:
                side, layout = SCENES[name]
                scene = data.noisy_scene(
                    f"live_{name}", SOURCE, (side, side), GAIN, BANDS, LAYOUTS[layout]
                )
                seen = _play(scene, data.path("slovenia/truth.tif"), name)
                scene.unlink()  # up to 2.4 GB
                title = f"{side:,} × {side:,}, {layout}"
            else:
                folder = data.path(f"aerial/{name}")
                seen = _play(folder / "scene.tif", folder / "truth.tif", name)
                title = f"{name}, {'with' if seen['start']['has texture'] else 'no'} texture"
            for view in ("whole", "zoomed"):
                found = seen[view]
                yield [
                    title,
                    view,
                    f"{found['first']:.2f}",
                    f"{np.median(found['seconds']):.2f}",
                    f"{max(found['seconds']):.2f}",
                    f"{np.median(found['corrections']):.2f}",
                    f"{max(found['corrections']):.2f}",
                    f"{found['settled']:.1f}",
                    f"{1000 * found['freeze']:.0f}",
                ]
            check = seen["check"]
            times = (
                check["first"],
                np.median(check["seconds"]),
                max(check["seconds"]),
                check["figure"],
            )
            checks.append([title, *(f"{x:.2f}" for x in times)])
            if "compare" in seen:
                alike.append(f"{title}: {seen['compare']['alike']:.2%}")
            if "many_edits" in seen:
                thorough.append(seen)

    header = ["Scene", "View", "First map, s", "After a polygon, median s", "Worst s"]
    header += ["After a correction, median s", "Worst s"]
    table([*header, "Until the accuracy, s", "Longest freeze, ms"], rows())
    header = [
        "Scene",
        "First point, s",
        "Key to the next, median s",
        "Worst s",
        "Esc to the accuracy, s",
    ]
    table(header, checks)
    if alike:
        print("Pixels on which the idle live map equals the final one:", "; ".join(alike))
    for seen in thorough:
        start = {name: round(1000 * seconds) for name, seconds in seen["start"].items()}
        print(f"The panel's first opening takes {start['opening']} ms.")
        print(f"The longest freeze while it loads and first trains is {start['freeze']} ms.")
        print("MB of memory after each 50 of 200 edits:", *seen["many_edits"]["megabytes"])


def _play(scene: object, truth: object, name: str) -> dict:
    folder = WORK / "live"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    plan = {
        "scene": str(scene),
        "truth": str(truth),
        "repeats": name in SCENES,
        "thorough": name == "small",
        "small": name == "small" or name not in SCENES,
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    seen = run_in_desktop("benchmarks.live_steps", folder, patience=400)
    errors = [step["error"] for step in seen.values() if isinstance(step, dict) and "error" in step]
    if errors or seen["uncaught"]:
        raise SystemExit("\n".join(map(str, errors + seen["uncaught"])))
    return seen


if __name__ == "__main__":
    measure(sys.argv[1:] or [*SCENES, ORTHOPHOTO])
