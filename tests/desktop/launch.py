"""Starts the real desktop on a virtual laptop screen, with a new profile that contacts no host."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from tools.offline_profile import keep_offline
from tools.package import ROOT, build_zip

_LONGEST_STEPS = 5  # the whole run may take as long as this many of its slowest steps
_START = """
import sys
sys.path.append({root!r})
from tests.desktop import driver
driver.start({script!r}, {root!r}, {patience})
"""


def run_in_desktop(script: str, folder: Path, patience: int = 60) -> dict:
    """Installs the zip and calls each of the module's STEPS, in `folder`.

    Returns what each step returned, by its name, or {"error": its traceback}. QGIS quits as it
    does for a user if the module sets QUITS, is killed if it sets IS_KILLED, and otherwise ends
    at once. A step may take `patience` seconds.
    """
    build_zip(folder / "plugin.zip")
    keep_offline(folder / "qgis")
    (folder / "tmp").mkdir()
    (folder / "start.py").write_text(
        _START.format(root=str(ROOT), script=script, patience=patience)
    )
    command = [
        *("xvfb-run", "--auto-servernum", "--server-args", "-screen 0 1366x768x24 -dpi 96"),
        # The desktop ends without tidying up. xvfb-run itself cannot take a space in TMPDIR.
        *("env", f"TMPDIR={folder / 'tmp'}"),
        *("qgis", "--nologo", "--noversioncheck", "--lang", "en_US"),
        *("--profiles-path", folder / "qgis", "--code", folder / "start.py"),
    ]
    variables = {
        "QT_QPA_PLATFORM": "xcb",
        "QGIS_CUSTOM_CONFIG_PATH": str(folder / "qgis"),
    }
    with (folder / "desktop.log").open("w") as log:
        desktop = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **variables},
            stdout=log,
            stderr=log,
            preexec_fn=os.setpgrp,  # so that Xvfb and QGIS can be ended together
        )
    try:
        desktop.wait(_LONGEST_STEPS * patience)
    finally:
        if desktop.poll() is None:
            os.killpg(desktop.pid, signal.SIGTERM)
    if not (folder / "seen.json").exists():
        raise RuntimeError(f"QGIS stopped early:\n{(folder / 'desktop.log').read_text()}")
    return {
        **json.loads((folder / "seen.json").read_text()),
        "exit": {"status": desktop.returncode},
    }


def steps_seen(script: str, folder: Path):
    """For tests: runs the steps, and returns what gives one's result by its name, or fails."""
    import pytest

    for program in ("xvfb-run", "xdotool"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    steps = run_in_desktop(script, folder)

    def step(name):
        assert "error" not in steps[name], steps[name]["error"]
        return steps[name]

    return step
