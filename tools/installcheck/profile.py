"""A QGIS environment with a profile of its own, driven from outside."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools.offline_profile import keep_offline
from tools.package import ROOT

_LONGEST_SECONDS = 1800


class CheckError(Exception):
    pass


def call(*command, folder, **variables):
    """The command's output. The caller's PYTHONPATH stays out, so the checkout is not seen."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": "", **{k: str(v) for k, v in variables.items()}},
        capture_output=True,
        text=True,
        timeout=_LONGEST_SECONDS,
        check=False,
    )
    if done.returncode:
        raise CheckError(f"{' '.join(done.args)}\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Profile:
    environment: Path
    name: str

    @property
    def folder(self):
        """Where the data and the results are."""
        return self.environment.parent

    def call(self, *command, **variables):
        variables.update(QSVM_ENV=self.environment, QGIS_CUSTOM_CONFIG_PATH=self.folder / self.name)
        return call(ROOT / "tools" / "in-env", *command, folder=self.folder, **variables)

    def process(self, algorithm, **parameters):
        arguments = [f"{key}={value}" for key, value in parameters.items()]
        reply = self.call("qgis_process", "--json", "run", f"qsvm:{algorithm}", "--", *arguments)
        return json.loads(reply)["results"]

    def desktop(self, plugin_zip, *runs):
        """Installs the zip, then runs each (algorithm, parameters) without a restart."""
        job = {"zip": str(plugin_zip), "runs": runs}
        (self.folder / "desktop-job.json").write_text(json.dumps(job))
        keep_offline(self.folder / self.name)
        self.call(
            *("xvfb-run", "--auto-servernum", "qgis", "--nologo", "--noversioncheck"),
            *("--profiles-path", self.folder / self.name),
            *("--code", Path(__file__).with_name("desktop.py")),
            QT_QPA_PLATFORM="xcb",  # QGIS 3.40's window crashes offscreen
        )
        reply = json.loads((self.folder / "desktop-result.json").read_text())
        if "error" in reply:
            raise CheckError(reply["error"])
        return reply["results"]
