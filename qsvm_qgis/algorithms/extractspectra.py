from typing import Any

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare
from qsvm_qgis.core import defaults


class ExtractSpectra(Algorithm):
    ID = "extractspectra"
    TITLE = "Extract spectra"
    GROUP = "prepare"
    TAGS = "sample,pixels,spectral signature,separability,jeffries-matusita,roi,training"
    HELP = (
        "Writes a point for each pixel under the samples, with its label, its polygon's id and a "
        "column for each band. You can train on this table in place of the raster.\n"
        "The report shows each class's spectral signature, and which classes are hard to tell "
        "apart."
    )
    PARAMETERS = (
        declare.raster("INPUT", "Raster").help("The scene to read."),
        declare.table("SAMPLES", "Samples", optional=True).help(
            "Polygons, points or lines, or a table with the columns lat and lon."
        ),
        declare.field("FIELD", "Label field", preselected="class", optional=True).help(
            "It holds the class, or a measured value."
        ),
    )
    ADVANCED = (
        *data.EXTRACTION,
        *data.DATES,
        declare.integer(
            "MAX_SAMPLES", "Maximum pixels per class", defaults.EXTRACTED_PER_CLASS, minValue=1
        ).help("They are spread over its polygons. For measured values, the limit is per feature."),
    )
    OUTPUTS = (
        declare.points_output("OUTPUT", "Spectra").help("One point for each pixel."),
        data.REPORT.help("Signatures, separability and counts."),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, "auto")

    def execute(self, run: "lazy.Run") -> None:
        found = lazy.extract_spectra(self._samples, run.output("OUTPUT_REPORT"), run.progress)
        choices = [
            (labels if len(labels) > 1 else labels[0], entry) for labels, entry in found.classes
        ]

        def style(layer: Any) -> None:
            """A model that is trained on these points takes its colours from this style."""
            # The label's field is found by position, since a shapefile shortens names.
            index = layer.fields().lookupField(lazy.SAMPLE_ID) - 1
            lazy.styles.colour_classes(layer, layer.fields().names()[index], choices)

        if choices:
            lazy.write_styled(run, "OUTPUT", found.table, style)
        else:
            run.write_table("OUTPUT", found.table)
