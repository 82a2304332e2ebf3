from functools import partial

from qsvm_qgis.algorithms.framework import lazy
from qsvm_qgis.algorithms.framework.base import Algorithm
from qsvm_qgis.algorithms.parameters import data, declare
from qsvm_qgis.core.errors import InputError


class ClassAreas(Algorithm):
    ID = "classareas"
    TITLE = "Class areas"
    GROUP = "assess"
    TAGS = "area,hectares,zonal,statistics,majority,parcel,field,histogram,tabulate,count"
    HELP = (
        "Gives the hectares of each class, measured on the ellipsoid. With zones, such as parcels, "
        "it also gives each zone's majority class and its hectares of every class.\n"
        "These areas include the map's errors. <b>Assess accuracy</b> corrects them from "
        "validation points."
    )
    PARAMETERS = (
        data.CLASS_MAP,
        declare.polygons("ZONES", "Zones", optional=True).help(
            "Parcels, districts or other polygons. A pixel counts if its centre is in the zone."
        ),
    )
    ADVANCED = data.MASKING
    OUTPUTS = (
        declare.table_output("OUTPUT", "Class areas").help(
            "Each class's code, name, pixels, hectares and share of the whole map."
        ),
        declare.features_output("OUTPUT_ZONES", "Zones with their classes", optional=True).help(
            "The zones, with the fields <i>majority</i>, its <i>share</i>, <i>total_ha</i>, one "
            "such as <i>ha_forest</i> for each class, and <i>covered</i>: the share that has data."
        ),
    )

    def read_layers(self, run: "lazy.Run") -> None:
        if lazy.vector_file(run, "OUTPUT_ZONES") and not run.given("ZONES"):
            raise InputError("OUTPUT_ZONES needs ZONES.")
        self._map, self._legend = lazy.read_map(run)
        self._zones = lazy.optional_table(run, "ZONES") if run.given("OUTPUT_ZONES") else None
        if run.given("ZONES") and not self._zones:
            run.progress.warn("ZONES has no effect without OUTPUT_ZONES.")

    def execute(self, run: "lazy.Run") -> None:
        request = lazy.AreasRequest(self._map, self._zones, self._legend)
        areas = lazy.class_areas(request, run.progress.part(0, 0.8))
        run.write_table("OUTPUT", areas.table)
        if self._zones:
            zones = lazy.with_columns(
                self._zones, areas.ids, areas.columns, run.progress.part(0.8, 1)
            )
            choices = [(entry.name, entry) for entry in areas.classes]
            style = partial(
                lazy.styles.fill_classes, field="majority", choices=choices, outlined=True
            )
            lazy.write_styled(run, "OUTPUT_ZONES", zones, style)
