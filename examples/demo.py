"""`make demo`: a land-cover map and a chlorophyll map, through qgis_process."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from examples import farmland, lake, north_carolina, ocean, village

BUILD = Path(__file__).resolve().parent.parent / "build"


def run(algorithm: str, **parameters: object) -> dict:
    """The results of an algorithm. Parameters go as JSON, so that any path is safe."""
    print(f"  qgis_process run qsvm:{algorithm}", flush=True)
    done = subprocess.run(
        ["qgis_process", "run", f"qsvm:{algorithm}", "-"],
        input=json.dumps({"inputs": parameters}, default=str),
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if done.returncode:
        sys.exit(done.stderr.strip() or done.stdout)
    reply = json.loads(done.stdout)
    for warning in reply.get("log", {}).get("warning", []):
        print(f"    Warning: {warning}")
    return reply["results"]


def show(files: dict[str, object]) -> None:
    for label, path in files.items():
        print(f"  {label + ':':15}{os.path.relpath(str(path))}")


def land_cover(raster: object, samples: object, field: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    results = run(
        "trainclassifier",
        INPUT=raster,
        SAMPLES=samples,
        FIELD=field,
        OUTPUT=folder / "land_cover.tif",
        OUTPUT_MODEL=folder / "land_cover.qsvm",
        OUTPUT_REPORT=folder / "land_cover.html",
    )
    if (accuracy := results.get("OVERALL_ACCURACY")) is None:
        print("  No figure: there are too few samples to hold any out.")
    else:
        print(f"  Agreement with held-out polygons: {accuracy:.1%}")
    show({"Map": results["OUTPUT"], "Report": results["OUTPUT_REPORT"]})
    show({"Model": results["OUTPUT_MODEL"]})


def landsat(folder: Path) -> None:
    print("Land cover: Landsat 7 over North Carolina (GRASS GIS sample data)", flush=True)
    bands, polygons = north_carolina.fetch(folder / "data", BUILD / "downloads")
    stack = run("stackbands", INPUTS=bands, OUTPUT=folder / "landsat.tif")["OUTPUT"]
    land_cover(stack, polygons, north_carolina.FIELD, folder)
    show({"Scene": stack})


def chlorophyll(folder: Path) -> None:
    print("\nChlorophyll: the stations and the scene are simulated, not measured", flush=True)
    scene, stations = ocean.simulate(folder / "data")
    trained = run(
        "trainregressor",
        SAMPLES=stations,
        FIELD="chl",
        OUTPUT_MODEL=folder / "chlorophyll.qsvm",
        OUTPUT_REPORT=folder / "chlorophyll.html",
    )
    maps = run(
        "estimateraster",
        INPUT=scene,
        MODEL=trained["OUTPUT_MODEL"],
        OUTPUT=folder / "chlorophyll.tif",
        OUTPUT_LOWER=folder / "chlorophyll_lower.tif",
        OUTPUT_UPPER=folder / "chlorophyll_upper.tif",
        OUTPUT_APPLICABILITY=folder / "chlorophyll_applicability.tif",
    )
    print(f"  Typical error on held-out stations: a factor of {trained['MAE_FACTOR']:.2f}")
    show(
        {
            "Map": maps["OUTPUT"],
            "90% from": maps["OUTPUT_LOWER"],
            "90% to": maps["OUTPUT_UPPER"],
            "Applicability": maps["OUTPUT_APPLICABILITY"],
            "Report": trained["OUTPUT_REPORT"],
            "Model": trained["OUTPUT_MODEL"],
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m examples.demo", description=__doc__)
    parser.add_argument("--raster", help="your own scene")
    parser.add_argument("--samples", help="polygons or points over it")
    parser.add_argument("--field", help="their class field")
    parser.add_argument("--folder", type=Path, default=BUILD / "demo", help="for the results")
    options = parser.parse_args()
    folder, own = options.folder.absolute(), (options.raster, options.samples, options.field)
    if all(own):
        print(f"Land cover: {options.raster}", flush=True)
        raster, samples = (Path(path).expanduser() for path in own[:2])
        land_cover(raster, samples, options.field, folder / "own")
    elif any(own):
        sys.exit("Give all three: make demo RASTER=scene.tif SAMPLES=polygons.gpkg FIELD=class")
    else:
        landsat(folder)
        chlorophyll(folder)
        for example in (village, farmland, lake):  # for the tutorials
            example.simulate(folder / "data")
    print("\nOpen the reports in a browser. `make run` starts QGIS: drag the maps into it.")


if __name__ == "__main__":
    main()
