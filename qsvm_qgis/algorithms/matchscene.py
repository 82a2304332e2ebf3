"""Brings a scene to the radiometry of a reference scene."""

from collections.abc import Iterator
from typing import Any, ClassVar

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare


class MatchScene(Algorithm):
    ID = "matchscene"
    TITLE = "Match scene"
    GROUP = "prepare"
    TAGS = "radiometric,normalisation,normalization,calibration,gain,offset,invariant,harmonise"
    HELP = (
        "<p>Makes a scene as bright as a reference scene, band by band, so that a model of the "
        "reference maps it too. Use it when the sun, haze, calibration or units differ.</p>"
        "<p>Each band's gain and offset come from the ground that did not change. Changed cover "
        "and cloud are found and ignored, and stay in the result as they are. The scenes must "
        "overlap, and may differ in grid and CRS.</p>"
    )
    FIGURES: ClassVar = {"UNCHANGED_SHARE": "Share of the ground that did not change"}

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Scene to adjust", "It keeps its grid and its date.")
        yield declare.raster(
            "REFERENCE", "Reference scene", "Usually the one that the model was trained on."
        )
        yield from declare.advanced(
            declare.text(
                "BAND_ORDER",
                "Band order",
                "The input's band for each of the reference's, such as 3,2,1. Empty means matched "
                "by wavelength or name, or else by position; the log shows the match.",
            ),
            dataparameters.band_matching()[1],
        )
        yield declare.raster_output(
            "OUTPUT", "Matched scene", "Float32, with the reference's bands and in its units."
        )

    def read_layers(self, run: "lazy.Run") -> None:
        self._scenes = lazy.read_scene(run), lazy.read_scene(run, "REFERENCE")

    def execute(self, run: "lazy.Run") -> dict[str, Any]:
        output = run.required_output("OUTPUT")
        request = lazy.MatchRequest(*self._scenes, output, lazy.matching(run))
        return {"UNCHANGED_SHARE": lazy.match_scene(request, run.progress).share}
