from functools import partial

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare


class CreateValidationPoints(Algorithm):
    ID = "createvalidationpoints"
    TITLE = "Create validation points"
    GROUP = "assess"
    TAGS = "validation,stratified,random,sample,reference,ground truth,accuracy,area,olofsson"
    HELP = (
        "Places a stratified random sample of points on a map. Each class gets points in "
        "proportion to its area, with a minimum for rare classes.\n"
        "Hide the map, and choose each point's true class in the field <i>reference</i>. The "
        "attribute table's form view steps through them. Work in order of <i>point_id</i> without "
        "moving or skipping points, and you can stop at any time. Then run <b>Assess accuracy</b>."
    )
    PARAMETERS = (
        data.CLASS_MAP,
        declare.integer("COUNT", "Number of points", 500, minValue=2).help(
            "500 points give the overall accuracy to about ±3%. Halving that margin takes four "
            "times as many."
        ),
    )
    ADVANCED = (
        declare.integer("MIN_PER_CLASS", "Minimum points per class", minValue=2).help(
            "If empty, it is 50, or fewer if that would use over half of the points."
        ),
        data.SEED,
        *data.MASKING,
    )
    OUTPUTS = (
        declare.points_output("OUTPUT", "Validation points").help(
            "Hidden fields record how the points were sampled."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        classified, legend = lazy.read_map(run)
        count, minimum = run.integer("COUNT"), run.optional_integer("MIN_PER_CLASS")
        self._request = lazy.PointsRequest(classified, count, minimum, run.integer("SEED"), legend)
        lazy.protect_labels(run, "OUTPUT", lazy.REFERENCE)

    def execute(self, run: "lazy.Run") -> None:
        points, classes = lazy.draw_points(self._request, run.progress.part(0, 0.95))
        style = partial(lazy.styles.offer_references, field=lazy.REFERENCE, classes=classes)
        lazy.write_styled(run, "OUTPUT", points, style, for_editing=True)
