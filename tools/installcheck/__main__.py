"""Installs the plugin in each way that docs/install.md gives, in fresh environments."""

import argparse
import filecmp
import shutil
import sys
import tempfile
from pathlib import Path

from tools.installcheck.profile import CheckError, Profile, call
from tools.package import ROOT, build_zip

VERSIONS = {"3.44": ["qgis=3.44", "python=3.12"], "3.40": ["qgis=3.40", "numpy=1.26"]}
TRAINING = {"INPUT": "scene.tif", "SAMPLES": "samples.gpkg", "FIELD": "cover"}
REPORT = {"OUTPUT_REPORT": "setup.html"}
ESTIMATORS = """
import numpy as np
from qsvm_qgis.core import QSVC
from qsvm_qgis.core import QSVR
x = np.random.default_rng(0).normal(size=(80, 2))
assert QSVC().fit(x[:60], x[:60, 0] > 0).score(x[60:], x[60:, 0] > 0) > 0.8
assert QSVR().fit(x[:60], x[:60, 0]).score(x[60:], x[60:, 0]) > 0.8
"""


def expect(holds, claim):
    if not holds:
        raise CheckError(f"Not so: {claim}")
    print(f"  ok  {claim}", flush=True)


def create_qgis(conda, version, folder):
    environment = folder / version / "env"
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    call(
        conda, "create", *options, "--prefix", environment, *VERSIONS[version], "pip", folder=folder
    )
    profile = Profile(environment, "zip")
    profile.call("python", "-m", "tools.installcheck.scene", PYTHONPATH=ROOT)
    return profile


def outputs(name):
    endings = {"OUTPUT_MODEL": "qsvm", "OUTPUT": "tif", "OUTPUT_REPORT": "html"}
    return {parameter: f"{name}.{ending}" for parameter, ending in endings.items()}


def is_sound(profile, results):
    report = (profile.folder / results["OUTPUT_REPORT"]).read_text(encoding="utf-8")
    mapped = (profile.folder / results["OUTPUT"]).is_file()
    return results["OVERALL_ACCURACY"] > 0.9 and mapped and "<img" in report


def check_zip_and_command_line(profile, plugin_zip):
    own_packages = profile.call("python", "-m", "pip", "list")
    [found] = profile.desktop(plugin_zip, ("checksetup", REPORT))
    expect(found["MISSING"] == 9, "Install from ZIP works with no optional package")
    expect(profile.process("checksetup", **REPORT)["MISSING"] == 9, "checksetup installs nothing")
    found = profile.process("checksetup", INSTALL="true", **REPORT)
    expect(found["MISSING"] == 0, "checksetup INSTALL=true installs the packages and the network")
    expect(profile.call("python", "-m", "pip", "list") == own_packages, "QGIS's own are unchanged")
    for solver in ("local", "neal"):
        results = profile.process("trainclassifier", **TRAINING, **outputs(solver), SOLVER=solver)
        expect(is_sound(profile, results), f"trainclassifier works with SOLVER={solver}")
    results = profile.process("trainclassifier", **TRAINING, **outputs("texture"), TEXTURE="on")
    expect(is_sound(profile, results), "trainclassifier works with TEXTURE=on")
    [found] = profile.desktop(plugin_zip, ("checksetup", REPORT))
    expect(found["MISSING"] == 0, "the packages survive an upgrade of the plugin")


def check_bare_profile(profile, plugin_zip):
    profile.desktop(plugin_zip)
    profile.process("classifyraster", INPUT="scene.tif", MODEL="local.qsvm", OUTPUT="bare.tif")
    for name in ("local", "bare"):
        profile.call("gdal_translate", "-of", "XYZ", f"{name}.tif", f"{name}.xyz")
    same = filecmp.cmp(profile.folder / "local.xyz", profile.folder / "bare.xyz", shallow=False)
    expect(same, "classifyraster gives the same map with nothing installed")
    try:
        profile.process("trainclassifier", **TRAINING, **outputs("refused"))
        message = ""
    except CheckError as error:
        message = str(error)
    expect("Check setup" in message and "Traceback" not in message, "training says what it lacks")
    _, results = profile.desktop(
        plugin_zip,
        ("checksetup", {"INSTALL": True, "DASK": True, **REPORT}),
        ("trainclassifier", {**TRAINING, **outputs("desktop"), "TEXTURE": "on"}),
    )
    expect(is_sound(profile, results), "the desktop installs and trains without a restart")


def check_pip(environment):
    profile, folder = Profile(environment, "pip"), environment.parent
    profile.call("python", "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "wheels", ROOT)
    sources = {"wheel": next(folder.glob("wheels/*.whl")), "git": f"git+{ROOT.as_uri()}"}
    for kind, source in sources.items():
        python = folder / f"venv-{kind}" / "bin" / "python"
        call(environment / "bin" / "python", "-m", "venv", f"venv-{kind}", folder=folder)
        call(python, "-m", "pip", "install", source, folder=folder)
        answer = call(python, "-c", f"{ESTIMATORS}print('learnt')", folder=folder)
        expect(answer == "learnt\n", f"pip, {kind}: QSVC and QSVR work in a virtual environment")

        profile.call("python", "-m", "pip", "install", "--no-deps", "--force-reinstall", source)
        profile.call("python", "-m", "qsvm_qgis.register")
        profile.process("checksetup", INSTALL="true", OCEAN="false", **REPORT)
        results = profile.process("trainclassifier", **TRAINING, **outputs(kind))
        expect(is_sound(profile, results), f"pip, {kind}: registered in QGIS, it trains and maps")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conda", required=True, help="micromamba, mamba or conda")
    parser.add_argument("--qgis", nargs="+", choices=VERSIONS, default=list(VERSIONS))
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="qsvm-installcheck-"))
    try:
        plugin_zip = build_zip(folder / "qsvm_qgis.zip")
        for version in options.qgis:
            print(f"QGIS {version}", flush=True)
            profile = create_qgis(options.conda, version, folder)
            check_zip_and_command_line(profile, plugin_zip)
            check_bare_profile(Profile(profile.environment, "bare"), plugin_zip)
            check_pip(profile.environment)
    except CheckError as error:
        sys.exit(f"{error}\nThe files are kept in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
