"""The hectares of each class in a map, and in each zone."""

from collections.abc import Iterator
from typing import Any

from qgis.core import Qgis, QgsProcessingParameterFeatureSource

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import dataparameters, declare
from qsvm_qgis.core.errors import InputError


class ClassAreas(Algorithm):
    ID = "classareas"
    TITLE = "Class areas"
    GROUP = "assess"
    TAGS = "area,hectares,zonal,statistics,majority,parcel,field,histogram,tabulate,count"
    HELP = (
        "Gives the hectares of each class, measured on the ellipsoid in any CRS. With zones, such "
        "as parcels, it also gives each one's majority class, that class's share, and the "
        "hectares of every class in it.\n"
        "These are the areas as mapped, errors included. <b>Assess accuracy</b> corrects them "
        "from validation points."
    )

    def define(self) -> Iterator[declare.Parameter]:
        yield declare.raster("INPUT", "Map", "A map of classes, from this or another program.")
        yield declare.parameter(
            QgsProcessingParameterFeatureSource,
            "ZONES",
            "Zones",
            "Parcels, districts or other polygons. A pixel counts where its centre lies.",
            types=[Qgis.ProcessingSourceType.VectorPolygon],
            optional=True,
        )
        yield from declare.advanced(*dataparameters.mask())
        yield declare.features_output(
            "OUTPUT",
            "Class areas",
            "A row for each class of the whole map: code, name, pixels, hectares and share.",
            type=Qgis.ProcessingSourceType.Vector,
        )
        yield declare.features_output(
            "OUTPUT_ZONES",
            "Zones with their classes",
            "The zones, with majority, share, total_ha, a field such as ha_forest for each "
            "class, and covered: the share of the zone where the map has data.",
            optional=True,
        )

    def read_layers(self, run: "lazy.Run") -> None:
        if lazy.vector_file(run, "OUTPUT_ZONES") and not run.given("ZONES"):
            raise InputError("OUTPUT_ZONES needs ZONES.")
        if run.given("ZONES") and not run.given("OUTPUT_ZONES"):
            run.progress.warn("ZONES has no effect without OUTPUT_ZONES.")
        self._scene, self._shown = lazy.read_map(run)
        is_zoned = run.given("ZONES") and run.given("OUTPUT_ZONES")
        self._zones = lazy.read_table(run, "ZONES") if is_zoned else None

    def execute(self, run: "lazy.Run") -> None:
        request = lazy.AreasRequest(self._scene, self._zones, self._shown)
        areas = lazy.class_areas(request, run.progress.part(0, 0.8))
        run.write_table("OUTPUT", areas.table)
        if self._zones:
            rest = run.progress.part(0.8, 1)
            zones = lazy.with_columns(self._zones, areas.ids, areas.columns, rest)
            choices = [(entry.name, entry) for entry in areas.classes]

            def style(layer: Any) -> None:
                lazy.styles.fill_classes(layer, "majority", choices, outlined=True)

            lazy.write_styled(run, "OUTPUT_ZONES", zones, style)
