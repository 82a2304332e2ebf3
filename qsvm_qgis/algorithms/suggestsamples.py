from functools import partial

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare, maps
from qsvm_qgis.core import defaults


class SuggestSamples(Algorithm):
    ID = "suggestsamples"
    TITLE = "Suggest samples"
    GROUP = "train"
    TAGS = "active learning,training,samples,polygons,roi,where to draw,uncertainty,improve"
    LEARNS_CLASSES = True
    HELP = (
        "Finds the places where a label would improve the map most: large areas whose class is "
        "uncertain, and cover that is unlike every sample. Two polygons of each class are enough "
        "to start.\n"
        "Choose each small polygon's class from the drop-down list. The attribute table's form "
        "view steps through them. Skip cloud, and any that you cannot judge.\n"
        "Then run <b>Add labelled suggestions</b>. A few short rounds help more than one long one."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Raster").help("The scene that the samples are drawn on."),
        declare.features("SAMPLES", "Training samples").help("Polygons, points or lines."),
        declare.field("FIELD", "Class field", preselected="class").help("Text or whole numbers."),
        declare.integer("COUNT", "Number of places", defaults.SUGGESTED_SITES, minValue=1).help(
            "One or two for each class make a good round."
        ),
        data.MASK,
        maps.TEXTURE,
    )
    ADVANCED = (data.BANDS, data.IGNORE_VALUES, *data.MASK_OPTIONS, data.CLOUDS, data.SEED)
    OUTPUTS = (
        declare.polygons_output("OUTPUT", "Suggested samples").help(
            "The most useful come first. The field <i>suggested</i> holds the class that the map "
            "gives each now."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        samples = lazy.sample_request(run, "classification")
        count, seed = run.integer("COUNT"), run.integer("SEED")
        self._request = lazy.SuggestRequest(samples, count, seed, run.choice("TEXTURE"))
        lazy.protect_labels(run, "OUTPUT", samples.field)

    def execute(self, run: "lazy.Run") -> None:
        sites, choices = lazy.suggest_samples(self._request, run.progress.part(0, 0.95))
        field = self._request.samples.table.field(self._request.samples.field)
        style = partial(lazy.offer_suggestions, field=field, choices=choices)
        lazy.write_styled(run, "OUTPUT", sites, style, for_editing=True)
