"""Small polygons where a label would improve the map most."""

from collections.abc import Iterator
from functools import partial

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare, mapparameters
from qsvm_qgis.core import defaults


class SuggestSamples(Algorithm):
    ID = "suggestsamples"
    TITLE = "Suggest samples"
    LEARNS_CLASSES = True
    GROUP = "train"
    TAGS = "active learning,training,samples,polygons,roi,where to draw,uncertainty,improve"
    HELP = (
        "<p>Finds the places where a label would improve the map most: large areas that the "
        "samples so far leave in doubt, each unlike the others, and cover that is unlike every "
        "sample. Two polygons of each class are enough to start.</p>"
        "<p>Give each small polygon its class in the drop-down; the attribute table's form view "
        "steps through them, best first. Leave empty those that you cannot judge, and cloud.</p>"
        "<p>Then run <b>Add labelled suggestions</b>. A few short rounds teach more than one long "
        "one.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Raster", "The scene that the samples are drawn on.")
        yield declare.features("SAMPLES", "Training samples", "Polygons, points or lines.")
        yield declare.field("FIELD", "Class field", "Text or whole numbers.", usual="class")
        yield declare.integer(
            "COUNT",
            "Number of places",
            "One or two for each class make a good round.",
            defaults.SUGGESTED_SITES,
            minValue=1,
        )
        reading = {each.name(): each for each in dataparameters.extraction()}
        del reading["LABELS"], reading["MORE_INPUTS"]  # sites go in one scene, and join a layer
        yield reading.pop("MASK")
        yield mapparameters.texture()
        yield from declare.advanced(
            *reading.values(),
            declare.seed("places"),
        )
        yield declare.features_output(
            "OUTPUT",
            "Suggested samples",
            "Best first, with the class field empty. The field suggested has the map's class.",
            type=Qgis.ProcessingSourceType.VectorPolygon,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        samples = lazy.sample_request(run, "classification")
        self._request = lazy.SuggestRequest(
            samples, run.integer("COUNT"), run.integer("SEED"), run.choice("TEXTURE")
        )
        lazy.protect_labels(run, "OUTPUT", samples.field)

    def execute(self, run: "lazy.Run") -> None:
        sites, choices = lazy.suggest_samples(self._request, run.progress.part(0, 0.95))
        field = self._request.samples.table.field(self._request.samples.field)
        style = partial(lazy.offer_suggestions, field=field, choices=choices)
        lazy.write_styled(run, "OUTPUT", sites, style, for_editing=True)
