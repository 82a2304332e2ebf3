from pathlib import Path

from qgis.core import Qgis, QgsApplication

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare

_FOLDER = Qgis.ProcessingFileParameterBehavior.Folder


class CheckSetup(Algorithm):
    ID = "checksetup"
    TITLE = "Check setup"
    GROUP = "setup"
    TAGS = "install,dependencies,packages,pip,scikit-learn,matplotlib,ocean,d-wave,dask,texture"
    HELP = (
        "Shows which Python packages QSVM has, what the missing ones are for, and whether D-Wave "
        "is configured. By itself, it changes nothing and does not go online.\n"
        "Tick <i>Install the missing packages</i> to download them, and the pretrained network for "
        "texture, into your QGIS profile. QGIS's own packages are not changed, and you need not "
        "restart."
    )
    PARAMETERS = (
        declare.flag("INSTALL", "Install the missing packages").help(
            "Downloads the packages with pip, and the network from Hugging Face: about 230 MB if "
            "all are missing."
        ),
    )
    ADVANCED = (
        declare.flag("OCEAN", "Include D-Wave's Ocean", defaultValue=True).help(
            "Every solver except the default, local, needs it, and so does OUTPUT_QUBOS. Untick it "
            "if it fails to install."
        ),
        declare.flag("NETWORK", "Include the network for texture", defaultValue=True).help(
            "Meta AI's DINOv2, and ONNX Runtime to run it. They improve maps of aerial and drone "
            "images."
        ),
        declare.file(
            "NETWORK_FOLDER",
            "Folder with the network, for a computer that is offline",
            behavior=_FOLDER,
            optional=True,
        ).help("A folder with model.safetensors of facebook/dinov2-small, to install it from."),
        declare.flag("DASK", "Include Dask").help("Tick it to map on a Dask cluster."),
    )
    OUTPUTS = (data.REPORT.help("The packages, their versions, and D-Wave's configuration."),)
    RESULTS = (declare.figure("MISSING", "Chosen packages that cannot be used yet"),)

    def execute(self, run: "lazy.Run") -> Results:
        folder = lazy.PackageFolder(Path(QgsApplication.qgisSettingsDirPath()))
        folder.add_to_path()  # for packages that were installed by hand since QGIS started
        wanted = lazy.catalogue.choose(run.flag("OCEAN"), run.flag("DASK"), run.flag("NETWORK"))
        progress, report = run.progress, run.output("OUTPUT_REPORT")
        if run.flag("INSTALL"):
            lazy.install_missing(wanted, folder, run.file("NETWORK_FOLDER"), progress.part(0, 0.9))
            progress = progress.part(0.9, 1.0)
        return {"MISSING": lazy.summarise(wanted, folder, Qgis.version(), report, progress)}
