from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm, Results
from qsvm_qgis.algorithms.parameters import data, declare, maps, methods
from qsvm_qgis.algorithms.parameters.declare import ON_REQUEST
from qsvm_qgis.core import defaults


class UpdateMap(Algorithm):
    ID = "updatemap"
    TITLE = "Update map"
    GROUP = "map"
    TAGS = "change,detection,update,next year,season,land cover,deforestation,monitoring"
    HELP = (
        "Makes a new map from an earlier map and a new scene, with no drawing. It trains on the "
        "ground that has not changed, so the season, sensor and bands may differ from before.\n"
        "A pixel keeps its class unless the scene clearly shows another. Cloud becomes nodata. For "
        "the hectares that changed, run <b>Map change</b> on the two maps."
    )
    PARAMETERS = (
        declare.raster("INPUT", "New scene").help("The new map has its grid."),
        declare.raster("MAP", "Earlier map").help(
            "A map of classes from any program, on any grid."
        ),
        declare.number(
            "CHANGE_ODDS", "Odds needed for a change", defaults.CHANGE_ODDS, minValue=1
        ).help(
            "A class changes only if the new one is this many times as likely. Raise it to get "
            "less false change, but also less of the real change."
        ),
        maps.TEXTURE,
    )
    ADVANCED = (data.BANDS, data.CLOUDS, *data.MASKING)
    OUTPUTS = (
        declare.raster_output("OUTPUT", "New map").help("It keeps the earlier map's legend."),
        maps.CONFIDENCE.help(
            "How well the scene and the earlier map together support a pixel's class, from 0 to 1."
        ),
        methods.MODEL_OUTPUT.changed(**ON_REQUEST).help("The classifier trained on the new scene."),
    )
    RESULTS = maps.CLASS_COUNTS

    def read_layers(self, run: "lazy.Run") -> None:
        self._scene = lazy.read_scene(run)
        self._earlier, self._legend = lazy.read_map(run, "MAP")

    def execute(self, run: "lazy.Run") -> Results:
        run.required_output("OUTPUT")
        request = lazy.UpdateRequest(
            self._scene,
            self._earlier,
            lazy.map_paths(run),
            run.output("OUTPUT_MODEL"),
            run.number("CHANGE_ODDS"),
            run.items("BANDS"),
            self._legend,
            run.choice("TEXTURE"),
        )
        return lazy.pixel_counts(lazy.update_map(request, run.progress))
