"""Writes the pixels under labelled geometries as points, a column a band."""

from collections.abc import Iterator
from typing import Any

from qgis.core import Qgis

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare
from qsvm_qgis.core import defaults


class ExtractSpectra(Algorithm):
    ID = "extractspectra"
    TITLE = "Extract spectra"
    GROUP = "prepare"
    TAGS = "sample,pixels,spectral signature,separability,jeffries-matusita,roi,training"
    HELP = (
        "<p>Writes a point for each pixel under the samples, with its label, the id of its polygon "
        "and a column for each band. Training on this table gives the same classes as training "
        "on the raster, with the accuracy by pixel.</p>"
        "<p>The report shows each class's spectral signature, and which classes are hard to tell "
        "apart.</p>"
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Raster", "The scene to read.")
        yield declare.features(
            "SAMPLES",
            "Samples",
            "Polygons, points or lines, or a table with lat and lon.",
            tables_too=True,
            optional=True,
        )
        yield declare.field(
            "FIELD", "Label field", "The class, or a measured value.", usual="class", optional=True
        )
        yield from declare.advanced(
            *dataparameters.extraction(),
            *dataparameters.dates(),
            declare.integer(
                "MAX_SAMPLES",
                "Maximum pixels per class",
                "Spread over its polygons. For a measured value, of each feature.",
                defaults.EXTRACTED_PER_CLASS,
                minValue=1,
            ),
        )
        yield declare.features_output(
            "OUTPUT", "Spectra", "A point a pixel.", type=Qgis.ProcessingSourceType.VectorPoint
        )
        yield declare.report_output("Signatures, separability and counts.")

    def read_layers(self, run: "lazy.Run") -> None:
        self._samples = lazy.sample_request(run, "auto")

    def execute(self, run: "lazy.Run") -> None:
        found = lazy.extract_spectra(self._samples, run.output("OUTPUT_REPORT"), run.progress)
        choices = [(spelt if len(spelt) > 1 else spelt[0], entry) for spelt, entry in found.classes]

        def style(layer: Any) -> None:
            """As the map will be coloured. Training on the points takes its legend from here."""
            # The label's field goes by position, since a shapefile shortens names.
            index = layer.fields().lookupField(lazy.SAMPLE_ID) - 1
            lazy.styles.colour_classes(layer, layer.fields().names()[index], choices)

        if choices:
            lazy.write_styled(run, "OUTPUT", found.table, style)
        else:
            run.write_table("OUTPUT", found.table)
