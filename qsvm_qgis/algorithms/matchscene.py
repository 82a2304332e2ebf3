from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare


class MatchScene(Algorithm):
    ID = "matchscene"
    TITLE = "Match scene"
    GROUP = "prepare"
    TAGS = "radiometric,normalisation,normalization,calibration,gain,offset,invariant,harmonise"
    HELP = (
        "Adjusts each band of a scene to match a reference scene, so that a model trained on the "
        "reference can map it. Use it when the sun, haze, calibration or units differ.\n"
        "Each band's gain and offset are fitted on unchanged ground, so cloud and real change "
        "still show in the result. The scenes must overlap, but may have different grids and CRSs."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Scene to adjust").help("It keeps its grid and its date."),
        declare.raster("REFERENCE", "Reference scene").help(
            "Usually the scene that the model was trained on."
        ),
    )
    ADVANCED = data.BAND_MATCHING
    OUTPUTS = (
        declare.raster_output("OUTPUT", "Matched scene").help(
            "It has the reference's bands and units, as Float32."
        ),
    )
    RESULTS = (declare.figure("UNCHANGED_SHARE", "Share of the ground that did not change"),)

    def read_layers(self, run: "lazy.Run") -> None:
        self._scenes = lazy.read_scene(run), lazy.read_scene(run, "REFERENCE")

    def execute(self, run: "lazy.Run") -> Results:
        output = run.required_output("OUTPUT")
        request = lazy.MatchRequest(*self._scenes, output, lazy.matching(run))
        return {"UNCHANGED_SHARE": lazy.match_scene(request, run.progress).share}
