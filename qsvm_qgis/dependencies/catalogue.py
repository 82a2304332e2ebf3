"""The Python packages that the plugin uses and QGIS may lack."""

from typing import NamedTuple

from qsvm_qgis.core.texture import weights


class Package(NamedTuple):
    name: str  # as pip knows it
    module: str
    adds: str
    minimum: tuple[int, ...] = ()
    brings: tuple[str, ...] = ()  # what it installs that the plugin imports too

    @property
    def requirement(self) -> str:
        return f"{self.name}>={'.'.join(map(str, self.minimum))}" if self.minimum else self.name


BASIC = (
    Package(
        "scikit-learn",
        "sklearn",
        "Training and comparing methods",
        minimum=(1, 6),
        brings=("scipy", "threadpoolctl", "joblib"),
    ),
    Package("matplotlib", "matplotlib", "The figures in reports"),
)
OCEAN = (
    Package(
        "dwave-neal",
        "neal",
        "The neal, tabu, sqa and random solvers, and OUTPUT_QUBOS",
        brings=("dimod", "dwave"),
    ),
    Package("dwave-system", "dwave.system", "The dwave and dwave-emulated solvers"),
    Package("minorminer", "minorminer", "Placing a QUBO on a real or emulated D-Wave"),
)
DASK = (
    Package("distributed", "distributed", "Sharing work with a Dask cluster", brings=("dask",)),
)
TEXTURE = (
    Package("onnxruntime", "onnxruntime", "Running the network for texture", minimum=(1, 18)),
    Package("onnx", "onnx", "Describing that network to ONNX Runtime"),
    Package("safetensors", "safetensors", "Reading that network's file"),
)
PACKAGES = (*BASIC, *TEXTURE, *OCEAN, *DASK)
# A file and not a package: `network.py` fetches it.
NETWORK = Package(weights.NAME, "", "The pretrained network for texture")


def choose(ocean: bool, dask: bool, texture: bool) -> list[Package]:
    optional = (((*TEXTURE, NETWORK), texture), (OCEAN, ocean), (DASK, dask))
    return [*BASIC, *(package for group, is_wanted in optional if is_wanted for package in group)]


def explain_missing(module: str) -> str | None:
    """What to tell a user whose run lacks `module`; None if it is not one of our dependencies."""
    for package in PACKAGES:
        if module.partition(".")[0] in (package.module, *package.brings):
            name = "D-Wave's Ocean" if package in OCEAN else package.requirement
            ticks = "INSTALL=true DASK=true" if package in DASK else "INSTALL=true"
            boxes = "Install and Dask" if package in DASK else "Install"
            return (
                f"This needs {name}, and the Python module {module} is missing or too old. "
                f"Run QSVM's 'Check setup' with {boxes} ticked, or: "
                f"qgis_process run qsvm:checksetup -- {ticks}"
            )
    return None
