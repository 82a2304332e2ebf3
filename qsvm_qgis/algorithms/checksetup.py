"""Check setup: what is installed, and installing the rest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import Qgis, QgsApplication, QgsProcessingParameterFile

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import declare


class CheckSetup(Algorithm):
    ID = "checksetup"
    TITLE = "Check setup"
    GROUP = "setup"
    TAGS = "install,dependencies,packages,pip,scikit-learn,matplotlib,ocean,d-wave,dask,texture"
    HELP = (
        "Shows which Python packages QSVM has, what each missing one would add, and whether "
        "D-Wave is configured.\n"
        "With Install ticked, it downloads the missing ones, and the pretrained network for "
        "texture, into your QGIS profile. QGIS's own packages stay as they are, and no restart "
        "is needed. Without it, nothing is changed and nothing goes online."
    )
    FIGURES: ClassVar[dict[str, str]] = {"MISSING": "Chosen packages that cannot be used yet"}

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.flag(
            "INSTALL",
            "Install the missing packages",
            "Downloads them with pip, and the network from the Hugging Face hub: about 230 MB if "
            "all are missing.",
        )
        yield from declare.advanced(
            declare.flag(
                "OCEAN",
                "Include D-Wave's Ocean",
                "For every solver but local, and for OUTPUT_QUBOS. The default solver needs none "
                "of it: untick this if it cannot be installed.",
                default=True,
            ),
            declare.flag(
                "NETWORK",
                "Include the network for texture",
                "DINOv2, by Meta AI, and ONNX Runtime to run it: for aerial and drone images.",
                default=True,
            ),
            declare.parameter(
                QgsProcessingParameterFile,
                "NETWORK_FOLDER",
                "Folder with the network, for a computer that is offline",
                "Install takes model.safetensors of facebook/dinov2-small from here, and does not "
                "download it.",
                behavior=Qgis.ProcessingFileParameterBehavior.Folder,
                optional=True,
            ),
            declare.flag("DASK", "Include Dask", "For sharing work with a Dask cluster."),
        )
        yield declare.report_output("The packages, D-Wave's configuration and the versions.")

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        folder = lazy.PackageFolder(Path(QgsApplication.qgisSettingsDirPath()))
        folder.add_to_path()  # for packages that were installed by hand since QGIS started
        wanted = lazy.catalogue.choose(run.flag("OCEAN"), run.flag("DASK"), run.flag("NETWORK"))
        if run.flag("INSTALL"):
            before = lazy.status.survey(wanted, run.progress.part(0.0, 0.1))
            # A package that does not load may only be missing one of its own dependencies.
            if lacking := [s.package for s in before if s.state in ("missing", "broken")]:
                lazy.installer.install(lacking, folder, lazy.System(), run.progress.part(0.1, 0.6))
            if run.flag("NETWORK") and lazy.network_status().state != "ready":
                given = (
                    Path(run.get("File", "NETWORK_FOLDER")) if run.given("NETWORK_FOLDER") else None
                )
                lazy.fetch_network(given, run.progress.part(0.6, 0.9))
        rest = run.progress.part(0.9 if run.flag("INSTALL") else 0.0, 1.0)
        statuses = [*lazy.status.survey(lazy.catalogue.PACKAGES, rest), lazy.network_status()]
        if run.flag("NETWORK"):
            wanted.append(lazy.catalogue.NETWORK)
        report, version = run.output("OUTPUT_REPORT"), Qgis.version()
        missing = lazy.summary.summarise(statuses, wanted, folder, version, report, run.progress)
        return {"MISSING": missing}
