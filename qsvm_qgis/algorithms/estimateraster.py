"""Maps a scene with a saved regressor."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from qsvm_qgis.algorithms.common import options
from qsvm_qgis.algorithms.common import parameters as p
from qsvm_qgis.algorithms.common.base import Algorithm

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.common.run import Run


class EstimateRaster(Algorithm):
    ID = "estimateraster"
    TITLE = "Estimate raster"
    GROUP = "map"
    TAGS = "regression,predict,apply,chlorophyll,ocean colour,map,uncertainty,interval,svr,batch"
    HELP = (
        "<p>Maps chlorophyll, or another variable, with a model from <b>Train regressor</b>.</p>"
        "<p>Bands are matched by wavelength. A chlorophyll model works on band ratios, so Rrs and "
        "π·Rrs give the same map. Values stay near the range of the training data, and the "
        "applicability layer shows where a spectrum is unlike them.</p>"
    )

    def define(self) -> Iterator[p.Parameter]:
        yield p.raster("INPUT", "Raster", "A scene with the bands of the training data.")
        yield options.model("Train regressor")
        yield from p.advanced(*options.mapping())
        yield p.raster_output("OUTPUT", "Estimate", "Float32, in the units of the measured field.")
        for name, label in (("OUTPUT_LOWER", "Lower bound"), ("OUTPUT_UPPER", "Upper bound")):
            help = "Of a 90% interval, from the errors on held-out samples."
            yield p.raster_output(name, label, help, **p.ON_REQUEST)
        yield options.applicability_output()

    def read_layers(self, run: "Run") -> None:
        from qsvm_qgis.algorithms.common.applying import read_target

        self._target = read_target(run)

    def execute(self, run: "Run") -> dict[str, Any]:
        from qsvm_qgis.algorithms.common.applying import read_model, write_maps

        write_maps(run, self._target, read_model(run, is_classifier=False))
        return {}
