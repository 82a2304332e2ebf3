"""Stratified random points on a map, for the user to label."""

from collections.abc import Iterator
from functools import partial

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare


class CreateValidationPoints(Algorithm):
    ID = "createvalidationpoints"
    TITLE = "Create validation points"
    GROUP = "assess"
    TAGS = "validation,stratified,random,sample,reference,ground truth,accuracy,area,olofsson"
    HELP = (
        "Draws random points in each class of a map: in proportion to its size, with a floor so "
        "that rare classes get enough.\n"
        "Hide the map, and give each point its true class in the drop-down <i>reference</i>. The "
        "attribute table's form view steps through them. Work in order of <i>point_id</i>, and "
        "neither move nor skip points: you can then stop at any time.\n"
        "Then run <b>Assess accuracy</b>, which estimates the map's accuracy and each class's area."
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes, from this or another program.")
        yield declare.integer(
            "COUNT",
            "Number of points",
            "500 points give the overall accuracy to about ±3%; halving that takes four times "
            "as many.",
            default=500,
            minValue=2,
        )
        yield from declare.advanced(
            declare.integer(
                "MIN_PER_CLASS",
                "Minimum points per class",
                "If empty, 50, or fewer where that would take over half of the points.",
                minValue=2,
            ),
            declare.seed("points"),
            *dataparameters.mask(),
        )
        yield declare.features_output(
            "OUTPUT",
            "Validation points",
            "Label the field reference. The hidden fields record how the points were drawn.",
            type=Qgis.ProcessingSourceType.VectorPoint,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        scene, shown = lazy.read_map(run)
        floor, seed = run.optional_integer("MIN_PER_CLASS"), run.integer("SEED")
        self._request = lazy.PointsRequest(scene, run.integer("COUNT"), floor, seed, shown)
        lazy.protect_labels(run, "OUTPUT", lazy.REFERENCE)

    def execute(self, run: "lazy.Run") -> None:
        points, classes = lazy.draw_points(self._request, run.progress.part(0, 0.95))
        style = partial(lazy.styles.offer_references, field=lazy.REFERENCE, classes=classes)
        lazy.write_styled(run, "OUTPUT", points, style, for_editing=True)
